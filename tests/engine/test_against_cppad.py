"""Both paths of the engine against CppAD's plain sweeps of the whole tape, on seeded random models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tapes import build, f, laplace_by_cppad, to_dense, workspace

from tmbpy import _core

FIXED, RANDOM = 4, 14
SIZE = FIXED + RANDOM

# Smooth wherever they are used, and bounded enough that the prior keeps H positive definite.
UNARY = [
    f.sin,
    f.cos,
    f.tanh,
    f.atan,
    f.invlogit,
    f.log1p_exp,
    f.erf,
    f.asinh,
    lambda a: -a,
    lambda a: f.exp(-a * a),
    lambda a: f.log(2 + f.sin(a)),
    lambda a: f.sqrt(1 + a * a),
    lambda a: f.lgamma(1 + f.invlogit(a)),
    lambda a: f.where(a > 0.1, f.log(a + 1), f.sin(a)),
    lambda a: f.where(a < -50, f.sqrt(-a - 50), a),  # NaN in the branch not taken
]
BINARY = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (2 + f.cos(b)),
    lambda a, b: (1 + f.invlogit(a)) ** f.sin(b),
    lambda a, b: f.atan2(a, 2 + b * b),
]


def random_formula(rng, arity, depth):
    if depth == 0:
        k = rng.integers(arity)
        return lambda inputs: inputs[k]
    first = random_formula(rng, arity, depth - 1)
    if rng.random() < 0.4:
        unary = rng.choice(UNARY)
        return lambda inputs: unary(first(inputs))
    binary, second = rng.choice(BINARY), random_formula(rng, arity, rng.integers(depth))
    return lambda inputs: binary(first(inputs), second(inputs))


def random_model(seed):
    """Repeated terms on linear predictors, a recursion, and the ways in which they may be summed."""
    rng = np.random.default_rng(seed)
    random = np.sort(rng.choice(SIZE, RANDOM, replace=False))

    def objective(x):
        u, theta = [x[k] for k in random], [x[k] for k in range(SIZE) if k not in random]

        def pick(items):
            return items[rng.integers(len(items))]

        def coefficient():
            return pick([1.0, rng.normal(), pick(theta), f.cos(pick(theta)) * rng.normal()])

        def predictor():
            return sum(coefficient() * pick(u) for _ in range(rng.integers(1, 4))) / 2 - coefficient()

        total = sum(f.exp(theta[0] / 4) * 6 * v * v for v in u)
        for _ in range(3):
            formula, parts = random_formula(rng, 4, 3), []
            for _ in range(pick([1, 9, 70])):
                inputs = [predictor(), pick([predictor(), pick(u)]), rng.normal(), pick(theta)]
                parts.append(formula(inputs) + f.sin(inputs[0]) * inputs[2])
            total = total - sum(parts) * coefficient() / (f.exp(theta[1]) + len(parts))
        if seed % 2:
            state, step = theta[2], random_formula(rng, 3, 2)
            for v in u * 2:
                state = f.tanh(step([state, v, theta[3]]) + state / 2 + v / 4)
                total = total + f.cos(state) * theta[1] / 4
        return total

    model = build(objective, SIZE, random, lambda x: [f.sin(x[k] * x[k - 1]) + x[0] for k in range(SIZE)])
    return model, random, np.setdiff1d(np.arange(SIZE), random), rng


@pytest.mark.parametrize("batch", [True, False])
@pytest.mark.parametrize("seed", range(30))
def test_laplace_value_and_gradient(seed, batch):
    model, random, fixed, rng = random_model(seed)
    recorded_at, x = rng.normal(0, 0.4, (2, SIZE))
    space = workspace(model, recorded_at, batch, tolerance=1e-12)
    value = space.laplace(x[fixed], x[random])
    x[random] = space.mode

    want, gradient, hessian = laplace_by_cppad(model, recorded_at, x, random)
    inner = hessian[np.ix_(random, random)]
    assert_allclose(to_dense(space.inner_hessian()), inner, rtol=1e-11, atol=1e-12)
    assert value == pytest.approx(want, rel=1e-12)
    assert_allclose(space.gradient(), gradient, rtol=1e-9, atol=1e-10)
    assert_allclose(space.mode_variances(), np.diag(np.linalg.inv(inner)), rtol=1e-10)

    slopes = np.zeros((SIZE, SIZE))
    for k in range(SIZE):
        slopes[k, [k, k - 1]] = np.cos(x[k] * x[k - 1]) * x[[k - 1, k]]
    slopes[:, 0] += 1
    variances = np.diag(slopes[:, random] @ np.linalg.solve(inner, slopes[:, random].T))
    assert_allclose(space.report_variances(), variances, rtol=1e-9)
    assert_allclose(space.report_tangents(x, np.eye(SIZE)), slopes, atol=1e-14)
    assert_allclose(space.report_gradient(x, x), x @ slopes, atol=1e-13)


@pytest.mark.parametrize("seed", range(30, 50))
def test_joint_derivatives(seed):
    model, _, _, rng = random_model(seed)
    recorded_at, x = rng.normal(0, 0.4, (2, SIZE))
    value, gradient, hessian, _ = model.cppad_derivatives(recorded_at, x)
    for batch in (True, False):
        got = workspace(model, recorded_at, batch).joint(x)
        assert got[0] == pytest.approx(value, rel=1e-12)
        assert_allclose(got[1], gradient, rtol=1e-11, atol=1e-12)
    assert model.run(x).value == pytest.approx(value, rel=1e-12)
    assert_allclose(
        to_dense(_core.SparseHessian(model.record(recorded_at))(x)), hessian, rtol=1e-11, atol=1e-12
    )


def model_of_coincidences(seed):
    """So few numbers and operations that the plan's own nodes often exist already, used or not."""
    rng = np.random.default_rng(seed)
    spare = []

    def objective(x):
        pool = [*x]
        for _ in range(rng.integers(3, 40)):
            a, b = (pool[-rng.integers(1, 1 + min(len(pool), rng.choice([3, 99])))] for _ in range(2))
            c = float(rng.choice([-1, 0, 0.5, 1, 2]))
            choices = [a + b, a - b, b - a, -a, a * c, c - a, a / 2, f.sin(a), f.sin(a * b), f.cos(a) * b / 2]
            pool.append(choices[rng.integers(len(choices))])
            spare.extend(choices)
        summands = [pool[k] for k in np.sort(rng.integers(0, len(pool), 4))]
        spare.extend(np.cumsum(summands))
        return sum(summands[::-1]) / 64 + sum(8 * u * u for u in x[:2]) if seed % 2 else sum(summands[::-1])

    return build(objective, 4, [0, 1], lambda x: spare), rng.normal(0, 0.4, 4)


@pytest.mark.parametrize("batch", [True, False])
def test_nodes_that_coincide(batch):
    for seed in range(200):
        model, x = model_of_coincidences(seed)
        space = workspace(model, x, batch)
        value, gradient = model.cppad_derivatives(x, x)[:2]
        assert_allclose(np.hstack(space.joint(x)), [value, *gradient], rtol=1e-10, atol=1e-11)
        if seed % 2:
            got = space.laplace(x[2:], x[:2]), space.gradient()
            want = laplace_by_cppad(model, x, np.r_[space.mode, x[2:]], [0, 1])[:2]
            assert_allclose(np.hstack(got), np.hstack(want), rtol=1e-9, atol=1e-10)


def test_the_random_models_reach_both_paths():
    model, *_ = random_model(1)
    plan = _core.Plan(model.record(np.ones(SIZE))).describe()
    assert plan["general_operations"] > 0
    assert max(batch["terms"] for batch in plan["batches"]) >= RANDOM
    assert _core.Plan(model.record(np.ones(SIZE)), False).describe()["batches"] == []
