"""Negative binomial counts with a correlated intercept and slope per group."""

import numpy as np

import tmbpy as tmb


@tmb.model
def random_slopes(y, x, group, beta, log_sd, theta, log_size, b):
    sd = np.exp(log_sd)
    covariance = tmb.unstructured_correlation(theta) * np.outer(sd, sd)
    log_mu = beta[0] + b[0, group] + (beta[1] + b[1, group]) * x
    tmb.adreport(sd=sd)
    nll = -tmb.dmvnorm(b.T, 0, covariance, log=True).sum()
    return nll - tmb.dnbinom_robust(y, log_mu, 2 * log_mu - log_size, log=True).sum()
