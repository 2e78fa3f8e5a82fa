"""Stress against anxiety in 166 women: beta regression, its standard errors, profiles and posterior."""

from pathlib import Path

import numpy as np
import pandas as pd
from beta_regression import beta_regression
from beta_regression_by_hand import beta_regression_by_hand
from posterior_plots import show_posterior

import tmbpy as tmb

HERE = Path(__file__).parent
FIGURES = HERE / "figures"
FIGURES.mkdir(exist_ok=True)

women = pd.read_csv(HERE / "stress_anxiety.csv")
print(women.describe(), end="\n\n")

# logit(mu) = beta[0] + beta[1] * anxiety
data = {"Y": women["stress"], "X": np.column_stack([np.ones(len(women)), women["anxiety"]])}
parameters = {"beta": np.zeros(2), "logphi": 1.0}

obj = tmb.make_adfun(beta_regression, data, parameters)
fit = tmb.fit(obj)
print(fit, end="\n\n")

report = tmb.sdreport(obj)
print("Fixed effects", report.summary("fixed"), sep="\n", end="\n\n")
print("The precision, by the delta method", report.summary("report"), sep="\n", end="\n\n")

by_hand = tmb.fit(tmb.make_adfun(beta_regression_by_hand, data, parameters))
comparison = pd.DataFrame(
    [
        [*each.parameters["beta"], np.exp(each.parameters["logphi"]), -each.objective]
        for each in (fit, by_hand)
    ],
    index=["dbeta", "by hand"],
    columns=["intercept", "anxiety", "phi", "log-likelihood"],
)
print(comparison, end="\n\n")

profiles = tmb.tmbprofile(obj)
print(profiles, end="\n\n")
profiles.plot().savefig(FIGURES / "beta_regression_profiles.png")

# With flat priors.
show_posterior(tmb.sample(obj, chains=3, seed=1), fit, FIGURES)
