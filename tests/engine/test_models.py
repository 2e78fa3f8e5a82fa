"""Whole models whose shapes take the engine's special routes, against CppAD's sweeps of scalar code."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special, stats
from tapes import laplace_by_cppad

import tmbpy as tmb


@tmb.model
def smooth(y, X, basis, group, beta, log_sd, decay, w, v):
    shrunk = w if decay is None else w * np.exp(-decay * np.arange(len(w)))
    eta = X @ beta + basis @ shrunk + v[group]
    prior = tmb.dnorm(w, 0, np.exp(log_sd), log=True).sum() + tmb.dnorm(v, 0, 1, log=True).sum()
    return -prior - tmb.dpois(y, np.exp(eta), log=True).sum()


@pytest.mark.parametrize("decay", [None, 0.1])
@pytest.mark.parametrize("shape", ["dense", "triangular", "sparse"])
def test_data_matrices_and_dense_rows(shape, decay):
    rng = np.random.default_rng(4)
    n, k = 60, 24
    X, basis = rng.normal(size=(n, 3)), rng.normal(0, 0.2, (n, k))
    X[:20], X[20], X[21, 1:] = X[0], 0, 0  # rows that repeat, vanish, or have one entry
    if shape == "triangular":
        basis = np.tril(basis)
    elif shape == "sparse":
        basis = sparse.csr_array(basis * (rng.random((n, k)) < 0.1))
    data = {"y": rng.poisson(3, n), "X": X, "basis": basis, "group": rng.integers(4, size=n), "decay": None}
    parameters = {"beta": np.full(3, 0.2), "log_sd": 0.1, "w": np.zeros(k), "v": np.zeros(4)}
    if decay:
        del data["decay"]
        parameters["decay"] = decay
    obj = tmb.make_adfun(smooth, data, parameters, random=["w", "v"], map={"beta": [0, None, 1]})

    theta = obj.par + 0.1
    x = obj.all_parameters(theta)
    value, gradient, hessian = laplace_by_cppad(obj.model, obj.start, x, obj.recordings.random)
    assert obj.fn(theta) == pytest.approx(value, rel=1e-12)
    assert_allclose(obj.gr(theta), gradient, rtol=1e-9)
    assert_allclose(obj.joint.he(x).toarray(), hessian, rtol=1e-11, atol=1e-12)


@tmb.model
def population(y, growth, shocks):
    nll = -tmb.dnorm(shocks, 0, 0.3, log=True).sum()
    size = 1.0
    for t in range(len(y)):
        size = size * np.exp(growth * (1 - size) + shocks[t])
        nll += (y[t] - size) ** 2
    return nll


def test_performance_points_to_the_general_path():
    obj = tmb.make_adfun(
        population, {"y": np.full(50, 1.2)}, {"growth": 0.5, "shocks": np.zeros(50)}, "shocks"
    )
    obj.gr()
    report = tmb.performance(obj)
    assert report.plan["directions"] == 50
    assert report.phases.loc["inverse subset", "calls"] == 1
    assert len(report.general_lines) == 1
    assert "nll += (y[t] - size) ** 2" in report.general_lines[0]
    assert "On the general path" in repr(report)


@tmb.model
def logistic(y, x, group, in_a_loop, slope, u):
    nll = -tmb.dnorm(u, 0, 1, log=True).sum()
    if not in_a_loop:
        p = tmb.invlogit(slope * x + u[group])
        return nll - (y * np.log(p) + (1 - y) * np.log(1 - p)).sum()
    for i in range(len(y)):
        p = tmb.invlogit(slope * x[i] + u[group[i]])
        nll -= y[i] * np.log(p) + (1 - y[i]) * np.log(1 - p)
    return nll


def test_a_loop_gets_the_plan_of_array_code():
    rng = np.random.default_rng(5)
    data = {"y": rng.random(300), "x": rng.normal(size=300), "group": rng.integers(20, size=300)}
    parameters = {"slope": 0.1, "u": np.zeros(20)}
    loop, arrays = (
        tmb.performance(tmb.make_adfun(logistic, data | {"in_a_loop": choice}, parameters, "u"))
        for choice in (True, False)
    )
    assert loop.plan["batches"] == arrays.plan["batches"]
    assert [batch["terms"] for batch in loop.plan["batches"]] == [20, 300]
    assert "Nothing takes the general path" in repr(loop)


@tmb.model
def far_off_logistic(y, group, item, offset, u, v):
    prior = tmb.dnorm(u, 0, 10, log=True).sum() + tmb.dnorm(v, 0, 1, log=True).sum()
    return -prior - tmb.dbinom(y, 50, tmb.invlogit(offset + u[group] + v[item]), log=True).sum()


def test_the_mode_is_found_after_a_step_to_where_the_curvature_overflows():
    rng = np.random.default_rng(0)
    group, effects = np.repeat(np.arange(1000), 8), rng.normal(size=1000)
    y, item = rng.binomial(50, special.expit(effects[group])), rng.integers(0, 5, 8000)
    start = {"offset": 5, "u": np.zeros(1000), "v": np.zeros(5)}
    obj = tmb.make_adfun(far_off_logistic, {"y": y, "group": group, "item": item}, start, random=["u", "v"])
    assert np.isfinite(obj.fn())
    mode = obj.unpack(obj.par)
    residuals = y - 50 * special.expit(5 + mode["u"][group] + mode["v"][item])
    assert_allclose(np.bincount(group, residuals), mode["u"] / 100, atol=1e-7)
    assert_allclose(np.bincount(item, residuals), mode["v"], atol=1e-7)


@tmb.model
def two_counts(a):
    return tmb.dpois(2, np.exp(a), log=True) + tmb.dnbinom2(2, np.exp(a), 9, log=True)


def test_a_sum_that_the_tape_holds_unused():
    mean = np.exp(0.3)
    want = stats.poisson.logpmf(2, mean) + stats.nbinom.logpmf(2, mean**2 / (9 - mean), mean / 9)
    assert tmb.make_adfun(two_counts, {}, {"a": 0.3}).fn() == pytest.approx(want, rel=1e-12)
