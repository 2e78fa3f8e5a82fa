"""P values and intervals that hold for a whole family of contrasts."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from tmbpy.errors import model_error
from tmbpy.regression.uncertainty.wald import critical, two_sided

ADJUSTMENTS = ("none", "tukey", "dunnett", "holm", "bonferroni", "sidak", "scheffe", "hochberg", "fdr")
#: R's other names for them.
ALIASES = {"bh": "fdr", "mvt": "dunnett"}
#: Dunnett's method averages over 2 to this power of directions, in so many classes.
DIRECTIONS, CLASSES = 16, 2048
MOST_DUNNETT = 2000
#: Limits are found at so many degrees of freedom, by so many of Newton's steps, none longer than the last.
KNOTS, STEPS, LONGEST = 6, 200, 3
CHUNK = 2000

#: The chance that the largest statistic of a family exceeds each of some values, at their degrees of freedom.
Tail = Callable[[np.ndarray, np.ndarray], np.ndarray]


def adjusted(
    method: str, t: np.ndarray, df: np.ndarray, roots: np.ndarray, means: int, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The p values, and how many standard errors the intervals reach. Stepwise methods take Bonferroni's.

    The contrasts are among so many `means`, and have the covariance `roots` @ `roots`.T.
    """
    p, count, size = two_sided(t, df), t.size, np.abs(t)
    single = critical(level, df)
    if method == "none" or (count == 1 and not (method == "tukey" and means > 2)):
        return p, single
    widest = critical(1 - (1 - level) / count, df)
    if method == "bonferroni":
        return (count * p).clip(max=1), widest
    if method in ("holm", "hochberg", "fdr"):
        order, ranks, found = np.argsort(p), np.arange(count), np.empty(count)
        scaled = p[order] * (count / (ranks + 1) if method == "fdr" else count - ranks)
        found[order] = (
            np.maximum.accumulate(scaled) if method == "holm" else np.minimum.accumulate(scaled[::-1])[::-1]
        )
        return found.clip(max=1), widest
    with np.errstate(divide="ignore"):
        independent = -np.expm1(count * np.log1p(-p))
    if method == "sidak":
        return independent, critical(level ** (1 / count), df)
    tail: Tail
    if method == "tukey":
        tail = partial(_range_tail, means)
    elif method == "dunnett" and count > MOST_DUNNETT:
        raise model_error(
            ValueError, f'Dunnett\'s method takes {MOST_DUNNETT} contrasts at most. Give adjust="sidak".'
        )
    else:
        left, lengths, _ = np.linalg.svd(roots / np.linalg.norm(roots, axis=1)[:, None], full_matrices=False)
        unit = (left * lengths)[:, lengths > 1e-7 * lengths[0]]
        reaches = np.ones(1) if method == "scheffe" else _reaches(unit)
        tail = partial(_radial_tail, unit.shape[1], reaches)
    found = np.concatenate([tail(size[k : k + CHUNK], df[k : k + CHUNK]) for k in range(0, count, CHUNK)])
    return found.clip(p, independent if method == "dunnett" else 1), _inverse(tail, 1 - level, df)


def _inverse(tail: Tail, share: float, df: np.ndarray) -> np.ndarray:
    """Where the degrees of freedom are many and all differ, most are interpolated."""
    from scipy.interpolate import CubicSpline

    knots = np.unique(np.round(1 / df, 12))
    knots = knots if knots.size <= KNOTS else np.linspace(knots[0], knots[-1], KNOTS)
    with np.errstate(divide="ignore"):
        degrees = 1 / knots
    # A single test at the level x has the limit t. The family's tail there is nearly a power of x.
    x = np.log(np.full(knots.size, share))
    for _ in range(STEPS):
        here, ahead = (np.log(tail(-special.stdtrit(degrees, np.exp(x - h) / 2), degrees)) for h in (0, 1e-4))
        x -= np.clip((here - np.log(share)) * 1e-4 / np.maximum(here - ahead, 1e-12), -1, LONGEST)
        if np.abs(here - np.log(share)).max() < 1e-7:
            break
    return -special.stdtrit(df, np.exp(CubicSpline(knots, x)(1 / df) if knots.size > 1 else x[0]) / 2)


def _range_tail(means: int, t: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The studentised range beyond √2 t. SciPy's takes 10 ms for each, and is rounding below 1e-12."""
    logs, ratio = _normal_range(means), np.ones((t.size, 1))
    widths, weights = np.sqrt(2) * t[:, None] * ratio, ratio
    if np.isfinite(df).any():
        # The trapezoid rule on x = log s, about the peak of the integrand in the far tail.
        nu = np.minimum(df, 1e10)[:, None]
        nodes = np.sinh(np.linspace(-1, 1, 401) * np.arcsinh(60)) / np.sqrt(2 * nu)
        centred = [nodes - np.log1p(t[:, None] ** 2 / nu) / 2, nodes]
        centred = [each.clip(max=100) for each in centred]
        here, whole = (
            np.exp(nu * (x - np.expm1(2 * x) / 2)) * np.sqrt(1 + 2 * nu * nodes**2) for x in centred
        )
        widths, weights = widths * np.exp(centred[0]), here / whole.sum(axis=1, keepdims=True)
    return (np.exp(logs(widths.clip(max=logs.x[-1]))) * weights).sum(axis=1)


@cache
def _normal_range(means: int) -> Any:
    """The logarithm of the chance that the range of standard normals exceeds a width, as a spline."""
    from scipy.interpolate import CubicSpline

    widths = np.linspace(0, np.sqrt(52), 401)[:, None] ** 2
    z = widths / 2 + np.arange(-9, 9, step := 0.05)  # the largest of them
    below = special.log_ndtr(z)
    with np.errstate(divide="ignore"):
        some_far = -np.expm1((means - 1) * np.log1p(-np.exp(special.log_ndtr(z - widths) - below)))
    density = means * np.exp((means - 1) * below - z * z / 2) / np.sqrt(2 * np.pi)
    return CubicSpline(widths[:, 0], np.log((density * some_far).sum(axis=1) * step))


def _reaches(unit: np.ndarray) -> np.ndarray:
    """The largest statistic at a radius of 1, over evenly spread directions, in classes of equal chance."""
    from scipy.stats.qmc import Sobol

    directions = special.ndtri(Sobol(unit.shape[1], seed=0).random_base2(DIRECTIONS).clip(1e-12))
    directions /= np.linalg.norm(directions, axis=1)[:, None]
    largest = np.concatenate([np.abs(each @ unit.T).max(axis=1) for each in np.split(directions, 64)])
    return np.sort(largest).reshape(CLASSES, -1).mean(axis=1)


def _radial_tail(rank: int, reaches: np.ndarray, t: np.ndarray, df: np.ndarray) -> np.ndarray:
    """In polar coordinates, where the radius squared follows χ², or `rank` times F."""
    squares = (t[:, None] / reaches) ** 2
    tails = (
        special.chdtrc(rank, squares)
        if np.isinf(df).all()
        else special.fdtrc(rank, df[:, None], squares / rank)
    )
    return tails.mean(axis=1)
