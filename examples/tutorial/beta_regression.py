"""Beta regression: a response in (0, 1) with mean mu and precision phi."""

import numpy as np

import tmbpy as tmb


@tmb.model
def beta_regression(Y, X, beta, logphi):
    phi = np.exp(logphi)
    mu = tmb.invlogit(X @ beta)
    tmb.adreport(phi=phi)
    return -tmb.dbeta(Y, mu * phi, (1 - mu) * phi, log=True).sum()
