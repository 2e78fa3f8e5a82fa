"""Ill-posed problems are named for what they are, and well-posed ones raise no alarm."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from verdict_cases import (
    LINKS,
    SCALES,
    binary,
    confounded,
    grouped_object,
    location_object,
    series,
    state_space_object,
    state_space_objective,
)

import tmbpy as tmb

centred_or_not = pytest.mark.parametrize("centred", [True, False])


def verdict(result):
    return [(finding.kind, *finding.parameters) for finding in result.findings]


@cache
def state_space_case(seed, phi, process, noise):
    """The data, and the fit of their dense likelihood in which a deviation of 0 is held there."""
    y, used = series(seed, phi, process, noise), np.array([1, 1, process > 0, noise > 0], dtype=bool)

    def objective(free):
        return state_space_objective(y, *np.eye(4)[:, used] @ free)

    start = np.array([phi, 0.2, process, noise])[used]
    best = optimize.minimize(objective, start, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-10})
    steps = np.diag(1e-3 * np.array([phi**-30 if phi > 1 else 1, 1, 1, 1])[used])
    differences = [
        [sum(s * t * objective(best.x + s * a + t * b) for s in (1, -1) for t in (1, -1)) / 4 for a in steps]
        for b in steps
    ]
    return y, best.fun, np.sqrt(np.linalg.inv(differences).diagonal())[:2] * steps.diagonal()[:2]


@centred_or_not
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("case", "zero"),
    [((1, 1.1, 0, 0.5), ["process"]), ((1, 0.7, 0.5, 0), ["noise"]), ((0, 1.0, 0.5, 0.5), [])],
)
def test_a_variance_of_a_state_space_model_at_zero(case, zero, scale, centred):
    y, least, errors = state_space_case(*case)
    fit = tmb.fit(obj := state_space_object(y, scale, centred))
    report = tmb.sdreport(obj)
    assert verdict(fit) == verdict(report) == [("zero variance", name) for name in zero]
    assert fit.converged and fit.objective == pytest.approx(least, abs=1e-4)
    assert_allclose(report.summary("fixed")["std_error"][:2], errors, rtol=0.01)


@pytest.mark.parametrize(
    ("phi", "size", "seed"), [(1.1, 100, 1), (1.05, 150, 0), (1.2, 70, 1), (1.02, 200, 2)]
)
def test_an_unstable_process_without_noise_of_its_own(phi, size, seed):
    y = series(seed, phi, 0, 1, size)
    fit = tmb.fit(state_space_object(y, phi=0.5))
    assert verdict(fit) == [("zero variance", "process")]
    assert fit.objective == pytest.approx(
        state_space_objective(y, *fit.par[:2], 0, np.exp(fit.par[3])), abs=1e-3
    )


@pytest.mark.parametrize("start", [-7, 0, 1.5, 40])
@pytest.mark.parametrize(
    ("loss", "y", "flat"),
    [
        ("huber", [0, 10], (1, 9)),
        ("huber", [0, 2.1], (1, 1.1)),
        ("huber", [1000, 1010], (1001, 1009)),
        ("dead zone", [2, 3], (2, 3)),
        ("tube", [0, 7], (1, 6)),
        ("hinge", [1, 1], (1, np.inf)),
        ("squared hinge", [1, 1], (1, np.inf)),
    ],
)
def test_a_flat_minimum(loss, y, flat, start):
    fit = tmb.fit(obj := location_object(loss, y, start=start))
    assert flat[0] - 1e-9 <= fit.par[0] <= flat[1] + 1e-9
    assert verdict(fit) == [("not identified", "beta[0]")]
    assert np.isnan(tmb.sdreport(obj).std_errors()["beta"])


@pytest.mark.parametrize("start", [-7, 0, 40])
@pytest.mark.parametrize(("loss", "last"), [("huber", 12), ("dead zone", 5)])
@pytest.mark.parametrize(
    ("column", "loose"), [([0, 0, 0, 1, 1], ["beta[1]"]), ([1, 1, 1, -1, -1], ["beta[0]", "beta[1]"])]
)
def test_a_minimum_that_is_flat_in_one_direction(column, loose, loss, last, start):
    obj = location_object(loss, [0, 0.5, 2.4, 4, last], np.column_stack([np.ones(5), column]), start)
    assert verdict(tmb.fit(obj)) == [("not identified", *loose)]


@pytest.mark.parametrize("start", [-7, 0, 40])
@pytest.mark.parametrize(
    ("loss", "y", "least"), [("huber", [0, 1.5], 0.75), ("dead zone", [0, 3], 1.5), ("quartic", [1, 2], 1.5)]
)
def test_the_same_losses_with_a_single_minimum(loss, y, least, start):
    fit = tmb.fit(location_object(loss, y, start=start))
    assert fit.message == "Converged." and fit.par[0] == pytest.approx(least)


@centred_or_not
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("groups", "each"), [(4, 6), (12, 3)])
def test_a_variance_that_reml_cannot_identify(groups, each, scale, centred):
    y, X, group = confounded(0, groups, each)
    fit = tmb.fit(obj := grouped_object("identity", y, X, group, ["u", "beta"], scale, centred))
    report = tmb.sdreport(obj)
    assert verdict(fit) == verdict(report) == [("not identified", "s")]
    # The slope within groups is that of least squares. The groups' own errors would follow the variance.
    variance = np.linalg.lstsq(X, y, rcond=None)[1][0] / (y.size - groups - 1)
    slope_error = np.sqrt(variance * np.linalg.inv(X.T @ X)[-1, -1])
    assert_allclose(report.std_errors()["beta"], [*[np.nan] * groups, slope_error], rtol=1e-5)

    counts = grouped_object("log", np.round(np.exp(2 + y / 3)), X, group, ["u", "beta"], scale, centred)
    assert verdict(tmb.fit(counts)) == [("not identified", "s")]
    assert verdict(tmb.fit(grouped_object("identity", y, X, group, ["u"], scale, centred))) == [
        ("zero variance", "s")
    ]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("random", [[], ["u"], ["u", "beta"]])
@pytest.mark.parametrize(
    ("kind", "name"), [("complete", "beta[1]"), ("level", "beta[2]"), ("reference", "beta[0]")]
)
def test_separation(kind, name, random, link):
    obj = grouped_object(link, *binary(0, kind), random)
    if np.isnan(obj.fn(obj.par)):  # the integral over a coefficient without a mode does not exist
        assert "beta" in random and obj.failure.startswith("Running to infinity") and name in obj.failure
    else:
        assert any(kind == "infinite" and name in labels for kind, *labels in verdict(tmb.fit(obj)))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("random", [[], ["u"], ["u", "beta"]])
def test_binary_data_that_overlap(random, link):
    assert tmb.fit(grouped_object(link, *binary(1, None), random)).message == "Converged."


def test_a_minimum_where_the_model_stops_being_defined():
    @tmb.model
    def linear_rate(y, x, a, b):
        return np.sum(a + b * x - y * np.log(a + b * x))

    y = np.array([0, 0, 0, 0, 1, 3, 6, 9, 12, 16.0])
    fit = tmb.fit(tmb.make_adfun(linear_rate, {"x": np.arange(10.0), "y": y}, {"a": 1.0, "b": 1.0}))
    assert verdict(fit) == [("unfinished", "a")] and "Give that as a bound" in fit.message
    assert_allclose(fit.par, [0, 47 / 45], atol=1e-6)
    # Here the edge is a = -b, along which no single parameter is held.
    fit = tmb.fit(tmb.make_adfun(linear_rate, {"x": np.arange(1.0, 11), "y": y}, {"a": 1.0, "b": 1.0}))
    assert not fit.converged


def test_a_flat_minimum_that_reaches_a_bound():
    fit = tmb.fit(location_object("huber", [0, 10], start=20), upper=5)
    assert ("not identified", "beta[0]") in verdict(fit)


@pytest.mark.parametrize(("groups", "each", "start"), [(4, 6, 5), (100, 60, 0), (100, 60, 5), (6, 600, -8)])
def test_rounding_is_not_taken_for_a_rise_of_the_restricted_likelihood(groups, each, start):
    obj = grouped_object("identity", *confounded(1, groups, each), ["u", "beta"])
    assert verdict(tmb.fit(obj, {"s": start})) == [("not identified", "s")]
