"""Fits whose answers are known in closed form, or from a dense gaussian likelihood."""

import numpy as np
import pandas as pd
import pytest
from formula_cases import FITS, TUTORIAL, fitted, new_rows, simulated, water
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize
from scipy.stats import multivariate_normal

import tmbpy as tmb


def test_the_tutorials_mixed_model():
    fit = tmb.glmm("y ~ quarter + location + (1 | id)", water(), family="beta")
    assert list(fit.coef.index) == [
        *("(Intercept)", "quarter2", "quarter3", "quarter4", "locationReservoir", "locationDownstream")
    ]
    assert fit.loglik == pytest.approx(231.0469, abs=5e-5)
    assert_allclose(fit.coef["estimate"], [1.13561, 0.21885, 0.30926, 0.05210, 0.23701, 0.16363], atol=1e-5)
    assert_allclose(fit.coef["std_error"], [0.08833, 0.09010, 0.09077, 0.08766, 0.07817, 0.07776], atol=1e-5)
    assert fit.random_sd["(Intercept) | id"] == pytest.approx(0.1858, abs=5e-5)
    assert fit.dispersion == pytest.approx(30.474, abs=5e-4)
    other = tmb.glmm("y ~ quarter + location + (1 | id)", water(), family="unit_gamma")
    assert other.loglik == pytest.approx(233.2328, abs=5e-5)


def test_the_tutorials_beta_regression():
    fit = tmb.glmm("stress ~ anxiety", pd.read_csv(TUTORIAL / "stress_anxiety.csv"), family="beta")
    assert_allclose(
        [*fit.coef["estimate"], fit.dispersion, fit.loglik], [-1.57115, 4.93872, 6.9012, 109.0745], atol=5e-5
    )


def test_predictions_use_the_new_offset():
    fit = tmb.glmm("y ~ offset(log(exposure))", {"y": [2, 4, 6], "exposure": [1, 2, 3]}, "poisson")
    assert fit.predict({"exposure": [10]}) == pytest.approx([20])
    assert_allclose(fit.predict({"exposure": [10]}, se=True), [[20, 20 / np.sqrt(12)]], rtol=1e-6)


@pytest.mark.parametrize(
    "term", ["scale(x)", "poly(x, 1)", "ns(x, 1)", "I((x - mean(x)) / sd(x))", "center(x)"]
)
def test_transforms_keep_what_they_learnt(term):
    fit = tmb.glmm(f"y ~ {term}", {"x": [1, 2, 3, 4, 5], "y": [3, 3, 6, 7, 11]})
    assert fit.predict({"x": [5]}) == pytest.approx([10])
    assert fit.predict({"x": [7]}) == pytest.approx([14])


def test_a_truncated_family_predicts_its_own_mean():
    data = {"y": [1, 1, 2], "rate": [0.1] * 3}
    fit = tmb.glmm("y ~ 0 + offset(log(rate))", data, "truncated_poisson")
    assert fit.predict() == pytest.approx([1.050833194] * 3)


def test_a_profile_reaches_a_deviation_of_zero():
    fit = tmb.glmm("y ~ (1 | g)", {"y": [1, 3] * 3, "g": list("aabbcc")})
    assert fit.converged and fit.singular_terms == ["g"] and "Singular fit for g" in fit.summary()
    assert_allclose(fit.coef.iloc[0, :2], [2, 6**-0.5], rtol=1e-5)
    assert_allclose(fit.confint("sd((Intercept) | g)", method="profile"), [[0, 0, 1.259503679]], atol=1e-5)


def test_a_coefficients_profile_is_the_likelihood_ratio_interval():
    fit = tmb.glmm("y ~ x", {"y": [10, 20], "x": [5000, 7000]}, "poisson")
    assert fit.coef.loc["x", "std_error"] == pytest.approx(1.936491673e-4)

    def rise(slope):  # given their total, the counts are binomial
        log_mass = [tmb.dbinom_robust(20, 30, logit, log=True) for logit in (np.log(2), 2000 * slope)]
        return 2 * (log_mass[0] - log_mass[1]) - 3.841458821

    ends = [brentq(rise, np.log(2) / 2000, end, xtol=1e-14) for end in (-0.01, 0.01)]
    assert_allclose(fit.confint("x", method="profile").iloc[0, 1:], ends, rtol=1e-4)


