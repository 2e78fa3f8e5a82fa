"""A result of glmm comes back from its file whole."""

import datetime
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formula_cases import fitted, new_rows
from numpy.testing import assert_allclose, assert_equal
from pandas.testing import assert_frame_equal, assert_index_equal
from stored_fits import WEIBULL, answers, table, weibull

import tmbpy as tmb
from tmbpy.storage import archive

#: The fit of `with_everything`, as the first release with this format saved it.
SECOND_FORMAT = Path(__file__).with_name("format_2.tmbfit")


def with_everything():
    data = table().rename(index="row {}".format)
    formula = "y ~ scale(x) + poly(w, 2) + factor(time) * late + offset(x / 9) + ar1(time + 0 | g)"
    with pytest.warns(tmb.GlmmWarning, match="leaves out"):
        return tmb.glmm(formula, data, disp="~ns(x, 2) + C(arm, contr.sum)", precision_weights="w")


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(fit, **options):
        tmb.save(tmp_path / "fit", fit)
        return tmb.load(tmp_path / "fit", **options)

    return through_a_file


def test_every_answer_is_the_same_after_saving_twice(reloaded):
    fit = with_everything()
    copy = reloaded(reloaded(fit))
    assert copy.summary() == fit.summary()
    assert_equal(answers(copy), expected := answers(fit))
    for what, values in answers(tmb.load(SECOND_FORMAT)).items():
        assert_allclose(values, expected[what], rtol=1e-3, atol=1e-5, err_msg=what)
    with pytest.raises(tmb.ModelError, match="could not estimate"):
        copy.predict(table().assign(late=True))


@pytest.mark.parametrize(
    "name",
    [
        *("three slopes", "independent factor slopes", "nested", "zi repeats", "random disp", "reml poisson"),
        *("weights with cbind", "tweedie", "gamma with zi", "no coefficients", "splines", "beta probit"),
    ],
)
def test_kinds_of_model(name, reloaded):
    fit = fitted(name)
    copy = reloaded(fit)
    assert copy.summary() == fit.summary()
    assert_frame_equal(copy.predict(new_rows(), se=True), fit.predict(new_rows(), se=True), check_exact=True)
    assert_frame_equal(copy.ranef(), fit.ranef(), check_exact=True)
    assert_equal(copy.simulate(seed=1), fit.simulate(seed=1))
    assert tmb.anova(fit, copy)["chisq"].iloc[1] == 0


def test_kinds_of_column(reloaded):
    data = table().dropna()
    data = data[["y"]].assign(
        level=pd.Categorical(data["w"], [3, 9, 2, 1]),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(data["time"] * 7, "D"),
        count=data["count"].astype("Int64").where(data["g"] > 0),
        amount=[f"{x + 3:.2f}".replace(".", ",") for x in data["x"]],
        g=data["g"],
    )
    for given in (data, pl.from_pandas(data.drop(columns="level"))):
        fit = tmb.glmm("y ~ . - g + ar1(day + 0 | g)", given)
        copy = reloaded(fit)
        assert copy.summary() == fit.summary()
        assert_equal(copy.predict(given), fit.predict(given))


