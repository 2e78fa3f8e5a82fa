"""Simulated tables for `glmm`'s families, structures and smooths, with the formula that each peer takes."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import workloads
from scipy.spatial.distance import cdist
from scipy.special import expit

import tmbpy as tmb


class Case(NamedTuple):
    table: pd.DataFrame
    formula: str
    family: str = "gaussian"
    peer: str = "glmmTMB"
    #: Where R needs another formula.
    in_r: str | None = None
    #: The matrix `K` of the formula.
    matrix: pd.DataFrame | None = None


def covariates(X):
    return pd.DataFrame(X).add_prefix("x").drop(columns="x0")


def beta(rng, rows):
    y, X, group = workloads.grouped_proportions(rng, rows, rows // 20)
    return Case(covariates(X).assign(y=y, group=group), "y ~ x1 + x2 + x3 + x4 + x5 + (1 | group)", "beta")


def crossed(rng, rows):
    y, X, group, item = workloads.crossed_answers(rng, rows, rows // 10, 300)
    table = covariates(X).assign(y=y, group=group, item=item)
    return Case(table, "y ~ x1 + x2 + x3 + (1 | group) + (1 | item)", "binomial")


def _clumped(rng, eta):
    mu = np.exp(1 + eta)
    return rng.poisson(rng.gamma(mu / (1 + mu / 3), 1 + mu / 3))


def _even(rng, eta):
    return tmb.rcompois2(np.exp(1 + eta), 1.6, seed=rng)


def _cover(rng, eta):
    place, share = eta + rng.logistic(size=eta.size), rng.beta(8 * expit(eta), 8 * expit(-eta))
    return np.where(place < -2, 0, np.where(place > 2, 1, share))


RESPONSES = {
    **dict.fromkeys(["genpois", "nbinom12", "bell", "truncated_nbinom1", "truncated_genpois"], _clumped),
    **dict.fromkeys(["compois", "truncated_compois"], _even),
    **dict.fromkeys(["ordbeta", "xbetax"], _cover),
    "skewnormal": lambda rng, eta: eta + tmb.rsn(np.full(eta.size, 3.0), seed=rng),
    "inverse_gaussian": lambda rng, eta: rng.wald(np.exp(eta), 4),
    "ordinal": lambda rng, eta: np.digitize(eta + rng.logistic(size=eta.size), [-1.5, -0.3, 0.5, 2]),
}
#: For the families that glmmTMB lacks. betareg has no random effects.
PEERS = {"xbetax": "betareg", "ordinal": "clmm", "inverse_gaussian": "glmer"}


def family(name, rng, rows):
    table = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), "g": np.arange(rows) // 20})
    eta = 0.4 * table["x"] - 0.2 * table["z"] + rng.normal(0, 0.4, rows)[table["g"]]
    table["y"] = RESPONSES[name](rng, eta.to_numpy())
    formula = "y ~ x + z" if name == "xbetax" else "y ~ x + z + (1 | g)"
    return Case(
        table[table["y"] > 0] if "truncated" in name else table, formula, name, PEERS.get(name, "glmmTMB")
    )


def visits(structure, rng, rows):
    """Counts, two at each of five visits."""
    cell, lags = np.arange(rows) // 2, np.abs(np.arange(5) - np.arange(5)[:, None])
    effects = rng.multivariate_normal(np.zeros(5), 0.4 * 0.6**lags, rows // 10).ravel()
    table = pd.DataFrame({"x": rng.normal(size=rows), "id": cell // 5, "time": cell % 5})
    table = table.assign(
        visit="v" + table["time"].astype(str), y=rng.poisson(np.exp(1 + 0.3 * table["x"] + effects[cell]))
    )
    if structure == "ou":
        return Case(
            table, "y ~ x + ou(pos(time) + 0 | id)", "poisson", in_r="y ~ x + ou(numFactor(time) + 0 | id)"
        )
    return Case(table, f"y ~ x + {structure}(visit + 0 | id)", "poisson")


def places(structure, rng, rows):
    """Counts at 100 places for 1,000 rows, and at 316 for 100,000."""
    sites = rng.uniform(0, 10, (round(100 * (rows / 1000) ** 0.25), 2)).round(3)
    distances, k = cdist(sites, sites), rng.integers(len(sites), size=rows)
    shape = np.exp(-(distances**2)) if structure == "gau" else (1 + distances) * np.exp(-distances)
    effects = rng.multivariate_normal(np.zeros(len(sites)), 0.3 * shape)
    table = pd.DataFrame({"x": rng.normal(size=rows), "east": sites[k, 0], "north": sites[k, 1], "all": "a"})
    table["y"] = rng.poisson(np.exp(1 + 0.3 * table["x"] + effects[k]))
    if structure in ("propto", "equalto"):
        names = np.array([f"s{j:03}" for j in range(len(sites))])
        matrix = pd.DataFrame(0.3 * shape + 0.01 * np.eye(len(sites)), names, names)
        return Case(
            table.assign(site=names[k]), f"y ~ x + {structure}(site + 0 | all, K)", "poisson", matrix=matrix
        )
    formula = f"y ~ x + {structure}(pos(east, north) + 0 | all)"
    return Case(table, formula, "poisson", in_r=formula.replace("pos", "numFactor"))


def species(rng, rows):
    """Counts of ten species at each site, with two latent gradients."""
    eta = 1 + rng.normal(size=(rows // 10, 2)) @ rng.normal(0, 0.5, (2, 10))
    table = pd.DataFrame({"site": np.arange(rows) // 10, "kind": np.tile(list("abcdefghij"), rows // 10)})
    return Case(
        table.assign(y=rng.poisson(np.exp(eta.ravel()))), "y ~ kind + rr(kind + 0 | site, d = 2)", "poisson"
    )


SMOOTHS = {
    "tp": "s(x) + s(z)",
    **{basis: f's(x, bs = "{basis}") + s(z, bs = "{basis}")' for basis in ("cr", "ps", "cc")},
    "by": 'f + s(x, by = f, bs = "cr")',
    "tensor": "te(x, z)",
}


def smooth(name, rng, rows):
    table = pd.DataFrame(
        {"x": rng.uniform(size=rows), "z": rng.uniform(size=rows), "f": rng.choice(list("abc"), rows)}
    )
    eta = 1 + 0.5 * np.sin(2 * np.pi * table["x"]) + 0.3 * np.cos(4 * np.pi * table["z"])
    return Case(table.assign(y=rng.poisson(np.exp(eta))), f"y ~ {SMOOTHS[name]}", "poisson", "gam")


CASES = {
    "beta": beta,
    "crossed": crossed,
    **{name: partial(family, name) for name in RESPONSES},
    **{name: partial(visits, name) for name in ("cs", "homcs", "toep", "homtoep", "hetar1", "homdiag", "ou")},
    **{name: partial(places, name) for name in ("exp", "gau", "mat", "propto", "equalto")},
    "rr": species,
    **{name: partial(smooth, name) for name in SMOOTHS},
}