def series(times, rho, seed=0):
    times, rng = np.array(times), np.random.RandomState(seed)
    root = np.linalg.cholesky(rho ** np.abs(times[:, None] - times) + 0.2 * np.eye(times.size))
    y = rng.normal(size=(150, times.size)) @ root.T
    return pd.DataFrame(
        {"y": y.ravel(), "t": np.tile(times, 150), "g": np.repeat(np.arange(150), times.size)}
    )


def series_covariance(fit, times, lag=1):
    sd, rho = fit.variance_components["estimate"]
    return sd**2 * rho ** (np.abs(np.subtract.outer(times, times)) / lag)


@pytest.mark.parametrize(
    ("times", "rho", "lag"),
    [
        ([1, 2, 5], 0.5, 1),
        ([1, 2, 5, 6], -0.6, 1),
        ([0, 0.3, 1.45, np.pi], 0.5, 1),
        ([2000, 2005, 2015], 0.9, 5),
    ],
)
def test_ar1_keeps_the_gaps(times, rho, lag):
    data = series(times, rho)
    fit = tmb.glmm("y ~ ar1(t + 0 | g)", data.sample(frac=1, random_state=0))
    assert fit.converged and fit.variance_components.index[1] == f"cor(ar1(t) at lag {lag} | g)"
    covariance = series_covariance(fit, times, lag) + fit.dispersion**2 * np.eye(len(times))
    errors = data["y"].to_numpy().reshape(150, -1) - fit.coef["estimate"].iloc[0]
    assert fit.loglik == pytest.approx(multivariate_normal.logpdf(errors, cov=covariance).sum(), abs=1e-7)
    estimate, std_error = fit.variance_components.iloc[1]
    assert abs(estimate - rho**lag) < 3 * std_error


def test_ar1_reads_times_of_every_type_alike():
    data = series([1, 2, 5, 10], 0.7)
    months = pd.Categorical.from_codes(data["t"], [f"month {k}" for k in range(12)])
    dates = pd.Timestamp("2024-02-27") + pd.to_timedelta(data["t"], unit="D")
    expected = tmb.glmm("y ~ ar1(t + 0 | g)", data).loglik
    for times in (
        data["t"].astype(str),
        pd.Categorical(data["t"]),
        months,
        dates,
        dates.dt.date,
        dates.dt.tz_localize("UTC"),
        dates.astype(str),
        dates.astype("category"),
        data["t"] * 86400.0 + 1.7e9,
    ):
        assert tmb.glmm("y ~ ar1(t + 0 | g)", data.assign(t=times)).loglik == pytest.approx(
            expected, abs=1e-7
        )


STEPS = np.array([1, 2, 3, 4, 7, 10, 11])
TIMES = {
    "summer time": pd.date_range("2021-03-25", periods=12, tz="Europe/Oslo"),
    "first of the month": pd.date_range("2021-01-01", periods=12, freq="MS"),
    "last of the month": pd.date_range("2021-01-01", periods=12, freq="ME"),
    "years": pd.date_range("2011-01-01", periods=12, freq="YS"),
    "periods": pd.period_range("2021-06", periods=12, freq="M"),
    "rounded": (2000 + np.arange(12) / 12).round(3),
    "single precision": (100 + np.arange(12) / 10).astype("float32"),
    "labels": np.array([f"week{k}" for k in range(12)]),
}


@pytest.mark.parametrize("name", TIMES)
def test_ar1_finds_the_step_that_times_keep(name):
    data = series(STEPS, -0.6)
    expected, data = tmb.glmm("y ~ ar1(t + 0 | g)", data), data.assign(t=TIMES[name][data["t"]])
    for time in ("t", "factor(t)"):
        fit = tmb.glmm(f"y ~ ar1({time} + 0 | g)", data)
        assert fit.loglik == pytest.approx(expected.loglik, abs=1e-7)
        ahead = fit.predict({"t": TIMES[name][[5]], "g": [0]})
        assert_allclose(ahead, expected.predict({"t": [5], "g": [0]}), atol=1e-5)


