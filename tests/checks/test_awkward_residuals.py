"""One-step residuals of data that are far from normal, hold outliers, or have labels and gaps."""

import numpy as np
import pandas as pd
import pytest
from latent_series import ANSWERS, FOLDER, series_object
from numpy.testing import assert_allclose
from scipy import special, stats

import tmbpy as tmb


@tmb.model
def shapes(kind, y, keep, group, a, u):
    if kind == "gamma":
        terms = tmb.dgamma(y, 0.3, scale=a, log=True)
    elif kind == "lognormal":
        terms = tmb.dlnorm(y, 0.5, a, log=True)
    elif kind == "no jacobian":
        terms = tmb.dnorm(np.log(y), 0.5, a, log=True)
    elif kind == "beta":
        terms = tmb.dbeta(y, 0.4, 1 / a, log=True)
    elif kind == "t":
        terms = tmb.dt(y, a, log=True)
    elif kind == "exponential":
        terms = np.log(a) - a * y
    elif kind == "hurdle":
        positive = tmb.dgamma(np.where(y == 0, 1, y), 3, scale=a, log=True)
        terms = np.where(y == 0, np.log(0.3), np.log(0.7) + positive)
    elif kind == "tweedie":
        terms = tmb.dtweedie(y, a, 2, 1.5, log=True)
    elif kind == "gaps":
        keep, terms = keep[~np.isnan(y)], tmb.dlnorm(y[~np.isnan(y)], 0.5, a, log=True)
    elif kind == "weibull":
        terms = tmb.dweibull(y, 4 * a, 1, log=True)
    elif kind == "poisson":
        terms = tmb.dpois(y, a, log=True)
    elif kind == "mixture":
        terms = np.log(0.7 * tmb.dnorm(y, -5 * a, 1) + 0.3 * tmb.dnorm(y, 5 * a, 1))
    elif kind == "mixed counts":
        terms = np.log(0.7 * tmb.dpois(y, a) + 0.3 * tmb.dpois(y, 50 * a))
    elif kind == "half normal":
        terms = np.where(y < 0, -np.inf, np.log(2) + tmb.dnorm(y, 0, a, log=True))
    elif kind == "skewed":
        terms = tmb.dnorm(y, 0, a, log=True) + np.log(2 * tmb.pnorm(4 * y))
    elif kind == "checked":
        assert (y > 0).all()
        terms = tmb.dnorm(y, 0, a, log=True)
    elif kind == "column":
        terms = tmb.dnorm(y["size"], 0, a, log=True)
    else:
        terms = tmb.dnorm(y, u[group], 1, log=True)
    return -(keep * terms).sum() - tmb.dnorm(u, 0, 1, log=True).sum()


def residuals(kind, y, has_indicator=False, keep=None, group=0, **options):
    data = {"kind": kind, "y": y, "keep": np.ones(len(y)) if keep is None else keep, "group": group}
    obj = tmb.make_adfun(shapes, data, {"a": 2.0, "u": np.zeros(2)}, random="u")
    return tmb.one_step_predict(obj, *["y", "keep"] * has_indicator, **options)


def quantiles(distribution, y):
    below, above = distribution.logcdf(y), distribution.logsf(y)
    return np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))


POSITIVE = [1e-4, 0.2, 1.5, 9]
CASES = {
    "gamma": (POSITIVE, stats.gamma(0.3, scale=2)),
    "lognormal": (POSITIVE, stats.lognorm(2, scale=np.exp(0.5))),
    "no jacobian": (POSITIVE, stats.lognorm(2, scale=np.exp(0.5))),
    "exponential": (POSITIVE, stats.expon(scale=0.5)),
    "half normal": (POSITIVE, stats.halfnorm(scale=2)),
    "beta": ([1e-4, 0.3, 0.999], stats.beta(0.4, 0.5)),
    "t": ([-30, 0.01, 1.5, 1e9, 1e40, 0.7], stats.t(2)),
    "skewed": ([-0.4, 0.1, 3.5], stats.skewnorm(8, scale=2)),
    "weibull": ([0.9, 1.1, 2.5, 50, 1e9, 0.7, 1e-30], stats.weibull_min(8)),
}


