"""betareg's options, priors, `map` and `start`, against closed forms and plain Python."""

import numpy as np
import pandas as pd
import pytest
from formula_cases import TUTORIAL, fitted, simulated
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import tmbpy as tmb

SEPARATED = {"y": [0] * 8 + [1, 1, 1, 0, 0], "arm": ["a"] * 8 + ["b"] * 5}


def test_the_expected_information_gives_the_published_errors():
    """Cribari-Neto and Zeileis's parametrisation, in which the information has a closed form."""
    data = pd.read_csv(TUTORIAL / "stress_anxiety.csv")
    fit = tmb.glmm("anxiety ~ stress", data, "beta", disp_link="identity", information="expected")
    X, mu, phi = np.c_[np.ones(len(data)), data["stress"]], fit.predict(), fit.dispersion
    first, second, slope = special.polygamma(1, mu * phi), special.polygamma(1, (1 - mu) * phi), mu * (1 - mu)
    cross = X.T @ (phi * (first * mu - second * (1 - mu)) * slope)
    corner = np.sum(first * mu**2 + second * (1 - mu) ** 2 - special.polygamma(1, phi))
    block = (X.T * phi**2 * (first + second) * slope**2) @ X
    covariance = np.linalg.inv(np.block([[block, cross[:, None]], [cross, corner]]))
    assert list(fit.disp_coef.index) == ["(phi)"]
    assert_allclose(fit.vcov, covariance[:2, :2], rtol=1e-5)
    assert_allclose(fit.family_parameters["std_error"], covariance[2, 2] ** 0.5, rtol=1e-5)
    errors = np.sqrt(((X @ covariance[:2, :2]) * X).sum(axis=1))
    assert_allclose(fit.predict(type="link", se=True)["std_error"], errors, rtol=1e-5)


@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_the_link_of_a_dispersion_by_levels_changes_only_its_coefficients(link):
    log, other = (
        tmb.glmm("share ~ x + (1 | g)", simulated(), "beta", disp="~c", disp_link=each)
        for each in ("log", link)
    )
    assert other.loglik == pytest.approx(log.loglik, abs=1e-6)
    assert_allclose(other.predict(type="disp", se=True), log.predict(type="disp", se=True), rtol=1e-3)
    power = {"identity": 1, "sqrt": 0.5}[link]
    assert other.disp_coef.iloc[0, 0] == pytest.approx(np.exp(power * log.disp_coef.iloc[0, 0]), rel=1e-4)


def test_a_profile_of_the_dispersion_is_the_same_under_any_link():
    fits = (tmb.glmm("share ~ x", simulated(), "beta", disp_link=link) for link in ("log", "sqrt"))
    assert_allclose(*(fit.confint("precision", method="profile") for fit in fits), rtol=1e-3)


def test_firths_logistic_fit_adds_a_half_to_each_cell():
    fit = tmb.glmm("y ~ 0 + arm", SEPARATED, "binomial", bias="reduced")
    assert fit.converged
    assert_allclose(fit.coef["estimate"], np.log([0.5 / 8.5, 3.5 / 2.5]), rtol=1e-5)
    assert "bias-reduced" in fit.summary()


def test_firths_poisson_fit_adds_a_half_to_each_total():
    data = simulated()[:20]
    fit = tmb.glmm("count ~ 0 + c", data, "poisson", bias="reduced")
    cells = data.groupby("c")["count"]
    assert_allclose(np.exp(fit.coef["estimate"]), (cells.sum() + 0.5) / cells.size(), rtol=1e-5)


def test_corrections_are_the_known_biases():
    data, n = simulated()[:25], 25
    # That of a normal deviation with p coefficients is -(2 p + 1) σ / 4 n.
    plain, fit = (tmb.glmm("y ~ x", data, disp_link="identity", bias=bias) for bias in (None, "corrected"))
    assert fit.dispersion == pytest.approx(plain.dispersion * (1 + 5 / (4 * n)), rel=1e-5)
    assert fit.loglik == pytest.approx(stats.norm.logpdf(data["y"], fit.predict(), fit.dispersion).sum())
    # Bowman and Shenton (1982) give the gamma shape's.
    plain, fit = (
        tmb.glmm("positive ~ 1", data, "gamma", disp_link="identity", bias=bias)
        for bias in (None, "corrected")
    )
    k, (first, second) = plain.dispersion, special.polygamma([1, 2], plain.dispersion)
    bias = (k * first - k * k * second - 2) / (2 * n * (k * first - 1) ** 2)
    assert fit.dispersion == pytest.approx(k - bias, rel=1e-5)
    # For the inverse Gaussian, n φ̂ / φ is χ² on n - 1 degrees of freedom.
    options = {"family": "inverse_gaussian", "disp_link": "identity"}
    plain, fit = (tmb.glmm("positive ~ 1", data, **options, bias=bias) for bias in (None, "reduced"))
    assert fit.dispersion == pytest.approx(plain.dispersion * n / (n - 1), rel=1e-3)


