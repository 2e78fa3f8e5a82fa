"""Quantile residuals and their tests, refits and the bootstrap."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from means_cases import fitted, trial
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tmbpy as tmb
from tmbpy.regression.checks.diagnosis import _count_test
from tmbpy.regression.checks.latent import with_drawn_effects


def test_continuous_residuals_are_the_normal_scores():
    fit = fitted("logged")
    assert_allclose(fit.residuals("quantile"), fit.residuals("pearson"), atol=1e-9)


def test_a_count_lies_within_its_step():
    data = trial()
    fit = tmb.glmm("zeros ~ x", data, "poisson", zi="~1")
    y, mu, zero = data["zeros"], fit.predict(type="conditional"), fit.predict(type="zprob")
    below, upper = (zero * (k >= 0) + (1 - zero) * stats.poisson.cdf(k, mu) for k in (y - 1, y))
    shares = stats.norm.cdf(z := fit.residuals("quantile", seed=1))
    assert ((below <= shares + 1e-12) & (shares <= upper + 1e-12)).all()
    assert stats.kstest(((shares - below) / (upper - below))[upper - below > 1e-6], "uniform").pvalue > 0.01
    assert_array_equal(z, fit.residuals("quantile", seed=1))
    assert (z != fit.residuals("quantile", seed=2)).any()


def test_drawn_effects_have_the_skew_that_the_normal_approximation_lacks():
    rng, group = np.random.default_rng(0), np.arange(3000)
    y = rng.poisson(np.exp(rng.normal(0, 1.5, 3000) - 0.5))
    fit = tmb.glmm("y ~ 1 + (1 | g)", {"y": y, "g": group}, "poisson")
    drawn, b = with_drawn_effects(fit._coordinates, rng).effects()[y == 0], np.linspace(-12, 6, 2000)
    weights = stats.norm.pdf(b, 0, fit.random_sd.iloc[0]) * np.exp(-np.exp(fit.coef["estimate"].iloc[0] + b))
    assert stats.kstest(drawn, lambda x: np.interp(x, b, weights.cumsum() / weights.sum())).pvalue > 0.01
    assert abs(fit.ranef()["estimate"][y == 0].mean() - drawn.mean()) > 5 * stats.sem(drawn)


def test_repeated_measures_are_whitened_in_the_order_of_their_rows():
    fit, data = fitted("ar1"), trial()
    (sd, r), raw = fit.variance_components["estimate"], pd.Series(fit.residuals())
    share = (r ** (data.groupby("id")["week"].diff() / 2)).fillna(0)
    assert_allclose(
        fit.residuals("quantile"),
        (raw - share * raw.shift(fill_value=0)) / sd / np.sqrt(1 - share**2),
        atol=1e-6,
    )


def test_the_count_of_zeros_has_its_exact_distribution():
    expected = 2 * stats.binom.sf(9, 37, 0.1) + stats.binom.pmf(9, 37, 0.1)
    assert _count_test(9, np.full(37, 0.1)) == pytest.approx(expected)


def test_each_fault_shows_in_its_own_test():
    rng, group = np.random.default_rng(3), np.arange(600) // 10
    mu = np.exp(1.5 + rng.normal(0, 0.4, 60)[group])
    right = rng.poisson(mu)
    fit = tmb.glmm("y ~ 1 + (1 | g)", {"y": right, "g": group}, "poisson")
    table = fit.diagnose(seed=1).table
    assert (
        list(table.index) == ["uniformity", "dispersion", "zeros", "outliers"] and (table["p"] > 0.01).all()
    )
    faults = {
        "dispersion": rng.poisson(rng.gamma(4, mu / 4)),
        "zeros": right * (rng.random(600) > 0.1),
        "outliers": right + 30 * (np.arange(600) == 7),
        "uniformity": np.round(mu),
    }
    for name, y in faults.items():
        assert fit.refit(y).diagnose(seed=1).table["p"][name] < 1e-4, name
    assert "The data vary more than" in repr(fit.refit(faults["dispersion"]).diagnose(seed=1))


def test_frequencies_are_repeated_rows():
    counts = {"y": np.arange(9), "n": np.round(500 * stats.poisson.pmf(np.arange(9), 2))}
    diagnosis = tmb.glmm("y ~ 1", counts, "poisson", weights="n").diagnose(seed=1)
    assert diagnosis.residuals.size == counts["n"].sum() and (diagnosis.table["p"] > 0.01).all()


def test_a_refit_is_a_fit_to_the_new_response():
    data = trial().assign(x=lambda d: d["x"].where(d.index != 3))
    options = {"family": "poisson", "zi": "~1", "weights": "n", "priors": {"x": "normal(0, 0.1)"}}
    fit = tmb.glmm("zeros ~ x + (1 | id)", data, **options)
    y = fit.simulate(seed=1)
    fresh = tmb.glmm("zeros ~ x + (1 | id)", data.dropna().assign(zeros=y), **options)
    assert_allclose(fit.refit(y).confint(), fresh.confint(), atol=1e-5)
    assert fit.refit(data["zeros"]).loglik == pytest.approx(fit.loglik)  # with the row that was left out


def test_an_ordinal_response_comes_as_ranks_or_as_labels():
    fit, weeks = tmb.glmm("week ~ x", trial(), "ordinal"), trial()["week"]
    assert [fit.refit(y).loglik for y in (weeks, weeks / 2 + 1, weeks.astype(str))] == pytest.approx(
        [fit.loglik] * 3
    )


def test_refits_can_be_compared():
    smaller, y = tmb.glmm("sex ~ 1", trial(), "binomial"), trial()["sex"][::-1].to_numpy()
    fresh = tmb.glmm("sex ~ x", trial().assign(sex=y), "binomial")
    larger = tmb.glmm("sex ~ x", trial(), "binomial").refit(y)
    assert_allclose(larger.coef, fresh.coef, atol=1e-6)
    assert tmb.anova(smaller.refit(y), larger)["chisq_df"].iloc[1] == 1


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        ("counts", [1, 2], "needs 111 values"),
        ("counts", [0.5] * 111, "whole number"),
        ("counts", [np.nan] * 111, "missing in row 0"),
        ("binary", [2] * 111, "up to each row's trials"),
    ],
)
def test_a_refit_checks_its_response(name, y, message):
    with pytest.raises(ValueError, match=message):
        fitted(name).refit(y)


def test_the_bootstrap_of_any_function_on_any_executor():
    fit = fitted("logged")

    def statistic(each):
        return each.contrasts("arm", adjust="none")

    result = fit.bootstrap(statistic, 40, seed=1)
    with ThreadPoolExecutor(2) as executor:
        other = fit.bootstrap(statistic, 5, seed=1, executor=executor)
    pd.testing.assert_frame_equal(other.estimates, result.estimates[:5])
    assert list(result.confint().index) == ["high - low", "high - none", "low - none"]
    assert_allclose(result.summary()["std_error"], statistic(fit)["std_error"], rtol=0.3)


def test_replicates_without_a_maximum_count_as_beyond_the_limits():
    fit = tmb.glmm("y ~ 1", {"y": [1, 0, 0, 0]}, "binomial")
    result = fit.bootstrap(replicates=12, seed=1)
    assert result.failures and np.isinf(result.confint().to_numpy()).all()
