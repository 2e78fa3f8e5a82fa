import json

import numpy as np
import pytest
from latent_series import ANSWERS, FOLDER, normal_covariance, series_object
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import tmbpy as tmb
from tmbpy.inference.checks.predictive import sum_counts
from tmbpy.inference.checks.residuals import METHODS

LANGUAGES = ["python", "template"]
# The Laplace approximation to a tail is not exact even for a normal.
EXACT_FOR_NORMALS = [method for method in METHODS if method != "cdf"]


def predict(language, family, method, **options):
    obj = series_object(language, family, with_tails=int(method == "cdf"))
    if language == "template":
        options |= {"observation_name": "y", "data_term_indicator": "keep", "discrete": family == "poisson"}
        options |= {"range": (0, np.inf)} if family == "gamma" else {}
    return tmb.one_step_predict(obj, method=method, **options)


def whiten(covariance, centred):
    return np.linalg.solve(np.linalg.cholesky(covariance), centred)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    ("family", "method"), [(f, m) for f, each in ANSWERS["residuals"].items() for m in each]
)
def test_against_tmb(language, family, method, monkeypatch):
    monkeypatch.setattr("tmbpy.inference.checks.residuals.FAR_OFF", np.inf)  # TMB keeps those too
    table = predict(language, family, method)
    for column, values in ANSWERS["residuals"][family][method].items():
        assert_allclose(table[column], values, atol=1e-4, rtol=0, err_msg=column)
    assert list(table.index[:2]) == ["y[0]", "y[1]"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_another_order_against_tmb(language, monkeypatch):
    monkeypatch.setattr("tmbpy.inference.checks.residuals.FAR_OFF", np.inf)
    table = predict(language, "gamma", "oneStepGaussianOffMode", subset=[5, 1, 3], conditional=[0, 7])
    assert_allclose(table["residual"], ANSWERS["reordered"], atol=1e-6)


CROSSED = json.loads((FOLDER / "crossed.json").read_text())


@tmb.model
def crossed(y, family, mean, rows, columns):
    """As tmb/crossed.cpp."""
    eta = mean + rows[:, None] + np.zeros(y.shape)
    if family == "normal":
        terms = tmb.dnorm(y, eta, np.exp(columns), log=True)
    else:
        terms = tmb.dbinom(y, 6, tmb.invlogit(eta + columns), log=True)
    prior = tmb.dnorm(rows, 0, 0.8, log=True).sum() + tmb.dnorm(columns, 0, 0.3, log=True).sum()
    return -prior - terms[~np.isnan(y)].sum()


@pytest.mark.parametrize(
    ("family", "method"), [(f, m) for f, each in CROSSED["residuals"].items() for m in each]
)
def test_crossed_effects_with_a_gap_against_tmb(family, method):
    data = {"y": np.array(CROSSED["tables"][family], float), "family": family}
    start = {"mean": 0.5, "rows": np.zeros(4), "columns": np.zeros(3)}
    table = tmb.one_step_predict(
        tmb.make_adfun(crossed, data, start, random=["rows", "columns"]), method=method
    )
    for column, values in CROSSED["residuals"][family][method].items():
        assert_allclose(table[column], values, atol=1e-4, rtol=0, err_msg=column)
    assert list(table.index[4:6]) == ["y[0,1]", "y[2,1]"]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("method", EXACT_FOR_NORMALS)
def test_normal_residuals_are_the_innovations(language, method):
    order, y = [6, 4, 0, 2, 3], np.array(ANSWERS["series"]["normal"])
    table = predict(language, "normal", method, subset=order[1:], conditional=order[:1])
    expected = whiten(normal_covariance(8)[np.ix_(order, order)], y[order] - 1)
    assert_allclose(table["residual"], expected[1:], atol=1e-6)


SIGMA = np.array([[1, 0.6, 0.2], [0.6, 2, -0.5], [0.2, -0.5, 1]])


@tmb.model
def kinds(kind, y, keep, a, u):
    nll = -tmb.dnorm(u, 0, 1, log=True)
    if kind == "gamma":
        terms = tmb.dgamma(y, 0.4, rate=a, log=True)
    elif kind == "beta":
        terms = tmb.dbeta(y, 0.5, a, log=True)
    elif kind == "t":
        terms = stats.t.logpdf(y, 2, a, 1e-3)
    elif kind == "falling":
        terms = tmb.dexp(a - y, 3, log=True)
    elif kind == "binomial":
        terms = tmb.dbinom(y, 6, a / 5, log=True)
    elif kind == "failures":
        terms = tmb.dbinom(6 - y, 6, 1 - a / 5, log=True)
    elif kind == "volatile":
        terms = tmb.dnorm(y, 0, np.exp(u / a), log=True)
    elif kind == "large counts":
        terms = tmb.dnbinom(y, 2, 1e-7, log=True)
    elif kind == "signed counts":
        terms = keep * (np.log(np.tanh(0.5)) - np.abs(y))
    elif kind == "extra zeros":
        terms = tmb.dzipois(y, 30 * a, 0.3, log=True)
    elif kind == "tweedie":
        terms = tmb.dtweedie(y, a, 2, 1.5, log=True)
    elif kind == "lognormal":
        terms = np.where(np.isnan(y), 0, tmb.dnorm((np.log(y) - u) / a, 0, 1, log=True) - np.log(a * y))
    elif kind == "lagged":
        terms = tmb.dnorm(y[1:], y[:-1] / a + u, 1, log=True)
    elif kind == "vectors":
        terms = tmb.dmvnorm(y, u, SIGMA, log=True)
    elif kind == "multinomial":
        terms = tmb.dmultinom(y, np.array([0.2, 0.3, 0.5]), log=True)
    elif kind == "stretched":
        terms = tmb.dnorm(y / np.exp(u), 0, 1, log=True) - u
    elif kind == "flat":
        nll, terms = 0, tmb.dnorm(y, u, 1, log=True)
    elif kind == "by hand":
        terms = -keep * (0.5 * (y - u) ** 2 + 0.5 * np.log(2 * np.pi))
    return nll - terms.sum()


def residuals(kind, y, **options):
    data = {"kind": kind, "y": y, "keep": np.ones(np.shape(y))}
    return tmb.one_step_predict(tmb.make_adfun(kinds, data, {"a": 2.0, "u": 0.0}, random="u"), **options)


@pytest.mark.parametrize("method", [None, "cdf"])
@pytest.mark.parametrize(
    ("kind", "y", "distribution"),
    [
        ("gamma", [1e-9, 0.3, 25], stats.gamma(0.4, scale=0.5)),
        ("beta", [1e-6, 0.4, 0.999], stats.beta(0.5, 2)),
        ("t", [2.001, 1.9, 50], stats.t(2, 2, 1e-3)),
        ("falling", [1.9, 0.5, -6], stats.weibull_max(1, 2, 1 / 3)),
    ],
)
def test_continuous_families_far_into_their_tails(kind, y, distribution, method):
    expected = np.where(
        distribution.cdf(y) < 0.5, special.ndtri(distribution.cdf(y)), -special.ndtri(distribution.sf(y))
    )
    assert_allclose(residuals(kind, y, observation_name="y", method=method)["residual"], expected, atol=1e-5)


@pytest.mark.parametrize("method", [None, "cdf"])
def test_counts(method):
    y, share, binomial = np.array([0, 2, 6]), np.random.default_rng(4).uniform(size=3), stats.binom(6, 0.4)
    for kind in ("binomial", "failures"):
        table = residuals(kind, y, method=method, seed=4)
        assert_allclose(
            table["residual"], special.ndtri(binomial.cdf(y) - share * binomial.pmf(y)), atol=1e-8
        )
        assert_array_equal(table["observation"], y)
    y = np.array([0, 3, 60, 75])
    assert_allclose(residuals("extra zeros", y, method=method)["Fx"], 0.3 + 0.7 * stats.poisson.cdf(y, 60))
    table = residuals("multinomial", [[1, 3, 2]], method=method)
    assert_allclose(table["Fx"], [stats.binom.cdf(1, 6, 0.2), stats.binom.cdf(3, 5, 0.375), 1])


def test_counts_with_long_tails():
    y = np.array([0, 500, 2e7, 1e8])
    table = residuals("large counts", y)
    assert_allclose(table["Fx"], stats.nbinom.cdf(y, 2, 1e-7), rtol=1e-5)
    assert_allclose(table["mean"], stats.nbinom.mean(2, 1e-7), rtol=1e-5)


@pytest.mark.parametrize(
    ("distribution", "y"),
    [(stats.poisson(900), 850), (stats.binom(400, 0.97), 300), (stats.betabinom(500, 0.3, 0.4), 200)],
)
def test_panels_of_counts_keep_to_the_support(distribution, y):
    tails = [np.exp(sum_counts(distribution.logpmf, y, end, 0).log) for end in (0, np.inf)]
    assert_allclose(tails, [distribution.cdf(y - 1), distribution.sf(y)], rtol=1e-6)


def test_counts_of_both_signs():
    y = np.array([-1, 0, 2])
    table = residuals("signed counts", y, observation_name="y", data_term_indicator="keep", discrete=True)
    assert_allclose(table["Fx"], stats.dlaplace.cdf(y, 1))


def test_normals_with_a_random_variance_are_not_taken_for_normal():
    u, weights = special.roots_hermitenorm(80)
    expected = special.ndtri(special.ndtr(0.1 / np.exp(u / 2)) @ weights / weights.sum())
    # What is left is the Laplace error. The Gaussian methods give four times the residual.
    assert_allclose(residuals("volatile", [0.1])["residual"], expected, atol=1e-3)
    assert "sd" in residuals("lagged", [1, 2, 3])


def test_a_mass_at_zero_beside_a_density():
    """Tweedie is a Poisson number of gamma variables, here exponential."""
    y, count = np.array([0, 0.4, 7]), np.arange(1, 60)[:, None]
    rate = 2**0.5
    expected = np.exp(-rate) + (stats.poisson.pmf(count, rate) * stats.gamma.cdf(y, count, scale=rate)).sum(0)
    table = residuals("tweedie", y)
    assert_allclose(table[["Fx", "px", "mean"]].T, [expected, [np.exp(-rate), 0, 0], [2, 2, 2]], atol=1e-6)


@pytest.mark.parametrize("method", EXACT_FOR_NORMALS)
def test_transformed_lagged_and_joint_observations(method):
    y = np.array([0.5, np.nan, 3, 9])
    table = residuals("lognormal", y, method=method)
    assert list(table.index) == ["y[0]", "y[2]", "y[3]"]
    assert_allclose(table["residual"], whiten(1 + 4 * np.eye(3), np.log(y[[0, 2, 3]])), atol=1e-6)
    y = np.array([0.5, -1, 2, 0.3])
    assert_allclose(
        residuals("lagged", y, method=method)["residual"],
        whiten(1 + np.eye(3), y[1:] - y[:-1] / 2),
        atol=1e-6,
    )
    y = np.array([[0.5, -1, 2], [1, 0, 0.3]])
    expected = whiten(1 + np.kron(SIGMA, np.eye(2)), y.ravel("F"))
    assert_allclose(residuals("vectors", y, method=method)["residual"], expected, atol=1e-6)


@pytest.mark.parametrize("method", [None, "oneStepGaussian", "oneStepGeneric"])
def test_an_observation_that_nothing_predicts_has_no_residual(method):
    with pytest.warns(tmb.ResidualWarning, match=r"^y\[0\] could not"):
        table = residuals("flat", [1, 2, 4], method=method)
    assert_allclose(table["residual"], [np.nan, 1 / np.sqrt(2), 2.5 / np.sqrt(1.5)], atol=1e-6)


@tmb.model
def free_walk(y, sd, u):
    return -tmb.dnorm(np.diff(u), 0, sd, log=True).sum() - tmb.dnorm(y, u, 0.71, log=True).sum()


@pytest.mark.parametrize("sd", [0.37, 0.3, 0.9, 1.7, 2.3])
def test_rounding_does_not_give_a_walk_a_start(sd):
    y = np.array([0.5, -1, 2, 3.3, 0.1, -2.4])
    obj = tmb.make_adfun(free_walk, {"y": y}, {"sd": sd, "u": np.zeros(6)}, random="u")
    steps = np.arange(1, 6)
    expected = whiten(sd**2 * np.minimum.outer(steps, steps) + 0.71**2 * (1 + np.eye(5)), y[1:] - y[0])
    with pytest.warns(tmb.ResidualWarning):
        assert_allclose(tmb.one_step_predict(obj)["residual"], [np.nan, *expected])
    with pytest.raises(ValueError, match="name the first ones in conditional="):
        tmb.one_step_predict(obj, method="fullGaussian")
    assert_allclose(tmb.one_step_predict(obj, method="fullGaussian", conditional=[0])["residual"], expected)


def test_an_observation_without_an_indicator_has_no_residual():
    with pytest.warns(tmb.ResidualWarning, match="keep must also multiply"):
        table = residuals("gamma", [0.5, 2], observation_name="y", data_term_indicator="keep")
    assert table["residual"].isna().all()


def test_a_likelihood_by_hand_takes_an_indicator():
    y = np.array([0.5, -1, 2])
    with pytest.raises(tmb.ModelError, match=r"(?s)y\[\d\] has a term .* data_term_indicator="):
        residuals("by hand", y, observation_name="y")
    table = residuals("by hand", y, observation_name="y", data_term_indicator="keep")
    assert_allclose(table["residual"], whiten(1 + np.eye(3), y), atol=1e-8)


def test_residuals_of_simulated_counts_are_standard_normal():
    obj = series_object("python", "poisson", y=np.ones(150))
    table = tmb.one_step_predict(obj.with_data(y=obj.simulate(seed=1)["y"]))
    assert stats.kstest(table["residual"], "norm").pvalue > 0.01
    assert abs(table["residual"].autocorr()) < 0.2


def test_the_object_is_left_as_it_was():
    obj = series_object("python", "gamma")
    fit = tmb.fit(obj)
    first = tmb.one_step_predict(obj, subset=[0, 1])
    obj.fn([3, 0])
    assert_array_equal(tmb.one_step_predict(obj, subset=[0, 1]), first)
    assert obj.fn() == fit.objective


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("lagged", {"subset": [2, 1]}, r"y\[2\] takes y\[1\] as known"),
        ("lagged", {"subset": [0, 1]}, r"y\[0\] has no density"),
        ("vectors", {"subset": [1]}, r"y\[1\] takes y\[0\] as known"),
        ("stretched", {}, r"random effects do more than shift y\[0\]"),
        ("binomial", {"method": "fullGaussian"}, "is for continuous data"),
        ("gamma", {"subset": [1, 3]}, "positions from 0"),
        ("gamma", {"subset": [1], "conditional": [1]}, "both hold 1"),
        ("gamma", {"range": (0, 2)}, r"y\[2\] is 3.0, which is outside"),
    ],
)
def test_refusals(kind, options, message):
    with pytest.raises(ValueError, match=message):
        residuals(kind, [1, 2, 3], **options)


def test_a_template_needs_its_indicator():
    obj = series_object("template", "normal")
    expected = ANSWERS["residuals"]["normal"]["fullGaussian"]["residual"]
    assert_allclose(tmb.one_step_predict(obj, "y", method="fullGaussian")["residual"], expected, atol=1e-6)
    for arguments, message in [
        (["y"], "needs data_term_indicator"),
        (["y", "kept"], r"no DATA_VECTOR_INDICATOR\(kept, y\)"),
        (["y", "keep", "cdf"], "cdf_lower and cdf_upper"),
    ]:
        with pytest.raises(ValueError, match=message):
            tmb.one_step_predict(obj, *arguments)
    with pytest.raises(ValueError, match="Say whether they are counts"):
        tmb.one_step_predict(series_object("template", "poisson"), "y", "keep")
