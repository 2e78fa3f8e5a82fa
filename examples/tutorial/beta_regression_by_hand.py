"""Beta regression again, with the density written out and a loop over the observations."""

from math import exp, lgamma, log

import tmbpy as tmb


@tmb.model
def beta_regression_by_hand(Y, X, beta, logphi):
    phi = exp(logphi)
    mu = tmb.invlogit(X @ beta)
    nll = 0.0
    for i in range(len(Y)):
        a, b = mu[i] * phi, (1 - mu[i]) * phi
        nll -= lgamma(phi) - lgamma(a) - lgamma(b) + (a - 1) * log(Y[i]) + (b - 1) * log(1 - Y[i])
    tmb.adreport(phi=phi)
    return nll
