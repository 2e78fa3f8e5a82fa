"""Each solver against a closed form, to the third derivatives that the Laplace gradient takes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from solver_cases import CASES

import tmbpy as tmb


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
