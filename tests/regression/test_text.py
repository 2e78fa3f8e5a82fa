"""Columns of text as people and spreadsheets save them, against the clean numbers and labels."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy.regression.formula.spelling import read_numbers

ROWS = 48
X = np.resize(np.arange(12) * 412.25 - 300, ROWS)
Y = X / 1000 + np.random.default_rng(1).normal(size=ROWS)


def german(x):
    return f"{x:,.2f}".translate(str.maketrans(",.", ".,"))


def fit(formula, **columns):
    return tmb.glmm(
        formula,
        {"y": Y} | {name: np.resize(np.array(items, object), ROWS) for name, items in columns.items()},
    )


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "-7", "+.5", "1e-3"], [1234.5, -7, 0.5, 0.001]),
        (["1.234,5", "0,25", "1 234"], [1234.5, 0.25, 1234]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "12"], [1.234, 12]),
        (["$1,200.00", "-$3.50", "($4.25)", "0"], [1200, -3.5, -4.25, 0]),
        (["−2,5 €", "1'000 €"], [-2.5, 1000]),
    ],
)
def test_the_one_reading_of_numbers(texts, expected):
    assert read_numbers(texts).values == expected


@pytest.mark.parametrize(
    ("spell", "mark"),
    [
        (str, "."),
        ("{:,.2f}".format, "#DIV/0!"),
        (german, " "),
        (" £{:.2f}".format, "N/A"),
        (float, "missing"),
    ],
)
def test_measurements_held_as_text_give_the_clean_fit(spell, mark):
    found = fit("y ~ dose", dose=[mark, *map(spell, X[1:])])
    line = np.polyfit(X[1:], Y[1:], 1)
    assert_allclose(found.coef["estimate"], line[::-1], rtol=1e-5)
    assert_allclose(
        found.predict({"dose": [spell(1500.0), "n/a"]}), [np.polyval(line, 1500), np.nan], rtol=1e-5
    )


def test_new_data_are_read_with_the_decimal_mark_of_the_fit():
    found = fit("y ~ dose", dose=[*map(german, X)])
    assert_allclose(found.predict({"dose": ["1.500"]}), found.predict({"dose": [1500]}))


def test_responses_offsets_and_weights_held_as_text():
    text = {
        "n": ["3", "NA", "10", "5", "4"],
        "t": ["1,5", "1", "2,5", "2", "1"],
        "w": ["1", "1", "2", "1", "."],
    }
    found = tmb.glmm("n ~ offset(log(t))", text, "poisson", weights="w")
    assert np.exp(found.coef["estimate"].iloc[0]) == pytest.approx((3 + 20 + 5) / (1.5 + 5 + 2))


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["<1", "1.2", "1.9", "2.4"], "'<1', which is not a number"),
        (["1.5", "2,5", "3.5"], "'2,5', which is not a number"),
        (["1", "2", "3", "l0"], "'l0', which is not a number"),
        (["1,200", "2,400", "950"], "comma in '1,200' may mark decimals or thousands"),
        (["$1", "€2", "$3"], "mixes units"),
        (["1", "2", "3"], r"numbers as text.*as.numeric\(dose\)"),
        (["5%", "10%"], "percentages as text"),
        (["2020-01-31", "2020-02-29", "n/a"], "dates or times as text"),
        (["01/02/2020", "13/02/2020"], "dates or times as text"),
        (["5 Jan 2020", "Feb 7, 2020", "09MAR2020"], "dates or times as text"),
        ([f"{x} kg" for x in X], "numbers with units"),
        (["drug", "Drug", "placebo"], "both 'drug' and 'Drug'"),
        (["drug", "drug.", "placebo"], r"both 'drug' and 'drug\.'"),
        (["B12", "B 12", "none"], "both 'B 12' and 'B12'"),
        (["drug", "placebo", "n/a"], "the text 'n/a'"),
        ([f"{k}.5 kg" for k in range(8)], "units"),
        ([f"USD {k}.50" for k in range(8)], "units"),
        ([f"{k} ± 0.1" for k in range(12)], "units"),
        (["Wed 01 Jan 2020", "Sat 04 Jan 2020"], "dates"),
        (["01Jan2020:00:00:00", "04Jan2020:00:00:00"], "dates"),
        (["01/Jan/2020", "04/Jan/2020"], "dates"),
    ],
)
def test_doubtful_text_is_named_and_factor_is_a_way_through(items, message):
    with pytest.raises(tmb.ModelError, match=rf"^dose .*{message}.*factor\(dose\)"):
        fit("y ~ dose", dose=items)
    is_dropped = items[0].startswith("2020")
    assert len(fit("y ~ factor(dose)", dose=items).coef) == len(set(items)) - is_dropped


@pytest.mark.parametrize(
    "items",
    [
        ["A1", "A2", "B1"],
        ["10 mg", "20 mg", "5 mg"],
        ["001", "002", "010"],
        ["0", "1", "2", "3+"],
        ["+", "-"],
        ["None", "Mild"],
        ["<18", "18-65", ">65"],
        ["0", "1-5", ">5"],
        ["1", "2", "3 or more"],
        ["AA", "Aa", "aa"],
        ["1st", "2nd", "3rd", *(f"{k}th" for k in range(4, 13))],
        [f"{year}{stream}" for year in range(1, 7) for stream in "AB"],
        [f"plot {k}" for k in range(12)],
    ],
)
def test_honest_labels_are_levels(items):
    assert len(fit("y ~ dose", dose=items).coef) == len(items)


def test_categoricals_of_text():
    weeks = pd.Categorical(np.resize([f"{k} weeks" for k in range(12)], ROWS))
    assert len(tmb.glmm("y ~ weeks", {"y": Y, "weeks": weeks}).coef) == 12
    quarters = pd.Categorical(np.resize(["1", "2", "3", "4"], ROWS))
    assert len(tmb.glmm("y ~ q", {"y": Y, "q": quarters}).coef) == 4
    data = {"y": Y, "dose": pd.Categorical([f"{x}%" for x in X])}
    for formula in ("y ~ dose", "y ~ as.numeric(dose)"):
        with pytest.raises(tmb.ModelError, match=r"dose.*as\.character"):
            tmb.glmm(formula, data)
    found = tmb.glmm("y ~ as.numeric(as.character(dose))", data)
    assert_allclose(found.coef["estimate"], np.polyfit(X, Y, 1)[::-1], rtol=1e-5)


def test_blanks_and_unicode_forms_make_no_level():
    spelt = ["high dose", " high\u00a0 dose", "été\t", unicodedata.normalize("NFD", "\ufeffété"), "", "#N/A"]
    found, expected = (
        fit("y ~ arm", arm=arm) for arm in (spelt, ["high dose"] * 2 + ["été"] * 2 + [None] * 2)
    )
    pd.testing.assert_frame_equal(found.coef, expected.coef)


def test_groups_keep_their_labels():
    found = fit("y ~ (1 | g)", g=["1.1", "1.10", "007", "North ", "North", "#N/A"])
    assert list(found.ranef()["level"]) == ["007", "1.1", "1.10", "North"]
    with pytest.raises(tmb.ModelError, match="'north' where the fit has 'North'"):
        found.predict({"g": ["north"]})
    with pytest.raises(tmb.ModelError, match=r"g holds both '7' and '7\.0'"):
        fit("y ~ (1 | g)", g=["7", "7.0", "8"])
    assert len(fit("y ~ (1 | factor(g))", g=["aB", "Ab", "NA"]).ranef()) == 3


def test_a_mark_that_the_formula_spells_is_not_missing():
    found = fit("y ~ ifelse(dose == '.', -300, dose)", dose=[".", *map(str, X[1:])])
    assert_allclose(found.coef["estimate"], np.polyfit(X, Y, 1)[::-1], rtol=1e-5)


def test_series_in_different_orders_are_refused():
    with pytest.raises(tmb.ModelError, match=r"column x has its labels in another order .* column y"):
        tmb.glmm("y ~ x", {"y": pd.Series(Y), "x": pd.Series(X)[::-1]})


def serial(labels, time="t", **options):
    g, step = np.divmod(np.arange(ROWS), len(labels))
    t = pd.Categorical(np.array(labels)[step], **options)
    return tmb.glmm(f"y ~ ar1({time} + 0 | g)", {"y": Y, "t": t, "g": g}).loglik


@pytest.mark.parametrize("time", ["t", "factor(t)", "as.character(t)"])
def test_ar1_puts_numbered_visits_after_their_baseline(time):
    assert serial(["baseline", *(f"wk{k}" for k in range(1, 12))], time) == pytest.approx(serial(range(12)))


@pytest.mark.parametrize(
    "labels",
    [
        ["Jan", "Feb", "Mar", "Apr"],
        ["baseline", "wk2", "wk4", "wk12"],
        ["day1", "week1", "month1", "year1"],
        ["15/01/2020", "10/02/2020", "05/03/2020", "01/04/2020"],
    ],
)
def test_ar1_refuses_labels_that_are_merely_sorted(labels):
    with pytest.raises(tmb.ModelError, match=r"times in t are text.*order"):
        serial(labels)
    assert serial(labels, categories=labels) == pytest.approx(serial(range(4)))
