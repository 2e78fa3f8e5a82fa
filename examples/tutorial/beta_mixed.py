"""Beta regression with a random intercept u for each group."""

import numpy as np

import tmbpy as tmb


@tmb.model
def beta_mixed(Y, X, Z, beta, u, logsigma, logphi):
    sigma, phi = np.exp(logsigma), np.exp(logphi)
    mu = tmb.invlogit(X @ beta + Z @ u)
    tmb.adreport(sigma=sigma, phi=phi)
    nll = -tmb.dnorm(u, 0, sigma, log=True).sum()
    return nll - tmb.dbeta(Y, mu * phi, (1 - mu) * phi, log=True).sum()
