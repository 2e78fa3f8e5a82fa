"""`fit.sample` against posteriors on a grid, and ArviZ's use of it."""

import arviz
import numpy as np
import pytest
from means_cases import fitted, trial
from numpy.testing import assert_allclose
from scipy import stats

import tmbpy as tmb


def test_priors_are_densities_of_the_quantities_that_they_name():
    y, group = np.array([2.3, 3.9, 3.1, 4.4, 5.6, 4.8, 1.4, 2.9, 2.2]), np.arange(9) // 3
    fit = tmb.glmm("y ~ 1 + (1 | g)", {"y": y, "g": group}, priors={"sd": "gamma(1, 3)"})
    priors = {"(Intercept)": "normal(3, 1)"}
    stated = fit.sampling_priors(priors)
    assert list(stated["source"]) == ["given", "given", "default"]
    scale = float(stated["prior"]["sd((Intercept) | g)"].split(",")[1])
    posterior = fit.sample(2, 1000, 300, seed=1, priors=priors, pointwise=False, progress=False).posterior

    mean, sd, spread = np.meshgrid(
        np.linspace(-1, 7, 60), np.linspace(0.02, 3, 80), np.arange(0.03, 12, 0.06), sparse=True
    )
    means = y.reshape(3, 3).mean(axis=1)
    weights = sd**-6 * np.exp(-np.sum((y - means[group]) ** 2) / (2 * sd**2))
    weights = weights * np.prod(
        [stats.norm.pdf(m, mean, np.sqrt(spread**2 + sd**2 / 3)) for m in means], axis=0
    )
    weights *= (
        stats.norm.pdf(mean, 3, 1) * stats.gamma.pdf(sd, 3, scale=1 / 3) * stats.t.pdf(spread / scale, 3)
    )
    for name, values in {"(Intercept)": mean, "sd": sd, "sd((Intercept) | g)": spread}.items():
        error = float(arviz.mcse(posterior[name].to_numpy()))
        assert posterior[name].mean().item() == pytest.approx(
            (weights * values).sum() / weights.sum(), abs=4 * error
        )


@pytest.mark.filterwarnings("ignore:Estimated shape parameter", "ignore::tmbpy.SamplingWarning")
def test_draws_serve_loo_and_predictive_checks():
    data = trial().rename(columns={"x": "chain"})
    fit = tmb.glmm("count ~ chain + (1 | centre)", data, "poisson")
    draws = fit.sample(chains=2, draws=100, tune=150, seed=1, progress=False)
    assert list(draws.posterior) == [
        "(Intercept)",
        "chain_",
        "sd((Intercept) | centre)",
        "(Intercept) | centre",
    ]
    one = draws.posterior.isel(chain=1, draw=7)
    eta = one["(Intercept)"].item() + one["chain_"].item() * data["chain"]
    eta += one["(Intercept) | centre"].sel(centre=list(data["centre"].astype(str))).to_numpy()
    assert_allclose(draws.log_likelihood["count"][1, 7], stats.poisson.logpmf(data["count"], np.exp(eta)))
    assert draws.posterior_predictive["count"].mean().item() == pytest.approx(data["count"].mean(), rel=0.03)
    assert_allclose(draws.observed_data["count"], data["count"])
    assert np.isfinite(arviz.loo(draws).se) and "chain ~ normal(0, " in draws.posterior.attrs["priors"]


@pytest.mark.filterwarnings("ignore::tmbpy.SamplingWarning")
def test_repeated_measures_leave_out_whole_subjects():
    fit, data = fitted("ar1"), trial()
    draws = fit.sample(chains=1, draws=5, tune=30, seed=1, progress=False, maxdepth=3)
    *coefficients, sd, r = (draws.posterior[name][0, 2].item() for name in fit.confint().index)
    rows, lags = data["id"] == 4, data["week"][data["id"] == 4].to_numpy() // 2
    mean, covariance = (
        fit.design.rows.X["cond"][rows] @ coefficients,
        sd**2 * r ** np.abs(lags[:, None] - lags),
    )
    expected = stats.multivariate_normal.logpdf(data["y"][rows], mean, covariance)
    assert draws.log_likelihood["y"][0, 2, 4].item() == pytest.approx(expected, abs=1e-5)


def test_default_priors_follow_the_units_of_the_data():
    def widths(data):
        table = tmb.glmm("y ~ x + (x | id)", data).sampling_priors()["prior"]
        return np.array([float(table[name].split(",")[1].strip(")")) for name in ("x", "sd(x | id)")])

    assert_allclose(widths(trial().eval("y = 1000 * y").eval("x = x / 10")), 1e4 * widths(trial()), rtol=0.01)


def test_the_prior_of_a_correlation_reaches_a_slope_far_from_its_origin():
    rng, group, x = np.random.default_rng(1), np.arange(200) // 10, np.arange(200) % 10 - 4.5
    y = rng.normal(0, 3, 20)[group] + rng.normal(size=20)[group] * x + rng.normal(size=200)
    fit = tmb.glmm("y ~ year + (year | id)", {"y": y, "year": 2000 + x, "id": group})
    (prior,) = fit.sampling_priors()["prior"].filter(like="theta[2]")
    assert float(prior.split(",")[1].strip(")")) > abs(fit.obj.unpack()["theta"][2]) > 100
