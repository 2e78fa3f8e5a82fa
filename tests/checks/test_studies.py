"""The bootstrap, the consistency check and the importance sampler."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from latent_series import ANSWERS, normal_covariance, series_object
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import tmbpy as tmb
from tmbpy.inference.checks.consistency import ScoreTest

LANGUAGES = ["python", "template"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_simulated_series_have_the_model_s_moments(language):
    obj = series_object(language, "normal")
    draws = np.array([obj.simulate(seed=k)["y"] for k in range(400)])
    white = np.linalg.solve(np.linalg.cholesky(normal_covariance(8)), (draws - 1).T)
    assert stats.kstest(white.ravel(), "norm").pvalue > 0.001
    assert_allclose(np.cov(white), np.eye(8), atol=0.25)
    assert_array_equal(obj.simulate(seed=7)["y"], draws[7])


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_bootstrap_of_a_linear_estimate(language):
    obj = series_object(language, "normal", map={"log_sd": None})
    fit = tmb.fit(obj)
    result = tmb.bootstrap(obj, 200, seed=1)
    error = np.linalg.inv(normal_covariance(8)).sum() ** -0.5
    assert stats.kstest(result.estimates["mean"], stats.norm(fit.par[0], error).cdf).pvalue > 0.01
    row = result.summary().loc["mean"]
    expected = [fit.par[0], 0, error, fit.par[0] - 1.96 * error, fit.par[0] + 1.96 * error]
    assert_allclose(row, expected, atol=0.45 * error)
    assert obj.fn() == fit.objective


def test_the_bootstrap_keeps_the_bounds_of_the_fit():
    obj = series_object("python", "poisson")
    tmb.fit(obj, lower={"log_sd": -1})
    estimates = tmb.bootstrap(obj, 20, seed=1).estimates
    assert estimates["log_sd"].min() == -1
    assert_allclose(estimates["sd"], np.exp(estimates["log_sd"]))


def study(executor):
    obj = series_object("python", "poisson", y=np.arange(30) % 7)
    result = tmb.bootstrap(obj, 4, obj.par, statistic=tmb.Objective.fn, seed=3, executor=executor)
    check = tmb.check_consistency(obj, obj.par, 4, seed=3, executor=executor)
    return np.r_[result.estimates.to_numpy().ravel(), list(result.statistics.values()), check.marginal.bias]


def test_a_process_pool_gives_the_same_numbers():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_array_equal(study(pool), study(None))


def test_a_dask_cluster_gives_the_same_numbers():
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        assert_array_equal(study(client.get_executor()), study(None))


def test_a_failed_replicate_loses_no_other():
    def fussy(obj):
        if obj.problem.data["y"][0] > 1:
            raise RuntimeError("too high")

    obj = series_object("python", "normal", map={"log_sd": None})
    whole, result = (tmb.bootstrap(obj, 10, seed=1, statistic=each) for each in (None, fussy))
    assert 0 < len(result.failures) < 10
    assert_array_equal(result.estimates, whole.estimates.drop(list(result.failures)))
    assert f"{len(result.failures)} of 10 replicates failed" in str(result)
    assert "too high" in str(result)


def test_the_score_test_against_tmb():
    recorded = ANSWERS["consistency"]
    test = ScoreTest.of(np.array(recorded["gradients"]))
    assert_allclose(test.bias, recorded["bias"], rtol=1e-6)
    # TMB refers the same distance to the χ² that is the limit of Hotelling's distribution.
    distance = stats.chi2.isf(recorded["p_value"], 2)
    assert_allclose(test.p_value, stats.f.sf(distance * 28 / (2 * 29), 2, 28), rtol=1e-6)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_consistent_model_passes(language):
    check = tmb.check_consistency(series_object(language, "normal"), n=200, seed=1)
    assert min(check.joint.p_value, check.marginal.p_value) > 0.01
    assert_allclose(check.marginal.std_error[0], np.linalg.inv(normal_covariance(8)).sum() ** -0.5, rtol=0.15)
    assert "no disagreement" in str(check)


def test_a_simulation_that_misses_the_likelihood_is_found():
    obj = series_object("template", "normal", error=0.3, map={"log_sd": None})
    check = tmb.check_consistency(obj, n=200, seed=1)
    assert check.joint.p_value < 1e-10
    assert abs(check.marginal.bias[0] - 0.3) < 3 * check.marginal.bias_error[0] + 0.03


def test_an_effect_that_a_template_draws_unreported():
    obj = series_object("template", "normal", reports_u=0)
    check = tmb.check_consistency(obj, n=50, seed=1)
    assert check.joint is None
    assert check.marginal.p_value > 0.01
    with pytest.raises(ValueError, match="u cannot be held"):
        obj.simulate(hold=True)


def test_an_effect_that_a_template_does_not_draw_must_be_held():
    obj = series_object("template", "normal", reports_u=-1, map={"log_sd": None})
    for study in (tmb.bootstrap, tmb.check_consistency):
        with pytest.raises(ValueError, match="use u without a draw"):
            study(obj)
    weights = np.linalg.inv(normal_covariance(8)).sum(axis=0)
    error = tmb.bootstrap(obj, hold="u", seed=1).summary().loc["mean", "std_error"]
    assert error == pytest.approx(0.4 * np.linalg.norm(weights) / weights.sum(), rel=0.15)


def test_a_template_s_draws_must_keep_to_the_map():
    with pytest.raises(ValueError, match="elements of u that map fixes"):
        tmb.bootstrap(series_object("template", "normal", map={"u": [None, *range(7)]}))


@tmb.model
def coins(y, log_sd, u):
    return -tmb.dnorm(u, 0, np.exp(log_sd), log=True).sum() - tmb.dbinom_robust(y, 1, u, log=True).sum()


def coins_object(y, sd):
    return tmb.make_adfun(coins, {"y": y}, {"log_sd": np.log(sd), "u": np.zeros(np.shape(y)[-1])}, random="u")


def test_the_bias_of_a_poor_laplace_approximation_is_found():
    check = tmb.check_consistency(coins_object(np.ones((2, 100)), 3), n=30, seed=1)
    assert check.joint.p_value > 0.01
    assert check.marginal.p_value < 1e-4
    assert check.marginal.bias[0] < 0


@pytest.fixture
def by_sampling(monkeypatch):
    """As for a model that has no small clusters."""
    monkeypatch.setattr(tmb.Objective, "cluster_depth", None)


def test_importance_sampling_shows_the_gap(by_sampling):
    check = tmb.check_laplace(coins_object([1], 5), seed=1)
    assert_allclose(check.laplace, 0.7642261906)
    assert abs(check.estimate - np.log(2)) < 3 * check.std_error < 0.03
    assert check.reliable


def test_importance_sampling_against_quadrature(by_sampling):
    y = np.random.default_rng(0).integers(2, size=(3, 6))

    def likelihood(heads):
        def integrand(u):
            return stats.norm.pdf(u, 0, 2) * special.expit(u) ** heads * special.expit(-u) ** (3 - heads)

        return integrate.quad(integrand, -np.inf, np.inf)[0]

    check = tmb.check_laplace(coins_object(y, 2), seed=1)
    exact = -np.log([likelihood(heads) for heads in y.sum(axis=0)]).sum()
    assert abs(check.estimate - exact) < 3 * check.std_error < abs(check.error) / 2


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_gaussian_model_has_no_laplace_error(language):
    check = tmb.check_laplace(series_object(language, "normal", profile="mean"), draws=500, seed=1)
    assert_allclose([check.error, check.std_error], 0, atol=1e-9)


def test_too_few_effective_draws_are_owned_up_to(by_sampling):
    check = tmb.check_laplace(coins_object(np.ones(500), 5), draws=1000, seed=1)
    assert not check.reliable
    assert "not reliable" in str(check)


@pytest.mark.parametrize(
    "name", ["sample", "bootstrap", "one_step_predict", "check_consistency", "check_laplace"]
)
def test_a_fit_is_not_taken_for_its_object(name):
    with pytest.raises(TypeError, match=f"{name} takes the object that make_adfun returns"):
        getattr(tmb, name)(tmb.fit(series_object("python", "normal")))
