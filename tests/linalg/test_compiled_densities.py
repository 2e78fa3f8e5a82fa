"""The multivariate densities in compiled Python models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from snippets import Snippets, lines

import tmbpy as tmb

PREAMBLE = """
def covariance(P):
    return P @ P.T + np.eye(len(P))

def series(phi):
    return lambda x: tmb.dautoreg(x, phi=phi, log=True)

def star(centre):
    links = np.outer(np.arange(5) == centre, np.arange(5) != centre)
    return 3 * np.eye(5) + 0.5 * links + 0.5 * links.T

def precision(S, s):
    return S.T @ S + np.exp(s) * sparse.eye_array(3)
"""

AGREEING = lines("""
    tmb.dmvnorm(p[:3], 0, covariance(P))
    tmb.dmvnorm(m.T, p[:3], covariance(P), np.exp(s), log=True)
    tmb.dmvnorm(0.0, m.T, Sigma=precision(S, s), scale=np.exp(p[:3]), log=True)
    tmb.dmvnorm(v, p, np.exp(s - np.abs(p[:, None] - p)), log=True)
    tmb.dmvnorm(m[:0, :3], 0, covariance(P))
    tmb.dgmrf(P, s, precision(S, s), np.exp(P), log=True)
    tmb.dgmrf(p[:3], Q=covariance(P), power=2, log=True)
    tmb.dgmrf(p, 0, np.diff(np.eye(5)) @ np.diff(np.eye(5)).T, normalize=False, log=True)
    [tmb.dgmrf(p, 0, star(k) + np.diag(np.exp(s) * v), log=True) for k in (0, 3, 0)]
    tmb.dautoreg(t, p[:4], phi=s, scale=2, log=True)
    tmb.dautoreg(p, phi=[s / 2, -0.3])
    tmb.dseparable(series(s), series([0.2, s / 2]))(t, p[:4], np.exp(s))
    tmb.dseparable(None, lambda x: tmb.dgmrf(x, 0, precision(S, s), v[:3], log=True), series(s))(t, log=False)
    tmb.dseparable(functools.partial(tmb.dmvnorm, Sigma=covariance(P), scale=2, log=True), None)(m)
    tmb.unstructured_correlation(p[:3])
    tmb.unstructured_correlation(s)
""")

REFUSED = lines("""
    tmb.dmvnorm(p[:3], 0, P)
    tmb.dmvnorm(p, 0, covariance(P))
    tmb.dmvnorm(p[:3], P[:, :1], covariance(P))
    tmb.dmvnorm(p[:3], covariance(P))
    tmb.dmvnorm(p[:3], 0, covariance(P), True)
    tmb.dmvnorm(p[:3], 0, m)
    tmb.dgmrf(p[:3], 0, S)
    tmb.dautoreg(s, phi=0.5)
    tmb.dautoreg(p, phi=P)
    tmb.dseparable(series(s), series(s))(p)
    tmb.dseparable(lambda x: tmb.dnorm(x, 0, 1, log=True).sum())(p)
    tmb.dseparable(lambda x: 2 * series(s)(x))(p)
    tmb.dseparable(lambda x: tmb.dautoreg(x, phi=s))(p)
    tmb.dseparable(lambda x: tmb.dautoreg(x, s, phi=s, log=True))(p)
    tmb.unstructured_correlation(p)
