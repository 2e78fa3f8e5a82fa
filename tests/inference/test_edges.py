"""A fit on a bound is checked from inside it, whatever the gradient on the bound says."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from verdict_cases import FORMS, dispersed_data, dispersed_object

import tmbpy as tmb


def negative_loglik(is_t, y, group, mean, log_scale, alpha):
    alpha = np.maximum(alpha, 1e-7)[group]
    if is_t:
        return -stats.t.logpdf(y, 1 / alpha, mean, np.exp(log_scale)).sum()
    plain = stats.nbinom.logpmf(y, 1 / alpha, 1 / (1 + alpha * np.exp(mean)))
    return -np.where(alpha > 1e-7, plain, stats.poisson.logpmf(y, np.exp(mean))).sum()


@cache
def least(is_t, inside):
    """By SciPy, with alpha at its limit where the data are made to want that."""
    y, group = dispersed_data("t" if is_t else "counts", 0, inside)

    def objective(x):
        return negative_loglik(is_t, y, group, x[0], x[1], np.exp(x[2:]) * inside)

    return optimize.minimize(objective, [3 if is_t else 2, -1.5, *[-2] * len(inside)]).fun


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("inside", [(1,), (0,), (1, 0, 1)])
@pytest.mark.parametrize("start", [None, {"alpha": 0}])
def test_a_limit_on_the_bound(form, inside, start):
    obj, bounds = dispersed_object(form, *dispersed_data(form, 0, inside))
    fit = tmb.fit(obj, start, **bounds)
    # The formula by hand is lost in rounding before it reaches its limit.
    assert fit.objective == pytest.approx(least(form == "t", inside), abs=1e-3 if form == "by hand" else 2e-5)
    held = [f"alpha[{k}]" for k, each in enumerate(inside) if not each]
    assert [(each.kind, each.parameters) for each in fit.findings] == [("bound", held)] * len(held)
    assert tmb.sdreport(obj).findings == fit.findings


@pytest.mark.parametrize("form", FORMS)
def test_the_error_of_the_mean_beside_such_a_limit(form):
    y, group = dispersed_data(form, 0, [0])
    obj, bounds = dispersed_object(form, y, group)
    tmb.fit(obj, **bounds)
    error = y.std() / np.sqrt(y.size) if form == "t" else y.sum() ** -0.5
    assert tmb.sdreport(obj).std_errors()["mean"] == pytest.approx(error, rel=1e-3)
    assert tmb.joint_draws(obj, 1000, seed=1)["mean"].std() == pytest.approx(error, rel=0.1)


def test_draws_beside_a_bound_beyond_which_the_objective_curves_downwards():
    def model(mean, a):
        return 2 * (mean - 3) ** 2 + a - a**2

    obj = tmb.make_adfun(model, {}, {"mean": 0.0, "a": 0.2})
    tmb.fit(obj, lower={"a": 0}, upper={"a": 0.4})
    draws = tmb.joint_draws(obj, 1000, seed=1)
    assert tmb.sdreport(obj).std_errors()["mean"] == pytest.approx(0.5)
    assert draws["mean"].std() == pytest.approx(0.5, rel=0.1) and not draws["a"].any()


@pytest.mark.parametrize("form", FORMS)
def test_with_random_effects(form):
    obj, bounds = dispersed_object(form, *dispersed_data(form, 1, [1]), random=True)
    fit, good = (
        tmb.fit(obj, {"alpha": 0}, **bounds),
        {"mean": 3, "log_scale": -1.5} if form == "t" else {"mean": 2},
    )
    unbounded = tmb.fit(obj, good | {"alpha": -0.1 if form == "upper" else 0.1})
    assert fit.converged and fit.objective == pytest.approx(unbounded.objective, abs=1e-6)
    assert abs(fit.par[-1]) > 0.01


@pytest.mark.parametrize("form", ["t", "robust"])
def test_in_multistart_and_bootstrap(form):
    obj, bounds = dispersed_object(form, *dispersed_data(form, 0, [1]))
    runs = tmb.multistart(obj, [{"alpha": 0}, {"alpha": 0.1}, {"alpha": 3}], **bounds)
    assert_allclose(runs.table["objective"], least(form == "t", (1,)), atol=1e-5)
    if form == "robust":
        # Under the Poisson limit, alpha leaves its bound just when the variance exceeds the mean.
        def excess(replicate):
            return np.var(replicate.problem.data["y"]) - np.mean(replicate.problem.data["y"])

        study = tmb.bootstrap(obj, 20, {"alpha": 0}, statistic=excess, seed=1)
        assert [fit.par[1] > 1e-6 for fit in study.fits] == [each > 0 for each in study.statistics.values()]


@pytest.mark.parametrize("form", ["robust", "upper", "variance", "by hand"])
def test_alpha_leaves_its_bound_along_the_profile_of_the_mean(form):
    y, group = np.array([3, 5, 8, 4, 9, 6, 2, 7, 5, 6, 9, 3]), np.zeros(12, dtype=int)
    obj, bounds = dispersed_object(form, y, group)
    fit = tmb.fit(obj, **bounds)
    assert abs(fit.par[1]) < 1e-4
    for end in (*tmb.tmbprofile(obj, "mean").confint(), *tmb.tmbroot(obj, "mean")):
        best = optimize.minimize_scalar(
            lambda alpha, end=end: negative_loglik(False, y, group, end, 0, np.array([alpha])), bounds=(0, 1)
        )
        assert best.x > 0.01 and best.fun - fit.objective == pytest.approx(1.920729, abs=2e-4)


def test_two_parameters_that_gain_only_by_leaving_their_bounds_together():
    @tmb.model
    def product(a, b):
        return (a * a + b * b) / 10 - a * b + (a * b) ** 2

    fit = tmb.fit(tmb.make_adfun(product, {}, {"a": 0.0, "b": 0.0}), lower=0)
    assert_allclose(fit.par, np.sqrt(0.4))
