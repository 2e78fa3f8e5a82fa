import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import ONES, Y, mixed_object, regression, regression_object

import tmbpy as tmb
from tmbpy.objective.layout import Layout
from tmbpy.objective.parameters import lay_out, map_codes


def mapped(codes):
    return regression_object([4, 6, 0], np.eye(3), [1, 3, 7], map={"beta": codes, "log_sd": None})


@pytest.mark.parametrize(
    "codes",
    [[0, 0, None], ["a", "a", None], np.array([5, 5, np.nan]), pd.Categorical(["a", "a", None], ["z", "a"])],
)
def test_map_shares_and_fixes(codes):
    obj = mapped(codes)
    assert (obj.par.tolist(), obj.names) == ([2], ["beta[0]"])
    assert_allclose(tmb.fit(obj).parameters["beta"], [5, 5, 7])
    assert_allclose(tmb.sdreport(obj).std_errors()["beta"], [0.5**0.5, 0.5**0.5, 0])


def test_free_values_are_ordered_by_code():
    obj = mapped([10, 9, 10])
    assert (obj.par.tolist(), obj.names) == ([3, 4], ["beta[1]", "beta[0]"])


@pytest.mark.parametrize("codes", [[[0, 2, None], [1, 1, 3]], [0, 1, 2, 1, None, 3]])
def test_matrices_are_column_major(codes):
    values = np.array([[1.0, 2, 3], [4, 6, 8]])
    layout, start = lay_out(["m"], {"m": values}, {"m": map_codes("m", codes, (2, 3))})
    assert start.tolist() == [1, 5, 2, 8]
    assert layout.labels == ["m[0,0]", "m[1,0]", "m[0,1]", "m[1,2]"]
    assert layout.unpack(-start)["m"].tolist() == [[-1, -2, 3], [-5, -5, -8]]


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ([0, 1], r"shape \(2,\)"),
        ([0, 0, -1], "None"),
        ([True, True, False], "booleans"),
        ([0, "a", 1], "mixes"),
    ],
)
def test_bad_codes(codes, message):
    with pytest.raises(tmb.ModelError, match=rf"map\['beta'\].*{message}"):
        mapped(codes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"map": {"betas": None}}, "map names 'betas'.*Did you mean 'beta'"),
        ({"random": ["v"]}, "random names 'v'"),
        ({"random": "beta", "profile": "beta"}, "both name beta"),
        ({"parameters": {"beta": [0], "logsd": 0}}, "'logsd'.*Did you mean 'log_sd'"),
        ({"parameters": {"beta": [np.nan], "log_sd": 0}}, r"starting value of beta\[0\] is nan"),
        ({"parameters": {"beta": "zero", "log_sd": 0}}, "parameter beta must be a number"),
        ({"data": {"Y": Y, "X": ONES}}, "takes y, which.*also hold Y"),
        ({"data": [Y, ONES]}, "data must be a dict"),
        ({"model": "missing.cpp"}, "no model file missing.cpp"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    arguments = {"model": regression, "data": {"y": Y, "X": ONES}, "parameters": {"beta": [0], "log_sd": 0}}
    with pytest.raises(tmb.ModelError, match=message):
        tmb.make_adfun(**arguments | changes)


def test_parameters_follow_the_signature():
    obj = tmb.make_adfun(regression, {"y": Y, "X": ONES}, {"log_sd": 1, "beta": [2]})
    assert (obj.names, obj.par.tolist()) == (["beta[0]", "log_sd"], [2, 1])


def test_points_by_name_and_of_the_wrong_length():
    obj = regression_object(X=np.eye(4), map={})
    assert obj.fn({"beta": 1, "beta[2]": 5, "log_sd": 0.5}) == obj.fn([1, 1, 5, 1, 0.5])
    with pytest.raises(ValueError, match="needs 5 values"):
        obj.fn([1, 2])


def test_a_name_reported_twice():
    layout = Layout.of_reports([("a", np.zeros(2)), ("b", np.zeros(())), ("a", np.zeros(2))])
    assert layout.labels == ["a[0,0]", "a[1,0]", "b", "a[0,1]", "a[1,1]"]
    assert_array_equal(layout.unpack(np.arange(5.0))["a"], [[0, 3], [1, 4]])


def test_no_free_parameter():
    obj = regression_object(beta=[3], map={"beta": None, "log_sd": None})
    fit = tmb.fit(obj)
    assert fit.converged and fit.objective == pytest.approx(7 + 2 * np.log(2 * np.pi))
    assert (obj.gr([]).shape, obj.he([]).shape) == ((0,), (0, 0))
    assert tmb.sdreport(obj).summary()["std_error"].tolist() == [0] * 4


def test_only_random_effects():
    obj = mixed_object("normal", [2.0], [0], held=["beta", "log_sigma", "log_sd"])
    assert tmb.fit(obj).objective == pytest.approx(1 + 0.5 * np.log(4 * np.pi))
    assert_allclose(tmb.sdreport(obj).summary("random").iloc[0, :2], [1, 0.5**0.5])


def test_an_empty_random_effect():
    obj = mixed_object("unlinked poisson", Y, [0] * 4, held=["log_sigma"], effects=0)
    assert_allclose(tmb.fit(obj).par, [np.log(3)])
    report = tmb.sdreport(obj, bias_correct=True, joint_precision=True)
    assert report.summary("random").empty
    assert_allclose(report.joint_precision.toarray(), [[12]], rtol=1e-6)


def test_a_random_effect_that_is_never_used():
    with pytest.raises(tmb.ModelError, match=r"no curvature in log_sd"):
        mixed_object("poisson", Y, [0] * 4, random=["u", "log_sd"], map={})


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_map_codes_in_a_column(dtype):
    codes = pd.Series(["b", None, "a", "b"], dtype=dtype)
    obj = regression_object(X=np.eye(4), map={"beta": codes, "log_sd": None})
    assert_allclose(tmb.fit(obj).parameters["beta"], [3.5, 0, 3, 3.5])
    with pytest.raises(tmb.ModelError, match="booleans"):
        regression_object(X=np.eye(4), map={"beta": codes.notna()})
