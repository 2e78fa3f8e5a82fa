"""What a fit offers beyond its estimates, and families of the user's own."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from formula_cases import FITS, fitted, new_rows, simulated, water
from numpy.testing import assert_allclose
from scipy import stats

import tmbpy as tmb
from tmbpy.regression.families.builtin import FAMILIES


def test_importing_tmbpy_leaves_pandas_alone():
    code = "import sys, tmbpy; assert 'pandas' not in sys.modules and 'glmm' in dir(tmbpy); tmbpy.glmm"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_summary():
    text = repr(tmb.glmm("y ~ quarter + location + (1 | id)", water(), family="beta").summary())
    lines = {" ".join(line.split()) for line in text.splitlines()}
    assert lines >= {
        "Family: beta (logit)",
        "-446.1 -420.1 231.0 -462.1 182",
        "id (Intercept) 0.03452 0.1858",
        "Number of obs: 190 (2 rows with missing values dropped), groups: id, 16",
        "Parameters of the beta family: precision 30.474",
        "(Intercept) 1.13561 0.08833 12.857 < 2e-16",
    }


def test_a_notebook_shows_names_as_text():
    html = tmb.glmm("y ~ `<b>`", simulated().rename(columns={"x": "<b>"})).summary()._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html


def test_a_family_compiles_once():
    names = [
        "poisson",
        "offset",
        "random zi",
        "poisson sqrt",
        "reml poisson",
        "ar1 poisson",
        "weights with zi",
    ]
    assert len({fitted(name).obj.problem.program.library for name in names}) == 1


@pytest.mark.parametrize("name", ["three slopes", "tweedie", "ar1", "random zi", "reml"])
def test_obj_is_the_fitted_model_in_the_units_of_the_data(name):
    fit = fitted(name)
    report = tmb.sdreport(fit.obj)
    assert fit.obj.fn() == pytest.approx(-fit.loglik, abs=1e-7)
    assert_allclose(report.estimates()["beta"], fit.coef["estimate"], rtol=1e-5)
    assert_allclose(report.std_errors()["beta"], fit.coef["std_error"], rtol=1e-4)
    assert np.exp(report.estimates()["theta"][0]) == pytest.approx(fit.random_sd.iloc[0], rel=1e-5)
    assert_allclose(fit.obj.report()["b"], fit.ranef()["estimate"], atol=1e-5)


@pytest.mark.parametrize("name", ["offset", "t", "ar1"])
def test_intervals_are_those_of_obj(name):
    fit = fitted(name)
    wald, profile = fit.confint(level=0.9), fit.confint(level=0.9, method="profile")
    assert list(wald.index) == list(profile.index)
    table, sd, last = tmb.sdreport(fit.obj).summary("fixed"), f"sd({fit.random_sd.index[0]})", wald.index[-1]
    checks = [("x", "beta[1]", lambda x: x), (sd, "theta[0]", np.exp)]
    checks += (
        [("df", "psi[0]", np.exp)] if name == "t" else [(last, table.index[-1], lambda x: x / np.hypot(1, x))]
    )
    for quantity, parameter, transform in checks:
        ends = stats.norm.interval(0.9, *table.loc[parameter, ["estimate", "std_error"]])
        assert_allclose(wald.loc[quantity][1:], transform(np.array(ends)), rtol=1e-3)
        ends = tmb.tmbprofile(fit.obj, parameter).confint(0.9)
        assert_allclose(profile.loc[quantity][1:], transform(np.array(ends)), rtol=1e-3)


def test_profiles_that_do_not_exist_are_refused():
    with pytest.raises(tmb.ModelError, match="reml integrates it out"):
        fitted("reml").confint("x", method="profile")


def test_every_correlation_has_the_profile_that_it_has_as_the_first():
    data = simulated().assign(one=1.0)
    fit, reordered = fitted("three slopes"), FITS["three slopes"]["formula"].split("(")[0]
    for first, second, third in (("x", "z", "one"), ("one", "z", "x")):
        other = tmb.glmm(f"{reordered}(0 + {first} + {second} + {third} | g)", data)
        name = f"cor({first}, {second} | g)"
        ours = fit.confint(name.replace("one", "(Intercept)"), method="profile")
        assert_allclose(ours, other.confint(name, method="profile"), atol=2e-3)


def test_anova_tells_other_rows_from_another_order():
    data = simulated().assign(y=lambda data: data["y"] > data["y"].median())
    first, second = np.flatnonzero(data["y"])[:2]

    def fit(right, rows):
        return tmb.glmm(f"y ~ {right}", rows, "binomial")

    holed = data.assign(x=data["x"].drop(first), z=data["z"].drop(second))
    for pair in (
        (fit("x", holed), fit("z + a", holed)),
        (fit("x", data.drop(first)), fit("x + z", data.drop(second))),
    ):
        with pytest.raises(tmb.ModelError, match="different rows"):
            tmb.anova(*pair)
    small, whole = fit("scale(x) + k + a + flag", holed.drop(second)), holed.dropna(subset=["x", "z"])
    retyped = whole.sample(frac=1, random_state=0).astype({"k": "category", "a": "category", "flag": int})
    large = fit("scale(x) + k + a + flag + z", retyped)
    assert tmb.anova(small, large)["chisq"].iloc[1] == pytest.approx(2 * (large.loglik - small.loglik))
    assert "loglik" in str(tmb.anova(small, large))


def test_anova():
    small, large = tmb.glmm("count ~ x + (1 | g)", simulated(), "poisson"), fitted("poisson")
    row, chisq = tmb.anova(large, small).iloc[1], 2 * (large.loglik - small.loglik)
    assert_allclose(row[["df", "chisq", "chisq_df", "p"]], [5, chisq, 2, stats.chi2.sf(chisq, 2)])
    with pytest.raises(tmb.ModelError, match="use 360 and 3"):
        tmb.anova(large, fitted("missing"))
    with pytest.raises(tmb.ModelError, match="differ in their responses"):
        tmb.anova(large, fitted("nbinom2"))
    with pytest.raises(tmb.ModelError, match="same coefficients"):
        tmb.anova(fitted("reml"), tmb.glmm("y ~ x + (x | g)", simulated(), reml=True))


@pytest.mark.parametrize(
    "name", ["binomial with zi", "truncated_poisson with zi", "gamma with zi", "t with disp"]
)
def test_simulations_have_the_predicted_mean_and_variance(name):
    fit = fitted(name)
    response, draws = fit.design.response, fit.simulate(300, seed=1, conditional=True)
    deviations = fit.residuals() / fit.residuals("pearson")
    shares = draws if response.trials is None else draws / response.trials
    standard = (shares - fit.predict()) / deviations
    assert abs(standard.mean()) < 0.015 and standard.std() == pytest.approx(1, abs=0.04)
    assert_allclose(fit.simulate(seed=1, conditional=True), draws[0])


def test_simulations_draw_new_random_effects():
    fit = fitted("ar1")
    errors = (fit.simulate(400, seed=2) - fit.predict(random=False)).reshape(-1, 12)
    sd, rho = fit.variance_components["estimate"]
    expected = sd**2 * rho ** np.abs(np.subtract.outer(range(12), range(12))) + fit.dispersion**2 * np.eye(12)
    assert_allclose(np.cov(errors.T), expected, atol=0.07)


def test_a_fit_survives_pickling():
    fit = fitted("truncated_nbinom2 with zi")
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.summary() == fit.summary()
    assert_allclose(copy.predict(new_rows(), se=True), fit.predict(new_rows(), se=True))


def student(y, mu, width, nu=5.0):
    z = (y - mu) / width
    return -tmb.lbeta(nu / 2, 0.5) - np.log(width * np.sqrt(nu)) - (nu + 1) / 2 * np.log1p(z**2 / nu)


def test_a_family_of_ones_own():
    family = tmb.Family(student, bounds={"nu": (1, 200)})
    fit, built_in = tmb.glmm(FITS["t"]["formula"], simulated(), family), fitted("t")
    assert fit.loglik == pytest.approx(built_in.loglik, abs=1e-7)
    assert list(fit.family_parameters.index) == ["width", "nu"]
    assert_allclose(fit.family_parameters, built_in.family_parameters, rtol=1e-4)
    with pytest.raises(tmb.ModelError, match=r"draw=.*student lacks"):
        fit.simulate()


def test_a_bare_log_density_is_a_family():
    def counts(y, log_mu):
        return y * log_mu - np.exp(log_mu) - tmb.lgamma(y + 1)

    fit = tmb.glmm(FITS["poisson"]["formula"], simulated(), counts, link="log")
    assert fit.loglik == pytest.approx(fitted("poisson").loglik, abs=1e-7)
    with pytest.raises(tmb.ModelError, match="needs a link"):
        tmb.glmm("count ~ x", simulated(), counts)


def test_a_constant_dispersion_is_one_number():
    def unit_gamma(y, mu, phi):
        rate = 1 / (mu ** (-1 / phi) - 1)
        return phi * np.log(rate) - math.lgamma(phi) + (rate - 1) * np.log(y) + (phi - 1) * np.log(-np.log(y))

    fit = tmb.glmm("y ~ quarter + location + (1 | id)", water(), unit_gamma, link="logit")
    assert fit.loglik == pytest.approx(233.2328, abs=5e-5)
    found, wanted = np.array(fit.predict(type="disp", se=True)), np.tile(fit.family_parameters, (190, 1))
    assert_allclose(found[:, 0], wanted[:, 0])
    assert_allclose(found[:, 1], wanted[:, 1], rtol=1e-6)  # from two Hessians, differenced with other steps


def test_mistakes_in_a_family_are_named():
    def summed(y, mu):
        return -((y - mu) ** 2).sum()

    with pytest.raises(tmb.ModelError, match="a value for each row"):
        tmb.glmm("y ~ x", simulated(), tmb.Family(summed))
    with pytest.raises(tmb.ModelError, match="then mu, log_mu or logit_mu"):
        tmb.Family(lambda y, rate: y * rate)
    with pytest.raises(tmb.ModelError, match="'df', which is not a shape parameter"):
        tmb.Family(student, bounds={"df": (0, 1)})


@pytest.mark.parametrize(
    "index", [np.arange(40)[::-1] * 2, list("ab") * 20, pd.MultiIndex.from_product([range(20), ["a", "b"]])]
)
def test_tables_of_predictions_carry_the_labels_of_their_rows(index):
    data = simulated()[:40].assign(x=lambda data: data["x"].drop([3, 17])).set_axis(index)
    for given in (data, dict(data[["y", "x"]].items())):
        fit = tmb.glmm("y ~ x", given)
        assert fit.predict(se=True).index.equals(data.dropna(subset="x").index)
        assert fit.predict(given, se=True).index.equals(data.index)


def test_rows_without_labels_go_by_their_positions():
    data = {"y": [1, 3, np.nan, 2, 5], "x": [1, 2, 3, 4, 5]}
    assert list(tmb.glmm("y ~ x", data).predict(se=True).index) == [0, 1, 3, 4]


def test_rs_names_for_families():
    data = simulated()[:40]
    assert tmb.glmm("positive ~ x", data, "Gamma", link="log").design.family is FAMILIES["gamma"]
    assert tmb.glmm("share ~ x", data, "beta_family").design.family is FAMILIES["beta"]
    with pytest.raises(tmb.ModelError, match=r'Gamma has the inverse link in R.*"gamma" for the log link'):
        tmb.glmm("positive ~ x", data, "Gamma")
