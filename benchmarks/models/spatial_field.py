"""Poisson counts over a Matern field with an SPDE precision matrix."""

import numpy as np

import tmbpy as tmb


@tmb.model
def spatial_field(y, A, M0, M1, M2, intercept, log_tau, log_kappa, field):
    kappa = np.exp(log_kappa)
    Q = kappa**4 * M0 + 2 * kappa**2 * M1 + M2
    tmb.adreport(range=np.sqrt(8) / kappa)
    nll = -tmb.dgmrf(field, 0, Q, scale=np.exp(-log_tau), log=True)
    return nll - tmb.dpois(y, np.exp(intercept + A @ field), log=True).sum()
