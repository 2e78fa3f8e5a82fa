"""Means and contrasts against predictions, integrals and SciPy, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from means_cases import fitted, trial
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import tmbpy as tmb
from tmbpy.regression.means.multiplicity import adjusted

ARMS = ["high", "low", "none"]


@pytest.mark.parametrize("df", [2.5, 30, np.inf])
@pytest.mark.parametrize("count", [3, 20])
def test_tukey_is_the_studentised_range(count, df):
    t = np.array([0.5, 2.5, 5])
    p, reach = adjusted("tukey", t, np.full(3, df), np.eye(3), count, 0.9)
    assert_allclose(p, stats.studentized_range.sf(t * np.sqrt(2), count, df), rtol=1e-5)
    assert stats.studentized_range.cdf(reach[0] * np.sqrt(2), count, df) == pytest.approx(0.9, abs=1e-6)


def test_tukey_keeps_its_digits_far_in_the_tail():
    t, df = np.array([12.0, 12, 300]), np.array([1e9, 40, 5])
    p, _ = adjusted("tukey", t, df, np.eye(3), 2, 0.95)  # the range of two is their difference
    assert_allclose(p, 2 * stats.t.sf(t, df), rtol=1e-4)


def test_dunnett_is_that_of_scipy():
    table = tmb.glmm("y ~ visit", data := trial(), reml=True).contrasts(
        "visit", control="a", df="satterthwaite"
    )
    control, *others = (group for _, group in data.groupby("visit")["y"])
    theirs = stats.dunnett(*others, control=control, rng=1)
    assert list(table["contrast"]) == ["b - a", "c - a", "d - a"]
    assert_allclose(table["p"], theirs.pvalue, atol=2e-3)
    assert_allclose(table["upper"], theirs.confidence_interval().high, atol=3e-3)


@pytest.mark.parametrize("component", ["cond", "response"])
def test_means_without_averaging_are_predictions(component):
    fit, at = fitted("zeros"), {"x": 0.5} | ({"sex": "m"} if component == "response" else {})
    table = fit.means("arm", type="response", component=component, at=at)
    kind = "conditional" if component == "cond" else "response"
    expected = fit.predict(pd.DataFrame({"arm": ARMS, "x": 0.5, "sex": "m"}), kind, random=False, se=True)
    assert_allclose(table[["estimate", "std_error"]], expected, rtol=1e-5)


def test_marginal_means_integrate_over_slopes_and_intercepts():
    fit = tmb.glmm("count ~ arm + x + (x || id)", trial(), "poisson", link="log", reml=True)
    table, sd = fit.means("arm", at={"x": 2}, type="response", marginal=True), fit.random_sd.to_numpy()
    plain = fit.means("arm", at={"x": 2}, type="response")
    assert_allclose(table["estimate"], plain["estimate"] * np.exp((sd**2 @ [1, 4]) / 2), rtol=1e-9)


def test_a_marginal_probability_and_its_error():
    fit = tmb.glmm("yes ~ 1 + (1 | centre)", trial(), "binomial")

    def mean(beta, log_sd):
        return integrate.quad(lambda z: special.expit(beta + np.exp(log_sd) * z) * stats.norm.pdf(z), -9, 9)[
            0
        ]

    x, covariance = fit.obj.fitted.theta, tmb.sdreport(fit.obj).cov_fixed
    slopes = np.array([mean(*x + h) - mean(*x - h) for h in 1e-4 * np.eye(2)]) / 2e-4
    found = fit.means(type="response", marginal=True).loc[0, ["estimate", "std_error"]]
    assert_allclose(found, [mean(*x), np.sqrt(slopes @ covariance @ slopes)], rtol=1e-3)


def test_trends_on_the_response_scale_are_the_limit_of_contrasts():
    fit, step = fitted("binary"), 1e-3
    at = {"x": [1 + step, 1 - step]}
    probit = tmb.glmm("yes ~ arm * poly(x, 2)", trial(), "binomial", link="probit")
    table = probit.trends("arm", "x", at={"x": 1}, type="response")
    differences = probit.contrasts("x", "arm", at=at, type="response")
    assert_allclose(
        table[["estimate", "std_error"]], differences[["estimate", "std_error"]] / (2 * step), rtol=1e-4
    )
    assert_allclose(
        fit.trends(var="x").loc[0, ["estimate", "p"]], fit.coef.loc["x", ["estimate", "p"]], rtol=1e-7
    )


def test_ratios():
    fit = fitted("binary")
    assert_allclose(fit.ratios(level=0.9).iloc[:, :3], np.exp(fit.confint(level=0.9)))


def test_smooths_belong_to_the_mean():
    data = trial().assign(y=lambda d: d["y"] + np.sin(2 * d["x"]))
    fit = tmb.glmm("y ~ arm + s(x, k = 6) + (1 | id)", data, reml=True)
    expected = fit.predict(pd.DataFrame({"arm": ARMS, "x": 0.5}), random=False, se=True)
    assert_allclose(fit.means("arm", at={"x": 0.5})[["estimate", "std_error"]], expected, rtol=1e-4)
    assert list(fit.anova().index) == ["arm", "s(x)"] and fit.anova()["p"]["s(x)"] < 1e-6
    with_df = fit.contrasts("arm", control="high", df="satterthwaite")
    assert_allclose(with_df["df"], fit.coef_table("satterthwaite")["df"][1:3])
    with pytest.raises(ValueError, match="depends on smooths"):
        fit.means("arm", df="satterthwaite")


def test_ordinal_means():
    data = trial().assign(grade=lambda d: pd.cut(d["y"], [-9, 0, 1, 9], labels=["low", "middle", "high"]))
    fit, new = tmb.glmm("grade ~ arm", data, "ordinal"), pd.DataFrame({"arm": ARMS})
    table = fit.means("arm", type="probs").pivot(index="arm", columns="grade", values="estimate")
    assert_allclose(table, fit.predict(new, "probs"))
    assert_allclose(
        fit.means("arm", type="response")[["estimate", "std_error"]], fit.predict(new, se=True), rtol=1e-5
    )
    assert_allclose(fit.contrasts("arm", control="high")["std_error"], fit.coef["std_error"], rtol=1e-5)
    plain, summed = (tmb.glmm(f"grade ~ {sex} * x", data, "ordinal") for sex in ("sex", "C(sex, contr.sum)"))
    assert_allclose(plain.anova(3)["statistic"], summed.coef["z"] ** 2, rtol=1e-4)


def test_the_coding_of_the_data_changes_nothing():
    data = trial()
    other = data.assign(
        x=[f"{x:.15f}" for x in data["x"]], week=pd.Timestamp("2020") + pd.to_timedelta(data["week"], "D")
    )
    plain = tmb.glmm("y ~ arm * sex + x + week", data)
    recoded = tmb.glmm("y ~ relevel(arm, 'none') * C(sex, contr.helmert) + x + week", other)
    ours, theirs = (
        plain.means("arm", at={"week": 2}),
        recoded.means("arm", at={"week": pd.Timestamp("2020-01-03")}),
    )
    assert list(theirs["arm"]) == ["none", "high", "low"]
    assert_allclose(ours.iloc[:, 1:], theirs.iloc[[1, 2, 0], 1:], rtol=1e-5)
    for kind in (2, 3):
        assert_allclose(plain.anova(kind), recoded.anova(kind), rtol=1e-5)


def test_classes_of_a_covariate_are_levels():
    data = trial()
    table = tmb.glmm("y ~ cut(x, c(-9, 1, 9))", data).means("x")
    assert list(table["x"]) == ["(-9,1]", "(1,9]"]
    assert_allclose(table["estimate"], data.groupby(data["x"] > 1)["y"].mean(), atol=1e-6)


def test_many_factors_need_no_grid_of_them_all():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(list("abc"), (200, 25))).add_prefix("f").assign(y=rng.normal(size=200))
    fit = tmb.glmm("y ~ .", data)
    coefficients = fit.coef["estimate"]
    assert fit.means("f0")["estimate"][0] == pytest.approx(
        coefficients.iloc[0] + coefficients.iloc[3:].sum() / 3
    )


def test_an_empty_cell():
    data = trial().query("not (arm == 'low' and sex == 'm')")
    with pytest.warns(tmb.GlmmWarning, match="rank-deficient"):
        fit = tmb.glmm("y ~ arm * sex", data)
    with pytest.warns(
        tmb.GlmmWarning, match="high - low and low - none cannot be estimated without armlow:sexm"
    ):
        table = fit.contrasts("arm")
    cells = data.groupby(["arm", "sex"])["y"].mean()
    assert_allclose(
        table["estimate"], [np.nan, cells["high"].mean() - cells["none"].mean(), np.nan], atol=1e-6
    )
    assert np.isfinite(fit.contrasts("arm", at={"sex": "f"})["p"]).all() and list(fit.anova()["df"]) == [
        2,
        1,
        1,
    ]
    with pytest.raises(ValueError, match="f - m cannot be estimated"):
        fit.contrasts("sex")
    with pytest.raises(ValueError, match=r"armlow:sexm cannot be estimated\. Give type=2"):
        fit.anova(3)


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("counts", lambda fit: fit.means("amr"), "Did you mean 'arm'"),
        ("counts", lambda fit: fit.means("id"), "id gives the groups of a random term"),
        ("counts", lambda fit: fit.means("arm", "arm"), "arm is named twice"),
        ("counts", lambda fit: fit.means("arm", at={"sex": "x"}), "not a level of sex"),
        ("counts", lambda fit: fit.means("arm", at={"x": "high"}), "must give numbers for x"),
        ("counts", lambda fit: fit.means("arm", at={"hours": -1}), r"log\(hours\) is nan"),
        ("counts", lambda fit: fit.means("arm", typ="link"), "Did you mean 'type'"),
        ("counts", lambda fit: fit.means("arm", level=95), "between 0 and 1"),
        ("counts", lambda fit: fit.means("arm", component="zi"), "needs a model with zi="),
        ("counts", lambda fit: fit.means("arm", type="probs"), "for the ordinal family"),
        ("counts", lambda fit: fit.means("arm", df="satterthwaite"), "this fit has the poisson family"),
        ("counts", lambda fit: fit.means("arm", marginal=True, cluster="id"), "not with marginal=True"),
        ("counts", lambda fit: fit.trends("sex", "arm"), "arm is a factor"),
        ("counts", lambda fit: fit.contrasts("x"), "x has one value"),
        ("counts", lambda fit: fit.contrasts("arm", control="placebo"), "not among the levels"),
        ("counts", lambda fit: fit.contrasts("arm", method={"c": [1, -1]}), "needs 3 finite weights"),
        (
            "counts",
            lambda fit: fit.contrasts("arm", method={"c": [1, 1, -2]}, adjust="tukey"),
            "of two means",
        ),
        ("counts", lambda fit: fit.anova(1), "must be 2 or 3"),
        ("counts", lambda fit: fit.coef_table(cluster="sex"), "join rows of different clusters"),
        ("counts", lambda fit: fit.coef_table(cluster="centre"), "Give the column itself"),
        ("ml", lambda fit: fit.coef_table("kenward-roger"), "needs a fit with reml=True"),
        ("ml", lambda fit: fit.coef_table("kenward"), "Did you mean 'kenward-roger'"),
        ("ml", lambda fit: fit.ratios(), "not identity"),
        ("binary", lambda fit: fit.icc(), "needs groups"),
    ],
)
def test_refusals_name_their_cause(name, call, message):
    with pytest.raises(tmb.ModelError, match=message):
        call(fitted(name))


def test_a_saved_fit_gives_the_same(tmp_path):
    tmb.save(tmp_path / "fit", fit := fitted("slopes"))
    tables = (each.contrasts("arm", df="satterthwaite") for each in (fit, tmb.load(tmp_path / "fit")))
    pd.testing.assert_frame_equal(*tables, rtol=1e-3)


def test_shares_of_variance():
    fit, data = fitted("slopes"), trial()
    (a, b, r), week = fit.variance_components["estimate"], data["week"]
    random = np.mean(a**2 + 2 * r * a * b * week + (b * week) ** 2)
    fixed, residual = fit.predict(random=False).var(ddof=1), fit.dispersion**2
    assert_allclose(fit.r2()["estimate"], np.array([fixed, fixed + random]) / (fixed + random + residual))
    assert fit.icc()["estimate"]["id"] == pytest.approx(random / (random + residual))
    binary = tmb.glmm("yes ~ 1 + (1 | centre)", data, "binomial")
    variance = binary.random_sd.iloc[0] ** 2
    assert binary.icc()["estimate"]["centre"] == pytest.approx(variance / (variance + np.pi**2 / 3))


def test_the_summary_says_what_counts_as_success_and_how_it_tests():
    text = str(tmb.glmm("sex ~ x", trial(), "binomial"))
    assert "Success:        sex is m, and not f" in text
    text = fitted("slopes").summary("kenward-roger")
    assert "Pr(>|t|)" in text and "Kenward and Roger" in text


def test_notebooks_show_tables_with_labels_as_text():
    data = trial().assign(**{"<i>": lambda d: "<script>" + d["arm"]})
    fit = tmb.glmm("y ~ `<i>` * sex + (1 | id)", data)
    for shown in (fit, fit.summary(), fit.means("sex"), fit.contrasts("<i>"), fit.anova(), fit.coef_table()):
        html = shown._repr_html_()
        assert "<table" in html and "&lt;" in html and "<script>" not in html and "<i>" not in html


def test_levels_that_are_numbers_take_their_variables_name():
    data = trial().assign(dose=lambda table: pd.Categorical(10 * (table["visit"] > "b")))
    fit = tmb.glmm("y ~ dose", data)
    assert list(fit.contrasts("dose")["contrast"]) == ["dose0 - dose10"]
    assert list(fit.contrasts("dose", control=10)["contrast"]) == ["dose0 - dose10"]


BACK = {
    "log10(z)": lambda x: 10**x,
    "np.log(z + 1)": np.expm1,
    "log(z / 4, base = 2)": lambda x: 2**x,
    "2 * sqrt(z + 3 / 8)": lambda x: (x / 2) ** 2 - 3 / 8,
    "I((z^0.25 - 1) / 0.25)": lambda x: (1 + x / 4) ** 4,
    "-1 / z": lambda x: -1 / x,
    "asin(sqrt(z / 200))": lambda x: np.sin(x) ** 2,
    "scale(z)": lambda x: x * trial()["y"].std() + trial()["y"].mean() + 100,
}


@pytest.mark.parametrize("response", BACK)
def test_means_go_back_through_the_response(response):
    fit, back = tmb.glmm(f"{response} ~ visit", trial().eval("z = y + 100")), BACK[response]
    linked, table = fit.means("visit"), fit.means("visit", type="response")
    ends, eta, step = ["estimate", "lower", "upper"], linked["estimate"], linked["std_error"] / 1e3
    assert_allclose(table[ends], back(linked[ends]))
    assert_allclose(table["std_error"], 500 * (back(eta + step) - back(eta - step)), rtol=1e-6)
    assert "Back from the scale of" in repr(table)


@pytest.mark.parametrize("response", ["log10(z)", "3 - log2(z)", "scale(log(z))"])
def test_any_logarithm_gives_the_same_ratios(response):
    fit, natural = (tmb.glmm(f"{y} ~ visit", trial().eval("z = y + 100")) for y in (response, "log(z)"))
    assert_allclose(fit.ratios().drop(columns="p"), natural.ratios().drop(columns="p"), rtol=1e-5)
    ours, theirs = (each.contrasts("visit", type="response").iloc[:, 1:] for each in (fit, natural))
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("response", ["I(y - x)", "I((y - 1)^2)", "abs(y)", "I(10 * y)"])
def test_a_response_that_is_not_taken_back_names_its_scale(response):
    fit = tmb.glmm(f"{response} ~ visit", trial())
    table = fit.means("visit", type="response")
    assert_allclose(table["estimate"], fit.predict(table))
    assert f"On the scale of {response}." in repr(table)
