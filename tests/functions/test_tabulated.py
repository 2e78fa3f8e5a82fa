"""The series that come from tables, on and between the patches of those, against their plain sums."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import gammaln, logsumexp, softmax

import tmbpy as tmb

COUNTS = np.arange(1500.0)


def test_the_rate_has_the_mean_and_the_sum_is_the_whole():
    rng = np.random.default_rng(0)
    log_mean = np.r_[rng.uniform(-9, 3.5, 40), -8, -0.5, 0, np.nextafter(0, -1), 2]
    nu = np.exp(np.r_[rng.uniform(-1, 2.2, 40), 0, 0.5, -0.5, 2, 1])
    log_rate = tmb.compois_calc_loglambda(log_mean, nu)
    terms = np.outer(log_rate, COUNTS) - np.outer(nu, gammaln(COUNTS + 1))
    assert_allclose(np.log(softmax(terms, axis=1) @ COUNTS), log_mean, rtol=0, atol=1e-12)
    assert_allclose(tmb.compois_calc_logZ(log_rate, nu), logsumexp(terms, axis=1), rtol=1e-12)


def test_a_value_does_not_depend_on_those_before_it():
    log_mean, nu = np.linspace(-1, 1, 50), np.tile([0.7, 1.9], 25)
    together = tmb.compois_calc_loglambda(log_mean, nu)
    apart = [tmb.compois_calc_loglambda(*pair) for pair in zip(log_mean[::-1], nu[::-1], strict=True)]
    assert together.tolist() == apart[::-1]
