"""Additive logistic model: four penalised splines as dense blocks of random effects."""

import numpy as np

import tmbpy as tmb


@tmb.model
def smooths(y, X, Z, term, beta, log_sd, u):
    nll = -tmb.dnorm(u, 0, np.exp(log_sd)[term], log=True).sum()
    return nll - tmb.dbinom_robust(y, 1, X @ beta + Z @ u, log=True).sum()
