"""Nodes that tie many effects together, against CppAD's dense derivatives."""

from itertools import accumulate, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tapes import build, f, laplace_by_cppad

import tmbpy as tmb
from tmbpy import _core

N = 150
Y = np.random.default_rng(0).poisson(3, N).astype(float).tolist()
THETA = np.array([0.9, -0.7, 0.6])


def prior(u, log_sd):
    return sum(each * each for each in u) * f.exp(-2 * log_sd) / 2 + len(u) * log_sd


def counts(etas):
    return sum(f.exp(eta) - y * eta for eta, y in zip(etas, Y, strict=True))


def sum_to_zero(t, u):
    return prior(u, t[1]) + counts(t[0] + each for each in u) + 1e4 * t[2] * sum(u) ** 2


def centred(t, u):
    mean = sum(u) / N
    return prior(u, t[1]) + counts(t[0] + t[2] * (each - mean) for each in u)


def shares(t, u):
    total = sum(f.exp(t[2] * each) for each in u)
    return prior(u, t[1]) + counts(t[0] + f.log(N * f.exp(t[2] * each) / total) for each in u)


def autoregression(t, u):
    return prior(u, 0) + counts(t[0] + x for x in accumulate(u, lambda x, e: t[2] * x + f.exp(t[1]) * e))


def growth(t, u):
    return prior(u, t[1]) + counts(accumulate(u, lambda x, e: x + t[0] - 0.3 * t[2] * f.exp(x) + e))


def trend(t, u):
    """Two states, of which the first starts without a prior."""
    levels = accumulate(accumulate(u[1:], lambda x, e: t[2] * x + e), initial=u[0])
    return prior(u[1:], t[1]) + counts(t[0] * level for level in levels)


def intrinsic(t, u):
    """Without its sum, the Hessian is singular."""
    return (
        prior([b - a - t[0] * y for (a, b), y in zip(pairwise(u), Y, strict=False)], t[1])
        + t[2] * sum(u) ** 2
    )


def bare(t, u):
    """The first effect has no curvature but through the sum."""
    return prior(u[1:], t[1]) + counts(t[0] + each for each in [0, *u[1:]]) + t[2] * f.exp(sum(u)) - 2 * u[0]


def reports(x):
    total = sum(f.exp(each) for each in x[3:])
    return [*(f.exp(each) / total for each in x[3:]), *accumulate(x[3:]), x[0], f.log(x[1])]


@pytest.mark.parametrize("batch", [True, False])
@pytest.mark.parametrize(
    "objective", [sum_to_zero, centred, shares, autoregression, growth, trend, intrinsic, bare]
)
def test_the_laplace_approximation_is_that_of_the_dense_hessian(objective, batch):
    random, start = np.arange(3, N + 3), np.r_[THETA, np.zeros(N)]
    model = build(lambda x: objective(x[:3], x[3:]), N + 3, random, reports)
    plan = _core.Plan(model.record(start), batch)
    assert plan.describe()["lifted_nodes"] > 0
    assert plan.describe()["factor_entries"] < 16 * N
    space = _core.Workspace(plan)
    value, x = space.laplace(THETA, np.zeros(N)), np.r_[THETA, space.mode]
    expected, gradient, hessian = laplace_by_cppad(model, start, x, random)
    assert_allclose(value, expected, rtol=1e-10)
    assert_allclose(space.gradient(), gradient, rtol=1e-7, atol=1e-7)

    inner, z = hessian[3:, 3:], np.random.default_rng(1).normal(size=(3, N))
    assert_allclose(space.mode_variances(), np.linalg.inv(inner).diagonal(), rtol=1e-7)
    assert_allclose(inner @ space.solve(z[0]), z[0], atol=1e-7)
    draws = np.array([space.solve_root(each) for each in z])
    assert_allclose(draws @ inner @ draws.T, z @ z.T, atol=2e-3)

    values, rows = space.report_values(x), space.report_tangents(x, np.eye(N + 3, order="F"))[:-1, 3:]
    variances = np.einsum("ij,ji->i", rows, np.linalg.solve(inner, rows.T))
    assert_allclose(space.report_variances()[:-1], variances, rtol=1e-5, atol=1e-14)
    squared = _core.Workspace(_core.Plan.with_squared_reports(model.record(x), values))
    squared.laplace(np.r_[THETA, np.zeros(values.size)], x[3:])  # the last entry is t
    assert_allclose(2 * squared.gradient()[3:-1], variances, rtol=1e-5, atol=1e-14)

    x[3:] += z[1] / 1000
    for ours, theirs in zip(space.joint(x), model.cppad_derivatives(start, x), strict=False):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


