"""A template whose `if` depends on a random effect: each way through it has a recording of its own."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb

TEMPLATE = """#include <TMB.hpp>
template <class Type> Type objective_function<Type>::operator()() {
  DATA_FACTOR(site);
  PARAMETER(mean);
  PARAMETER_VECTOR(u);
  if (mean > 50) error("mean is absurd");
  Type nll = NLEVELS(site);
  for (int k = 0; k < u.size(); k++) {
    nll += (u(k) - (k + 1) * mean) * (u(k) - (k + 1) * mean) / 2;
    if (u(k) > 1) nll += 3 * (u(k) - 1) * (u(k) - 1) / 2;
  }
  return nll;
}
"""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("branches") / "penalty.cpp"
    path.write_text(TEMPLATE)
    return path


def build(template, random="u"):
    data = {"site": pd.Categorical(["a"], ["a", "b", "c"])}
    return tmb.make_adfun(template, data, {"u": [0, 0], "spare": 7, "mean": 0}, random)


def exact(mean):
    """Each effect is Gaussian on its own side of 1, with precision 4 above it."""
    excess = np.maximum(np.array([mean, 2 * mean]) - 1, 0)
    value = 3 + (3 * excess**2 / 8 + np.log(2) * (excess > 0)).sum() - np.log(2 * np.pi)
    return value, 0.75 * excess @ [1, 2]


def test_the_branches_are_those_at_the_mode(template):
    obj = build(template)
    with pytest.warns(tmb.BranchWarning, match="TMB would have") as notices:
        for mean in (0, 3, 0.7, -1, 2, 0.6):
            assert_allclose([obj.fn([mean]), *obj.gr([mean])], exact(mean), atol=1e-12)
    assert len(notices) == 1 and len(obj.recordings.kept) == 3
    assert_allclose(obj.joint.he([0, 2, 0]).diagonal(), [5, 4, 1])


def test_an_error_in_a_branch_is_a_failed_point(template):
    obj = build(template)
    with warnings.catch_warnings(action="ignore", category=tmb.BranchWarning):
        assert np.isnan(obj.fn([60])) and "mean is absurd" in obj.failure
        assert np.isnan(obj.joint.fn([60, 0, 0]))
        assert obj.fn([2]) == pytest.approx(exact(2)[0])


def test_parameters_follow_the_declarations(template):
    assert build(template).joint.names == ["mean", "u[0]", "u[1]"]
    with pytest.raises(tmb.ModelError, match="never uses the random effect spare"):
        build(template, random="spare")


ASIDE = """#include <TMB.hpp>
template <class Type> Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_VECTOR(penalty);
  PARAMETER(mean);
  PARAMETER(u);
  Type nll = u * u / 2 + ((y - mean - u) * (y - mean - u)).sum() / 2;
  vector<Type> side(y.size());
  for (int k = 0; k < y.size(); k++) {
    side(k) = y(k) < mean ? -1 : 1;
    if (side(k) < 0) nll += penalty(k) * (mean - y(k)) * (mean - y(k)) / 2;
  }
  REPORT(side);
  Type scaled = asDouble(mean) > 1 ? 3 * mean : mean;
  ADREPORT(scaled);
  return nll;
}
"""
Y = np.linspace(0, 20, 100)


@pytest.fixture(scope="module")
def aside(tmp_path_factory):
    path = tmp_path_factory.mktemp("branches") / "aside.cpp"
    path.write_text(ASIDE)
    return lambda penalty, random: tmb.make_adfun(
        path, {"y": Y, "penalty": penalty}, {"mean": -3, "u": 0}, random
    )


@pytest.mark.parametrize("random", ["u", None])
def test_branches_that_feed_only_reports_need_no_plan_and_no_notice(aside, random, recwarn):
    obj = aside(0 * Y, random)
    assert tmb.fit(obj).par[0] == pytest.approx(10)
    assert_allclose(obj.report()["side"], np.sign(Y - 10))
    error = np.sqrt(1 + 1 / Y.size)
    for mean, factor in [(10, 3), (-10, 1), (9, 3)]:
        found = tmb.sdreport(obj, np.r_[mean, 0][: obj.par.size]).summary("report")
        assert_allclose(found[["estimate", "std_error"]], [[factor * mean, factor * error]], rtol=1e-5)
    assert len(obj.recordings.kept) == 2
    assert not [notice for notice in recwarn if notice.category is tmb.BranchWarning]


@pytest.mark.parametrize("random", ["u", None])
def test_one_pass_of_a_loop_matters_where_the_others_never_have(aside, random):
    obj, precision = aside(5.0 * (np.arange(Y.size) == 45), random), Y.size / (Y.size + 1)
    for mean in (1, 2, 3):
        obj.fn(np.r_[mean, 0][: obj.par.size])
    assert obj.recordings.idle_kinds
    with pytest.warns(tmb.BranchWarning):
        fit = tmb.fit(obj)
    assert fit.converged
    assert fit.par[0] == pytest.approx((10 * precision + 5 * Y[45]) / (precision + 5))
