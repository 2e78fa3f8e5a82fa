import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from small_models import Y, grouped_data, mixed_object, regression_object, shape_object

import tmbpy as tmb


def gaussian_objective(theta, y, group, X):
    covariance = np.exp(2 * theta[2]) * (group[:, None] == group) + np.exp(2 * theta[3]) * np.eye(len(y))
    return -stats.multivariate_normal.logpdf(y, X @ theta[:2], covariance)


def test_a_gaussian_model_is_exact_with_its_derivatives():
    data, theta = grouped_data("normal"), np.array([0.7, 0.2, -0.4, -0.3])
    obj, steps = mixed_object("normal", *data), 1e-4 * np.eye(4)

    def slope(function, at):
        return np.array([function(at + step) - function(at - step) for step in steps]) / 2e-4

    def exact(at):
        return gaussian_objective(at, *data)

    assert obj.fn(theta) == pytest.approx(exact(theta), rel=1e-12)
    assert_allclose(obj.gr(theta), slope(exact, theta), rtol=1e-6)
    assert_allclose(obj.he(theta), slope(lambda at: slope(exact, at), theta), rtol=1e-5, atol=1e-5)


def test_scipy_can_minimise_it():
    obj = regression_object(map={})
    found = optimize.minimize(obj.fn, obj.par, jac=obj.gr, hess=obj.he, method="trust-exact", tol=1e-7)
    assert_allclose(found.x, [3, np.log(Y.std())], atol=1e-5)
    assert_allclose(obj.unpack()["beta"], [3], atol=1e-5)


def test_failed_points_leave_later_calls_alone():
    obj = mixed_object("poisson", [3], [0], held=["log_sigma"])
    assert obj.failure is None
    assert obj.fn([0]) == pytest.approx(2.520013591, abs=1e-9)
    obj.fn([800])
    assert np.isnan(obj.fn([np.nan])) and np.isnan(obj.gr([np.nan])) and np.isnan(obj.he([np.nan]))
    assert obj.failure == "The parameter beta[0] is nan."
    assert obj.fn([1e-300]) == pytest.approx(2.520013591, abs=1e-9)
    assert_allclose(obj.gr([0]), [-0.6847834190], atol=1e-9)


def test_a_failure_names_the_line():
    obj = shape_object("barrier", [1, 1])
    assert np.isnan(obj.fn([-1, 1]))
    assert "small_models.py" in obj.failure and "np.log(a)" in obj.failure


def test_an_inner_problem_that_runs_out_of_iterations():
    obj = mixed_object("poisson", [300], [0], inner_iterations=1)
    assert np.isnan(obj.fn(obj.par))
    assert "inner_iterations" in obj.failure
    with pytest.raises(tmb.ModelError, match="did not converge"):
        obj.report(obj.par)


def test_the_default_point_is_the_fit_or_the_best_and_never_the_last():
    obj = regression_object()
    for mean in (1, 2.5, 10):
        obj.fn([mean])
    assert obj.unpack()["beta"] == 2.5
    tmb.fit(obj, upper=2)
    obj.fn([3])
    assert_allclose(obj.report()["residual"], Y - 2)
    tmb.fit(obj)
    obj.fn([10])
    assert_allclose(tmb.sdreport(obj).summary("fixed").iloc[0, :2], [3, 0.5])


def test_joint():
    obj = mixed_object("poisson", [3], [0], held=["log_sigma"])
    joint, rate = obj.joint, np.exp(0.7)
    before = obj.fn([0.1])
    assert joint.names == ["beta[0]", "u[0]"]
    assert joint.fn([0.2, 0.5]) == pytest.approx(-stats.norm.logpdf(0.5) - stats.poisson.logpmf(3, rate))
    assert_allclose(joint.gr([0.2, 0.5]), [rate - 3, rate - 2.5])
    assert_allclose(joint.he([0.2, 0.5]).toarray(), [[rate, rate], [rate, rate + 1]])
    assert_allclose(joint.gr()[1], 0, atol=1e-9)
    assert_allclose(obj.gr([0.1]), [(obj.fn([0.1 + 1e-7]) - before) / 1e-7], rtol=1e-5)


def test_with_data_leaves_the_original_alone():
    obj = regression_object()
    other = obj.with_data(y=[5, 7], X=np.ones((2, 1)))
    assert_allclose([tmb.fit(other).par, tmb.fit(obj).par], [[6], [3]])
    with pytest.raises(KeyError, match="with_data names 'z'"):
        obj.with_data(z=1)


def test_threads_share_an_object():
    data = grouped_data("poisson", groups=200)
    shared, alone = mixed_object("poisson", *data), mixed_object("poisson", *data)
    points = np.random.default_rng(0).normal(0, 0.5, (60, 3))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: [shared.fn(x), *shared.gr(x)], points))
    assert_allclose(found, [[alone.fn(x), *alone.gr(x)] for x in points], rtol=1e-7, atol=1e-7)


def test_a_bad_number_of_threads(monkeypatch):
    monkeypatch.setenv("TMBPY_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="TMBPY_NUM_THREADS"):
        regression_object().fn([0])


def test_a_dropped_object_is_freed_at_once():
    gc.disable()
    try:
        obj = mixed_object("poisson", *grouped_data("poisson"))
        tmb.fit(obj), obj.joint.fn()
        recordings = weakref.ref(obj.recordings)
        del obj
        assert recordings() is None
    finally:
        gc.enable()
