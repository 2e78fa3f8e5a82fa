"""With disp="~0", a fit is one of generalised least squares."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy.regression.model import marginal

#: From mmrm 0.3.18: logLik, and the errors of the coefficients.
MMRM = [-81.837346, 0.19725871, 0.28740287, 0.20206095, 0.45879019]


def trial():
    """Three visits, with dropout."""
    rng, (subject, visit) = np.random.RandomState(1), np.divmod(np.arange(72), 3)
    y = rng.normal(size=(24, 3)) @ [[1, 0.9, 1], [0, 1.1, 0.8], [0, 0, 1.5]]
    data = pd.DataFrame({"y": y.ravel(), "base": rng.normal(size=24)[subject], "id": subject, "visit": visit})
    return data[subject >= np.array([0, 4, 10])[visit]]


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("structure", ["us", "ar1"])
def test_errors_fits_and_residuals_are_those_of_least_squares(structure, reml):
    data = trial()
    fit = tmb.glmm(f"y ~ base + visit + {structure}(factor(visit) + 0 | id)", data, disp="~0", reml=reml)
    y, base, subject, visit = (data[name].to_numpy() for name in data)
    found = fit.variance_components["estimate"].to_numpy()
    if structure == "us":
        covariance = np.eye(3)
        covariance[np.tril_indices(3, -1)] = covariance[np.triu_indices(3, 1)] = found[3:]
        covariance = (covariance * np.outer(found[:3], found[:3]))[np.ix_(visit, visit)]
    else:
        covariance = found[0] ** 2 * found[1] ** np.abs(visit[:, None] - visit)
    X, precision = (
        np.column_stack([y**0, base, visit]),
        np.linalg.inv(covariance * (subject[:, None] == subject)),
    )
    vcov = np.linalg.inv(X.T @ precision @ X)
    line = X @ vcov @ X.T @ precision @ y

    assert fit.converged
    assert_allclose(fit.vcov, vcov, rtol=1e-5, atol=1e-8)
    assert_allclose(fit.coef["std_error"], np.sqrt(vcov.diagonal()), rtol=1e-5)
    assert_allclose(fit.confint("base").iloc[0].diff()[1:] / np.sqrt(vcov[1, 1]), [-1.96, 3.92], rtol=1e-4)
    assert_allclose(fit.residuals(), y - line, atol=1e-5)
    assert_allclose(fit.residuals("pearson"), (y - line) / np.sqrt(covariance.diagonal()), atol=1e-5)
    expected = np.column_stack([line, np.sqrt((X @ vcov @ X.T).diagonal())])
    assert_allclose(
        [fit.predict(se=True), fit.predict(data.drop(columns="id"), se=True)], [expected] * 2, atol=1e-5
    )
    assert_allclose(fit.predict(random=True), y, atol=1e-5)
    assert_allclose(fit.simulate(seed=1, conditional=True), fit.simulate(seed=1))


def test_a_series_is_forecast_at_the_times_that_the_fit_has_not_seen():
    data = trial()
    fit = tmb.glmm("y ~ 1 + ar1(visit + 0 | id)", data, disp="~0")
    (mean, error), (sd, r) = fit.coef.iloc[0, :2], fit.variance_components["estimate"]
    new, last = pd.DataFrame({"id": [23, 23, 23, 99], "visit": [2, 3, 5, 0]}), data["y"].iloc[-1]
    kept = np.array([0, r, r**3, 0])  # the share of the last residual
    variances = (error * (1 - kept)) ** 2 + sd**2 * (1 - kept**2) * [0, 1, 1, 1]
    assert_allclose(fit.predict(new), mean + kept * (last - mean), atol=1e-6)
    assert_allclose(fit.predict(new, se=True)["std_error"], np.sqrt(variances), rtol=1e-5)
    assert_allclose([fit.predict(new, random=False), fit.predict(new[["visit"]])], mean)
    assert_allclose(data["y"] - fit.predict(data), fit.residuals())


def test_the_errors_are_those_of_mmrm():
    fit = tmb.glmm("y ~ base + factor(visit) + us(factor(visit) + 0 | id)", trial(), disp="~0", reml=True)
    assert_allclose([fit.loglik, *fit.coef["std_error"]], MMRM, rtol=1e-4)


@pytest.mark.parametrize("term", ["(1 | id)", "us(factor(visit) | id)", "ar1(visit + 0 | id)"])
def test_each_row_needs_an_effect_of_its_own(term):
    data = pd.concat([trial(), trial()[-1:].assign(y=0.0)])
    with pytest.raises(tmb.ModelError, match="rows of id share theirs"):
        tmb.glmm(f"y ~ {term}", data, disp="~0")


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("us(factor(visit) + 0 | id) + (1 | site)", {"reml": True}),
        ("us(factor(visit) + 0 | id)", {"priors": {"base": "t(1, 0.1, 3)", "random_sd": "gamma(1, 9)"}}),
        ("us(factor(visit) + 0 | id)", {"map": {"theta": [0, 0, 1, 2, None, 3]}}),
        ("diag(factor(visit) + 0 | id) + (1 | id)", {}),
    ],
)
def test_subjects_that_are_integrated_out_by_hand_give_the_same_fit(terms, options, monkeypatch):
    data = trial().eval("site = id % 6").eval("y = y + site / 2")
    whole = tmb.glmm(f"y ~ base + {terms}", data, disp="~0", **options)
    monkeypatch.setattr(marginal, "WORTHWHILE", 0)
    fit = tmb.glmm(f"y ~ base + {terms}", data, disp="~0", **options)
    assert marginal.Subjects.of(fit._coordinates) and fit.converged
    assert fit.loglik == pytest.approx(whole.loglik, abs=1e-5)
    assert_allclose(fit.confint(), whole.confint(), atol=2e-4)
    assert_allclose(fit.ranef()["estimate"], whole.ranef()["estimate"], atol=2e-4)
    assert_allclose(fit.means(at={"base": 1}), whole.means(at={"base": 1}), atol=2e-4)