""")

FORGOTTEN_MIRROR = "tmb.dmvnorm(p[:2], 0, [[1, s - s], [0, 1]])"


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    return Snippets(tmp_path_factory.mktemp("densities"), [*AGREEING, *REFUSED, FORGOTTEN_MIRROR], PREAMBLE)


@pytest.mark.parametrize("snippet", AGREEING)
def test_agrees_with_plain_python(snippets, snippet):
    snippets.agree(snippet)


@pytest.mark.parametrize("snippet", REFUSED)
def test_is_refused_as_in_plain_python(snippets, snippet):
    assert snippets.agree_or_fail_alike(snippet)


def test_a_missing_triangle_is_seen_even_where_the_other_starts_at_zero(snippets):
    with pytest.raises(tmb.ModelError, match=r"\[0, 1\] depends on parameters and \[1, 0\] is always 0"):
        snippets.objective(FORGOTTEN_MIRROR)


def test_a_mean_that_starts_at_0_and_a_scale_that_starts_at_1_still_move():
    obj = tmb.make_adfun(
        lambda mu, scale: -tmb.dautoreg([1, 2], mu, 0.5, scale, log=True), {}, {"mu": 0.0, "scale": 1.0}
    )
    assert obj.fn([3, 2]) == pytest.approx(-multivariate_normal.logpdf([1, 2], [3, 3], [[4, 2], [2, 4]]))


def test_a_model_cannot_seed_its_draws():
    with pytest.raises(tmb.UnsupportedError, match=r"own seed.*obj\.simulate"):
        tmb.make_adfun(lambda b: tmb.rautoreg(2, phi=b, seed=1).sum(), {}, {"b": 0.0})
    with pytest.raises(tmb.ModelError, match=r"own seed.*obj\.simulate"):
        tmb.make_adfun(lambda b: tmb.rseparable(None)((2,), b, seed=1).sum(), {}, {"b": 0.0})


def test_draws_in_one_expression_are_made_from_left_to_right():
    def model(apart, b):
        if apart:
            first = tmb.rautoreg(2, phi=b)
            tmb.report(difference=first - tmb.rautoreg(2, phi=b))
        else:
            tmb.report(difference=tmb.rautoreg(2, phi=b) - tmb.rautoreg(2, phi=b))
        return b * b

    one, other = (tmb.make_adfun(model, {"apart": apart}, {"b": 0.5}).simulate(seed=1) for apart in (0, 1))
    assert_allclose(one["difference"], other["difference"])


@tmb.model
def space_and_time(y, A, spde, log_kappa, phi, log_sd, field):
    kappa = np.exp(log_kappa)
    Q = kappa**4 * spde["M0"] + 2 * kappa**2 * spde["M1"] + spde["M2"]
    factors = (lambda v: tmb.dgmrf(v, 0, Q, log=True), lambda v: tmb.dautoreg(v, phi=phi, log=True))
    if tmb.simulating():
        tmb.report(
            fields=tmb.rseparable(*factors)(field.shape, 1, 2, n=3000),
            maps=tmb.rgmrf(1, Q, 2, n=3000),
            series=tmb.rautoreg(3, 1, phi, 2, n=3000),
            pairs=tmb.rmvnorm(np.ones((3000, 1)), [[1, phi], [phi, 1]], 2),
        )
    return -tmb.dseparable(*factors)(field) - tmb.dnorm(y, A @ field, np.exp(log_sd), log=True).sum()


@pytest.fixture(scope="module")
def spatial():
    rng = np.random.default_rng(0)
    sites = rng.uniform(size=(12, 2))
    mesh = tmb.Mesh.covering(sites, spacing=0.4)
    data = {"y": rng.normal(size=(12, 3)), "A": mesh.projection(sites), "spde": mesh.spde()}
    parameters = {"log_kappa": 0.0, "phi": 0.0, "log_sd": 0.0, "field": np.zeros((len(mesh), 3))}
    return tmb.make_adfun(space_and_time, data, parameters, random=["field"]), data


def dense_covariances(data, log_kappa, phi):
    M0, M1, M2 = (matrix.toarray() for matrix in data["spde"].values())
    space = np.linalg.inv(np.exp(4 * log_kappa) * M0 + 2 * np.exp(2 * log_kappa) * M1 + M2)
    return space, phi ** np.abs(np.subtract.outer(range(3), range(3)))


def test_a_field_in_space_and_time_has_its_exact_marginal_likelihood(spatial):
    obj, data = spatial

    def exact(x):
        space, time = dense_covariances(data, *x[:2])
        covariance = np.kron(data["A"] @ space @ data["A"].T, time) + np.exp(2 * x[2]) * np.eye(36)
        return -multivariate_normal(cov=covariance).logpdf(data["y"].ravel())

    x = np.array([0.4, 0.6, -0.5])
    assert obj.fn(x) == pytest.approx(exact(x), rel=1e-11)
    assert_allclose(obj.gr(x), [(exact(x + h) - exact(x - h)) / 2e-5 for h in 1e-5 * np.eye(3)], rtol=1e-6)


def test_a_model_draws_from_each_distribution(spatial):
    obj, data = spatial
    space, time = dense_covariances(data, 0.4, 0.6)
    draws = obj.simulate([0.4, 0.6, 0], seed=1)
    covariances = {"fields": np.kron(space, time), "maps": space, "series": time, "pairs": time[:2, :2]}
    for name, covariance in covariances.items():
        white = np.linalg.solve(np.linalg.cholesky(covariance), (draws[name].reshape(3000, -1).T - 1) / 2)
        assert np.abs(white @ white.T / 3000 - np.eye(len(white))).max() < 0.11
