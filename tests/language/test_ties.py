"""Value and three derivatives at ties, zeros and bounds, against plain Python on mpmath's numbers.

Each piecewise spelling below equals a smooth function. A model applies one to linear predictors that are
exactly tied, and must give the derivatives of the smooth function, in the batches and on the general path.
"""

import itertools
import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from scipy.spatial.distance import cdist
from tapes import to_dense

import tmbpy as tmb
from tmbpy import _core


def softplus(a):
    return mpmath.log(1 + mpmath.exp(a))


def shifted_logsumexp(a, b):
    top = np.maximum(a, b)
    return top + np.log(np.exp(a - top) + np.exp(b - top))


def huber(r):
    return np.where(r < 1, r**2 / 2, r - 0.5)


def norms(a, b):
    return np.linalg.norm(np.stack([a, b]), axis=0)


def sorted_pairs(a, b):
    low, middle, high = np.sort(np.stack([a, b, a * b]), axis=0)
    return np.exp(low) + np.exp(middle) + np.exp(high)


def distances(a, b):
    return np.diag(cdist(np.column_stack([a, b]), np.zeros((len(a), 2))))


def guarded_norms(a, b):
    return np.where(a * a + b * b > 0, np.sqrt(a * a + b * b), 0)


#: (piecewise, smooth)
SPELLINGS = [
    (lambda a, b: np.maximum(a, 0) + np.log1p(np.exp(-abs(a))), lambda a, b: softplus(a)),
    (lambda a, b: np.log1p(np.exp(-np.abs(-a))) - np.minimum(0, -a), lambda a, b: softplus(a)),
    (lambda a, b: np.where(a > 0, a, 0) + np.log1p(np.exp(-abs(a))), lambda a, b: softplus(a)),
    (lambda a, b: np.where(a < 0, 0, a) + np.log1p(np.exp(-np.sign(a) * a)), lambda a, b: softplus(a)),
    (lambda a, b: a * (a > 0) + np.log1p(np.exp(-abs(a))), lambda a, b: softplus(a)),
    (lambda a, b: np.clip(a, 0, None) + np.log1p(np.exp(-np.fabs(a))), lambda a, b: softplus(a)),
    (lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(b - a))), lambda a, b: b + softplus(a - b)),
    (lambda a, b: np.maximum(a, 0) + np.log1p(np.exp(-np.sqrt(a * a))), lambda a, b: softplus(a)),
    (shifted_logsumexp, lambda a, b: b + softplus(a - b)),
    (lambda a, b: np.maximum(a, b) * np.minimum(a, b), lambda a, b: a * b),
    (lambda a, b: np.fmax(a, b) + np.fmin(b, a), lambda a, b: a + b),
    (lambda a, b: np.clip(a, 0, 1) + np.clip(a, -1, 0), lambda a, b: a),
    (lambda a, b: np.clip(1 + b, 1, 2) + np.clip(1 + b, 0, 1), lambda a, b: b + 2),
    (lambda a, b: huber(abs(a - b)), lambda a, b: (a - b) ** 2 / 2),
    (lambda a, b: np.sign(a) * abs(a) + np.copysign(b, b), lambda a, b: a + b),
    (lambda a, b: abs(a * b) - abs(a) * abs(b) + abs(-(a**2)), lambda a, b: a**2),
    (lambda a, b: np.maximum(np.cos(a), 1) + np.minimum(1, np.cos(b)), lambda a, b: 1 + mpmath.cos(b)),
    (lambda a, b: np.where(a == 0, 0, np.sin(a)), lambda a, b: mpmath.sin(a)),
    (lambda a, b: np.interp(a, [-1.0, 0.0, 1.0], [3.0, 1.0, -1.0]), lambda a, b: 1 - 2 * a),
    (sorted_pairs, lambda a, b: mpmath.exp(a) + mpmath.exp(b) + mpmath.exp(a * b)),
    (lambda a, b: norms(a, b) ** 2, lambda a, b: a * a + b * b),
    (lambda a, b: huber(np.hypot(a, b)), lambda a, b: (a * a + b * b) / 2),
    (lambda a, b: np.exp(-((distances(a, b) / 2) ** 2)), lambda a, b: mpmath.exp(-(a * a + b * b) / 4)),
    (lambda a, b: np.std(np.stack([a, b]), axis=0) ** 2, lambda a, b: (a - b) ** 2 / 4),
    (lambda a, b: guarded_norms(a, b) ** 2, lambda a, b: a * a + b * b),
    (lambda a, b: np.cosh(np.sqrt(a * a)), lambda a, b: mpmath.cosh(a)),
    # Zeros in a product, and a guard that must stay closed, since what lies behind it has no derivatives.
    (lambda a, b: np.zeros(len(a)) * np.log(1 + a) + np.zeros(len(a)) / (2 + b) + a, lambda a, b: a),
    (lambda a, b: np.where(a * a > 0, (a * a) ** 2.5, 0) + b, lambda a, b: b),
]
PIECEWISE = [pair[0] for pair in SPELLINGS]


