"""Poisson counts over a Gaussian process with a dense exponential covariance."""

import numpy as np

import tmbpy as tmb


@tmb.model
def dense_gp(y, distance, intercept, log_sigma, log_range, u):
    variance, length = np.exp(2 * log_sigma), np.exp(log_range)
    tmb.adreport(range=length)
    nll = -tmb.dmvnorm(u, 0, variance * np.exp(-distance / length), log=True)
    return nll - tmb.dpois(y, np.exp(intercept + u), log=True).sum()
