"""Repeated counts of an unknown abundance, summed out at each site, with regional effects."""

import numpy as np
from scipy.special import logsumexp

import tmbpy as tmb


@tmb.model
def n_mixture(y, habitat, wind, region, K, beta, alpha, log_sd, u):
    abundance = np.exp(beta[0] + beta[1] * habitat + u[region])
    logit_p = alpha[0] + alpha[1] * wind
    nll = -tmb.dnorm(u, 0, np.exp(log_sd), log=True).sum()
    for i, counts in enumerate(y):
        N = np.arange(counts.max(), K + 1)
        terms = tmb.dpois(N, abundance[i], log=True)
        for j, count in enumerate(counts):
            terms += tmb.dbinom_robust(count, N, logit_p[i, j], log=True)
        nll -= logsumexp(terms)
    return nll
