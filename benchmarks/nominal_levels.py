"""How often `diagnose` rejects a model that is right, and how often intervals hold the truth.

python benchmarks/nominal_levels.py [--sets 500] [NAME ...]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import tmbpy as tmb


def grouped(rng, groups, size, sd):
    data = pd.DataFrame({"g": np.arange(groups * size) // size, "x": rng.normal(size=groups * size)})
    return data, 0.5 + 0.5 * data["x"] + rng.normal(0, sd, groups)[data["g"]]


def gaussian(rng):
    data, eta = grouped(rng, 50, 4, 1)
    return tmb.glmm("y ~ x + (1 | g)", data.assign(y=rng.normal(eta)), reml=True)


def series(rng):
    data, _ = grouped(rng, 20, 12, 0)
    steps = rng.normal(size=(20, 12)) * np.r_[1, [0.6] * 11]
    data["time"], walk = np.arange(240) % 12, lfilter([1], [1, -0.8], steps).ravel()
    return tmb.glmm("y ~ x + ar1(time + 0 | g)", data.assign(y=rng.normal(walk, 0.7)))


def poisson_pairs(rng):
    data, eta = grouped(rng, 200, 2, 1)
    return tmb.glmm("y ~ x + (1 | g)", data.assign(y=rng.poisson(np.exp(eta))), "poisson")


def binary(rng):
    data, eta = grouped(rng, 60, 6, 1.5)
    return tmb.glmm("y ~ x + (1 | g)", data.assign(y=rng.binomial(1, expit(eta))), "binomial")


def nbinom_zi(rng):
    data, eta = grouped(rng, 30, 12, 0.5)
    y = rng.poisson(rng.gamma(3, np.exp(1 + eta) / 3)) * (rng.random(len(data)) > 0.25)
    return tmb.glmm("y ~ x + (1 | g)", data.assign(y=y), "nbinom2", zi="~1")


def beta_crossed(rng):
    data, eta = grouped(rng, 20, 10, 0.5)
    data["h"] = np.arange(200) % 10
    mu = expit(eta + rng.normal(0, 0.5, 10)[data["h"]])
    return tmb.glmm("y ~ x + (1 | g) + (1 | h)", data.assign(y=rng.beta(20 * mu, 20 * (1 - mu))), "beta")


def split_plot(rng):
    """Eight plots, with a fifth of their rows missing."""
    data, eta = grouped(rng, 8, 4, 1)
    data = data.assign(y=rng.normal(eta), treated=data["g"] % 2)[rng.random(32) > 0.2]
    return tmb.glmm("y ~ x + treated + (1 | g)", data, reml=True)


def slopes(rng):
    """Twelve subjects, seen two to six times."""
    data, eta = grouped(rng, 12, 6, 1)
    data["time"] = np.arange(72) % 6
    data["y"] = rng.normal(eta + rng.normal(0, 0.4, 12)[data["g"]] * data["time"])
    data = data.assign(treated=data["time"] * (data["g"] % 2))
    seen = data["time"] < rng.integers(2, 7, 12)[data["g"]]
    return tmb.glmm("y ~ x + time + treated + (time | g)", data[seen], reml=True)


def mmrm(rng):
    """Twenty subjects at four visits, of whom a quarter drop out. The arms are compared at the last."""
    data, eta = grouped(rng, 20, 4, 1)
    data["visit"], data["arm"] = np.arange(80) % 4, data["g"] % 2
    data = data.assign(y=rng.normal(eta, 1 + data["visit"] / 3), treated=data["arm"] * (data["visit"] == 3))
    data["before"] = data["arm"] - data["treated"]
    seen = data["visit"] < np.where(np.arange(20) < 5, rng.integers(1, 4, 20), 4)[data["g"]]
    formula = "y ~ x + factor(visit) + before + treated + us(factor(visit) + 0 | g)"
    return tmb.glmm(formula, data[seen], disp="~0", reml=True)


def rejections(fit, rng):
    return fit.diagnose(rng).table["p"] < 0.05


def coverage(fit, rng):
    """Of the coefficient of `treated`, which is 0."""
    methods = ("kenward-roger", "satterthwaite", None)
    return pd.Series({df or "wald": fit.coef_table(df)["p"]["treated"] >= 0.05 for df in methods})


STUDIES = {
    "Rejected at the 5% level, in percent": (
        rejections,
        [gaussian, series, poisson_pairs, binary, nbinom_zi, beta_crossed, mmrm],
    ),
    "Within the 95% interval, in percent": (coverage, [split_plot, slopes, mmrm]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sets", type=int, default=500)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tmb.GlmmWarning)
    for title, (measure, models) in STUDIES.items():
        rows = {}
        for model in (each for each in models if each.__name__ in options.names or not options.names):
            generators = np.random.default_rng(1).spawn(options.sets)
            rows[model.__name__] = 100 * pd.DataFrame([measure(model(rng), rng) for rng in generators]).mean()
        print(title, pd.DataFrame(rows).T.round(1), sep="\n", flush=True)
