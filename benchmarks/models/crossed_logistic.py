"""Logistic regression with crossed subject and item effects."""

import numpy as np

import tmbpy as tmb


@tmb.model
def crossed_logistic(y, X, Z, term, beta, log_sigma, u):
    sigma = np.exp(log_sigma)
    tmb.adreport(sigma=sigma)
    nll = -tmb.dnorm(u, 0, sigma[term], log=True).sum()
    return nll - tmb.dbinom_robust(y, 1, X @ beta + Z @ u, log=True).sum()
