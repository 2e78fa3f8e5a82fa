"""What is asked at or near a fit does not depend on what was called since."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from small_models import grouped_data, mixed_object, regression_object

import tmbpy as tmb
from tmbpy.objective import history


@tmb.model
def wells(tilt, u):
    """For |tilt| < 3.08, u has a mode on each side of 0."""
    tmb.adreport(position=u)
    return 2 * (u**2 - 1) ** 2 + tilt * u + 2 * (tilt - 0.5) ** 2


def laplace(tilt, side):
    """The objective and the mode, from the roots of the cubic."""
    u = side * max(side * np.roots([8, 0, -8, tilt]).real)
    value = 2 * (u**2 - 1) ** 2 + tilt * u + 2 * (tilt - 0.5) ** 2
    return value + np.log((24 * u**2 - 8) / (2 * np.pi)) / 2, u


def wells_object():
    return tmb.make_adfun(wells, {}, {"tilt": 5.0, "u": 1.0}, random="u")


def in_a_thread(obj):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tmb.fit, obj, [-5], upper=-1).result()


DISTURBANCES = {
    "far call": lambda obj: obj.fn([-5]),
    "walk back": lambda obj: [obj.gr([tilt]) for tilt in np.linspace(-5, 0.6, 30)],
    "failed call": lambda obj: (obj.fn([-5]), obj.fn([np.nan]), obj.fn([1e300])),
    "later fit": lambda obj: tmb.fit(obj, [-5]),
    "bounded fit": lambda obj: tmb.fit(obj, [-5], upper=-1),
    "many fits": lambda obj: [tmb.fit(obj, lower=-k, upper=-k) for k in range(4, 5 + history.KEPT_FITS)],
    "multistart": lambda obj: tmb.multistart(obj, [[-5], [-6]]),
    "profile": lambda obj: tmb.tmbprofile(obj, 0, range=(-5, 5)),
    "thread": in_a_thread,
}


@pytest.mark.parametrize("pickled", [False, True])
@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_a_fit_keeps_its_mode(disturbance, pickled):
    fit = tmb.fit(obj := wells_object())
    DISTURBANCES[disturbance](obj)
    if pickled:
        obj, fit = pickle.loads(pickle.dumps((obj, fit)))
    for shift in (1e-8, 0, 0.05):
        x = fit.par + shift
        (below, _), (value, u), (above, _) = (laplace(x[0] + step, -1) for step in (-1e-4, 0, 1e-4))
        curvature = (above - 2 * value + below) / 1e-8
        obj.fn([-5])
        assert_allclose([obj.fn(x), obj.unpack(x)["u"], obj.report(x)["position"]], [value, u, u], atol=1e-9)
        assert_allclose([obj.gr(x)[0], obj.he(x)[0, 0]], [(above - below) / 2e-4, curvature], atol=1e-5)
        assert tmb.sdreport(obj, x).std_errors()["tilt"] == pytest.approx(curvature**-0.5, rel=1e-5)
        assert tmb.joint_draws(obj, 50, x, seed=1)["u"].mean() == pytest.approx(u, abs=0.15)


def test_each_start_of_a_multistart_keeps_its_mode():
    runs = tmb.multistart(obj := wells_object(), [[-5], [5]])
    for fit, side in zip(runs.fits, (1, -1), strict=True):
        assert obj.fn(fit.par + 1e-6) == pytest.approx(laplace(fit.par[0] + 1e-6, side)[0], abs=1e-9)


def test_a_fit_owes_nothing_to_earlier_calls():
    fresh, used = (tmb.make_adfun(wells, {}, {"tilt": 0.0, "u": -1.0}, random="u") for _ in range(2))
    used.fn([-5]), tmb.fit(used, [-5]), used.fn([0])
    first, second = tmb.fit(fresh), tmb.fit(used)
    assert first.parameters == second.parameters and first.parameters["u"] < 0


@pytest.mark.parametrize("bounds", [("lower", "upper"), ("upper",)])
def test_a_fit_keeps_its_bounds(bounds):
    X = np.column_stack([np.ones(5), np.arange(1, 6)])
    free = tmb.fit(obj := regression_object([1, 2, 4, 3, 6], X))
    held = tmb.fit(obj, free.par, **{side: {"beta[1]": free.par[1]} for side in bounds})
    errors = np.sqrt(np.linalg.inv(X.T @ X).diagonal())
    for par in (free.par, list(free.par)):
        report = tmb.sdreport(obj, par)
        assert not report.findings
        assert_allclose(report.std_errors()["beta"], errors)
        assert tmb.joint_draws(obj, 500, par, seed=1)["beta"].std(axis=0) == pytest.approx(errors, rel=0.1)
    tmb.fit(obj)
    if len(bounds) == 2:
        assert_allclose(tmb.sdreport(obj, held.par).std_errors()["beta"], [5**-0.5, 0])
    else:
        assert [finding.kind for finding in tmb.sdreport(obj, held.par).findings] == ["bound"]


def test_an_optimiser_of_the_users_own_follows_one_mode():
    obj = wells_object()
    for tilt in np.linspace(5, 0, 11):
        obj.fn([tilt])
    assert obj.unpack([-1])["u"] == pytest.approx(laplace(-1, -1)[1])


def test_fits_that_nobody_holds_are_dropped(monkeypatch):
    monkeypatch.setattr(history, "KEPT_FITS", 3)
    obj = mixed_object("normal", *grouped_data("normal"))
    first = tmb.fit(obj)
    for _ in range(4):
        tmb.fit(obj, upper={"beta[1]": 0})
    size = len(pickle.dumps(obj))
    for _ in range(4):
        tmb.fit(obj, upper={"beta[1]": 0})
    assert len(pickle.dumps(obj)) == size
    assert obj.point(first.par).value == first.objective