def test_ar1_takes_times_that_differ_by_arithmetic_as_one():
    data = series([1, 2, 3, 6, 7], 0.6)
    divided, multiplied = data.assign(t=data["t"] / 10), data.assign(t=data["t"] * 0.1)
    fit = tmb.glmm("y ~ ar1(t + 0 | g)", divided)
    assert_allclose(fit.predict(multiplied), fit.predict())
    mixed, same = (
        tmb.glmm("y ~ ar1(t + 0 | g)", pd.concat([divided, each.assign(y=each["y"] + 1)]))
        for each in (multiplied, divided)
    )
    assert mixed.loglik == pytest.approx(same.loglik, abs=1e-7)


def test_ar1_refuses_levels_whose_order_is_not_that_of_their_numbers():
    data = series([1, 11, 12], 0.6)
    with pytest.raises(tmb.ModelError, match="levels of t read as times, but they have another order"):
        tmb.glmm("y ~ ar1(t + 0 | g)", data.assign(t=pd.Categorical(data["t"], [11, 12, 1])))


def test_a_factor_of_dates_is_labelled_by_them():
    data = series([1, 2, 5], 0.7)
    dated = data.assign(t=pd.Timestamp("2024-02-27") + pd.to_timedelta(data["t"], unit="D"))
    fit, expected = (tmb.glmm("y ~ factor(t) + ar1(factor(t) + 0 | g)", each) for each in (dated, data))
    assert list(fit.coef.index[1:]) == ["factor(t)2024-02-29", "factor(t)2024-03-03"]
    assert_allclose(fit.predict(dated), expected.predict(), atol=1e-6)


def test_ar1_predicts_between_and_beyond_its_times():
    times, wanted = [1, 2, 5, 6], [0, 2, 3.5, 8]
    data = series(times, 0.7)
    fit = tmb.glmm("y ~ 0 + ar1(t + 0 | g)", data)
    joint = series_covariance(fit, times + wanted)
    gain = joint[4:, :4] @ np.linalg.inv(joint[:4, :4] + fit.dispersion**2 * np.eye(4))
    new = {"t": wanted, "g": [0] * 4}
    assert_allclose(fit.predict(new), gain @ data["y"][:4], atol=1e-8)
    given_parameters = np.sqrt(np.diag(joint[4:, 4:] - gain @ joint[:4, 4:]))
    assert_allclose(fit.predict(new, se=True)["std_error"], given_parameters, rtol=0.05)


def test_ar1_may_replace_the_residual():
    data = series([1, 2, 5], 0.5)
    fit = tmb.glmm("y ~ 0 + ar1(t + 0 | g)", data, disp="~0")
    density = multivariate_normal.logpdf(
        data["y"].to_numpy().reshape(150, 3), cov=series_covariance(fit, [1, 2, 5])
    )
    assert fit.converged and fit.loglik == pytest.approx(density.sum(), abs=1e-5)


@pytest.mark.parametrize("times", [[1, 2, 3, 4], [0, 0.3, 1.45, np.pi]])
def test_a_series_that_never_changes_is_a_random_intercept(times):
    data = series(times, 0.5)
    data["y"] = np.repeat(data["y"][::4].to_numpy(), 4) + np.tile([1, -1, 1, -1], 150) * 0.3
    data["y"] += np.tile([1, -1, -1, 1], 150) * 0.01
    fit, expected = (tmb.glmm(f"y ~ {term}", data) for term in ("ar1(t + 0 | g)", "(1 | g)"))
    assert fit.converged and fit.singular_terms == ["g"]
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-3)
    assert_allclose(fit.coef, expected.coef, rtol=1e-3)


