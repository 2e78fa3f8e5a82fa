"""The same mixed model with a distribution of our own: the unit gamma, that of exp(-G) for a gamma G."""

import numpy as np

import tmbpy as tmb


def unit_gamma_log_density(y, mu, phi):
    # E exp(-G) = (1 + scale)^-phi must be mu, and the change from G to y has Jacobian 1 / y.
    scale = np.expm1(-np.log(mu) / phi)
    g = -np.log(y)
    return tmb.dgamma(g, phi, scale=scale, log=True) + g


@tmb.model
def unit_gamma_mixed(Y, X, Z, beta, u, logsigma, logphi):
    sigma, phi = np.exp(logsigma), np.exp(logphi)
    mu = tmb.invlogit(X @ beta + Z @ u)
    tmb.adreport(sigma=sigma, phi=phi)
    nll = -tmb.dnorm(u, 0, sigma, log=True).sum()
    return nll - unit_gamma_log_density(Y, mu, phi).sum()
