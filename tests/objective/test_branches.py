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
