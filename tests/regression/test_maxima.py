"""Of a variance's two maxima, a fit reaches the higher."""

import runpy
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from formula_cases import fitted
from scipy.optimize import minimize

import tmbpy as tmb
from tmbpy.regression.fitting.rivals import rivals
from tmbpy.regression.fitting.start import working_coordinates

SIMULATED = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "two_maxima.py"))


def test_a_random_intercept_against_its_profile():
    for data, reml, maxima in islice(SIMULATED["cases"](seed=2), 12):
        fit = tmb.glmm("y ~ x + (1 | group)", data, reml=reml)
        assert fit.converged and fit.loglik == pytest.approx(max(height for _, height in maxima), abs=1e-5)


def test_many_groups():
    data = SIMULATED["conflicting_slopes"](np.random.default_rng(2), 1000)
    heights = [height for _, height in SIMULATED["maxima"](data, False)]
    assert len(heights) == 2 and tmb.glmm("y ~ x + (1 | group)", data).loglik == pytest.approx(max(heights))


def conflicting(seed):
    rng = np.random.default_rng(seed)
    data = SIMULATED["conflicting_slopes"](rng, 12)
    y, group = data["y"], data["group"]
    time = np.arange(y.size) - np.searchsorted(group, group)
    return data | {"count": rng.poisson(np.exp(4 + y / 3)), "time": time, "school": group // 3}


@pytest.mark.parametrize(
    ("formula", "options", "seed"),
    [
        ("exp(y / 3) ~ x + (1 | group)", {"family": "gamma"}, 23),
        ("y ~ x + (1 | school / group)", {}, 23),
        ("y ~ x + (x | group)", {"reml": True}, 5),
        ("y ~ x + ar1(time + 0 | group)", {}, 4),
    ],
)
def test_other_models_against_descents_from_small_and_large_deviations(formula, options, seed):
    fit = tmb.glmm(formula, conflicting(seed), **options)
    coordinates = working_coordinates(fit.design, fit.reml)
    obj = coordinates.objective()
    usual, ends = tmb.fit(obj).objective, []
    for multiple in (0.05, 6):
        pinned = {"theta": coordinates.parameters["theta"] * multiple}
        ends.append(tmb.fit(obj, tmb.fit(obj, lower=pinned, upper=pinned).par).objective)
    assert np.ptp([usual, *ends]) > 0.1
    assert fit.converged and fit.loglik > coordinates.loglik(min(ends)) - 1e-4


@pytest.mark.parametrize(("family", "rows_per_plot", "seed"), [("poisson", 1, 24), ("gaussian", 2, 17)])
def test_a_finer_term_may_stand_in_for_the_groups(family, rows_per_plot, seed):
    rng, group, plot = np.random.default_rng(seed), np.arange(48) // 6, np.arange(48) // rows_per_plot
    level, plots = rng.normal(size=8)[group], 48 // rows_per_plot
    x = 2 * level + 0.5 * rng.normal(size=plots)[plot]
    eta = x - 3 * level + (0.6 if family == "poisson" else 0.4) * rng.normal(size=plots)[plot]
    y = rng.poisson(np.exp(3 + eta / 2)) if family == "poisson" else eta + 0.4 * rng.normal(size=48)
    fit = tmb.glmm("y ~ x + (1 | group) + (1 | plot)", {"y": y, "x": x, "group": group, "plot": plot}, family)
    lesser, higher = (
        minimize(fit.obj.fn, np.r_[fit.obj.par[0], slope, fit.obj.par[2:-2], theta], jac=fit.obj.gr).fun
        for slope, theta in ((-0.3, [-3, -0.5]), (0.7, [0.7, -1]))
    )
    assert higher < lesser - 2
    assert fit.converged and fit.loglik == pytest.approx(-higher, abs=1e-4)


def test_a_term_in_place_of_the_residual():
    data = conflicting(23)
    smaller, larger = (height for _, height in SIMULATED["maxima"](data, False))
    fit = tmb.glmm("y ~ x + (1 | group) + (1 | group:time)", data, disp="~0")
    assert larger > smaller and fit.loglik == pytest.approx(larger, abs=1e-4)


@pytest.mark.parametrize("name", ["gaussian", "poisson", "beta", "binary logit", "crossed", "three slopes"])
def test_ordinary_data_need_no_second_descent(name):
    fit = fitted(name)
    assert not list(rivals(fit._coordinates))


def weak_visits(seed):
    """Five visits with unequal deviations, some of which the noise all but hides."""
    rng, cell = np.random.RandomState(seed), np.arange(400) // 2
    effects = (rng.normal(size=(40, 5)) * rng.uniform(0.1, 0.8, 5)).ravel()
    return {"y": effects[cell] + rng.normal(0, 0.6, 400), "visit": cell % 5, "id": cell // 5}


@pytest.mark.parametrize(("structure", "seed"), [("cs", 15), ("toep", 70), ("hetar1", 29)])
def test_a_pattern_against_descents_from_many_starts(structure, seed):
    fit = tmb.glmm(f"y ~ {structure}(factor(visit) + 0 | id)", weak_visits(seed))
    coordinates = working_coordinates(fit.design, False)
    usual, *others = tmb.multistart(coordinates.objective(), 8, seed=1).fits
    lowest = min(each.objective for each in others)
    assert usual.converged and lowest < usual.objective - 0.05
    assert fit.converged and fit.loglik > -lowest - 1e-4


def test_a_series_that_is_mere_noise_is_tried_at_other_correlations():
    rng, time = np.random.RandomState(47), np.arange(400) % 4
    data = {"y": rng.normal(size=400), "time": time, "id": np.arange(400) // 4}
    fit = tmb.glmm("y ~ ar1(time + 0 | id)", data)
    coordinates = working_coordinates(fit.design, False)
    usual = tmb.fit(coordinates.objective())
    assert abs(usual.parameters["theta"][1]) < 0.05 < abs(usual.parameters["theta"][0])
    assert fit.converged and fit.loglik > -usual.objective + 0.02
