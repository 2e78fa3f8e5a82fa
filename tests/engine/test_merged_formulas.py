"""Linear mixed models with many rows in each group, against the normal density of each group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import tmbpy as tmb
from tmbpy.regression.model.merged import merged


@pytest.mark.parametrize("weighting", [None, "precision_weights", "frequency_weights"])
def test_the_likelihood_is_that_of_all_rows(weighting):
    rng, group = np.random.default_rng(0), np.arange(2400) % 60
    x, known, w = rng.normal(size=2400), rng.normal(size=2400), rng.integers(1, 3, 2400)
    y = 1e6 + known + x + rng.normal(size=60)[group] + rng.normal(size=60)[group] * x + rng.normal(size=2400)
    data = pd.DataFrame({"y": y, "x": x, "known": known, "g": group, "w": w if weighting else 1})
    fit = tmb.glmm("y ~ x + offset(known) + (x || g)", data, **{weighting: "w"} if weighting else {})
    assert fit.converged
    assert merged(fit.design).response.y.size < 130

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
