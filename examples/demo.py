"""Fits a beta mixed model to the water quality of 16 power plants."""

from pathlib import Path

import numpy as np
import pandas as pd

import tmbpy as tmb


@tmb.model
def water_quality(y, X, plant, beta, u, logsigma, logphi):
    sigma, phi = np.exp(logsigma), np.exp(logphi)
    mu = tmb.invlogit(X @ beta + u[plant])
    tmb.adreport(sigma=sigma, phi=phi)
    nll = -tmb.dnorm(u, 0, sigma, log=True).sum()
    return nll - tmb.dbeta(y, mu * phi, (1 - mu) * phi, log=True).sum()


water = pd.read_csv(Path(__file__).parent / "tutorial" / "water_quality.csv").dropna()
water["location"] = pd.Categorical(water["location"], ["Upstream", "Reservoir", "Downstream"])
X = pd.get_dummies(water[["quarter", "location"]], columns=["quarter", "location"], drop_first=True)
X.insert(0, "intercept", 1)

data = {"y": water["y"], "X": X, "plant": water["id"].astype("category")}
parameters = {"beta": np.zeros(6), "u": np.zeros(16), "logsigma": 0.0, "logphi": 0.0}
obj = tmb.make_adfun(water_quality, data, parameters, random=["u"])

fit = tmb.fit(obj)
print(f"Log-likelihood {-fit.objective:.4f}. {fit.message}\n")
print(tmb.sdreport(obj))
lower, upper = tmb.tmbprofile(obj, "logsigma").confint()
print(f"\n95% profile interval of logsigma: ({lower:.4f}, {upper:.4f})")
