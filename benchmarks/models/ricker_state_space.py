"""Ricker population dynamics with process noise, seen through Poisson counts."""

import numpy as np

import tmbpy as tmb


@tmb.model
def ricker_state_space(y, log_r, log_K, log_sigma, x):
    r, K, sigma = np.exp(log_r), np.exp(log_K), np.exp(log_sigma)
    abundance = np.exp(x)
    tmb.adreport(K=K)
    nll = -tmb.dnorm(x[0], log_K, 1, log=True)
    nll -= tmb.dnorm(x[1:], x[:-1] + r * (1 - abundance[:-1] / K), sigma, log=True).sum()
    return nll - tmb.dpois(y, abundance, log=True).sum()
