"""The same mixed model with a distribution of our own: the unit gamma, that of exp(-G) for a gamma G."""

from math import lgamma

import numpy as np

import tmbpy as tmb


def unit_gamma_log_density(y, mu, phi):
    root = mu ** (1 / phi)
    tau = root / (1 - root)
    return phi * np.log(tau) - lgamma(phi) + (tau - 1) * np.log(y) + (phi - 1) * np.log(-np.log(y))


@tmb.model
def unit_gamma_mixed(Y, X, Z, beta, u, logsigma, logphi):
    sigma, phi = np.exp(logsigma), np.exp(logphi)
    mu = tmb.invlogit(X @ beta + Z @ u)
    tmb.adreport(sigma=sigma, phi=phi)
    nll = -tmb.dnorm(u, 0, sigma, log=True).sum()
    return nll - unit_gamma_log_density(Y, mu, phi).sum()
