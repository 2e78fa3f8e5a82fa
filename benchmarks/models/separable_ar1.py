"""Poisson counts over a lattice with first-order autoregression along each axis."""

import numpy as np

import tmbpy as tmb


@tmb.model
def separable_ar1(y, intercept, atanh_rho, log_sigma, field):
    rho_rows, rho_cols = np.tanh(atanh_rho)
    tmb.adreport(rho_rows=rho_rows, rho_cols=rho_cols)
    lattice = tmb.dseparable(
        lambda x: tmb.dautoreg(x, phi=rho_rows, log=True),
        lambda x: tmb.dautoreg(x, phi=rho_cols, log=True),
    )
    nll = -lattice(field, scale=np.exp(log_sigma))
    return nll - tmb.dpois(y, np.exp(intercept + field), log=True).sum()
