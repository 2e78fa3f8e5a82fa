"""Ratings on an ordered scale: McCullagh's (1980) cumulative link model, with random judges."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import tmbpy as tmb

LINKS = {"logit": expit, "probit": ndtr}


@tmb.model
def ordinal(rating, X, judge, first_cut, log_gaps, beta, log_sd, leniency, link="logit"):
    cuts = np.cumsum(np.r_[first_cut, np.exp(log_gaps)])
    eta = X @ beta + leniency[judge]
    below = LINKS[link](cuts[None, :] - eta[:, None])
    probabilities = np.diff(below, prepend=0, append=1, axis=1)
    tmb.adreport(cuts=cuts)
    nll = -np.log(probabilities[np.arange(len(rating)), rating]).sum()
    return nll - tmb.dnorm(leniency, 0, np.exp(log_sd), log=True).sum()


TRUTH = {"first_cut": -1.0, "log_gaps": np.log([1.2, 0.8, 1.5]), "beta": [1.0, -0.5], "log_sd": np.log(0.8)}


def example(rng):
    judge, X = rng.integers(40, size=800), rng.normal(size=(800, 2))
    latent = X @ TRUTH["beta"] + rng.normal(0, 0.8, 40)[judge] + rng.logistic(size=800)
    rating = pd.cut(
        latent, [-np.inf, -1, 0.2, 1, 2.5, np.inf], labels=["bad", "poor", "fair", "good", "best"]
    )
    start = {
        "first_cut": 0,
        "log_gaps": np.zeros(3),
        "beta": np.zeros(2),
        "log_sd": 0,
        "leniency": np.zeros(40),
    }
    return tmb.make_adfun(ordinal, {"rating": rating, "X": X, "judge": judge}, start, random="leniency")


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
