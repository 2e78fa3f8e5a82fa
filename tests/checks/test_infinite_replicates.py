"""Replicates whose estimates are infinite, and those that have none."""

from itertools import count

import numpy as np
import pytest
from latent_series import series_object
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import tmbpy as tmb


def simulated(obj):
    return obj.problem.data["y"]


@tmb.model
def shares(y, link, b):
    eta = np.array([b[0], b[0] + b[1]])
    p = tmb.invlogit(eta) if link == "logit" else tmb.pnorm(eta)
    tmb.adreport(p=p, eta=eta, odds=np.exp(eta[0]))
    return -tmb.dbinom(y, 6, p, log=True).sum()


@pytest.mark.parametrize(("link", "inverse"), [("logit", special.logit), ("probit", special.ndtri)])
def test_separated_replicates_take_their_limits(link, inverse):
    tmb.fit(obj := tmb.make_adfun(shares, {"y": [5, 1], "link": link}, {"b": np.zeros(2)}))
    result = tmb.bootstrap(obj, 40, seed=1, statistic=simulated)
    p = np.array(list(result.statistics.values())) / 6
    eta = inverse(p)
    assert {(False, True), (True, False), (True, True)} <= set(map(tuple, np.isinf(eta)))
    expected = np.c_[eta[:, 0], eta[:, 1] - eta[:, 0], p, eta, np.exp(eta[:, 0])]
    assert_allclose(result.estimates, expected, atol=1e-5)
    table = result.summary()
    assert_array_equal(table.loc["b[0]", ["bias", "std_error", "upper"]], np.inf)
    assert table.loc["b[1]", "lower"] == -np.inf
    assert_allclose(
        table.loc["p[0]"],
        [5 / 6, p[:, 0].mean() - 5 / 6, p[:, 0].std(ddof=1), *np.quantile(p[:, 0], [0.025, 0.975])],
        atol=1e-5,
    )
    assert "estimate at infinity" in str(result)


@tmb.model
def groups(y, form, mean, scale, u):
    sd = scale if form == "plain" else np.exp(scale)
    tmb.adreport(variance=sd**2, precision=sd**-2)
    effects, spread = (u, sd) if form == "centred" else (sd * u, 1)
    return -tmb.dnorm(u, 0, spread, log=True).sum() - tmb.dnorm(y, mean + effects, 1, log=True).sum()


@pytest.mark.parametrize("form", ["centred", "scaled", "plain"])
@pytest.mark.parametrize("spread", [1.3, 0.5])
def test_a_variance_of_zero(form, spread):
    data, start = (
        {"y": spread * np.array([-1, -1, 1, 1]), "form": form},
        {"mean": 0, "scale": 1, "u": np.zeros(4)},
    )
    tmb.fit(obj := tmb.make_adfun(groups, data, start, random="u"))
    result = tmb.bootstrap(obj, 12, seed=2, statistic=simulated)
    variances = (np.var(list(result.statistics.values()), axis=1) - 1).clip(0)
    assert 0 < np.count_nonzero(variances) < 12
    assert_allclose(result.estimates["variance"], variances, atol=1e-5)
    if form != "plain":
        assert_array_equal(result.estimates["scale"] == -np.inf, variances == 0)
        assert_array_equal(result.estimates["precision"] == np.inf, variances == 0)
        assert result.confint().loc["variance", "lower"] == 0


def test_replicates_without_an_estimate_widen_the_interval():
    def failing(numbers):
        counter = count()
        return lambda _: 1 / (next(counter) not in numbers)

    obj = series_object("python", "normal", map={"log_sd": None})
    whole, few, many = (
        tmb.bootstrap(obj, 21, seed=1, statistic=failing(each)) for each in ([], [3], [3, 4, 5])
    )
    rest = np.sort(whole.estimates["mean"].drop(3))
    assert_allclose(few.confint(0.8).loc["mean"], rest[[1, -2]])
    assert_array_equal(many.summary(0.8).loc["mean"][1:], [np.nan, np.nan, -np.inf, np.inf])


@tmb.model
def overshooting(y, mean):
    if tmb.simulating():
        tmb.report(y=tmb.rnorm(mean, mean, n=len(y)))
    return -tmb.dexp(y, 1 / mean, log=True).sum()


def test_consistency_is_not_judged_from_the_replicates_that_survive():
    check = tmb.check_consistency(tmb.make_adfun(overshooting, {"y": [1.0]}, {"mean": 1.0}), n=40, seed=1)
    assert check.failures
    assert np.isnan([check.joint.p_value, check.marginal.p_value]).all()
    assert "nothing is tested" in str(check)
