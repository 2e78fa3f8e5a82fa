"""Statistical catch-at-age assessment; recruitment and fishing mortality are random."""

import numpy as np

import tmbpy as tmb


@tmb.model
def catch_at_age(catches, survey, weight, M, log_R0, a50, log_slope, log_q, log_sd, rec_dev, log_F):
    years, ages = catches.shape
    sd_recruitment, sd_walk, sd_catch, sd_survey = np.exp(log_sd)
    age = np.arange(ages)
    selectivity = tmb.invlogit(np.exp(log_slope) * (age - a50))

    nll = -tmb.dnorm(rec_dev, 0, sd_recruitment, log=True).sum()
    nll -= tmb.dnorm(log_F[0], -1.5, 1, log=True)
    nll -= tmb.dnorm(log_F[1:], log_F[:-1], sd_walk, log=True).sum()

    N = np.exp(log_R0 - M * age)
    biomass = np.zeros(years)
    for t in range(years):
        N[0] = np.exp(log_R0 + rec_dev[t])
        biomass[t] = N @ weight
        F = np.exp(log_F[t]) * selectivity
        Z = F + M
        survivors = N * np.exp(-Z)
        nll -= tmb.dnorm(np.log(catches[t]), np.log(F / Z * (N - survivors)), sd_catch, log=True).sum()
        nll -= tmb.dnorm(np.log(survey[t]), log_q + np.log(N), sd_survey, log=True).sum()
        N[1:] = survivors[:-1]
        N[-1] += survivors[-1]
    tmb.adreport(biomass=biomass)
    return nll