DAYS = pd.date_range("2020-03-27", periods=5)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([9, 7, 5, 3, 1], name="id"),
        pd.Index(["a", None, "é", "a", ""], name=3),
        pd.Index([1, "a", 2.5, ("b", 1), True], tupleize_cols=False),
        pd.Index([1, None, 3, 4, 2**60], dtype="Int64"),
        pd.Index([datetime.date(2020, 1, day) for day in range(1, 6)]),
        DAYS,
        DAYS.tz_localize("Europe/Lisbon"),
        DAYS.to_period("D"),
        DAYS - DAYS[0],
        pd.CategoricalIndex(list("abaab"), ["b", "c", "a"], ordered=True),
        pd.interval_range(0, 5),
        pd.MultiIndex.from_arrays([[1, 1, 2, 2, None], DAYS[[0, 1, 0, 1, 3]]], names=["site", None]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_the_labels_of_the_rows(index, reloaded):
    fit = tmb.glmm("y ~ 1", pd.DataFrame({"y": [1, 3, 2, 5, 4]}, index))
    assert_index_equal(reloaded(fit).predict(se=True).index, fit.design.index, exact="equiv")
    assert fit.design.index.equals(index)


def test_a_verdict_is_kept(reloaded):
    with pytest.warns(tmb.GlmmWarning):
        fit = tmb.glmm("x > 0 ~ x", table(), "binomial")
    copy = reloaded(fit)
    assert not copy.converged and copy.message == fit.message


def test_a_new_process_needs_no_compiler_until_it_needs_the_model(tmp_path):
    code = "import sys, tmbpy; fit = tmbpy.load(sys.argv[1]); print(repr(fit), fit.predict()[0])"
    environment = f"import os; os.environ.update(CXX='absent', TMBPY_CACHE_DIR={str(tmp_path)!r}); "
    printed = subprocess.check_output([sys.executable, "-c", environment + code, SECOND_FORMAT], text=True)
    fit = tmb.load(SECOND_FORMAT)
    assert printed == f"{fit!r} {fit.predict()[0]}\n"


def test_a_family_of_ones_own(reloaded):
    def gamma(y, mu, shape):
        return tmb.dgamma(y, shape, scale=mu / shape, log=True)

    fit = tmb.glmm("exp(y / 4) ~ x + (1 | g)", table(), WEIBULL)
    assert_equal(reloaded(fit, family=WEIBULL).simulate(seed=1), fit.simulate(seed=1))
    for family, message in [
        (None, "weibull, a family of your own"),
        (tmb.Family(gamma, "log", "positive"), "family=gamma is not the family weibull .* log-likelihood"),
        ("lognormal", r"parameters=\['sd'\]"),
        (weibull, "support='real', and not 'positive'"),
        (tmb.Family(weibull, "log", "positive", mean=lambda mu, shape: 2 * mu), "has_mean=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            reloaded(fit, family=family)


def test_arguments_that_do_not_belong(reloaded, tmp_path):
    assert reloaded(fitted("poisson"), family="poisson").loglik == fitted("poisson").loglik
    with pytest.raises(ValueError, match="is not the family poisson"):
        reloaded(fitted("poisson"), family="nbinom2")
    with pytest.raises(ValueError, match="takes no family="):
        tmb.load(SECOND_FORMAT.with_name("format_1.tmbfit"), family="poisson")
    for arguments in ([fitted("poisson").coef], [fitted("poisson"), "report"]):
        with pytest.raises(TypeError, match="save takes"):
            tmb.save(tmp_path / "other", *arguments)


@pytest.mark.parametrize(
    "change",
    [
        lambda facts: facts.pop("terms"),
        lambda facts: facts.update(link="other"),
        lambda facts: facts["family"].update(name="other"),
        lambda facts: facts["terms"][0]["rows"]["cells"].fill(10**6),
        lambda facts: facts["response"].update(y=np.zeros(3)),
        lambda facts: facts["parts"]["cond"].update(formula="y ~ __import__('os').getcwd()"),
        lambda facts: facts["parts"]["disp"].update(formula="~ns(x, 2) + exec('1')"),
    ],
)
def test_a_file_whose_parts_disagree_is_damaged(change, tmp_path):
    kind, facts = archive.read(SECOND_FORMAT)
    change(facts)
    archive.write(tmp_path / "changed", kind, facts)
    with pytest.raises(ValueError, match="is damaged"):
        tmb.load(tmp_path / "changed")


def test_the_manual_names_every_key():
    def keys(facts, depth):
        for key, value in facts.items() if isinstance(facts, dict) and depth else ():
            yield key
            yield from keys(value[0] if key == "terms" else value, depth - 1)

    facts = archive.read(SECOND_FORMAT)[1] | dict.fromkeys(["checksums", "hashes", "transforms"])
    manual = (Path(__file__).parents[2] / "docs" / "file-format.md").read_text("utf-8")
    assert [key for key in keys(facts, 4) if f"`{key}`" not in manual] == []
