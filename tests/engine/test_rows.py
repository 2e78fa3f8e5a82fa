"""Formulas that many rows of data share, and small inverses: both against CppAD, which sees only scalars."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from tapes import build, f, laplace_by_cppad

import tmbpy as tmb
from tmbpy import _core

FORMULAS = {
    "a density": lambda t, y, z: f.exp(-((y - t[0]) / t[1]) * ((y - t[0]) / t[1]) / 2) / t[1],
    "a covariate": lambda t, y, z: f.invlogit(t[0] + t[1] * y + t[2] * z),
    "slopes that are data": lambda t, y, z: 1 + t[0] * y * 0.1 + t[1] * z + t[2] * (y * z / 9),
    "three functions": lambda t, y, z: f.exp(f.sin(t[0] * y) - f.lgamma(t[1] + z * z + 1)) * t[2],
    "a branch not taken": lambda t, y, z: f.where(t[0] < 0, f.log(-t[0] * t[1] * (1 + y * y)), t[2] + z * z),
}


def filtered(formula, count, random=False, gaps=0.0):
    """A recursion that two sets of rows feed, which differ in their inputs."""
    rng = np.random.default_rng(count)

    def objective(x):
        t, state, nll = [f.exp(0.3 * v) for v in x[:3]], x[3], x[3] * x[3]
        for y, z, chance in rng.normal(size=(count, 3)).tolist():
            if abs(chance) >= gaps:
                state = f.sin(state * formula(t, y, z) + 0.3 * formula(t[::-1], z, y)) / 2
            nll = nll + state * state / count
        return nll

    return build(objective, 4, [3] if random else ()), rng.normal(0, 0.4, 4)


@pytest.mark.parametrize(
    ("name", "count", "gaps"), [*((name, 1301, 0.2) for name in FORMULAS), ("a covariate", 4100, 0)]
)
def test_rows_agree_with_cppad_to_second_order(name, count, gaps):
    model, x = filtered(FORMULAS[name], count, gaps=gaps)
    plan = _core.Plan(model.record(x), batch=False)
    assert plan.describe()["mapped_rows"] > count / 2
    space = _core.Workspace(plan)
    for point in (x, x + 0.1):
        value, gradient, hessian, _ = model.cppad_derivatives(point, point)
        assert_allclose(np.hstack(space.joint(point)), [value, *gradient], rtol=1e-11, atol=1e-13)
        assert_allclose(space.hessian(point), hessian, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", FORMULAS)
def test_rows_as_coefficients_of_a_laplace_approximation(name):
    model, x = filtered(FORMULAS[name], 1301, random=True)
    plan = _core.Plan(model.record(x))
    assert plan.describe()["mapped_rows"] > 1300
    space = _core.Workspace(plan, tolerance=1e-12)
    for theta in (x[:3], x[:3] + np.array([0, 0.1, 0])):  # the second moves only some inputs
        value = space.laplace(theta, x[3:])
        want = laplace_by_cppad(model, x, np.r_[theta, space.mode], np.array([3]))
        assert value == pytest.approx(want[0], rel=1e-12)
        assert_allclose(space.gradient(), want[1], rtol=1e-9, atol=1e-11)


def test_the_pattern_of_a_hessian_passes_through_rows():
    rng = np.random.default_rng(1)

    def objective(x):
        nll = 0.0
        for k in range(39):
            state = 0.1
            for y in rng.normal(size=60).tolist():
                state = f.sin(state + f.invlogit(x[k] * y + x[k + 1]))
            nll = nll + state
        return nll

    model, x = build(objective, 40, ()), rng.normal(size=40)
    plan = _core.Plan(model.record(x), batch=False)
    assert plan.describe()["mapped_rows"] > 1500
    assert_allclose(
        _core.Workspace(plan).hessian(x), model.cppad_derivatives(x, x)[2], rtol=1e-10, atol=1e-12
    )


@tmb.model
def inverted(a, b, scale, theta):
    nll = 0.0
    for each in a:
        matrix = scale * (each + theta[0] * b + theta[1] ** 2 * b.T)
        sign, logarithm = np.linalg.slogdet(matrix)
        nll += (np.sin(scale * np.linalg.inv(matrix)) * b).sum() + sign * logarithm * theta[2]
    return nll


@pytest.mark.parametrize("size", [4, 5, 6, 7, 12])
@pytest.mark.parametrize("scale", [1.0, 1e-100])
def test_small_inverses_exchange_rows(size, scale):
    rng = np.random.default_rng(size)
    a = np.array([rng.permutation(4 * np.eye(size) * rng.choice([-1, 1], size)) for _ in range(5)])
    data, x = {"a": a, "b": rng.normal(size=(size, size)), "scale": scale}, np.array([0.3, -0.4, 0.7])
    obj = tmb.make_adfun(inverted, data, {"theta": [0.01, 0.02, 1.0]})
    assert obj.fn(x) == pytest.approx(inverted(**data, theta=x), rel=1e-12)
    assert not obj.recordings.kept[0].plan.describe()["matrix_operations"]
    _, gradient, hessian, _ = obj.with_data(scale=1.0).model.cppad_derivatives(x, x)
    assert_allclose(obj.gr(x)[:2], gradient[:2], rtol=1e-9)
    assert_allclose(obj.he(x)[:2], hessian[:2], rtol=1e-8)


@tmb.model
def singular_aside(b, theta):
    matrix = np.eye(4) * theta[0] + b
    unused = np.where(theta[0] > 1, np.linalg.inv(matrix).sum(), theta[1] ** 2)
    return unused + np.where(theta[1] > 5, np.linalg.slogdet(matrix)[1], 0)


def test_a_singular_matrix_spoils_only_what_reads_it():
    obj = tmb.make_adfun(singular_aside, {"b": np.ones((4, 4))}, {"theta": [2.0, 1.0]})
    assert obj.fn() == pytest.approx(4 / 6)
    assert (obj.fn([0, 3]), *obj.gr([0, 3])) == (9, 0, 6)
    assert_allclose(obj.he([0, 3]), [[0, 0], [0, 2]])
    assert obj.fn([0, 6]) == -np.inf


def test_ties_are_broken_alike_in_every_row():
    y = np.random.default_rng(2).uniform(1, 2, 2000)

    def objective(x):  # near 0 this is Σ log(1 + exp(x y)), in pieces
        pieces = (
            f.where(-x[0] < 0, f.sin(x[0] * v), 0.0) + f.log1p(f.exp(-f.abs(x[0]) * v)) for v in y.tolist()
        )
        return sum(pieces)

    space = _core.Workspace(_core.Plan(build(objective, 1, ()).record([0.0]), batch=False))
    assert space.joint([0.0])[1] == pytest.approx([y.sum() / 2])


@tmb.model
def by_hand(shared, r, t):
    cov = np.exp(t) * shared + np.eye(len(r))
    return r @ np.linalg.inv(cov) @ r + np.linalg.slogdet(cov)[1]


@tmb.model
def by_density(shared, r, t):
    return -2 * tmb.dmvnorm(r, np.zeros(len(r)), np.exp(t) * shared + np.eye(len(r)), log=True)


@pytest.mark.parametrize("model", [by_hand, by_density])
@pytest.mark.parametrize("size", [4, 6, 10])
def test_the_slope_through_an_inverse_loses_no_more_digits_than_its_condition(model, size):
    rng = np.random.default_rng(size)
    z = 1e4 * rng.normal(size=(size, 2))
    shared, r = z @ z.T, z @ rng.normal(size=2) + rng.normal(size=size)

    def exact(t):
        cov, column = mpmath.exp(t) * mpmath.matrix(shared.tolist()) + mpmath.eye(size), mpmath.matrix(r)
        return (column.T * cov**-1 * column)[0] + mpmath.log(mpmath.det(cov))

    with mpmath.workdps(50):
        slope = float(mpmath.diff(exact, 0))
    obj = tmb.make_adfun(model, {"shared": shared, "r": r}, {"t": 0.0})
    assert obj.gr()[0] == pytest.approx(slope, abs=20 * np.finfo(float).eps * np.linalg.norm(shared, 2))
