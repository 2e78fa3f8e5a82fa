"""The deviations from which a large formula starts, against those that made its data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy.regression import estimation
from tmbpy.regression.fitting.start import working_coordinates

DRAWS = {
    "gaussian": lambda rng, eta: rng.normal(eta, 0.7),
    "binomial": lambda rng, eta: 1 * (rng.logistic(eta) > 0),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "gamma": lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
    "ordinal": lambda rng, eta: np.digitize(rng.logistic(eta), [-1, 0.5, 2]),
}


@pytest.mark.parametrize("family", DRAWS)
def test_they_start_near_the_truth(family, monkeypatch):
    rng = np.random.default_rng(0)
    (a, b), x = rng.integers(500, size=(2, 20_000)), rng.normal(size=20_000)
    y = DRAWS[family](rng, x / 3 + rng.normal(0, 0.6, 500)[a] + rng.normal(0, 0.3, 500)[b])
    monkeypatch.setattr(estimation, "fit_design", working_coordinates)
    monkeypatch.setattr(estimation, "warned", lambda start: start)
    start = tmb.glmm("y ~ x + (1 | a) + (1 | b)", {"y": y, "x": x, "a": a, "b": b}, family)
    units = [term.basis[0, 0] for term in start.design.terms]
    assert_allclose(np.abs(start.parameters["theta"] * units), [0.6, 0.3], rtol=0.3)
