"""Each solver against a closed form, to the third derivatives that the Laplace gradient takes."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from solver_cases import CASES

import tmbpy as tmb
from tmbpy.compiler.dsl import index
from tmbpy.compiler.dsl.library.odes import METHODS


@tmb.model
def bent(case, side, theta, u):
    nll = 60 * np.sum(u * u)
    for x in theta + u:
        answer = np.ravel(CASES[case](*x)[side])
        nll += np.sum(np.cos(np.arange(len(answer)) + answer)) / (4 * len(answer))
    tmb.report(answer=answer)
    return nll


def both(case, subjects=1):
    start = {"theta": np.array([1.1, 0.95, 1.05]), "u": np.zeros((subjects, 3))}
    return [tmb.make_adfun(bent, {"case": case, "side": side}, start, random="u") for side in (0, 1)]


@pytest.mark.parametrize("case", CASES)
def test_a_call_has_the_values_and_derivatives_of_its_closed_form(case):
    solved, closed = both(case)
    assert_allclose(solved.report()["answer"], closed.report()["answer"], rtol=1e-7, atol=1e-9)
    theta = np.array([0.9, 1.08, 0.92])  # not where it was recorded
    assert solved.fn(theta) == pytest.approx(closed.fn(theta), abs=1e-7)
    assert_allclose(solved.gr(theta), closed.gr(theta), rtol=1e-6, atol=1e-7)


def test_every_call_of_the_table_is_in_a_case_that_is_taken_to_third_order():
    tests = Path(__file__).parents[1]
    files = [
        tests / "solver_cases.py",
        tests / "algebra" / "test_dense.py",
        tests / "algebra" / "test_curves.py",
    ]
    named = set(re.findall(r"\.(\w+)", "".join(file.read_text() for file in files)))
    modules = "odes roots minima integrals decompositions sparse_solvers piecewise bsplines grids transforms"
    rows = [row for row in index.rows() if row.implementation]
    calls = {row.name for row in rows if row.implementation.__module__.rpartition(".")[2] in modules.split()}
    assert len(calls) > 100
    assert {name for name in calls if name.rpartition(".")[2] not in {*named, *METHODS}} == set()
