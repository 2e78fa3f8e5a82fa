"""The multivariate densities and samplers, called as plain Python."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import multivariate_normal, norm

import tmbpy as tmb

SIGMA = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 1.5]])
Q = sparse.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(6, 6))


def first_order(phi, size):
    return phi ** np.abs(np.subtract.outer(np.arange(size), np.arange(size)))


def values(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_dmvnorm_stacks_draws_and_broadcasts_mean_and_scale():
    x, mu, scale = values(2, 4, 3), np.array([1.0, -1, 0.5]), np.array([0.5, 2, 3])
    expected = multivariate_normal(mu, SIGMA * np.outer(scale, scale))
    assert_allclose(tmb.dmvnorm(x, mu, SIGMA, scale, log=True), expected.logpdf(x), rtol=1e-13)
    assert tmb.dmvnorm(x[0, 0], mu, SIGMA, scale) == pytest.approx(expected.pdf(x[0, 0]), rel=1e-12)
    assert tmb.dmvnorm(values(0, 3), 0, SIGMA).shape == (0,)


@pytest.mark.parametrize("form", [np.asfortranarray, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_a_covariance_in_any_form(form):
    assert tmb.dmvnorm([1, 2, 3], 0, form(SIGMA)) == pytest.approx(
        multivariate_normal(cov=SIGMA).pdf([1, 2, 3])
    )


@pytest.mark.parametrize("power", [0, 1, 2, 3])
@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.lil_array, sparse.coo_array, sparse.dia_array.toarray]
)
def test_dgmrf(form, power):
    x, covariance = values(2, 6), np.linalg.matrix_power(Q.toarray(), -power)
    expected = multivariate_normal(np.full(6, 0.3), 4 * covariance).logpdf(x)
    assert_allclose(tmb.dgmrf(x, 0.3, form(Q), 2, log=True, power=power), expected, rtol=1e-12)


def test_an_intrinsic_field_needs_no_determinant():
    x, differences = values(6), np.diff(np.eye(6), axis=0)
    value = tmb.dgmrf(x, 0, differences.T @ differences, log=True, normalize=False)
    assert value == pytest.approx(-np.sum(np.diff(x) ** 2) / 2 - 3 * np.log(2 * np.pi))


def test_dautoreg_has_the_given_marginal_deviation():
    x = values(9)
    expected = multivariate_normal(np.ones(9), 9 * first_order(-0.7, 9)).logpdf(x)
    assert tmb.dautoreg(x, 1, phi=-0.7, scale=3, log=True) == pytest.approx(expected)
    assert tmb.dautoreg(x, 1, phi=[-0.7, 0, 0], scale=3, log=True) == pytest.approx(expected)
    assert tmb.dautoreg(x, phi=[], log=True) == pytest.approx(norm.logpdf(x).sum())


def factors():
    return (
        lambda v: tmb.dautoreg(v, phi=0.6, scale=[1, 2], log=True),
        None,
        lambda v: tmb.dmvnorm(v, 0, SIGMA, log=True),
    )


SEPARABLE = np.kron(np.kron(first_order(0.6, 2) * [[1, 2], [2, 4]], np.eye(4)), SIGMA)


def test_dseparable_gives_the_first_factor_to_the_first_axis():
    x = values(5, 2, 4, 3)
    expected = multivariate_normal(np.full(24, 0.2), 2.25 * SEPARABLE).logpdf(x.reshape(5, 24))
    assert_allclose(tmb.dseparable(*factors())(x, 0.2, 1.5), expected, rtol=1e-12)


def test_unstructured_correlation_fills_its_factor_by_rows():
    factor = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [2, 3, 1, 0], [4, 5, 6, 1]])
    factor = factor / np.linalg.norm(factor, axis=1, keepdims=True)
    assert_allclose(tmb.unstructured_correlation([1, 2, 3, 4, 5, 6]), factor @ factor.T)
    assert tmb.unstructured_correlation([]).tolist() == [[1]]


@pytest.mark.parametrize(
    ("sampler", "covariance"),
    [
        (lambda **options: tmb.rmvnorm(Sigma=SIGMA, **options), SIGMA),
        (lambda **options: tmb.rgmrf(Q=Q, **options), np.linalg.inv(Q.toarray())),
        (lambda **options: tmb.rautoreg(5, phi=0.8, **options), first_order(0.8, 5)),
        (lambda **options: tmb.rseparable(*factors())((2, 4, 3), **options), SEPARABLE),
    ],
)
def test_draws_have_the_density_s_moments_and_follow_the_seed(sampler, covariance):
    count = 10_000
    draws = sampler(mu=3, scale=2, n=count, seed=1)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws.reshape(count, -1).T - 3) / 2)
    assert np.abs(white.mean(axis=1)).max() < 4.5 / np.sqrt(count)
    assert np.abs(np.cov(white) - np.eye(len(white))).max() < 4.5 * np.sqrt(2 / count)
    assert np.array_equal(sampler(mu=3, scale=2, seed=1), draws[0])
    assert not np.array_equal(sampler(mu=3, scale=2, seed=2), draws[0])


def test_outside_its_domain_a_density_is_nan():
    x = values(6)
    assert np.isnan(tmb.dmvnorm(x[:3], 0, -SIGMA))
    assert np.isnan(tmb.dgmrf(x, 0, -Q))
    assert np.isnan(tmb.dautoreg(x, phi=[0.7, 0.7]))
    assert np.isnan(tmb.dautoreg(x, phi=0.5, scale=-1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: tmb.dmvnorm(values(3), 0, np.tril(SIGMA)),
            r"symmetric, but has 0.6 at \[1, 0\] and 0 at \[0, 1\]",
        ),
        (lambda: tmb.dgmrf(values(6), 0, sparse.triu(Q)), "Q must be symmetric"),
        (lambda: tmb.dmvnorm(values(3, 4), 0, SIGMA), "has 3 rows, but its vectors have 4 values"),
        (lambda: tmb.dmvnorm(values(3), values(3, 1), SIGMA), r"shapes \(3,\), \(3, 1\)"),
        (lambda: tmb.dmvnorm(values(3), SIGMA), "missing the argument 'Sigma'"),
        (lambda: tmb.dmvnorm(values(3), 0, values(3)), "must be a square matrix"),
        (lambda: tmb.dmvnorm(values(3), 0, SIGMA, True), "write log=True"),
        (lambda: tmb.dautoreg(1.0, phi=0.5), "needs x of rank 1 or more"),
        (lambda: tmb.dgmrf(values(6), 0, Q, power=-1), "cannot be negative"),
        (lambda: tmb.dseparable(lambda v: -v * v)(values(3)), "passes its argument unchanged"),
        (
            lambda: tmb.dseparable(lambda v: tmb.dnorm(v, 0, 1).sum())(values(3)),
            "passes its argument unchanged",
        ),
        (lambda: tmb.dseparable(lambda v: 1.0)(values(3)), "passes its argument unchanged"),
        (lambda: tmb.dseparable(lambda v: tmb.dautoreg(v, 1, 0.5, log=True))(values(3)), "must have mean 0"),
        (lambda: tmb.dseparable(lambda v: tmb.dautoreg(v, 0, 0.5))(values(3)), "must have log=True"),
        (lambda: tmb.unstructured_correlation([1, 2]), r"n \(n - 1\) / 2 values"),
        (lambda: tmb.rmvnorm(0, -SIGMA), "covariance is not positive definite"),
        (lambda: tmb.rgmrf(0, -Q), "precision is not positive definite"),
        (lambda: tmb.rautoreg(4, phi=1.1), "not stationary"),
        (lambda: tmb.rmvnorm(values(2, 3), SIGMA, n=5), r"rmvnorm\(\) cannot"),
        (lambda: tmb.rmvnorm(values(2), SIGMA), r"rmvnorm\(\) cannot broadcast"),
        (lambda: tmb.dmvnorm(values(3), values(2), SIGMA), r"dmvnorm\(\) cannot broadcast"),
        (lambda: tmb.dmultinom([1, 2, 3], [0.5, 0.5]), r"dmultinom\(\) cannot broadcast"),
        (lambda: tmb.rmultinom([[1, 2]], [0.5, 0.5], n=2), r"rmultinom\(\) cannot make \(2, 2\) draws"),
        (lambda: tmb.dmvnorm(None, 0, SIGMA), r"dmvnorm\(\) takes real numbers, but was given None"),
        (lambda: tmb.ddirichlet(None, [1, 1]), r"ddirichlet\(\) takes real numbers"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(tmb.ModelError, match=message):
        call()
