"""Adaptive quadrature, against integrals by brute force."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from tapes import build, f, workspace

import tmbpy as tmb
from tmbpy import _core
from tmbpy.objective.quadrature import gauss_hermite

GRID = np.linspace(-8, 8, 81)
WEIGHTS = stats.norm.pdf(GRID) * (GRID[1] - GRID[0])
THETA = np.array([0.3, -0.2, 0.1, 0.6])
#: By school, class and pupil.
Y = np.random.default_rng(0).integers(2, size=(9, 3, 4))
X = np.array([-1.0, 0.0, 0.5, 1.0])


def schools(x):
    """Each has an intercept and a slope, which come last. The first has no third class."""
    (mean, log_school, log_class, slope), classes = x[:4], np.reshape(x[4:31], (9, 3))
    total = f.exp(-2 * log_class) * sum(u * u for u in classes.ravel()) / 2 + 27 * log_class
    for s, (a, b) in enumerate(np.reshape(x[31:], (9, 2))):
        total += (a * a + b * b) / 2
        for c, k in np.ndindex(3 if s else 2, 4):
            eta = mean + f.exp(log_school) * a + slope * float(X[k]) * b + classes[s, c]
            total += f.log(1 + f.exp(eta)) - float(Y[s, c, k]) * eta
    return total + 45 * np.log(2 * np.pi) / 2


def exact_schools(theta):
    a, b, u, x = np.ix_(GRID, GRID, GRID, X)
    p = special.expit(theta[0] + np.exp(theta[1]) * a + theta[3] * x * b + np.exp(theta[2]) * u)
    by_answers = {y: np.where(y, p, 1 - p).prod(axis=3) @ WEIGHTS for y in np.ndindex(2, 2, 2, 2)}
    given = [np.prod([by_answers[tuple(y)] for y in Y[s, : 3 if s else 2]], axis=0) for s in range(9)]
    return -np.log(given @ WEIGHTS @ WEIGHTS).sum()


def slopes(function, theta, step=1e-5):
    return [
        (function(theta + move) - function(theta - move)) / (2 * step) for move in step * np.eye(theta.size)
    ]


@pytest.mark.parametrize("batch", [True, False])
def test_nested_clusters(batch):
    model, start = build(schools, 49, range(4, 49)), np.zeros(45)
    assert _core.Plan(model.record(np.zeros(49)), batch).clusters[0] == 3
    fine = workspace(model, np.zeros(49), batch, rule=gauss_hermite(15))
    assert_allclose(fine.laplace(THETA, start), exact_schools(THETA), atol=1e-7)
    for nodes in 2, 3:  # whose values depend much on where the nodes lie
        space = workspace(model, np.zeros(49), batch, rule=gauss_hermite(nodes))
        expected = slopes(lambda theta, space=space: space.laplace(theta, start), THETA)
        space.laplace(THETA, start)
        assert_allclose(space.gradient(), expected, atol=1e-7)


@pytest.mark.parametrize("batch", [True, False])
def test_nodes_outside_the_domain_have_no_mass(batch):
    model = build(lambda x: sum(x[0] * u - 11 * f.log(u) for u in x[1:]), 11, range(1, 11))
    space = workspace(model, np.ones(11), batch, rule=gauss_hermite(40))
    assert_allclose(space.laplace([2.0], np.ones(10)), 10 * (12 * np.log(2) - special.gammaln(12)), atol=1e-3)
    assert_allclose(space.gradient(), [60], rtol=1e-10)


@tmb.model
def patients(y, first, second, mean, log_sd, u):
    tmb.adreport(sd=np.exp(log_sd), risk=special.expit(mean + u).mean(), log_total=np.log(np.exp(u).sum()))
    eta = mean + u[first] + u[second]
    return -tmb.dnorm(u, 0, np.exp(log_sd), log=True).sum() - tmb.dbinom_robust(y, 4, eta, log=True).sum()


HEADS = np.random.default_rng(1).binomial(4, special.expit(np.random.default_rng(2).normal(-1, 2.5, 60)))


def trial(second=None, **options):
    data = {"y": HEADS, "first": np.arange(60), "second": np.arange(60) if second is None else second}
    return tmb.make_adfun(patients, data, {"mean": 0.0, "log_sd": 0.0, "u": np.zeros(60)}, "u", **options)


def masses(theta):
    """By patient and point of a fine grid, with the effects at those points."""
    z = np.linspace(-8, 8, 801)
    u = np.exp(theta[1]) * z
    return stats.binom.pmf(HEADS[:, None], 4, special.expit(theta[0] + 2 * u)) * stats.norm.pdf(z) * 0.02, u


def exact_trial(theta):
    return -np.log(masses(theta)[0].sum(axis=1)).sum()


def test_a_fit_and_its_inference_are_those_of_the_exact_likelihood():
    obj = trial(quadrature=41)
    fit, best = tmb.fit(obj), optimize.minimize(exact_trial, [0, 0], tol=1e-9)
    assert fit.converged
    assert_allclose([*fit.par, fit.objective], [*best.x, best.fun], atol=1e-5)
    report = tmb.sdreport(obj, bias_correct="risk")
    hessian = slopes(lambda theta: np.array(slopes(exact_trial, theta, 1e-3)), fit.par, 1e-3)
    assert_allclose(report.cov_fixed, np.linalg.inv(hessian), rtol=1e-3)
    mass, u = masses(fit.par)
    risk = np.mean(mass @ special.expit(fit.par[0] + u) / mass.sum(axis=1))
    assert_allclose(report.summary().loc["risk", "bias_corrected"], risk, rtol=1e-5)
    assert np.isfinite(tmb.sdreport(obj, bias_correct=True).summary("report")["bias_corrected"]).all()
    for end in tmb.tmbroot(obj, "log_sd"):
        rise = optimize.minimize_scalar(lambda mean, end=end: exact_trial([mean, end])).fun - best.fun
        assert_allclose(rise, stats.chi2.ppf(0.95, 1) / 2, atol=1e-3)
    assert pickle.loads(pickle.dumps(obj)).fn([0, 0]) == pytest.approx(exact_trial([0, 0]))


def test_another_number_of_nodes_shares_the_recording():
    plain = trial()
    laplace, fine = plain.fn(), plain.with_quadrature(41)
    assert (plain.quadrature, fine.quadrature, plain.cluster_depth) == (1, 41, 1)
    assert fine.recordings.kept == plain.recordings.kept
    assert fine.fn() == pytest.approx(exact_trial([0, 0]))
    assert plain.fn() == fine.with_quadrature(1).fn() == laplace
    for obj in plain, fine:
        check = tmb.check_laplace(obj)
        assert_allclose([check.laplace, check.estimate], [laplace, exact_trial([0, 0])], atol=1e-7)


def test_refusals_give_the_reason():
    chain = np.roll(np.arange(60), 1)
    assert trial(chain).cluster_depth is None
    with pytest.raises(ValueError, match=r"small clusters.* u\[\d+\] is tied"):
        trial(chain, quadrature=3)
    with pytest.raises(ValueError, match=r"3 dimensions.* allows quadrature=58"):
        trial(np.arange(60) // 3 * 3 + (np.arange(60) + 1) % 3, quadrature=59)
    for nodes, error in (0, ValueError), (201, ValueError), (2.5, TypeError), (True, TypeError):
        with pytest.raises(error, match="quadrature takes"):
            trial(quadrature=nodes)
