"""Gaussian terms whose rows are merged, against CppAD's derivatives of the model as it was written."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from tapes import build, f, laplace_by_cppad

from tmbpy import _core

ROWS, GROUPS = 2100, 6
RNG = np.random.default_rng(0)
GROUP, OTHER = RNG.integers(GROUPS, size=(2, ROWS)).tolist()
X, Y = (RNG.normal(size=ROWS) * (RNG.random(ROWS) < 0.8)).tolist(), RNG.normal(size=ROWS).round(3).tolist()
DATA = list(zip(Y, X, GROUP, OTHER, strict=True))
THETA = np.array([0.4, -0.3, 0.2, -0.1])


def square(x):
    return x * x


def intercepts(t, u):
    sd = f.exp(t[2])
    return sum(square((y - t[0] - t[1] * x - f.exp(t[3]) * u[g]) / sd) / 2 + f.log(sd) for y, x, g, _ in DATA)


def slopes(t, u):
    total = sum(square(t[0] + u[g] + (t[1] * x + u[GROUPS + g] * x) - y) for y, x, g, _ in DATA)
    return square(f.exp(t[3])) * total / (2 * square(f.exp(t[2])))


def crossed(t, u):
    """With weights, two deviations, and a mean that is not linear in the effects."""
    precisions = f.exp(t[2]), f.exp(t[3])
    return sum(
        (1 + abs(x)) * square((y - t[0] * t[1] * x - f.exp(u[g]) - u[GROUPS + h]) * precisions[g % 2])
        for y, x, g, h in DATA
    )


def opposed(t, u):
    """One effect is in every row, and some squares are subtracted."""
    return sum((1 if g else -0.1) * square(y - t[0] - t[1] * x - u[-1] - u[h]) for y, x, g, h in DATA) * t[2]


@pytest.mark.parametrize("rows", [intercepts, slopes, crossed, opposed])
def test_merged_rows_give_the_same_objective(rows):
    size = 4 + 2 * GROUPS
    random, start = np.arange(4, size), np.r_[THETA, np.zeros(2 * GROUPS)]
    model = build(lambda x: rows(x[:4], x[4:]) + sum(map(square, x[4:])), size, random)
    plan = _core.Plan(model.record(start))
    assert sum(batch["terms"] for batch in plan.describe()["batches"]) < ROWS / 10
    space = _core.Workspace(plan)
    value = space.laplace(THETA, start[4:])
    expected, gradient, _ = laplace_by_cppad(model, start, np.r_[THETA, space.mode], random)
    assert_allclose([value, *space.gradient()], [expected, *gradient], rtol=1e-9, atol=1e-9)


def test_residuals_that_are_tiny_beside_the_data_keep_their_digits():
    means = 1e8 * (1 + np.arange(GROUPS))
    y = (means[GROUP] + Y).tolist()
    model = build(lambda u: sum(square(each - u[g]) for each, g in zip(y, GROUP, strict=True)), GROUPS)
    plan = _core.Plan(model.record(means))
    assert sum(batch["terms"] for batch in plan.describe()["batches"]) == GROUPS
    assert_allclose(_core.Workspace(plan).joint(means)[0], math.fsum((y - means[GROUP]) ** 2), rtol=1e-7)


@pytest.mark.parametrize("scale", [1, 1e-150, 1e150])
def test_merging_keeps_the_cross_products(scale):
    own = sparse.random_array((500, 4), density=0.5, format="csr", rng=np.random.default_rng(1)) * scale
    shared = [np.ones(500), np.zeros(500), *np.random.default_rng(2).normal(size=(2, 500)), np.ones(500)]
    values, columns, starts, rest = _core.merge_rows(own.data, own.indices, own.indptr, shared, np.inf)
    assert len(starts) < 40
    before = np.c_[own.toarray() / scale, np.transpose(shared)]
    after = np.c_[sparse.csr_array((values, columns, starts)).toarray() / scale, rest.T]
    assert_allclose(after.T @ after, before.T @ before, atol=1e-11)
    assert _core.merge_rows(own.data, own.indices, own.indptr, shared, 100) is None
