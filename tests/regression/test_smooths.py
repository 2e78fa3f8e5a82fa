"""Smooths, against mgcv and against penalised least squares."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import minimize_scalar
from scipy.special import expit

import tmbpy as tmb
from tmbpy.regression.fitting.additive import additive_model
from tmbpy.regression.fitting.estimate import estimate

#: From gam(method = "ML") of mgcv 1.9-4: the log-likelihood, the edf, and predictions for `new_rows`.
MGCV = {
    "s(x)": (-585.6382, [6.657], [-0.7977, -0.3038, 0.6998]),
    's(x, m=3) + s(z, bs="ps", m=c(2,3))': (-326.6016, [5.968, 4.664], [-4.1531, 0.8125, 1.4418]),
    "s(x, z)": (-314.5579, [26.353], [-0.9958, 0.7918, 1.4767]),
    "s(x, z, w, k=40)": (-338.1326, [37.103], [-2.1745, 0.9172, 2.4043]),
    "te(x, z)": (-304.8910, [21.673], [-1.2236, 0.728, 1.5784]),
    'te(x, z, bs=c("tp","ps"), k=c(6,5))': (-306.2927, [24.68], [-1.0576, 0.7744, 1.3981]),
    'te(x, z, bs=c("cc","cr"), k=c(6,4))': (-318.9017, [17.502], [-1.3327, 0.7628, 0.7473]),
    "te(x, z, w, k=3)": (-554.4694, [15.402], [2.6474, 0.942, -0.9808]),
    "f + te(x, z, by=f, k=4)": (-313.9358, [13.79, 14.168, 13.857], [-1.0447, 0.8976, 1.6128]),
    "f + s(x, by=f) + s(z)": (-323.1614, [6.703, 7.396, 6.262, 6.169], [-3.0411, 0.8013, 1.0773]),
    "f + s(x) + s(x, by=ordered(f))": (-581.9844, [6.455, 3.562, 1.0], [-0.9768, -0.3686, 0.3916]),
    's(x, by=w) + s(z, bs="cc")': (-484.6141, [7.781, 5.887], [-2.1041, 0.8804, 1.1613]),
    's(x, by=w, bs="cr") + s(z, k=5, fx=TRUE)': (-464.6719, [7.932], [-2.1442, 0.8681, 1.1073]),
}


@cache
def table():
    rng, size = np.random.default_rng(1), 500
    data = pd.DataFrame({name: rng.uniform(size=size).round(4) for name in "xzw"})
    data["f"] = rng.choice(list("abc"), size)
    data["mean"] = np.sin(7 * data.x) * (1 + 0.5 * (data.f == "b")) + np.cos(5 * data.z) * (0.5 + data.x)
    return data.assign(y=(data["mean"] + rng.normal(0, 0.4, size)).round(4))


def new_rows():
    """The first and the last lie beyond the data."""
    return table()[:20].assign(x=np.linspace(-0.2, 1.2, 20)).iloc[[0, 9, 19]]


def edf(fit):
    return fit.smooths["edf"]


@pytest.mark.parametrize("terms", MGCV)
def test_a_smooth_is_mgcvs(terms, tmp_path):
    fit, (loglik, freedom, predictions) = tmb.glmm(f"y ~ {terms}", table()), MGCV[terms]
    assert fit.converged and not fit.singular_terms and fit.loglik == pytest.approx(loglik, abs=2e-4)
    tmb.save(tmp_path / "fit", fit)
    kept = tmb.load(tmp_path / "fit")
    assert_allclose(edf(kept), freedom, atol=2e-3)
    assert_allclose(kept.predict(new_rows(), random=False), predictions, atol=2e-4)
    assert -kept.obj.fn() == pytest.approx(loglik, abs=2e-4)


def test_with_a_knot_at_each_value_it_is_the_smoothing_spline():
    data = table()[:30].sort_values("x")
    fit = tmb.glmm('y ~ s(x, bs = "cr", k = 30)', data, reml=True)

    def smoother(log_penalty):
        splines = [make_smoothing_spline(data["x"], unit, lam=np.exp(log_penalty)) for unit in np.eye(30)]
        return np.transpose([spline(data["x"]) for spline in splines])

    best = minimize_scalar(lambda x: (smoother(x).trace() - 1 - edf(fit).iloc[0]) ** 2, bounds=(-15, 0)).x
    assert_allclose(fit.predict(), smoother(best) @ data["y"], atol=1e-4)
    # Its errors add the uncertainty of the smoothing parameter to the Bayesian ones.
    ratios = fit.predict(se=True)["std_error"] / np.sqrt(smoother(best).diagonal()) / fit.dispersion
    assert 0.999 < ratios.min() < ratios.max() < 1.3


def test_an_interaction_leaves_out_the_main_effects():
    data = pd.DataFrame(np.mgrid[0:1:20j, 0:1:15j].reshape(2, -1).T, columns=["x", "z"])
    data["y"] = np.sin(5 * data.x) * np.exp(data.z) + np.random.default_rng(0).normal(0, 0.1, 300)
    surface = tmb.glmm("y ~ 0 + ti(x, z)", data).predict().reshape(20, 15)
    assert surface.std() > 0.2
    assert_allclose(np.r_[surface.mean(axis=0), surface.mean(axis=1)], 0, atol=1e-10)


def test_smooths_in_the_dispersion_and_the_zeros():
    rng = np.random.default_rng(2)
    x, grid = rng.uniform(size=4000), {"x": np.linspace(0.1, 0.9, 5)}
    y = np.where(rng.random(4000) < expit(2 * np.cos(6 * x)), 0, rng.normal(5, np.exp(np.sin(6 * x))))
    fit = tmb.glmm("y ~ 1", {"x": x[y != 0], "y": y[y != 0]}, disp="~ s(x)")
    assert_allclose(np.log(fit.predict(grid, "disp")), np.sin(6 * grid["x"]), atol=0.15)
    hurdle = tmb.glmm("y ~ 1", {"x": x, "y": np.ceil(np.abs(y))}, "truncated_poisson", zi="~ s(x)")
    found = hurdle.predict(grid, "zlink", se=True)
    assert (np.abs(found["estimate"] - 2 * np.cos(6 * grid["x"])) < 3 * found["std_error"]).all()
    assert 4 < edf(fit)["disp: s(x)"] < 9 and 4 < edf(hurdle)["zi: s(x)"] < 9


def test_the_curve_stays_where_random_effects_go():
    data = table().assign(g=np.arange(500) % 25)
    data["y"] += np.sin(data["g"])
    fit = tmb.glmm("y ~ s(x) + (1 | g)", data)
    curve = fit.predict(random=False)
    assert list(fit.random_sd.index) == ["(Intercept) | g"] and curve.std() > 0.5
    assert_allclose(fit.predict(data[["x"]], random=False), curve, atol=1e-10)
    assert_allclose(fit.simulate(400, seed=1).mean(axis=0), curve, atol=0.25)


def test_a_profile_of_the_smoothness_ends_where_the_likelihood_has_fallen():
    fit = tmb.glmm("y ~ s(x)", table())
    for end in fit.confint("sd(s(x))", method="profile").iloc[0, 1:]:
        held = tmb.glmm("y ~ s(x)", table(), map={"theta": [None]}, start={"theta": [np.log(end)]})
        assert 2 * (fit.loglik - held.loglik) == pytest.approx(3.8415, abs=0.01)


def test_a_straight_line_is_found_and_is_nested():
    data = table().assign(y=lambda d: d.y - d["mean"] + d.w)
    line, smooth = tmb.glmm("y ~ w", data), tmb.glmm("y ~ s(w)", data)
    assert smooth.converged and edf(smooth).iloc[0] == pytest.approx(1, abs=1e-6)
    assert tmb.anova(line, smooth)["p"].iloc[1] == pytest.approx(1, abs=1e-3)
    assert tmb.glmm("y ~ w + s(w)", data).loglik == pytest.approx(line.loglik)


def test_a_cycle_has_the_period_of_its_knots():
    fit = tmb.glmm('y ~ s(x, bs = "cc", knots = c(0, 0.9))', table())
    assert_allclose(fit.predict({"x": [0.9, 1.0, -1.3]}), fit.predict({"x": [0, 0.1, 0.5]}), atol=1e-10)


@pytest.mark.parametrize("basis", ["tp", "cr", "ps", "cc"])
def test_units_and_incomplete_rows_change_nothing(basis):
    formula, data = f'y ~ s(x, bs = "{basis}")', table()
    other = pd.concat([data, pd.DataFrame({"x": [7.0]})]).assign(x=lambda d: 2e4 + 3e3 * d.x)
    assert tmb.glmm(formula, other).loglik == pytest.approx(tmb.glmm(formula, data).loglik, abs=1e-6)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (
            "s(round(4 * x))",
            r"s\(round\(4 \* x\)\) cannot be set up: it has more knots \(k = 10\) than distinct values \(5\)",
        ),
        ("te(x, round(z))", r"than distinct values \(2\). Use a factor"),
        ("s(f)", r"In s\(f\), f must hold numbers"),
        ('s(f, bs = "re")', "For a random effect write"),
        ('s(x, bs = "ts")', "bases are tp, cr, ps and cc, and not 'ts'"),
        ('s(x, z, bs = "cr")', "takes one variable"),
        ("s(x, k = 2)", "k must be at least 3"),
        ("s(x, k = 4.5)", "k must be a whole number"),
        ("s(x, k = z)", "k must not depend on the row"),
        ("s(x, sp = 1)", "and not sp"),
        ("te(x, z, k = c(3, 4, 5))", "k has 3 values, where it needs 2"),
        ("te(x, z, k = 50)", "2500 columns"),
        ('s(x, bs = "ps", knots = c(0.5, 1))', "two ends of a range that holds"),
        ("s(x):f", "Give it a by="),
        ("log(s(x))", "a term of its own"),
        ("s()", "needs a variable"),
        ("s(x, by = 0 * z)", "is 0 in every row"),
    ],
)
def test_bad_smooths_name_their_cause(terms, message):
    with pytest.raises(tmb.ModelError, match=message):
        tmb.glmm(f"y ~ {terms}", table())


def test_new_data_may_have_no_new_level_and_may_be_incomplete():
    fit = tmb.glmm("y ~ s(x, by = f)", table())
    assert np.isnan(fit.predict({"x": [np.nan], "f": ["a"]})).all()
    with pytest.raises(ValueError, match="f has the new level 'd'"):
        fit.predict({"x": [0.5], "f": ["d"]})


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ f + s(x, by = f) + s(w)", "gaussian", {"precision_weights": "copies"}),
        ("count ~ te(x, z) + offset(w / 9)", "poisson", {"weights": "copies"}),
        ("cbind(count, copies) ~ s(x) + z", "binomial", {}),
        ("count ~ s(x) + s(z)", "nbinom2", {}),
    ],
)
def test_newtons_method_for_additive_models_agrees_with_the_engine(formula, family, options, reml):
    data, rng = table().assign(copies=np.arange(500) % 3 + 1), np.random.default_rng(0)
    data["count"] = rng.poisson(np.exp(data["mean"]) * rng.gamma(3, 1 / 3, 500))
    design = tmb.glmm(formula, data, family, reml=reml, **options).design
    (at, ours), (maximum, theirs) = additive_model(design, reml), estimate(design, reml)
    assert ours.loglik == pytest.approx(theirs.loglik, abs=1e-6)
    assert_allclose((ours.estimates - theirs.estimates) / theirs.std_errors, 0, atol=1e-3)
    assert_allclose(ours.std_errors, theirs.std_errors, rtol=1e-3)
    assert_allclose(ours.covariance, theirs.covariance, rtol=1e-4, atol=1e-7)
    assert_allclose(at.predictors()["cond"], maximum.coordinates.predictors()["cond"], atol=1e-4)


def test_a_wiggly_maximum_is_found_beside_a_straight_one():
    """It has a smaller residual, so it is hidden from a scan that holds that."""
    rng = np.random.RandomState(63)
    x, z = rng.uniform(size=(2, 60))
    data = {"x": x, "z": z, "y": 0.6 * np.sin(14 * x) + z * z + rng.normal(0, 0.5, 60)}
    straight, wiggly = tmb.glmm("y ~ x + z", data), tmb.glmm("y ~ s(x) + z", data, start={"theta": 1})
    assert tmb.glmm("y ~ s(x) + z", data).loglik == pytest.approx(wiggly.loglik, abs=1e-6)
    assert wiggly.loglik > straight.loglik + 1


def test_t2_is_near_mgcvs_and_does_not_depend_on_units_or_order(tmp_path):
    """mgcv scales the straight lines of a margin in another way, which moves its fit a little."""
    fit = tmb.glmm("y ~ t2(x, z)", table())
    assert fit.converged and len(fit.variance_components) == 3
    tmb.save(tmp_path / "fit", fit)
    assert_allclose(tmb.load(tmp_path / "fit").predict(new_rows()), [-1.5536, 0.6797, 1.5943], atol=5e-3)
    assert tmb.glmm("y ~ t2(I(5 - 100 * z), x)", table()).loglik == pytest.approx(fit.loglik, abs=1e-5)
    assert tmb.glmm("y ~ t2(x, by=w)", table()).loglik == pytest.approx(-637.2529, abs=2e-4)