def test_a_series_may_vanish():
    data = {"y": [5, 6, 5, 4] * 5, "t": [0, 1, 2, 3] * 5, "g": np.arange(20) // 4}
    fit = tmb.glmm("y ~ ar1(t + 0 | g)", data, "poisson")
    assert fit.converged and fit.singular_terms == ["g"]
    assert_allclose(fit.coef.iloc[0, :2], [np.log(5), 0.1], rtol=1e-5)
    assert np.isnan(fit.variance_components["std_error"].iloc[1])


def test_a_singular_covariance_is_the_maximum():
    rng, Z = np.random.RandomState(3), np.column_stack([np.ones(5), np.arange(5)])
    errors = rng.normal(size=(12, 5)) @ (np.eye(5) - Z @ np.linalg.pinv(Z))  # they move no group's line
    y = np.outer(rng.normal(size=12), Z @ [1, 0.5]) + errors
    data = {"y": y.ravel(), "x": np.tile(np.arange(5), 12), "g": np.repeat(np.arange(12), 5)}
    fit = tmb.glmm("y ~ 0 + (x | g)", data)

    def objective(p):
        root = Z @ [[p[0], 0], [p[1], p[2]]]
        return -multivariate_normal.logpdf(y, cov=root @ root.T + np.exp(p[3]) * np.eye(5)).sum()

    assert fit.converged and fit.singular_terms == ["g"]
    assert fit.loglik == pytest.approx(-minimize(objective, [1, 0, 1, 0]).fun, abs=1e-6)
    assert fit.obj.fn() == pytest.approx(-fit.loglik, abs=1e-6)


def test_predictions_without_random_effects_follow_from_the_coefficients():
    fit, rows = fitted("reml poisson"), new_rows().drop(columns="g")
    X = np.column_stack([np.ones(4), rows["x"], rows["a"] == "low", rows["a"] == "Mid"])
    expected = np.column_stack([X @ fit.coef["estimate"], np.sqrt(np.diag(X @ fit.vcov.to_numpy() @ X.T))])
    assert_allclose(fit.predict(rows, "link", random=False, se=True), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["offset", "nested", "truncated_nbinom2 with zi", "ar1", "random zi"])
def test_the_order_of_rows_changes_nothing(name):
    fit, shuffled = fitted(name), tmb.glmm(data=simulated().sample(frac=1, random_state=1), **FITS[name])
    assert shuffled.converged and shuffled.loglik == pytest.approx(fit.loglik, abs=1e-8)
    pd.testing.assert_frame_equal(shuffled.coef, fit.coef, rtol=1e-4)
    pd.testing.assert_frame_equal(shuffled.ranef(), fit.ranef(), atol=1e-6)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1e-12), (0, 1e12), (2000, 1), (1.7e9, 100)])
def test_covariates_may_have_any_scale(shift, unit):
    data, fit = simulated(), fitted("offset")
    moved = tmb.glmm(data=data.assign(x=shift + unit * data["x"]), **FITS["offset"])
    assert moved.converged and not moved.singular_terms
    assert moved.loglik == pytest.approx(fit.loglik, abs=1e-5)
    assert_allclose(moved.coef.iloc[1, :2] * unit, fit.coef.iloc[1, :2], rtol=1e-5)
    assert moved.random_sd.iloc[1] * unit == pytest.approx(fit.random_sd.iloc[1], rel=1e-5)


@pytest.mark.parametrize("unit", [1e-10, 1e10])
@pytest.mark.parametrize("name", ["gaussian", "t", "gamma", "lognormal", "gaussian log"])
def test_responses_may_have_any_scale(name, unit):
    data, fit = simulated(), fitted(name)
    data[fit.design.response_name] *= unit
    scaled = tmb.glmm(data=data, **FITS[name], quadrature=1)
    assert scaled.converged and scaled.loglik == pytest.approx(
        fit.loglik - len(data) * np.log(unit), abs=1e-6
    )
    assert_allclose(scaled.coef["z"].iloc[1:], fit.coef["z"].iloc[1:], rtol=1e-4)


@pytest.mark.parametrize("link", ["loglog", "cauchit"])
def test_links_that_glmmtmb_lacks(link):
    fit = tmb.glmm("cbind(yes, no) ~ 1", {"yes": [3], "no": [7]}, "binomial", link=link)
    eta = {"loglog": -np.log(-np.log(0.3)), "cauchit": np.tan(np.pi * (0.3 - 0.5))}[link]
    assert [*fit.predict(type="link"), *fit.predict()] == pytest.approx([eta, 0.3])
