import numpy as np
import pytest
from latent_series import ANSWERS, normal_covariance, series_object
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tmbpy as tmb


@tmb.model
def targets(kind, x):
    if kind == "normal":
        return -tmb.dnorm(x, 5, 0.1, log=True).sum()
    if kind == "gamma":
        return -tmb.dgamma(np.abs(x), 3, rate=2, log=True).sum()
    if kind == "beta":
        return -tmb.dbeta((x - 1) / 4, 2, 5, log=True).sum()
    if kind == "ridge":
        return -tmb.dnorm(x[0] + 1e4 * x[1], 1e3, 1e-2, log=True) - tmb.dnorm(x[0], 0, 100, log=True)
    return -tmb.dnorm(x, np.arange(x.size).reshape(x.shape), 0.1, log=True).sum()


def target(kind, start, **options):
    return tmb.make_adfun(targets, {"kind": kind}, {"x": start}, **options)


def run(obj, **options):
    return tmb.sample(
        obj, **{"chains": 2, "draws": 2500, "tune": 300, "seed": 1, "progress": False} | options
    )


def assert_follows(draws, distribution):
    draws, sd = np.ravel(draws), distribution.std()
    assert_allclose([draws.mean(), draws.std()], [distribution.mean(), sd], atol=0.12 * sd)
    assert stats.kstest(draws[::12], distribution.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("kind", "start", "bounds", "distribution"),
    [
        ("normal", 0.0, {}, stats.norm(5, 0.1)),
        ("gamma", 1.0, {"lower": 0}, stats.gamma(3, scale=0.5)),
        ("gamma", -1.0, {"upper": {"x": 0}}, stats.pearson3(-2 / 3**0.5, -1.5, 3**0.5 / 2)),
        ("beta", 2.0, {"lower": [1], "upper": [5]}, stats.beta(2, 5, 1, 4)),
        ("normal", 6.0, {"lower": 5.1}, stats.truncnorm(1, np.inf, 5, 0.1)),
    ],
)
@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.filterwarnings(r"ignore:\d draws diverged. Try")  # a steep tail on the log scale has a few
def test_draws_follow_their_target(kind, start, bounds, distribution, is_fitted):
    obj = target(kind, start)
    if is_fitted:
        tmb.fit(obj, **bounds)
    assert_follows(run(obj, target_accept=0.9, **bounds).posterior["x"], distribution)


def test_the_fit_gives_the_scales():
    obj = target("ridge", [0.0, 0.0])
    tmb.fit(obj)
    result = run(obj)
    assert_follows(result.posterior["x"][..., 0], stats.norm(0, 100))
    assert result.sample_stats["n_steps"].mean() < 8


def test_parameters_keep_their_shape_and_their_map():
    x = run(
        target("matrix", np.full((2, 3), 9.0), map={"x": [[0, 1, None], [2, 3, 3]]}), draws=200
    ).posterior["x"]
    assert_allclose(x.mean(["chain", "draw"]), [[0, 1, 9], [3, 4.5, 4.5]], atol=0.03)


@pytest.mark.parametrize(("language", "laplace"), [("python", False), ("python", True), ("template", True)])
def test_a_normal_model_with_random_effects(language, laplace):
    obj = series_object(language, "normal", map={"log_sd": None})
    tmb.fit(obj)
    posterior = run(obj, laplace=laplace).posterior
    assert set(posterior.data_vars) == {"mean", "u", *obj.report()}
    design = np.c_[np.ones(8), np.eye(8)]
    precision = design.T @ design / 0.16
    precision[1:, 1:] += np.linalg.inv(normal_covariance(8) - 0.16 * np.eye(8))
    covariance = np.linalg.inv(precision)
    mean, sd = covariance @ design.T @ ANSWERS["series"]["normal"] / 0.16, np.sqrt(covariance.diagonal())
    assert_follows(posterior["mean"], stats.norm(mean[0], sd[0]))
    assert_follows(posterior["u"][..., 7], stats.norm(mean[8], sd[8]))


def test_draws_depend_on_the_seed_alone():
    obj = series_object("python", "poisson", map={"log_sd": None})
    first, same, other = (
        run(obj, draws=200, tune=100, laplace=True, seed=seed, cores=cores).posterior["u"].to_numpy()
        for seed, cores in [(1, 1), (1, 2), (2, 2)]
    )
    assert_array_equal(first, same)
    assert not np.isin(first, other).any()
    assert not np.isin(first[0], first[1]).any()


def test_chains_and_seeds_share_no_noise_in_the_random_effects():
    obj = series_object("python", "normal", map={"log_sd": None})
    runs = [run(obj, draws=300, tune=100, laplace=True, seed=seed).posterior for seed in (1, 2)]
    at_0, at_1 = (obj.unpack([mean])["u"][0] for mean in (0, 1))
    noise = np.concatenate([each["u"][..., 0] - at_0 - (at_1 - at_0) * each["mean"] for each in runs])
    assert_allclose(np.corrcoef(noise), np.eye(4), atol=4 / np.sqrt(300))


def test_divergences_are_reported():
    with pytest.warns(tmb.SamplingWarning, match="draws diverged"):
        run(target("beta", 2.0), draws=300)


def test_an_error_in_a_chain_is_an_ordinary_exception(monkeypatch):
    def broken(*_):
        raise MemoryError("no room")

    monkeypatch.setattr("tmbpy.inference.sampling.posterior.Chain.parameters", broken)
    with pytest.raises(MemoryError, match="no room"):
        run(target("normal", 5.0), draws=10, tune=10)


def test_bad_arguments():
    obj = target("normal", 5.0)
    with pytest.raises(ValueError, match="No interval of x lies between"):
        run(obj, lower=1, upper=1)
    with pytest.raises(KeyError, match="lower names 'z'"):
        run(obj, lower={"z": 0})
    with pytest.raises(ValueError, match="must be positive"):
        run(obj, chains=0)
