"""Linear mixed models with many rows in each group, against the normal density of each group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import tmbpy as tmb
from tmbpy.regression.model.merged import shortened


def short_form(fit):
    return shortened(fit.design, fit._coordinates.origins, fit._coordinates.bases)


@pytest.mark.parametrize("weighting", [None, "precision_weights", "frequency_weights"])
def test_the_likelihood_is_that_of_all_rows(weighting):
    rng, group = np.random.default_rng(0), np.arange(2400) % 60
    x, known, w = rng.normal(size=2400), rng.normal(size=2400), rng.integers(1, 3, 2400)
    y = 1e6 + known + x + rng.normal(size=60)[group] + rng.normal(size=60)[group] * x + rng.normal(size=2400)
    data = pd.DataFrame({"y": y, "x": x, "known": known, "g": group, "w": w if weighting else 1})
    fit = tmb.glmm("y ~ x + offset(known) + (x || g)", data, **{weighting: "w"} if weighting else {})
    assert fit.converged
    assert short_form(fit)[0].response.y.size < 130

    if weighting == "frequency_weights":
        data = data.loc[data.index.repeat(w)].assign(w=1)
    loglik, slope = 0, np.zeros(2)
    for _, rows in data.groupby("g"):
        X = np.c_[np.ones(len(rows)), rows["x"]]
        covariance = X * fit.random_sd.to_numpy() ** 2 @ X.T + np.diag(fit.dispersion**2 / rows["w"])
        errors = rows["y"] - rows["known"] - X @ fit.coef["estimate"]
        loglik += multivariate_normal.logpdf(errors, cov=covariance)
        slope += X.T @ np.linalg.solve(covariance, errors)
    assert_allclose(fit.loglik, loglik, atol=1e-6)
    assert_allclose(slope * fit.coef["std_error"], 0, atol=1e-4)


@pytest.mark.parametrize(("noise", "reml"), [(1, False), (1, True), (1e-3, False)])
def test_crossed_effects_take_cross_products_unless_those_would_cancel(noise, reml):
    rng = np.random.default_rng(0)
    (a, b), x, w = rng.integers(70, size=(2, 2000)), rng.normal(size=2000), rng.uniform(1, 2, 2000)
    y = 1e3 + x + rng.normal(size=70)[a] + rng.normal(size=70)[b] + noise * rng.normal(size=2000) / w**0.5
    data = {"y": y, "x": x, "a": a, "b": b, "w": w}
    fit = tmb.glmm("y ~ x + (1 | a) + (1 | b)", data, reml=reml, precision_weights="w")
    assert fit.converged
    assert (short_form(fit)[1] is None) == (noise < 1)

    # Henderson's equations, as a least squares problem.
    Z = np.c_[np.eye(70)[a], np.eye(70)[b]] * fit.random_sd.to_numpy().repeat(70)
    roots = w**0.5 / fit.dispersion
    R = np.linalg.qr(np.r_[np.c_[Z, np.ones(2000), x, y] * roots[:, None], np.eye(140, 143)], mode="r")
    logs = np.log(np.abs(R.diagonal()))[: 142 if reml else 140].sum() - np.log(roots).sum()
    assert_allclose(-fit.loglik, logs + R[-1, -1] ** 2 / 2 + (1000 - reml) * np.log(2 * np.pi), atol=1e-5)
    assert_allclose(fit.coef["estimate"], np.linalg.solve(R[140:142, 140:142], R[140:142, -1]), atol=1e-5)