def test_priors_give_the_mode_of_the_posterior(tmp_path):
    data = simulated()
    data = data[data["h"] < 2]
    priors = {"conditional": "cauchy(0, 0.5)", "x": "t(1, 0.2, 3)", "(Intercept)": "normal(9, 0.5)"}
    priors |= {"sd": "gamma(2, 30)", "sd((Intercept) | g)": "gamma(0.5, 2.5)"}
    fit = tmb.glmm("y ~ x + z + (1 | g)", data, priors=priors)
    X, is_same = (
        np.c_[np.ones(len(data)), data["x"], data["z"]],
        data["g"].to_numpy() == data[["g"]].to_numpy(),
    )

    def loglik(p):
        covariance = p[3] ** 2 * np.eye(len(X)) + p[4] ** 2 * is_same
        return stats.multivariate_normal.logpdf(data["y"], X @ p[:3], covariance)

    def posterior(p):
        coefficients = stats.norm(9, 0.5).logpdf(p[0]) + stats.t(3, 1, 0.2).logpdf(p[1])
        deviations = stats.gamma(30, scale=2 / 30).logpdf(p[3]) + stats.gamma(2.5, scale=0.2).logpdf(p[4])
        return loglik(p) + coefficients + stats.cauchy(0, 0.5).logpdf(p[2]) + deviations

    estimates = fit.confint()["estimate"].to_numpy()
    assert np.abs(optimize.approx_fprime(estimates, posterior, 1e-7)).max() < 2e-3
    assert fit.loglik == pytest.approx(loglik(estimates))
    tmb.save(tmp_path / "fit.tmbfit", fit)
    assert_allclose(tmb.load(tmp_path / "fit.tmbfit").predict(se=True), fit.predict(se=True))


def test_a_prior_tames_the_separation_of_its_own_coefficients():
    assert tmb.glmm("y ~ arm", SEPARATED, "binomial", priors={"conditional": "normal(0, 3)"}).converged
    with pytest.warns(tmb.GlmmWarning, match="arma → -inf"):
        tmb.glmm("y ~ 0 + arm", SEPARATED, "binomial", priors={"armb": "normal(0, 3)"})


def test_a_map_is_an_offset_and_a_sum_of_columns():
    bound = {"map": {"beta": [0, None, 1, 1]}, "start": {"beta": [1, 0.4, 0, 0]}}
    fit = tmb.glmm("count ~ x + a + (1 | g)", simulated(), "poisson", **bound, quadrature=1)
    same = tmb.glmm(
        "count ~ I(a != 'high') + offset(0.4 * x) + (1 | g)", simulated(), "poisson", quadrature=1
    )
    assert (fit.df, fit.loglik) == pytest.approx((same.df, same.loglik))
    assert fit.coef.loc["x", "estimate"] == 0.4 and np.isnan(fit.coef.loc["x", "std_error"])
    ours = fit.confint(method="profile")
    assert_allclose(ours.iloc[[0, 2, 3]], same.confint(method="profile"), rtol=1e-3)
    assert tmb.fit(fit.obj).objective == pytest.approx(-fit.loglik)
    assert tmb.anova(fit, fitted("poisson"))["chisq_df"].iloc[1] == 2


def test_a_map_under_reml_is_an_offset():
    fit = tmb.glmm("y ~ x + z + (1 | g)", simulated(), reml=True, map={"beta": [0, None, 1]})
    assert fit.loglik == pytest.approx(tmb.glmm("y ~ z + (1 | g)", simulated(), reml=True).loglik)


def test_a_mapped_term_is_saved_and_profiled(tmp_path):
    tmb.save(tmp_path / "fit.tmbfit", fit := fitted("shared deviations"))
    loaded = tmb.load(tmp_path / "fit.tmbfit")
    assert_allclose(loaded.predict(se=True), fit.predict(se=True))
    first, second = loaded.confint(list(fit.variance_components.index), method="profile").to_numpy()
    assert_allclose(first, second)
    assert first[1] < first[0] < first[2]


def test_a_start_changes_nothing_at_a_single_maximum():
    start = {"beta": [5, 0], "theta": [1, -2, 0.5], "beta_disp": 1}
    given, usual = (tmb.glmm("y ~ x + (x | g)", simulated(), start=each) for each in (start, None))
    assert_allclose(given.confint(), usual.confint(), rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priors": {"depth": "normal(0, 1)"}}, "priors names 'depth', which is not a parameter"),
        ({"priors": {"x": "gaussian(0, 1)"}}, "'gaussian', which is not a prior"),
        ({"priors": {"x": "normal(0)"}}, r"must be normal\(mean, sd\)"),
        ({"priors": {"x": "normal(0, 0)"}}, "The sd of .* must be finite and above 0"),
        ({"priors": {"x": 3}}, "must be a text"),
        ({"priors": {"x": "gamma(1, 2)"}}, "x may be negative"),
        ({"priors": {"zi": "normal(0, 1)"}}, "no parameter to act on"),
        ({"map": {"betadisp": None}}, "Did you mean 'beta_disp'"),
        ({"map": {"beta": [0]}}, r"beta has shape \(2,\)"),
        ({"start": {"theta": [0, 0]}}, "has 2 values, but theta has 1"),
        ({"start": {"beta": np.inf}}, "must be finite"),
        ({"bias": "BR"}, "bias names 'BR'"),
        ({"bias": "reduced"}, "without random terms"),
        ({"information": "expected", "family": "t"}, "is for the families"),
        ({"disp_link": "logit"}, "disp_link names 'logit'"),
        ({"quadrature": "many"}, "a number of nodes"),
    ],
)
def test_a_bad_option_names_its_cause(options, cause):
    with pytest.raises((ValueError, KeyError), match=cause):
        tmb.glmm("y ~ x + (1 | g)", simulated(), **options)
