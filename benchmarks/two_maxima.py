"""Counts how often `glmm` finds the higher of a variance's two maxima.

    python two_maxima.py [--sets 200] [--seed 1]

The data are gaussian with a random intercept, so the profile likelihood of the ratio of the deviations has a
closed form. A data set counts if that has two maxima. Half of the fits are by REML.
"""

import argparse
from collections import Counter
from itertools import count, islice

import numpy as np
from scipy.optimize import minimize_scalar

RATIOS = np.r_[0, np.geomspace(1e-3, 1e3, 300)]


def conflicting_slopes(rng, groups=None):
    """The slope between groups is not the one within them."""
    groups = groups or rng.integers(5, 40)
    sizes = rng.integers(2, 9, groups) if rng.random() < 0.5 else np.full(groups, rng.integers(3, 8))
    group, level = np.repeat(np.arange(groups), sizes), rng.normal(size=groups)
    x = 2 * level[group] + rng.uniform(0.2, 0.8) * rng.normal(size=group.size)
    effects = -rng.uniform(2, 5) * level + rng.choice([0, 0.3, 0.6]) * rng.normal(size=groups)
    return {"y": x + effects[group] + 0.7 * rng.normal(size=group.size), "x": x, "group": group}


def conflicting_groups(rng):
    """A few large groups agree, and some small ones do not."""
    large, small = rng.integers(2, 8), rng.integers(1, 8)
    sizes = np.r_[rng.integers(20, 80, large), rng.integers(1, 3, small)]
    effects = np.r_[rng.normal(0, rng.choice([0, 0.2]), large), rng.normal(0, rng.uniform(2, 4), small)]
    group, x = np.repeat(np.arange(sizes.size), sizes), rng.normal(size=sizes.sum())
    return {"y": x + effects[group] + rng.normal(size=x.size), "x": x, "group": group}


def profile(data, reml):
    """The log-likelihood as a function of the ratio, at the best coefficients and residual deviation."""
    columns, sizes = (
        np.column_stack([np.ones(len(data["y"])), data["x"], data["y"]]),
        np.bincount(data["group"]),
    )
    sums = np.column_stack([np.bincount(data["group"], each) for each in columns.T])
    n, products = len(columns) - 2 * reml, columns.T @ columns

    def at(ratio):
        growth = 1 + sizes * np.square(ratio)[..., None]
        shrunk = sums.T * ((growth - 1) / growth / sizes)[..., None, :]
        logs = np.log(np.linalg.cholesky(products - shrunk @ sums).diagonal(0, -2, -1))
        spread = np.log(growth).sum(axis=-1) / 2 + reml * logs[..., :2].sum(axis=-1)
        return -n / 2 * (np.log(2 * np.pi / n) + 2 * logs[..., 2] + 1) - spread

    return at


def maxima(data, reml):
    """The ratio and the log-likelihood of each, by rising ratio."""
    at = profile(data, reml)
    heights = np.r_[-np.inf, at(RATIOS), np.inf]
    found = []
    for k in np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:])):
        ratio = (
            k and minimize_scalar(lambda r: -at(r), bounds=RATIOS[[k - 1, k + 1]], options={"xatol": 1e-9}).x
        )
        found.append((ratio, at(ratio)))
    return found


def cases(seed):
    """Endless data sets that have two maxima, each with its method and those maxima."""
    rng = np.random.default_rng(seed)
    for k in count():
        simulate, reml, found = (conflicting_slopes, conflicting_groups)[k // 2 % 2], bool(k % 2), []
        while len(found) < 2:
            found = maxima(data := simulate(rng), reml)
        yield data, reml, found


if __name__ == "__main__":
    import tmbpy as tmb

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options, tried, missed = parser.parse_args(), Counter(), Counter()
    for data, reml, found in islice(cases(options.seed), options.sets):
        ratio, highest = max(found, key=lambda each: each[1])
        kind = (
            "one maximum at 0" if found[0][0] == 0 else "both inside",
            f"the {'smaller' if ratio == found[0][0] else 'larger'} variance is the higher",
        )
        fit = tmb.glmm("y ~ x + (1 | group)", data, reml=reml)
        tried[kind] += 1
        missed[kind] += not (fit.converged and abs(fit.loglik - highest) < 1e-5)
    for kind in sorted(tried):
        print(f"{', '.join(kind)}: missed {missed[kind]} of {tried[kind]}")
    raise SystemExit(missed.total() > 0)