@tmb.model
def tied(which, A, B, at, weights, x):
    a, b = A @ (x - at), np.expm1(B @ (x - at))
    return (weights * np.exp(PIECEWISE[which](a, b) + 0.3 * b)).sum() + 400 * ((x - at) ** 2).sum()


def problem(which, seed):
    """Data whose ties are at zero for even seeds, and the derivatives there of the smooth spelling."""
    rng = np.random.default_rng([which, seed])
    A, B = rng.integers(-2, 3, (2, 9, 3)).astype(float)
    weights, at = rng.uniform(-0.2, 0.2, 9), seed % 2 * rng.integers(-8, 9, 3) / 4

    def term(s, t):
        b = mpmath.expm1(t)
        return mpmath.exp(SPELLINGS[which][1](s, b) + 0.3 * b)

    partials = {(i, j): float(mpmath.diff(term, (0, 0), (i, j))) for i in range(4) for j in range(4 - i)}
    derivatives = [weights.sum() * partials[0, 0]]
    for order, subscripts in enumerate(["n,ni->i", "n,ni,nj->ij", "n,ni,nj,nk->ijk"], 1):
        derivatives.append(
            sum(
                partials[order - sum(picks), sum(picks)]
                * np.einsum(subscripts, weights, *[(A, B)[k] for k in picks])
                for picks in itertools.product((0, 1), repeat=order)
            )
        )
    derivatives[2] += 800 * np.eye(3)
    return {"which": which, "A": A, "B": B, "at": at, "weights": weights}, derivatives


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("which", range(len(SPELLINGS)))
def test_value_and_two_derivatives(which, seed):
    data, (value, gradient, hessian, _) = problem(which, seed)
    obj = tmb.make_adfun(tied, data, {"x": data["at"] + seed * 0.01})
    assert tied(**data, x=data["at"]) == pytest.approx(value, abs=1e-13)
    for batch in (True, False):
        space = _core.Workspace(_core.Plan(obj.model.record(obj.par), batch))
        assert space.joint(data["at"])[0] == pytest.approx(value, abs=1e-13)
        assert_allclose(space.joint(data["at"])[1], gradient, atol=1e-10)
        assert_allclose(space.hessian(data["at"]), hessian, atol=1e-9)


@tmb.model
def tied_at_the_mode(which, A, B, at, weights, pull, theta, u):
    x = np.concatenate([theta, u])
    return tied(which, A, B, at, weights, x) - pull @ x


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("which", range(len(SPELLINGS)))
def test_laplace_gradient_takes_the_third(which, seed):
    data, (value, gradient, hessian, third) = problem(which, seed)
    theta, u = np.split(data["at"], [1])
    obj = tmb.make_adfun(tied_at_the_mode, data | {"pull": gradient}, {"theta": theta, "u": u}, random="u")
    inner = hessian[1:, 1:]
    by_x = np.einsum("ijk,jk->i", third[:, 1:, 1:], np.linalg.inv(inner)) / 2
    for batch in (True, False):
        space = _core.Workspace(_core.Plan(obj.model.record(obj.start), batch), tolerance=1e-9)
        found = space.laplace(theta, u)
        assert list(space.mode) == list(u)
        assert_allclose(to_dense(space.inner_hessian()), inner, atol=1e-9)
        expected = value - gradient @ data["at"] + np.linalg.slogdet(inner / (2 * np.pi))[1] / 2
        assert found == pytest.approx(expected, abs=1e-10)
        assert_allclose(
            space.gradient(), by_x[0] - by_x[1:] @ np.linalg.solve(inner, hessian[1:, 0]), atol=1e-9
        )


def test_ties_among_fixed_effects_and_in_reports():
    @tmb.model
    def model(s, u):
        scale = np.maximum(s, 0) + np.log1p(np.exp(-abs(-s)))
        tmb.adreport(scale=scale, folded=max(s, 0.0) - max(-s, 0.0))
        return -tmb.dnorm(u, 0, scale, log=True) - tmb.dnorm(1, u, 1, log=True) + s**2

    obj = tmb.make_adfun(model, {}, {"s": 0.0, "u": 0.0}, random="u")
    variance = 1 + math.log(2) ** 2
    assert obj.gr([0.0]) == pytest.approx([(1 / variance - 1 / variance**2) * math.log(2) * special.expit(0)])
    assert obj.evaluator.workspace.report_tangents([0.0, 0.0], np.eye(2))[:, 0] == pytest.approx([0.5, 1])


@pytest.mark.parametrize("power", [0.5, 1.5])
def test_a_guard_on_a_root_stays_closed(power):
    @tmb.model
    def model(power, x):
        return (
            np.where(x > 0, x**power, 0) + (x > 0) * np.sqrt(x) + np.where(x > 0, np.sin(x) / x, 1) + x * x
        ).sum()

    obj = tmb.make_adfun(model, {"power": power}, {"x": np.zeros(9)})
    assert (obj.fn(), *obj.gr()) == (9, *np.zeros(9))
    assert_allclose(obj.he(), 2 * np.eye(9))