def test_a_hessian_that_is_not_positive_definite_is_noticed():
    model = build(lambda x: sum(u * u for u in x[1:]) + x[0] * sum(x[1:]) ** 2, N + 1, range(1, N + 1))
    space = _core.Workspace(_core.Plan(model.record(np.zeros(N + 1))))
    assert_allclose(space.laplace([-0.9 / N], np.ones(N)), (np.log(0.1) - N * np.log(np.pi)) / 2)
    assert not np.isfinite(space.laplace([-1.1 / N], np.ones(N)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lifted", [1, 2, 7])
def test_an_order_that_would_magnify_rounding_gives_way(lifted, seed):
    """The first rows of a quadratic form are used twice, and so are lifted. Its entries reach 10⁸."""
    size, places = 70, np.random.default_rng(seed).uniform(0, 10, (70, 2))
    covariance = np.exp(-((places[:, None] - places) ** 2).sum(axis=2) / 16) + 1e-8 * np.eye(size)
    precision = np.linalg.inv(covariance)
    halves = (np.triu(precision + precision.T) / 2 - np.diag(precision.diagonal()) / 2).tolist()

    def objective(u):
        rows = [sum(q * each for q, each in zip(halves[j][j:], u[j:], strict=True)) for j in range(size)]
        return (
            prior(u, 0)
            + sum(each * row for each, row in zip(u, rows, strict=True))
            + 1e-30 * sum(row**2 for row in rows[:lifted])
        )

    plan = _core.Plan(build(objective, size, range(size)).record(np.zeros(size)))
    assert plan.describe()["lifted_nodes"] > 0
    expected = np.linalg.slogdet((precision + np.eye(size)) / (2 * np.pi))[1] / 2
    assert_allclose(_core.Workspace(plan).laplace([], np.zeros(size)), expected, atol=1e-5)


@pytest.mark.parametrize("has_total", [False, True])
def test_a_dense_quadratic_form(has_total):
    """Its rows are not lifted. With a total that is, the block keeps a Cholesky factor of its own."""
    size, places = 70, np.random.default_rng(0).uniform(0, 10, 70)
    precision = np.linalg.inv(np.exp(-(np.subtract.outer(places, places) ** 2)) + 1e-4 * np.eye(size))
    halves = (np.tril(precision) - np.diag(precision.diagonal()) / 2).T.tolist()

    def objective(x):
        u = x[1:]
        form = sum(
            u[j] * sum(q * each for q, each in zip(halves[j][j:], u[j:], strict=True)) for j in range(size)
        )
        total = f.log(sum(f.exp(each) for each in u)) ** 2 if has_total else 0
        return form + total + sum(f.exp(x[0] + each) - y * each for each, y in zip(u, Y, strict=False))

    random = np.arange(1, size + 1)
    model = build(objective, size + 1, random)
    plan = _core.Plan(model.record(np.zeros(size + 1)))
    assert plan.describe()["lifted_nodes"] == has_total
    assert (plan.describe()["factor_method"] == "bordered") == has_total
    space = _core.Workspace(plan)
    value = space.laplace([0.5], np.zeros(size))
    expected, gradient, hessian = laplace_by_cppad(model, np.zeros(size + 1), np.r_[0.5, space.mode], random)
    assert_allclose([value, *space.gradient()], [expected, *gradient], rtol=1e-8)
    draw = space.solve_root(np.ones(size))
    assert_allclose(draw @ hessian[1:, 1:] @ draw, size, rtol=1e-4)


def test_many_wide_rows_stay_one_dense_block():
    basis = np.random.default_rng(0).normal(size=(N, 70)) / 10

    def objective(u):
        return prior(u, 0) + counts(
            sum(float(b) * each for b, each in zip(row, u, strict=True)) for row in basis
        )

    assert _core.Plan(build(objective, 70, range(70)).record(np.zeros(70))).describe()["lifted_nodes"] == 0


@tmb.model
def walk(y, log_sd, log_noise, shocks):
    states = np.cumsum(shocks)
    tmb.adreport(states=states, log_total=np.log(np.exp(states).sum()))
    noise = tmb.dnorm(y, states, np.exp(log_noise), log=True).sum()
    return -tmb.dnorm(shocks, 0, np.exp(log_sd), log=True).sum() - noise


def test_a_long_walk_of_shocks_against_its_banded_form():
    from scipy import linalg, special

    size, rng = 12_000, np.random.default_rng(0)
    y = np.cumsum(rng.normal(0, 0.02, size)) + rng.normal(0, 0.1, size)
    obj = tmb.make_adfun(walk, {"y": y}, {"log_sd": -2, "log_noise": -2, "shocks": np.zeros(size)}, "shocks")
    fit = tmb.fit(obj)
    assert fit.converged
    step, noise = np.exp(-2 * fit.par)
    bands = np.array([np.r_[np.full(size - 1, 2 * step), step] + noise, np.full(size, -step)])
    mean = linalg.solveh_banded(bands, noise * y, lower=True)
    middle = linalg.solveh_banded(bands, 1.0 * (np.arange(size) == size // 2), lower=True)[size // 2]
    report = tmb.sdreport(obj, bias_correct="log_total")
    assert_allclose(report.estimates()["states"], mean, atol=1e-8)
    assert_allclose(report.std_errors()["states"][size // 2], np.sqrt(middle), rtol=0.01)
    weights = special.softmax(mean)
    bias = (middle - weights @ linalg.solveh_banded(bands, weights, lower=True)) / 2
    assert_allclose(
        report.summary().loc["log_total", "bias_corrected"] - special.logsumexp(mean), bias, rtol=0.02
    )


def summed_twice(u):
    return list(accumulate(accumulate(u)))


def two_walks(u):
    half = len(u) // 2
    return [
        x for a, b in zip(accumulate(u[:half]), accumulate(u[half:]), strict=True) for x in (a + b, a - b)
    ]


@pytest.mark.parametrize("states", [lambda u: list(accumulate(u)), summed_twice, two_walks])
@pytest.mark.parametrize("ratio", [1e3, 1e5, 1e7])
def test_shocks_far_above_the_noise(states, ratio):
    """Undoing the sums is exact enough, and gives a covariance that is nearly a multiple of the identity."""
    size, rng = 600, np.random.default_rng(0)
    sums = np.array(states(np.eye(size)))
    y, undo = sums @ rng.normal(0, ratio, size) + rng.normal(size=size), np.linalg.inv(sums).round(3)

    def objective(x):
        return prior(x[1:], x[0]) + prior([a - b for a, b in zip(states(x[1:]), y.tolist(), strict=True)], 0)

    plan = _core.Plan(build(objective, size + 1, range(1, size + 1)).record(np.zeros(size + 1)))
    assert plan.describe()["factor_entries"] < 30 * size
    space, covariance = _core.Workspace(plan), ratio**2 * np.eye(size) + undo @ undo.T
    determinant = np.linalg.slogdet(covariance / (2 * np.pi))[1] + 2 * np.linalg.slogdet(sums)[1]
    expected = (determinant + undo @ y @ np.linalg.solve(covariance, undo @ y)) / 2
    assert_allclose(space.laplace([np.log(ratio)], np.zeros(size)), expected, atol=1e-4)
    assert_allclose(space.mode_variances(), np.square(undo).sum(axis=1), rtol=1e-4)


def test_centred_effects_far_above_the_noise():
    """Their mean has 10⁻¹⁰ of the others' curvature, so a dense Hessian too would lose all but six digits."""
    size, sd, noise = 5000, 0.7e5, 0.7
    y = np.random.default_rng(0).normal(0, sd, size)
    y -= y.mean()

    def objective(x):
        mean = sum(x[2:]) / size
        return prior(x[2:], x[0]) + prior(
            [u - mean - b for u, b in zip(x[2:], y.tolist(), strict=True)], x[1]
        )

    space = _core.Workspace(
        _core.Plan(build(objective, size + 2, range(2, size + 2)).record(np.zeros(size + 2)))
    )
    total = sd**2 + noise**2
    expected = (y @ y / total + (size - 1) * np.log(total) + np.log(noise**2) - size * np.log(2 * np.pi)) / 2
    assert_allclose(space.laplace(np.log([sd, noise]), np.zeros(size)), expected, rtol=0, atol=2e-5)