@pytest.mark.parametrize("kind", CASES)
def test_the_default_with_an_indicator_finds_the_shape_and_the_support(kind):
    y, distribution = CASES[kind]
    assert_allclose(residuals(kind, y, True)["residual"], quantiles(distribution, y), rtol=1e-5, atol=1e-4)


def test_a_mixture_whose_modes_lie_far_apart():
    y, counts = np.array([-11, 9.5, -9, 12]), np.array([1, 110, 0, 95])
    expected = 0.7 * stats.norm.cdf(y, -10) + 0.3 * stats.norm.cdf(y, 10)
    assert_allclose(residuals("mixture", y, True, discrete=False)["Fx"], expected, atol=1e-5)
    expected = 0.7 * stats.poisson.cdf(counts, 2) + 0.3 * stats.poisson.cdf(counts, 100)
    assert_allclose(residuals("mixed counts", counts, True, discrete=True)["Fx"], expected, atol=1e-5)


@pytest.mark.parametrize(("family", "kind"), [(0, "gamma"), (1, "no jacobian"), (2, "weibull")])
def test_the_default_in_a_template(family, kind):
    y, distribution = CASES[kind]
    obj = tmb.make_adfun(FOLDER.parent / "skewed.cpp", {"y": y, "family": family}, {"a": 2.0})
    table = tmb.one_step_predict(obj, "y", "keep")
    assert_allclose(table["residual"], quantiles(distribution, y), rtol=1e-5, atol=1e-4)


def test_the_default_in_a_template_with_random_effects():
    table = tmb.one_step_predict(series_object("template", "gamma"), "y", "keep")
    assert_allclose(table["residual"], ANSWERS["residuals"]["gamma"]["oneStepGeneric"]["residual"], atol=1e-4)
    assert "sd" in tmb.one_step_predict(series_object("template", "normal"), "y", "keep")


@pytest.mark.parametrize("has_indicator", [False, True])
@pytest.mark.parametrize("method", ["oneStepGaussianOffMode", "oneStepGaussian", "fullGaussian"])
def test_a_gaussian_method_is_never_far_off(method, has_indicator):
    y = [-30, 0.01, 1.5, 4]
    with pytest.warns(tmb.ResidualWarning, match=rf"too far from normal for {method} at .*y\[\d\]"):
        table = residuals("t", y, has_indicator, method=method)
    assert_allclose(table["residual"], quantiles(stats.t(2), y), atol=0.25)


def test_full_gaussian_without_an_indicator_needs_normal_data():
    with pytest.raises(ValueError, match="not jointly normal"):
        tmb.one_step_predict(series_object("template", "gamma"), "y", method="fullGaussian")


@pytest.mark.parametrize("method", [None, "cdf"])
@pytest.mark.parametrize("kind", ["weibull", "t"])
def test_outliers_and_what_follows_them(kind, method):
    y, distribution = CASES[kind]
    table = residuals(kind, y, method=method)
    assert_allclose(table["residual"], quantiles(distribution, y), rtol=1e-5, atol=1e-5)


def test_outlying_counts():
    y = np.array([1, 400, 1e5, 1e15, 3])
    table = residuals("poisson", y)
    # So far out, a tail is its first term.
    assert_allclose(table["residual"][1:4], -special.ndtri_exp(stats.poisson.logpmf(y[1:4], 2)), rtol=2e-3)
    assert_allclose(table["Fx"].iloc[[0, 4]], stats.poisson.cdf([1, 3], 2))


@pytest.mark.parametrize("conditional", [None, [1]])
def test_an_outlier_bears_on_its_own_group_alone(conditional):
    table = residuals("groups", [1, 1e10, 2, 4e9], group=[0, 1, 0, 1], conditional=conditional)
    expected = {"y[0]": 1 / 2**0.5, "y[2]": 1.5 / 1.5**0.5, "y[3]": -1e9 / 1.5**0.5}
    assert_allclose(table["residual"][list(expected)], list(expected.values()), rtol=1e-7)


