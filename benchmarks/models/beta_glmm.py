"""Beta regression with a random intercept per group."""

import numpy as np

import tmbpy as tmb


@tmb.model
def beta_glmm(y, X, group, beta, log_sigma, log_phi, u):
    sigma, phi = np.exp(log_sigma), np.exp(log_phi)
    mu = tmb.invlogit(X @ beta + u[group])
    tmb.adreport(sigma=sigma, phi=phi)
    nll = -tmb.dnorm(u, 0, sigma, log=True).sum()
    return nll - tmb.dbeta(y, mu * phi, (1 - mu) * phi, log=True).sum()
