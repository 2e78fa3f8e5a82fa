"""Abundance index from a trawl survey: Tweedie catches, a spatial field and one for each year."""

import numpy as np

import tmbpy as tmb


@tmb.model
def survey_index(
    y, year, A, A_grid, M0, M1, M2, beta, log_kappa, log_tau, log_phi, logit_power, omega, epsilon
):
    kappa = np.exp(log_kappa)
    Q = kappa**4 * M0 + 2 * kappa**2 * M1 + M2
    nll = -tmb.dgmrf(omega, 0, Q, scale=np.exp(-log_tau[0]), log=True)
    nll -= tmb.dgmrf(epsilon.T, 0, Q, scale=np.exp(-log_tau[1]), log=True).sum()

    fields = omega[:, None] + epsilon
    mu = np.exp(beta[year] + (A @ fields)[np.arange(len(y)), year])
    tmb.adreport(index=np.exp(beta + A_grid @ fields).sum(axis=0))
    return nll - tmb.dtweedie(y, mu, np.exp(log_phi), 1 + tmb.invlogit(logit_power), log=True).sum()
