"""One-step residuals from parts of a model, against those from all of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import tmbpy as tmb
from tmbpy.inference.checks import scopes

SIZE = 90


@tmb.model
def linked(y, place, left, right, is_normal, u):
    """Effects are tied in the pairs `left` and `right`."""
    prior = tmb.dnorm(u, 0, 1.5, log=True).sum() - ((u[left] - u[right]) ** 2).sum() * 2
    if is_normal:
        return -prior - tmb.dnorm(y, u[place], 0.7, log=True).sum()
    return -prior - tmb.dpois(y, np.exp(1 + u[place]), log=True).sum()


def case(shape, is_normal):
    rng, cells = np.random.default_rng(0), np.arange(SIZE)
    left, right, place = cells[:-1], cells[1:], cells
    if shape == "field":
        left, right, place = np.r_[left, cells[:-9]], np.r_[right, cells[9:]], rng.integers(SIZE, size=SIZE)
    elif shape == "groups":
        left, right, place = cells[::2], cells[1::2], rng.integers(20, size=SIZE)
    y = rng.poisson(np.exp(1 + np.sin(place / 7)))
    data = {"y": y, "place": place, "left": left, "right": right, "is_normal": is_normal}
    return tmb.make_adfun(linked, data, {"u": np.zeros(SIZE)}, "u"), data


@pytest.fixture
def windows(monkeypatch):
    """The sizes of the rims of the windows that are used."""
    made, plain = [], scopes._Summands.scope

    def scope(self, summands, inputs, numbers, rest=scopes.NO_REST):
        made.extend([len(rest)] if rest.size else [])
        return plain(self, summands, inputs, numbers, rest)

    monkeypatch.setattr(scopes, "CHEAP", 0)
    monkeypatch.setattr(scopes._Summands, "scope", scope)
    return made


@pytest.mark.parametrize("shape", ["series", "field", "groups"])
def test_normal_residuals_stay_the_innovations(shape, windows):
    obj, data = case(shape, True)
    steps = np.eye(SIZE)[data["left"]] - np.eye(SIZE)[data["right"]]
    effects = np.linalg.inv(np.eye(SIZE) / 1.5**2 + 4 * steps.T @ steps)
    covariance = effects[np.ix_(data["place"], data["place"])] + 0.49 * np.eye(SIZE)
    expected = linalg.solve_triangular(np.linalg.cholesky(covariance), data["y"], lower=True)
    table = tmb.one_step_predict(obj, conditional=[0, 1])
    assert_allclose(table["residual"], expected[2:], atol=1e-7)
    assert bool(windows) == (shape != "groups")


@pytest.mark.parametrize("method", [None, "cdf"])
@pytest.mark.parametrize(("shape", "tolerance"), [("series", 1e-4), ("field", 0.01)])
def test_windows_are_close_for_counts(shape, tolerance, method, windows):
    obj, _ = case(shape, False)
    exact = tmb.one_step_predict(obj, method=method, exact=True)
    assert not windows
    assert_allclose(tmb.one_step_predict(obj, method=method), exact, atol=tolerance, rtol=tolerance)
    assert len(windows) > 2
