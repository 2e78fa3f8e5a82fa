"""The model of checks/tmb/series.cpp, as a template and in Python, with TMB's answers."""

import json
from pathlib import Path

import numpy as np

import tmbpy as tmb

FOLDER = Path(__file__).parent / "checks" / "tmb"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
FAMILIES = ["normal", "poisson", "gamma"]


@tmb.model
def series(y, family, mean, log_sd, u):
    sd, eta = np.exp(log_sd), mean + u
    tmb.adreport(sd=sd)
    nll = -tmb.dnorm(u[0], 0, sd, log=True) - tmb.dnorm(u[1:], 0.7 * u[:-1], sd, log=True).sum()
    if family == 0:
        return nll - tmb.dnorm(y, eta, 0.4, log=True).sum()
    if family == 1:
        return nll - tmb.dpois(y, np.exp(eta), log=True).sum()
    return nll - tmb.dgamma(y, 5, scale=np.exp(eta) / 5, log=True).sum()


def series_object(language, family, y=None, with_tails=0, error=0.0, reports_u=1, **options):
    y = ANSWERS["series"][family] if y is None else y
    data = {"y": y, "family": FAMILIES.index(family), "with_tails": with_tails, "error": error}
    data["reports_u"] = reports_u
    parameters = {"mean": 1.0, "log_sd": -0.7, "u": np.zeros(len(y))}
    model = series if language == "python" else FOLDER / "series.cpp"
    return tmb.make_adfun(model, data, parameters, random="u", **options)


def normal_covariance(size, sd=None):
    """Of the observations in the normal family."""
    lags = np.subtract.outer(np.arange(size), np.arange(size))
    root = (sd or np.exp(-0.7)) * np.tril(0.7**lags)
    return root @ root.T + 0.16 * np.eye(size)
