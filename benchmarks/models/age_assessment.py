"""State-space stock assessment: numbers and correlated fishing mortalities at age are random effects."""

import numpy as np

import tmbpy as tmb


@tmb.model
def age_assessment(catches, survey, weight, M, log_q, log_sd, logit_rho, log_N, log_F):
    sd_fishing, sd_recruitment, sd_survival, sd_catch, sd_survey = np.exp(log_sd)
    age = np.arange(catches.shape[1])
    Sigma = sd_fishing**2 * tmb.invlogit(logit_rho) ** abs(age[:, None] - age)
    nll = -tmb.dmvnorm(np.diff(log_F, axis=0), 0, Sigma, log=True).sum()

    Z = np.exp(log_F) + M
    left = (log_N - Z)[:-1]
    expected = np.column_stack([left[:, :-2], np.logaddexp(left[:, -2], left[:, -1])])
    nll -= tmb.dnorm(log_N[1:, 0], log_N[:-1, 0], sd_recruitment, log=True).sum()
    nll -= tmb.dnorm(log_N[1:, 1:], expected, sd_survival, log=True).sum()

    log_catches = log_F - np.log(Z) + np.log(1 - np.exp(-Z)) + log_N
    nll -= tmb.dnorm(np.log(catches), log_catches, sd_catch, log=True).sum()
    nll -= tmb.dnorm(np.log(survey), log_q + log_N - Z / 2, sd_survey, log=True).sum()
    tmb.adreport(biomass=np.exp(log_N) @ weight)
    return nll
