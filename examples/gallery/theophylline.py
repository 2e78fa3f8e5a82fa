"""Population pharmacokinetics: one compartment with first-order absorption.

The model of Pinheiro and Bates (2000) for theophylline, on simulated data. Each subject has correlated random
absorption and clearance, and concentrations below the assay's limit are censored.
"""

import numpy as np
import pandas as pd
from scipy import stats

import tmbpy as tmb

LIMIT = 0.5


def concentration(time, dose, absorption, elimination, clearance):
    rise_and_fall = np.exp(-elimination * time) - np.exp(-absorption * time)
    return dose * elimination * absorption / (clearance * (absorption - elimination)) * rise_and_fall


@tmb.model
def theophylline(observed, time, dose, subject, log_typical, log_sd, atanh_rho, log_noise, effects):
    sd, rho = np.exp(log_sd), np.tanh(atanh_rho)
    covariance = np.diag(sd) @ np.array([[1, rho], [rho, 1]]) @ np.diag(sd)
    nll = -stats.multivariate_normal.logpdf(effects, mean=np.zeros(2), cov=covariance).sum()

    absorption, clearance = np.exp(log_typical[:2] + effects[subject]).T
    elimination = np.exp(log_typical[-1])
    log_expected = np.log(concentration(time, dose, absorption, elimination, clearance))
    censored = np.isnan(observed)
    noise = np.exp(log_noise)
    nll -= stats.norm.logpdf(np.log(observed[~censored]), log_expected[~censored], noise).sum()
    nll -= stats.norm.logcdf(np.log(LIMIT), log_expected[censored], noise).sum()
    tmb.adreport(half_life=np.log(2) / elimination)
    return nll


TRUTH = {"log_typical": np.log([1.5, 0.04, 0.085]), "log_sd": np.log([0.5, 0.2]), "log_noise": np.log(0.15)}


def example(rng):
    table = pd.DataFrame({"subject": np.repeat(np.arange(40), 8), "dose": 4.5})
    table["time"] = np.tile([0.25, 0.5, 1, 2, 5, 12, 24, 36], 40)
    effects = rng.normal(0, np.exp(TRUTH["log_sd"]), (40, 2))
    absorption, clearance = np.exp(TRUTH["log_typical"][:2] + effects[table.subject]).T
    expected = concentration(table.time, table.dose, absorption, 0.085, clearance)
    observed = expected * rng.lognormal(0, 0.15, len(table))
    table["observed"] = observed.where(observed > LIMIT)
    start = {"log_typical": [0, -3, -2], "log_sd": [-1, -1], "atanh_rho": 0, "log_noise": -1}
    return tmb.make_adfun(theophylline, table, start | {"effects": np.zeros((40, 2))}, random="effects")


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
