"""Frequencies and precisions, and rows of weight 0."""

import numpy as np
import pandas as pd
import pytest
from formula_cases import simulated
from numpy.testing import assert_allclose
from scipy import stats

import tmbpy as tmb

#: From lme4 2.0.6, by ML and by REML: logLik, BIC, the coefficients, and the two deviations.
LMER = (
    [-827.16748, 1677.8794, 10.523528, 0.76822773, 3.0373783, 2.4504438],
    [-828.07318, 1679.6908, 10.523514, 0.76848344, 3.0910334, 2.4541638],
)
#: From glm with Gamma("log"), on the positive rows.
GLM = [1.3158279, 0.60862423]


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_plain_weights_are_refused_where_they_have_two_meanings(family):
    with pytest.raises(tmb.ModelError, match=r"precision_weights=.*frequency_weights="):
        tmb.glmm("positive ~ x", simulated(), family, weights="w")


def test_a_family_without_a_variance_to_divide_takes_no_precisions():
    with pytest.raises(tmb.ModelError, match="poisson family takes no precision_weights"):
        tmb.glmm("count ~ x", simulated(), "poisson", precision_weights="w")


@pytest.mark.parametrize("unit", [1, 1e8])
def test_precisions_give_weighted_least_squares(unit):
    data = simulated()
    x, y, w = data["x"], data["y"], data["w"] * unit
    line, covariance = np.polyfit(x, y, 1, w=np.sqrt(w), cov=True)
    residuals = y - np.polyval(line, x)
    fit = tmb.glmm("y ~ x", data, reml=True, precision_weights=w)
    assert_allclose(fit.coef["estimate"], line[::-1], rtol=1e-6)
    assert_allclose(fit.vcov, covariance[::-1, ::-1], rtol=1e-4)
    assert fit.dispersion**2 == pytest.approx(w @ residuals**2 / 358, rel=1e-5)
    assert_allclose(fit.residuals("pearson"), residuals * np.sqrt(w) / fit.dispersion, atol=1e-5)
    assert_allclose(fit.predict(data[:2], "disp"), fit.dispersion)
    draws = (fit.simulate(200, seed=1) - fit.predict()) * np.sqrt(w.to_numpy()) / fit.dispersion
    assert_allclose([draws[:, w == each].std() for each in set(w)], 1, atol=0.02)


@pytest.mark.parametrize("reml", [False, True])
def test_precisions_are_the_weights_of_lmer(reml):
    fit = tmb.glmm("y ~ x + (1 | g)", simulated(), reml=reml, precision_weights="w")
    figures = [fit.loglik, fit.bic, *fit.coef["estimate"], fit.random_sd.iloc[0], fit.dispersion]
    assert_allclose(figures, LMER[reml], rtol=1e-5)


def test_a_gammas_precisions_multiply_its_shape():
    data = simulated()
    fit = tmb.glmm("zero_positive ~ x", data, "gamma", zi="~1", precision_weights="w")
    assert_allclose(fit.coef["estimate"], GLM, rtol=1e-5)
    is_zero, shape = data["zero_positive"] == 0, fit.dispersion * data["w"]
    positive = stats.gamma.logpdf(data["zero_positive"], shape, scale=fit.predict(type="conditional") / shape)
    expected = positive[~is_zero].sum() + stats.bernoulli.logpmf(is_zero, is_zero.mean()).sum()
    assert fit.loglik == pytest.approx(expected, abs=1e-6)


def normal(y, mu, variance):
    return tmb.dnorm(y, mu, np.sqrt(variance), log=True)


def test_a_family_of_ones_own_may_take_precisions():
    fit, expected = (
        tmb.glmm("y ~ x", simulated(), family, precision_weights="w")
        for family in (tmb.Family(normal, precision_power=-1), "gaussian")
    )
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-7)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + (1 | g)", {"reml": True}),
        ("successes / trials ~ x", {"family": "binomial", "weights": "trials"}),
    ],
)
def test_frequencies_repeat_rows(formula, options):
    data = simulated()
    fit = tmb.glmm(formula, data, frequency_weights="k", **options)
    repeated = tmb.glmm(formula, data.loc[data.index.repeat(data["k"])], **options)
    assert fit.loglik == pytest.approx(repeated.loglik, abs=1e-6)
    assert_allclose(fit.coef, repeated.coef, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y", {"precision_weights": "w"}),
        ("y", {"frequency_weights": "w"}),
        ("count", {"family": "poisson", "weights": "w"}),
        ("successes / trials", {"family": "binomial", "weights": "trials"}),
        ("cbind(successes, trials - successes)", {"family": "binomial"}),
    ],
)
def test_rows_of_weight_0_are_no_part_of_a_fit(formula, options):
    data = simulated()
    is_out = (data["g"] == "g3") | (data["a"] == "low")
    data.loc[is_out, ["w", "successes", "trials"]] = 0
    data.loc[is_out, ["y", "count"]] = -np.inf, -1
    fit, expected = (tmb.glmm(f"{formula} ~ a + (1 | g)", rows, **options) for rows in (data, data[~is_out]))
    assert fit.nobs == (~is_out).sum() and list(fit.rows) == list(np.flatnonzero(~is_out))
    assert fit.bic == pytest.approx(expected.bic, abs=1e-7)
    pd.testing.assert_frame_equal(fit.ranef(), expected.ranef())
    assert f"({is_out.sum()} rows of weight 0 dropped), groups: g, 29" in fit.summary()
