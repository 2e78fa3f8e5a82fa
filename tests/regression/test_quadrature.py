"""`glmm` where Laplace's approximation is off, against the integral on a fine grid."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from formula_cases import simulated
from numpy.testing import assert_allclose
from scipy import optimize, special

import tmbpy as tmb
from tmbpy.errors import model_error
from tmbpy.regression.fitting import quadrature

GRID = np.linspace(-8, 8, 321)


@cache
def triples():
    rng, g = np.random.RandomState(2), np.arange(450) // 3
    x = rng.normal(size=450)
    y = rng.binomial(1, special.expit(x - 0.5 + 2.5 * rng.normal(size=150)[g]))
    return pd.DataFrame({"y": y, "x": x, "g": g, "visit": np.arange(450) % 3})


def exact(intercept, slope, sd):
    data = triples()
    eta = (intercept + slope * data["x"].to_numpy())[:, None] + sd * GRID
    logs = special.log_expit((2 * data[["y"]].to_numpy() - 1) * eta).reshape(-1, 3, GRID.size).sum(axis=1)
    return special.logsumexp(logs + special.log_softmax(-(GRID**2) / 2), axis=1).sum()


@cache
def fitted(formula="y ~ x + (1 | g)", **options):
    return tmb.glmm(formula, triples(), "binomial", **options)


def test_small_binary_clusters_are_finished_by_quadrature(tmp_path):
    best = optimize.minimize(lambda p: -exact(*p), [0, 1, 2], jac="3-point").x
    fit, laplace = fitted(), fitted(quadrature=1)
    errors = np.r_[fit.coef["std_error"], fit.variance_components["std_error"]]
    assert (np.abs(fit.confint()["estimate"] - best) < 0.02 * errors).all()
    assert (np.abs(laplace.confint()["estimate"] - best) > 0.3 * errors).any()
    assert f"adaptive quadrature with {fit.quadrature} nodes" in fit.summary()
    assert laplace.quadrature == 1 and "quadrature" not in laplace.summary()
    assert fitted(quadrature=41).loglik == pytest.approx(exact(*best), abs=1e-5)
    assert tmb.fit(fit.obj).objective == pytest.approx(-fit.loglik)
    tmb.save(tmp_path / "fit.tmbfit", fit)
    assert_allclose(tmb.load(tmp_path / "fit.tmbfit").predict(se=True), fit.predict(se=True))


def test_a_profile_is_that_of_the_integral():
    fit = fitted(quadrature=41)
    for sd in fit.confint("sd((Intercept) | g)", method="profile").iloc[0, 1:]:
        lowest = optimize.minimize(lambda p, sd=sd: -exact(*p, sd), [0, 1]).fun
        assert 2 * (fit.loglik + lowest) == pytest.approx(3.841, abs=0.01)


def test_laplace_stays_where_it_is_good_or_effects_are_crossed():
    assert tmb.glmm("count ~ x + (1 | g)", simulated(), "poisson").quadrature == 1
    assert fitted("y ~ x + (1 | g) + (1 | visit)").quadrature == fitted(reml=True).quadrature == 1
    with pytest.raises(ValueError, match="g and visit are crossed"):
        fitted("y ~ x + (1 | g) + (1 | visit)", quadrature=5)
    with pytest.raises(ValueError, match="reml"):
        fitted(reml=True, quadrature=5)


def test_anova_puts_fits_on_one_footing():
    mixed = tmb.anova(fitted("y ~ 1 + (1 | g)", quadrature=1), fitted(quadrature=15))
    assert_allclose(
        mixed, tmb.anova(fitted("y ~ 1 + (1 | g)", quadrature=15), fitted(quadrature=15)), rtol=1e-6
    )
    crossed = tmb.anova(fitted(), fitted("y ~ x + (1 | g) + (1 | visit)"))
    assert crossed["loglik"].iloc[0] == pytest.approx(fitted(quadrature=1).loglik)
    assert "Laplace" in repr(crossed)


def test_a_series_is_forecast_after_quadrature():
    data = triples()[lambda table: table["visit"] < 2]
    series = {"map": {"theta": [0, None]}, "start": {"theta": [0, 3]}}
    fit = tmb.glmm("y ~ x + ar1(visit + 0 | g)", data, "binomial", quadrature=7, **series)
    new = pd.DataFrame({"x": 0.0, "g": 0, "visit": np.arange(40)})
    assert_allclose(fit.predict(new, se=True)[:2], fit.predict(new[:2], se=True), rtol=1e-4)


def clutches():
    """Counts that vary less than Poisson's, so that an effect of 0 gives the largest no probability."""
    rng, g = np.random.RandomState(2), np.arange(180) // 3
    return {"y": rng.binomial(12, special.expit(rng.normal(-1, 2, 60)[g])), "g": g}


def test_quadrature_serves_a_density_with_an_edge():
    fit, y = tmb.glmm("y ~ 1 + (1 | g)", clutches(), "genpois"), clutches()["y"][:, None]
    intercept, phi, sd = fit.confint()["estimate"]
    first = np.exp(intercept + sd * GRID) / np.sqrt(phi)
    rate = first + (1 - 1 / np.sqrt(phi)) * y
    assert (rate[:, GRID.size // 2] < 0).any() and fit.converged and fit.quadrature > 1
    masses = first * np.where(y > 1, rate.clip(0), rate) ** (y - 1.0) * np.exp(-rate) / special.factorial(y)
    integrals = masses.reshape(-1, 3, GRID.size).prod(axis=1) @ special.softmax(-(GRID**2) / 2)
    assert fit.loglik == pytest.approx(np.log(integrals).sum(), abs=0.01)


def test_the_summary_says_where_quadrature_fails(monkeypatch):
    def undefined(*_, **__):
        raise model_error(ValueError, "no density")

    monkeypatch.setattr(quadrature, "with_nodes", undefined)
    fit = tmb.glmm("y ~ x + (1 | g)", triples(), "binomial")
    assert fit.quadrature == 1 and "may be off here, since quadrature fails: no density." in fit.message
    assert "quadrature fails" in " ".join(str(fit.summary()).split())