def test_a_hurdle_with_an_indicator_keeps_its_zeros():
    y = np.array([0, 3.5, 0, 11])
    table = residuals("hurdle", y, True)
    assert_allclose(table["Fx"], 0.3 + 0.7 * stats.gamma.cdf(y, 3, scale=2), atol=1e-6)
    assert_allclose(table["px"], 0.3 * (y == 0), atol=1e-6)


def test_a_mass_that_is_as_high_as_the_density_beside_it():
    y = [0, 0.4, 7]
    assert_allclose(residuals("tweedie", y, True)["residual"], residuals("tweedie", y)["residual"], atol=1e-6)
    assert residuals("tweedie", y, True)["px"].iloc[0] == pytest.approx(np.exp(-(2**0.5)))


def test_the_positive_part_of_a_hurdle_is_not_passed_off_as_the_whole():
    fit = tmb.glmm("y ~ 1", {"y": [0, 3, 0, 1, 2, 0, 5, 1, 0, 2, 4, 0]}, "gamma", zi="~1")
    with pytest.raises(tmb.ModelError, match=r"beta_zi\[0\] has a term .* hurdles"):
        tmb.one_step_predict(fit.obj)


@pytest.mark.parametrize(("kind", "message"), [("half normal", "branches on"), ("skewed", "has a term")])
def test_a_factor_beside_a_density_needs_an_indicator(kind, message):
    with pytest.raises(tmb.ModelError, match=rf"(?s){message}.*data_term_indicator="):
        residuals(kind, [0.5, 1.5])
    assert_allclose(residuals("checked", [0.5, 1.5])["residual"], [0.25, 0.75])


@pytest.mark.parametrize("has_indicator", [False, True])
@pytest.mark.parametrize(("kind", "gap", "weight"), [("lognormal", 999, 0.0), ("gaps", np.nan, 1.0)])
def test_a_gap_renumbers_nothing(kind, gap, weight, has_indicator):
    table = residuals(kind, [0.5, gap, 1.5], has_indicator, keep=[1, weight, 1])
    assert list(table.index) == ["y[0]", "y[2]"]
    assert_allclose(table["residual"], (np.log([0.5, 1.5]) - 0.5) / 2, atol=1e-5)


@pytest.mark.parametrize("has_indicator", [False, True])
def test_the_index_is_that_of_a_series(has_indicator):
    y = pd.Series([0.5, 2.5, 1.5], ["c", "a", "b"])
    expected = (np.log(y) - 0.5) / 2
    for subset, labels in [(None, "cab"), ([2, 0], "bc"), (y.sort_index() > 1, "ab")]:
        table = residuals("lognormal", y, has_indicator, subset=subset)
        assert list(table.index) == list(labels)
        assert_allclose(table["residual"], expected[list(labels)], atol=1e-5)


@pytest.mark.parametrize("text", [{}, {"name": "oak"}])
def test_the_index_is_that_of_a_table(text):
    table = pd.DataFrame({"age": 1.0, "size": [0.5, 2.5, 1.5]} | text, [7, 3, 5])
    assert_allclose(residuals("column", table, subset=[2, 1])["residual"].loc[[3, 5]], [1.25, 0.75])
    with pytest.raises(ValueError, match=r"y\['size'\]\[1\] is 2.5, which is outside"):
        residuals("column", table, range=(0, 2))


@pytest.mark.parametrize("index", [None, list("edcba"), [1, 1, 0, 0, 2], pd.date_range("2001", periods=5)])
def test_the_index_is_that_of_a_glmm_s_data(index):
    y = pd.Series([1.0, np.nan, 4, 2, 7], index)
    obj = tmb.glmm("y ~ 1", {"y": y.to_numpy() if index is None else y}).obj
    expected = ((y - y.mean()) / y.std(ddof=0)).dropna().rename("residual")
    pd.testing.assert_series_equal(tmb.one_step_predict(obj)["residual"], expected, check_index_type=False)
    assert list(tmb.one_step_predict(obj, subset=[2, 1]).index) == list(y.index[[3, 2]])
