"""The inner problem and the plan, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from tapes import build, f, to_dense, workspace

from tmbpy import ModelError, _core

both_paths = pytest.mark.parametrize("batch", [True, False])


def normal(x, mean, log_sd):
    z = (x - mean) / f.exp(log_sd)
    return z * z / 2 + log_sd + np.log(2 * np.pi) / 2


def dot(numbers, nodes):
    return sum(float(number) * node for number, node in zip(numbers, nodes, strict=True) if number)


@both_paths
@pytest.mark.parametrize("density", [0.1, 1.0])
def test_exact_on_a_gaussian_model(batch, density):
    rng = np.random.default_rng(0)
    n, q = 90, 30
    Z, y = rng.normal(size=(n, q)) * (rng.random((n, q)) < density), rng.normal(size=n).tolist()

    def objective(x):
        (mean, rho, log_step, log_noise), u = x[:4], x[4:]
        prior = sum(normal(u[t], rho * u[t - 1] if t else 0, log_step) for t in range(q))
        return prior + sum(normal(y[i], mean + dot(Z[i], u), log_noise) for i in range(n))

    def exact(theta):
        root = Z @ np.linalg.inv(np.eye(q) - theta[1] * np.eye(q, k=-1)) * np.exp(theta[2])
        covariance = root @ root.T + np.exp(2 * theta[3]) * np.eye(n)
        return -stats.multivariate_normal(np.full(n, theta[0]), covariance).logpdf(y)

    space = workspace(build(objective, 4 + q, range(4, 4 + q)), np.zeros(4 + q), batch)
    for theta in rng.normal(0, 0.5, (3, 4)):
        assert space.laplace(theta, space.mode) == pytest.approx(exact(theta), rel=1e-12)
        slopes = [(exact(theta + step) - exact(theta - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
        assert_allclose(space.gradient(), slopes, rtol=1e-6, atol=1e-6)


@both_paths
@pytest.mark.parametrize("start", [-300, -30, 0, 30, 600])
def test_finds_a_poisson_mode_from_far_away(batch, start):
    model = build(lambda x: f.exp(x[0] + x[1]) - 3000 * (x[0] + x[1]) + x[1] * x[1] / 2e6, 2, [1])
    space = workspace(model, [0, 0], batch)
    mode = optimize.brentq(lambda u: np.exp(1 + u) - 3000 + u / 1e6, 0, 9)
    rate = np.exp(1 + mode)
    value = rate - 3000 * (1 + mode) + mode**2 / 2e6 + np.log((rate + 1e-6) / (2 * np.pi)) / 2
    assert space.laplace([1], [start]) == pytest.approx(value, rel=1e-12)
    assert space.mode[0] == pytest.approx(mode, rel=1e-11)


@both_paths
def test_starts_where_the_hessian_is_indefinite(batch):
    model = build(
        lambda x: sum(2 * f.log1p((u - x[0]) ** 2) + (u - x[0]) ** 2 / 1000 for u in x[1:]), 4, [1, 2, 3]
    )
    space = workspace(model, np.zeros(4), batch)
    assert space.laplace([7], [0, 40, 7]) == pytest.approx(1.5 * np.log(4.002 / (2 * np.pi)))
    assert_allclose(space.mode, 7)


def test_the_worst_of_many_groups_does_not_hold_back_the_rest():
    centres = np.random.default_rng(0).normal(0, 3, 1000).tolist()

    def heavy_tails(x):
        return sum(20 * f.log1p((u - c) ** 2) + (u - c) ** 2 / 100 for u, c in zip(x, centres, strict=True))

    space = workspace(build(heavy_tails, 1000, range(1000)), np.zeros(1000), max_iterations=50)
    assert space.laplace([], np.zeros(1000)) == pytest.approx(500 * np.log(40.02 / (2 * np.pi)))
    assert_allclose(space.mode, centres, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_of_the_effects_do_not_matter(scale):
    def value(unit):
        model = build(lambda x: f.exp(x[1] / unit) - 3 * x[1] / unit + (x[1] / unit - x[0]) ** 2, 2, [1])
        return workspace(model, [0, 0]).laplace([0.3], [0]) + np.log(unit)

    assert value(scale) == pytest.approx(value(1), abs=1e-9)


@both_paths
@pytest.mark.parametrize(
    ("term", "failure"),
    [
        (f.exp, _core.Failure.NO_CONVERGENCE),
        (lambda u: (u - 1) ** 4, _core.Failure.NO_CONVERGENCE),
        (lambda u: -u * u, _core.Failure.NOT_POSITIVE_DEFINITE),
        (lambda u: f.log(u - 1), _core.Failure.NOT_FINITE),
        (f.sqrt, _core.Failure.DERIVATIVE_NOT_FINITE),
    ],
)
def test_says_why_there_is_no_mode(batch, term, failure):
    space = workspace(build(lambda x: (x[1] - x[0]) ** 2 + term(x[2]), 3, [1, 2]), np.zeros(3), batch)
    assert np.isnan(space.laplace([1], [0, 0]))
    assert space.failure == failure
    assert space.failed_effect == (-1 if failure == _core.Failure.NOT_FINITE else 1)
    with pytest.raises(ModelError, match="not at a mode"):
        space.gradient()


@both_paths
def test_finds_effects_without_curvature(batch):
    model = build(lambda x: x[0] * x[0] + x[0] * x[1] + 3 * x[2], 4, range(4))
    assert _core.Plan(model.record(np.zeros(4)), batch).flat_effects == [1, 2, 3]


@both_paths
def test_a_quadratic_form_keeps_its_own_pattern(batch):
    q = 40
    Q = 3 * np.eye(q) - np.eye(q, k=1) - np.eye(q, k=-1)
    model = build(lambda x: f.exp(x[q]) * sum(x[i] * dot(Q[i], x[:q]) for i in range(q)) / 2, q + 1, range(q))
    plan = _core.Plan(model.record(np.zeros(q + 1)), batch)
    space = _core.Workspace(plan)
    space.laplace([0], np.ones(q))
    assert plan.describe()["hessian_entries"] == 2 * q - 1
    assert plan.describe()["directions"] == (0 if batch else 3)
    assert_allclose(to_dense(space.inner_hessian()), Q)


def test_one_dense_row_takes_few_directions():
    model = build(lambda x: sum(f.exp(x[0] * u) + u * u for u in x[1:]), 200, range(200))
    assert _core.Plan(model.record(np.zeros(200)), False).describe()["directions"] == 2


def test_refuses_a_hessian_that_is_too_dense():
    """Only random effects are lifted."""
    model = build(lambda x: sum(u * u for u in x) + sum(x) ** 2, 20_000)
    with pytest.raises(ModelError, match="ties at least 20000 effects"):
        _core.SparseHessian(model.record(np.zeros(20_000)))(np.zeros(20_000))


def poisson_groups(n, groups):
    rng = np.random.default_rng(3)
    y, group, covariate = rng.poisson(4, n) + 2.0, rng.integers(groups, size=n), rng.normal(size=n)

    def objective(x):
        total = sum(normal(u, 0, x[1]) for u in x[2:])
        for i in range(n):
            rate = f.exp(x[0] * float(covariate[i]) + x[2 + group[i]])
            total = total + f.lgamma(1 + rate) - float(y[i]) * f.log(rate)
        return total

    return build(objective, 2 + groups, range(2, 2 + groups))


def test_a_loop_becomes_one_batch_and_threads_change_nothing():
    n, groups = 20_000, 700
    plan = _core.Plan(poisson_groups(n, groups).record(np.zeros(2 + groups)))
    assert sorted(batch["terms"] for batch in plan.describe()["batches"]) == [groups, n]
    assert plan.describe()["general_operations"] == 0
    results = []
    for threads in (1, 2, 5):
        space = _core.Workspace(plan, threads=threads)
        results.append([space.laplace([0.1, 0.2], np.zeros(groups)), *space.gradient(), *space.mode])
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


def test_branches_hold_until_a_comparison_flips():
    tape = build(lambda x: f.if_less(x[0], x[0] * x[0], 2 * x[0] - 1), 1).record([0])
    assert tape.branch_count == 1
    space = _core.Workspace(_core.Plan(tape))
    assert space.branches_hold([0.9])
    assert not space.branches_hold([3])


@both_paths
def test_a_mode_that_rounding_blurs(batch):
    y = 1e12 + np.random.default_rng(2).normal(0, 1e11, 9)
    model = build(
        lambda x: sum(normal(u, 0, x[0]) + normal(v, u, 0.3) for u, v in zip(x[1:], y.tolist(), strict=True)),
        10,
        range(1, 10),
    )
    want = -stats.norm(0, np.hypot(1, np.exp(0.3))).logpdf(y).sum()
    assert workspace(model, np.zeros(10), batch).laplace([0], np.zeros(9)) == pytest.approx(want, rel=1e-14)


@both_paths
def test_leaves_a_saddle_at_the_start(batch):
    def objective(x):
        squares = sum((u * u - x[0]) ** 2 for u in x[1:4])
        return squares + (x[4] * x[5] + 3) ** 2 + x[4] ** 2 + x[5] ** 2

    space = workspace(build(objective, 6, range(1, 6)), np.zeros(6), batch)
    # Each of the four blocks of the Hessian has the determinant 32.
    assert space.laplace([4], np.zeros(5)) == pytest.approx(5 + 2 * np.log(32) - 2.5 * np.log(2 * np.pi))
    assert_allclose(abs(space.mode), [2, 2, 2, 2**0.5, 2**0.5])
    assert space.met_indefinite


@both_paths
def test_a_predictor_that_is_nan_in_the_branch_not_taken(batch):
    def objective(x):
        rho, u, v = x
        unused = f.where(u > 50, f.exp(np.nan * u + v + np.nan * rho), 0)
        return f.where(rho > 0, (u + f.sqrt(rho) * v) ** 2, 0) + unused + (u - rho) ** 2 + v * v

    space = workspace(build(objective, 3, [1, 2]), [1, 0, 0], batch)
    for rho in (-1, 2, -3):
        value, slope = (rho**2 / (2 + rho) + np.log(2 + rho) / 2, 0.875) if rho > 0 else (0, 0)
        assert space.laplace([rho], [0, 0]) == pytest.approx(value - np.log(np.pi))
        assert space.gradient() == pytest.approx([slope], abs=1e-12)


@pytest.mark.parametrize("depth", range(248, 256))
def test_terms_at_the_limit_of_their_size(depth):
    def chain(first, second):
        for _ in range(depth):
            first, second = f.sin(first), f.cos(second)
        return first * second

    model = build(lambda x: sum(chain(x[k], x[k + 8]) for k in range(8)), 16)
    x = np.linspace(0.1, 1, 16)
    assert_allclose(workspace(model, x).hessian(x), model.cppad_derivatives(x, x)[2], rtol=1e-10)


@both_paths
def test_the_fall_of_other_subjects_hides_no_leap_to_a_false_mode(batch):
    # Newton's first step takes the first subject from 0 to 10, beside a dip that lies higher than its start.
    def objective(x):
        first = f.sqrt(1 + (x[0] - 2) * (x[0] - 2)) - 3 * f.exp(-(x[0] - 10.5) * (x[0] - 10.5) / 2)
        return first + sum(50 * (u - x[-1]) * (u - x[-1]) for u in x[1:-1])

    x = np.r_[np.zeros(5), 1]
    space = workspace(build(objective, 6, range(5)), x, batch, tolerance=1e-12)
    value = space.laplace(x[5:], x[:5])
    assert_allclose(space.mode, [2, 1, 1, 1, 1])
    assert value == pytest.approx(1 + (4 * np.log(100) - 5 * np.log(2 * np.pi)) / 2)
