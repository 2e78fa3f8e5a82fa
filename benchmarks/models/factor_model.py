"""Joint species distribution model: two latent factors, and three fixed effects for each species."""

import numpy as np

import tmbpy as tmb


@tmb.model
def factor_model(y, intercept, first, second, u):
    loadings = np.array([first, np.append(0, second)])
    nll = -tmb.dnorm(u, 0, 1, log=True).sum()
    return nll - tmb.dpois(y, np.exp(intercept + u @ loadings), log=True).sum()
