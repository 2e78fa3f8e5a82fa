"""Starts from the moments of the data lie near the maximum, and leave the fit as it is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import tmbpy as tmb
from tmbpy.regression.fitting import moments
from tmbpy.regression.fitting.start import working_coordinates


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_fisher_s_information_stands_in_for_the_first_hessian(family, monkeypatch):
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(size=4000), "g": rng.integers(200, size=4000), "h": rng.integers(50, size=4000)}
    eta = 0.5 + 0.4 * data["x"] + rng.normal(0, 0.4, 200)[data["g"]] + rng.normal(0, 0.3, 50)[data["h"]]
    data["y"] = rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(1, expit(eta))
    fit = tmb.glmm("y ~ x + (1 | g) + (1 | h)", data, family)
    start = working_coordinates(fit.design, False)
    tmb.fit(obj := start.objective())
    ratios = np.linalg.eigvals(np.linalg.solve(obj.he(), start.curvature)).real
    assert 0.5 < ratios.min() < ratios.max() < 2

    monkeypatch.setattr(moments, "LEAST_PLAIN_ROWS", np.inf)
    plain = tmb.glmm("y ~ x + (1 | g) + (1 | h)", data, family)
    assert_allclose(fit.confint(), plain.confint(), rtol=1e-5)


def test_repeated_measures_start_at_the_covariance_of_the_residuals():
    """Which is the maximum, if no visit is missed and each has its own mean."""
    y = np.random.default_rng(1).normal(size=(80, 3)) @ [[1, 0.5, 2], [0, 1, -1], [0, 0, 3]]
    data = {"y": y.ravel(), "visit": np.arange(240) % 3, "id": np.arange(240) // 3}
    fit = tmb.glmm("y ~ factor(visit) + us(factor(visit) + 0 | id)", data, disp="~0")
    start = working_coordinates(fit.design, False)
    (term,) = start.design.terms
    root = term.basis @ term.root(term.data, start.parameters["theta"])
    assert_allclose(root @ root.T, np.cov(y.T, ddof=0))
