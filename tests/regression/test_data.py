"""Data as users hold them, and what is said about data or formulas that are wrong."""

import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formula_cases import simulated
from numpy.testing import assert_allclose

import tmbpy as tmb

FORMULA = "y ~ x.1 + a + flag + k + (1 | g)"


@pytest.fixture(scope="module")
def holed():
    data = simulated()[["y", "x.1", "a", "flag", "k", "g"]].astype({"flag": object, "k": object})
    for row, name in enumerate(["a", "flag", "k", "g", "y"]):
        data.loc[row, name] = None
    return data


@pytest.fixture(scope="module")
def clean(holed):
    return tmb.glmm(FORMULA, holed.dropna().astype({"flag": bool, "k": int}))


def lists(data):
    return {name: [None if pd.isna(item) else item for item in data[name]] for name in data}


FORMS = {
    "objects": lambda data: data.astype(object),
    "nullable": lambda data: data.convert_dtypes(),
    "categorical": lambda data: data.astype(
        {"a": pd.CategoricalDtype(["high", "none", "low", "Mid"], True), "g": "category"}
    ),
    "repeated index": lambda data: data.set_axis([7] * len(data)),
    "decimals": lambda data: data.assign(k=[k and Decimal(k) for k in data["k"]]),
    "huge identifiers": lambda data: data.assign(
        g=pd.array([g and 2**62 + int(g[1:]) for g in lists(data)["g"]], "Int64")
    ),
    "lists": lists,
    "polars": lambda data: pl.DataFrame(lists(data)),
    "polars categories": lambda data: pl.DataFrame(lists(data)).cast(
        {"a": pl.Enum(["high", "low", "none", "Mid"]), "g": pl.Categorical, "k": pl.UInt8}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fit(form, holed, clean):
    data = FORMS[form](holed)
    fit, is_complete = tmb.glmm(FORMULA, data), holed.notna().all(axis=1).to_numpy()
    pd.testing.assert_frame_equal(fit.coef, clean.coef, rtol=1e-5)
    assert fit.rows.tolist() == np.flatnonzero(is_complete).tolist()
    assert f"({(~is_complete).sum()} rows with missing values dropped)" in fit.summary()
    predicted = fit.predict(data)
    assert_allclose(predicted[is_complete], clean.predict(), rtol=1e-6)
    assert np.isnan(predicted).tolist() == holed.drop(columns="y").isna().any(axis=1).tolist()


def test_categoricals_keep_their_order():
    data, order = simulated()[["y", "a"]], ["low", "Mid", "high"]
    for held in (
        data.astype({"a": pd.CategoricalDtype(order)}),
        pl.DataFrame(lists(data)).cast({"a": pl.Enum(order)}),
    ):
        fit = tmb.glmm("y ~ a", held)
        assert list(fit.coef.index) == ["(Intercept)", "aMid", "ahigh"]
        assert_allclose(fit.predict({"a": order}), data.groupby("a")["y"].mean()[order])


def test_accents_match_however_they_are_encoded():
    data = simulated()[["y", "région"]]
    fit = tmb.glmm("y ~ .", data)
    apart = {unicodedata.normalize("NFD", "région"): [unicodedata.normalize("NFD", "Évora")]}
    assert fit.predict(apart) == pytest.approx([data["y"][data["région"] == "Évora"].mean()])


def test_levels_match_by_value_in_new_data():
    data = simulated()
    fit = tmb.glmm("y ~ factor(k) + (1 | h)", data)
    for dtype in (float, str, "category"):
        assert_allclose(fit.predict(data[["k", "h"]].astype(dtype)), fit.predict())
    assert fit.predict(data[:0]).shape == (0,)


def test_the_fit_keeps_its_own_copy_of_the_data():
    data = {name: simulated()[name].to_numpy(copy=True) for name in ("y", "x", "w")}
    fit = tmb.glmm("y ~ x", data, frequency_weights=data["w"])
    before = fit.residuals("pearson")
    for column in data.values():
        column[:] = 1
    assert_allclose(fit.residuals("pearson"), before)


def test_the_weights_of_a_binary_response_are_no_trials():
    data = {"y": [0, 1, 0, 1], "x": [0, 0, 1, 1], "w": [30, 10, 5, 15]}
    fit = tmb.glmm("y ~ x", data, "binomial", weights="w")
    assert_allclose(fit.predict(), [0.25, 0.25, 0.75, 0.75], rtol=1e-5)
    assert set(fit.simulate(20, seed=0).flat) == {0, 1}


@pytest.mark.parametrize(("known", "given"), [("007", 7), (7, "7.0"), ("a", "A"), (True, 1)])
def test_a_group_in_another_spelling_is_not_taken_for_a_new_one(known, given):
    groups = [known, type(known)(0)] * 3
    fit = tmb.glmm("y ~ (1 | g)", {"y": [1, 5, 2, 6, 1.5, 7], "g": groups})
    with pytest.raises(tmb.ModelError, match=r"g has the level .* where the fit has"):
        fit.predict({"g": [given]})


def test_a_saturated_model_has_no_dispersion():
    data = {"y": [1, 3], "x": [0, 1]}
    assert_allclose(tmb.glmm("y ~ x", data, "poisson").predict(), [1, 3], rtol=1e-5)
    with pytest.raises(tmb.ModelError, match=r"as many coefficients as rows.* dispersion of y"):
        tmb.glmm("y ~ x", data)


def test_whole_weights_repeat_rows():
    data = simulated().assign(times=lambda data: data["k"] % 5)
    weighted = tmb.glmm("count ~ x + (1 | g)", data, "poisson", weights=data["times"])
    repeated = tmb.glmm("count ~ x + (1 | g)", data.loc[data.index.repeat(data["times"])], "poisson")
    assert weighted.loglik == pytest.approx(repeated.loglik, abs=1e-7)
    assert_allclose(weighted.coef, repeated.coef, rtol=1e-4, atol=1e-8)


def test_an_empty_cell_of_an_interaction_is_left_out():
    data = simulated().query("not (a == 'Mid' and c == 'yes')")
    with pytest.warns(tmb.GlmmWarning, match="aMid:cyes is 0 in every row"):
        fit = tmb.glmm("y ~ a * c", data)
    assert "aMid:cyes" not in fit.coef.index and "aMid:cyes" in fit.summary()
    assert_allclose(fit.predict(data), data.groupby(["a", "c"])["y"].transform("mean"))
    with pytest.raises(tmb.ModelError, match="newdata needs aMid:cyes"):
        fit.predict({"a": ["Mid"], "c": ["yes"]})


def test_separation_is_reported_by_name():
    data = simulated().assign(count=lambda data: data["count"] * (data["a"] != "low"))
    with pytest.warns(tmb.GlmmWarning, match="alow → -inf"):
        fit = tmb.glmm("count ~ a + x + (1 | g)", data, "poisson")
    assert not fit.converged and "Not converged" in fit.summary()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ trial", {}, "'trial', which is not a column of data. Did you mean 'trials'"),
        ("y ~ my var", {}, "from 'var' on. Put a name with spaces"),
        ("y ~ x +", {}, "ends too soon"),
        ("y ~ x)", {}, "cannot be read"),
        ("y + x", {}, "needs a ~"),
        ("~ x", {}, "needs a response"),
        ("y ~ x + 2", {}, "2 is not a term"),
        ("y ~ x | z", {}, "goes in disp="),
        ("y ~ x:(1 | g)", {}, "cannot be part of an interaction"),
        ("y ~ arma(x | g)", {}, "structures are .*ar1"),
        ("y ~ (0 | g)", {}, "needs an intercept or plain terms"),
        ("y ~ ar1(1 | g)", {}, "needs one time variable"),
        ("y ~ ar1(a + 0 | g)", {}, "times in a are text"),
        ("y ~ ar1(h + 0 | h)", {}, "seen at two values of h"),
        ("y ~ " + "(" * 2000 + "x" + ")" * 2000, {}, "nested too deeply"),
        ("y ~ eval('1')", {}, "'eval', which is not a function"),
        ("y ~ log(a)", {}, "log.a. cannot be worked out: it holds labels"),
        ("y ~ log(x)", {}, "log.x. is nan in row 0"),
        ("y ~ offset(log(count))", {}, "log.count. is -inf in row"),
        ("y ~ poly(k, 3)", {}, "number of distinct values"),
        ("y ~ c(1, 2)", {}, "does not give a value for each row"),
        ("y ~ x + z + I(x - 2 * z)", {}, r"I\(x - 2 \* z\) follows from x and z"),
        ("y ~ constant", {}, r"constant follows from \(Intercept\)"),
        ("y ~ factor(constant)", {}, "factor.constant. has only the level '0.1'"),
        ("y ~ (1 | constant)", {}, "constant has only one level"),
        ("y ~ (x + I(2 * x) | g)", {}, "random term for g is rank-deficient"),
        ("y ~ factor(x):g", {}, "belongs after a bar"),
        ("y ~ misread", {}, "misread may not be meant as a factor, since it holds text such as .<1."),
        ("y ~ x + empty", {}, "No row has values for all of y, x and empty"),
        ("constant ~ x", {}, "constant is 0.1 in every row"),
        ("a ~ x", {}, "response a must hold numbers"),
        ("y ~ x", {"family": "poison"}, "Did you mean 'poisson'"),
        ("y ~ x", {"link": "logistic"}, "'logistic', which is not a link"),
        ("y ~ x", {"family": "poisson"}, "poisson family, y must be a whole number"),
        ("x ~ z", {"family": "tweedie"}, "x must be 0 or more"),
        (
            "count ~ x",
            {"family": "truncated_poisson"},
            "count must be a whole number from 1 up .zeros need zi=",
        ),
        ("count ~ x", {"family": "gamma"}, "count must be above 0"),
        (
            "binary ~ x",
            {"family": "beta", "zi": "~1"},
            "binary must be strictly between 0 and 1, but it is 1",
        ),
        ("count ~ x", {"family": "binomial"}, "count must be from 0 to 1 .counts go in cbind"),
        ("share ~ x", {"family": "binomial"}, "share times its weight must be a whole number"),
        ("a ~ x", {"family": "binomial"}, "a must have two levels"),
        ("cbind(successes, successes - trials) ~ x", {"family": "binomial"}, "second column of cbind"),
        ("cbind(successes, trials) ~ x", {}, "has several columns"),
        ("count ~ x", {"family": "poisson", "disp": "~x"}, "no dispersion"),
        ("share ~ x", {"family": "beta", "disp": "~0"}, "is for a gaussian model"),
        ("y ~ x", {"zi": "y ~ x"}, "zi takes no response"),
        ("z ~ x", {"family": "Gamma"}, "Gamma has the inverse link in R"),
        ("y ~ I(x - max(x, 9))", {}, "cannot be worked out"),
        ("y ~ x", {"frequency_weights": "x"}, "weight x must be finite and 0 or more"),
        ("y ~ x", {"precision_weights": "mass"}, "weights names 'mass'"),
        ("y ~ x", {"frequency_weights": [1, 2]}, "there are 360 rows"),
        ("y ~ x", {"precision_weights": pd.Series(1, range(360, 0, -1))}, "different indexes"),
    ],
    ids=lambda item: str(item)[:30],
)
def test_mistakes_are_named(formula, options, message):
    data = simulated().assign(constant=0.1, empty=None, misread=lambda data: ["<1", *map(str, data["x"][1:])])
    with pytest.raises(tmb.ModelError, match=message):
        tmb.glmm(formula, data, **options)


def test_new_data_without_groups_is_told_of_the_way_out(clean, holed):
    with pytest.raises(tmb.ModelError, match=r"no column g\. .*random=False"):
        clean.predict(holed.drop(columns="g"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": ["extreme"]}, "a has the new level 'extreme'. The fit knows high, low, Mid"),
        ({"x": ["one"]}, "x must hold numbers"),
        ({"x": [np.inf]}, "x is inf in row 0 of newdata"),
        ({"x": [1, 2]}, "there are 2 rows"),
    ],
)
def test_mistakes_in_new_data_are_named(changes, message):
    with pytest.raises(tmb.ModelError, match=message):
        tmb.glmm("y ~ x + a", simulated()).predict({"x": [0], "a": ["low"]} | changes)
