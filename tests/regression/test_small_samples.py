"""Degrees of freedom, robust errors and repeated measures, against dense matrices and the engine."""

import numpy as np
import pandas as pd
import pytest
from means_cases import fitted, trial
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy.regression.fitting.estimate import estimate
from tmbpy.regression.uncertainty.repeated import repeated_measures


def test_kenward_roger_with_a_series_and_unequal_variances():
    data = trial()
    fit = tmb.glmm("y ~ x + old + ar1(week + 0 | id)", data, disp="~sex", reml=True)
    X, (sd, r) = np.c_[np.ones(len(data)), data["x"], data["old"]], fit.variance_components["estimate"]
    same, lags = (np.subtract.outer(*[data[name].to_numpy()] * 2) for name in ("id", "week"))
    same, lags, residual = same == 0, np.abs(lags) // 2, fit.predict(type="disp") ** 2
    slopes = [same * r**lags, same * lags * r ** (lags - 1.0), *(np.diag(data["sex"] == s) for s in "fm")]
    precision = np.linalg.inv(sd**2 * slopes[0] + np.diag(residual))
    known, B = np.linalg.inv(X.T @ precision @ X), precision @ X
    projection = precision - B @ known @ B.T
    W = np.linalg.inv([[np.trace(projection @ G @ projection @ H) / 2 for G in slopes] for H in slopes])
    bias = sum(
        W[i, j] * B.T @ G @ projection @ H @ B for i, G in enumerate(slopes) for j, H in enumerate(slopes)
    )
    changes = np.array([np.diag(known @ B.T @ G @ B @ known) for G in slopes])
    table = fit.coef_table("kenward-roger")
    assert_allclose(table["std_error"] ** 2, np.diag(known + 2 * known @ bias @ known), rtol=1e-6)
    assert_allclose(table["df"], 2 * known.diagonal() ** 2 / np.diag(changes.T @ W @ changes), rtol=1e-6)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
def test_frequencies_are_repeated_rows(df):
    data, formula = trial(), "y ~ arm + x + (1 | id)"
    weighted = tmb.glmm(formula, data, reml=True, frequency_weights="n")
    repeated = tmb.glmm(formula, data.loc[data.index.repeat(data["n"])], reml=True)
    assert_allclose(weighted.anova(df=df), repeated.anova(df=df), rtol=1e-3)


def test_complete_repeated_measures_give_hotellings_test():
    data = trial().groupby("id").filter(lambda rows: len(rows) == 4)
    fit = tmb.glmm("y ~ visit + us(visit + 0 | id)", data, disp="~0", reml=True)
    changes = np.diff(data["y"].to_numpy().reshape(-1, 4))
    n, mean = len(changes), changes.mean(axis=0)
    f = n * mean @ np.linalg.solve(np.cov(changes.T), mean) * (n - 3) / (3 * (n - 1))
    assert_allclose(fit.anova(df="kenward-roger").iloc[0, :3], [f, 3, n - 3], rtol=1e-5)


@pytest.mark.parametrize(("structure", "reml"), [("us", True), ("us", False), ("cs", True), ("toep", False)])
def test_repeated_measures_are_those_of_the_engine(structure, reml):
    fit = tmb.glmm(f"y ~ x + arm + {structure}(factor(week) + 0 | id)", trial(), disp="~0", reml=reml)
    coordinates, outcome, spread = repeated_measures(fit.design, reml)
    maximum, expected = estimate(fit.design, reml)
    ours, theirs = tmb.Glmm(coordinates, outcome, spread), tmb.Glmm(maximum.coordinates, expected)
    assert ours.loglik == pytest.approx(theirs.loglik, abs=1e-5)
    for member in (
        tmb.Glmm.confint,
        lambda each: each.coef_table("satterthwaite"),
        lambda each: each.ranef()["estimate"],
    ):
        assert_allclose(member(ours), member(theirs), rtol=2e-3, atol=2e-4)


@pytest.mark.filterwarnings("ignore::tmbpy.GlmmWarning")
def test_a_singular_covariance_is_left_to_the_engine():
    fit = tmb.glmm("y ~ 1 + us(visit + 0 | id)", trial().query("id < 3"), disp="~0")
    assert repeated_measures(fit.design, False) is None
    assert fit.singular_terms or not fit.converged


def test_robust_errors_of_a_linear_model():
    fit, data = fitted("mmrm"), trial()
    X, found = fit.design.rows.X["cond"], fit.variance_components["estimate"].to_numpy()
    covariance = np.zeros((4, 4))
    covariance[np.tril_indices(4, -1)] = found[4:]
    covariance = (covariance + covariance.T + np.eye(4)) * np.outer(found[:4], found[:4])
    visit, subject = data["week"] // 2, data["id"].to_numpy()
    B = np.linalg.solve(covariance[np.ix_(visit, visit)] * (subject[:, None] == subject), X)
    influences = pd.DataFrame(B * fit.residuals()[:, None]).groupby(data["centre"]).sum() @ np.linalg.inv(
        X.T @ B
    )
    table = fit.coef_table(cluster=data["centre"].sample(frac=1, random_state=0))  # it goes by its labels
    assert_allclose(table["std_error"], np.sqrt((influences**2).sum() * 10 / 9), rtol=1e-5)
    assert (table["df"] == 9).all()


@pytest.mark.parametrize(("nodes", "tolerance"), [(1, 1e-2), (25, 1e-5)])
def test_robust_errors_of_a_mixed_count_model(nodes, tolerance):
    data = trial()
    fit = tmb.glmm("count ~ x + (1 | id)", data, "poisson", quadrature=nodes)
    x, covariance = fit.obj.fitted.theta, tmb.sdreport(fit.obj).cov_fixed
    masses = np.exp(-((z := np.linspace(-8, 8, 801)) ** 2) / 2)

    def of_subjects(intercept, slope, log_sd):
        eta = (intercept + slope * data["x"].to_numpy())[:, None] + np.exp(log_sd) * z
        logs = pd.DataFrame(data["count"].to_numpy()[:, None] * eta - np.exp(eta)).groupby(data["id"]).sum()
        return np.log(np.exp(logs) @ masses)

    scores = np.array([of_subjects(*x + h) - of_subjects(*x - h) for h in 1e-4 * np.eye(3)]) / 2e-4
    expected = np.sqrt(np.square(covariance @ scores).sum(axis=1) * 30 / 29)[:2]
    assert_allclose(fit.coef_table(cluster="id")["std_error"], expected, rtol=tolerance)
