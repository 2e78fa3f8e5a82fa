"""One-step residuals from parts of a model, against those from all of it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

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


@pytest.mark.filterwarnings("ignore:The model branches")
@pytest.mark.parametrize("reaches", [False, True])
def test_branches_on_observations_are_joined_unless_they_reach_others(reaches, monkeypatch):
    y = np.array([0, 0, 3, 1, 0, 2, 5, 0, 1.0])
    obj = tmb.make_adfun(Path(__file__).with_name("skewed.cpp"), {"y": y, "family": 4 + reaches}, {"a": 1.5})
    found, plain = [], scopes.without_branches
    monkeypatch.setattr(scopes, "without_branches", lambda *given: found.append(plain(*given)) or found[0])
    table = tmb.one_step_predict(obj, "y", "keep", discrete=True, seed=1)
    assert (found[0] is None) == reaches

    zero = np.where(reaches & np.r_[False, y[:-1] == 0], 0.6, 0.3)
    below, upto = (
        (k >= 0) * zero + (k >= 1) * (1 - zero) * (0.4 + 0.6 * stats.poisson.cdf(k - 2, 1.5))
        for k in (y - 1, y)
    )
    shares = stats.norm.cdf(table["residual"])
    uniform = np.random.default_rng(1).uniform(size=y.size)
    assert_allclose(shares, upto - uniform * (upto - below), atol=1e-6)


@tmb.model
def bottlenecked(y, kind, u):
    if kind in ("centred", "shares"):
        states = u - (u.mean() if kind == "centred" else np.log(np.exp(u).mean()))
    else:
        states, x = np.zeros(len(u)), 0.0
        for t in range(len(u)):
            states[t] = x = x + 0.3 * u[t] + (0.2 * (1 - np.exp(x)) if kind == "growth" else 0.0)
    return -tmb.dnorm(u, 0, 0.7, log=True).sum() - tmb.dpois(y, np.exp(1 + states), log=True).sum()


@pytest.mark.parametrize("kind", ["walk", "growth", "centred", "shares"])
def test_windows_take_states_and_totals_for_effects(kind, windows):
    y = np.random.default_rng(0).poisson(np.exp(1 + np.sin(np.arange(160) / 7) / 2))
    obj = tmb.make_adfun(bottlenecked, {"y": y, "kind": kind}, {"u": np.zeros(160)}, "u")
    chosen = {"subset": np.arange(100, 130), "conditional": np.r_[:100, 140:160]}
    ours, exact = (tmb.one_step_predict(obj, **chosen, exact=each)["residual"] for each in (False, True))
    assert (0 < max(windows, default=0) < 60) == (kind != "shares")
    assert_allclose(ours, exact, atol=5e-3, equal_nan=False)
