"""The two tails of a distribution on the line, from a costly function that gives its log density.

Both go outwards from the observation, each to a precision relative to its own mass.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from math import exp, inf, isfinite, isnan, log, log1p, nan
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre

from tmbpy.objective.curvature import TINY

LogDensity = Callable[[float], float]

#: The logs of the share of a tail's mass that may be left out, and by which one panel may be off.
NEGLIGIBLE, TOLERANCE = log(1e-10), log(1e-6)
MOST_PANELS, MOST_STEPS = 400, 10_000  # widths double, so a proper tail needs far fewer
#: Fewer counts than the first are taken one by one. A panel of more than the second is summed in cells.
NARROWEST, MOST_CELLS = 32, 2**15
DEGREE, FINE_POINTS = 8, 48  # of the polynomial on a panel, and of the rule that integrates its exponential
MOST_RISE, MOST_FALL = 60, 100  # of the log density within a panel: that rule cannot follow more
WILD, LONGEST = 50, 600  # keep exp() finite: of a polynomial that fits badly, and of a place on the line
CUT = 3  # a failed panel is this much narrower, so that doubling does not bring the same one back
AT_EDGE = 1e-8  # a panel this narrow, beside the way so far, has found an edge


@dataclass
class Mass:
    """The log of a mass, and its mean."""

    log: float = -inf
    mean: float = 0.0

    def add(self, log_mass: float, mean: float) -> None:
        if isnan(log_mass + self.mean):
            self.log = self.mean = nan
        elif log_mass > -inf:
            self.log = max(self.log, log_mass) + log1p(exp(-abs(self.log - log_mass)))
            self.mean += exp(log_mass - self.log) * (mean - self.mean)


def sum_counts(log_density: LogDensity, start: float, end: float, least: float) -> Mass:
    """Over the whole steps from `start`, which is left out, to `end`. A long tail goes by panels.

    It goes the distance `least`, however little there is on the way.
    """
    mass, previous, step = Mass(), -inf, 1 if end > start else -1
    here, width = start, 1.0
    for _ in range(MOST_STEPS):
        if (width := min(width, abs(end - here))) < 1:
            return mass
        if width < NARROWEST:
            here, width = here + step, width + 1
            mass.add(value := log_density(here), here)
        elif (value := _add_panel(mass, log_density, here + step, here + step * width)) > -inf:
            here, width = here + step * width, 2 * width
        else:
            width //= CUT
            continue
        is_spent = value < previous and value + log(abs(here - start)) < mass.log + NEGLIGIBLE
        if (value == -inf or is_spent) and abs(here - start) >= least:
            if isfinite(end) and end != here:
                mass.add(log_density(end), end)  # there may be extra zeros
            return mass
        previous = value
    return Mass(nan, nan)


def _add_panel(mass: Mass, log_density: LogDensity, first: float, last: float) -> float:
    """Adds the counts from `first` to `last`. Gives the last log density, or −inf if no polynomial fits."""
    nodes, width = np.round(first + (last - first) * (_rules()[0] + 1) / 2), abs(last - first) + 1
    values = np.array([log_density(node) for node in nodes])
    if not np.isfinite(values).all() or np.ptp(values) > MOST_RISE:
        return -inf
    curve = chebyshev.Chebyshev.fit(nodes, values - (top := values.max()), nodes.size - 1)
    cells = int(min(width, MOST_CELLS))
    counts = min(first, last) - 0.5 + (np.arange(cells) + 0.5) * (width / cells)
    masses = np.exp(np.minimum(curve(counts), WILD)) * (width / cells)
    log_mass = top + log(masses.sum())
    if log(np.abs(curve.coef[-2:]).max() + TINY) + log_mass > TOLERANCE + np.logaddexp(mass.log, log_mass):
        return -inf
    mass.add(log_mass, masses @ counts / masses.sum())
    return float(values[-1])


@dataclass(frozen=True)
class Range:
    """An interval, as the image of the whole line, on which densities have no poles and no edges."""

    lower: float
    upper: float

    def holds(self, y: Any) -> Any:
        return (self.lower < y) & (y < self.upper)

    def to_line(self, y: Any) -> Any:
        above = np.log(y - self.lower) if isfinite(self.lower) else 0
        below = np.log(self.upper - y) if isfinite(self.upper) else 0
        return above - below if isfinite(self.lower) or isfinite(self.upper) else y

    def from_line(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y and log dy/dt."""
        if isfinite(self.lower) and isfinite(self.upper):
            width, log_share = self.upper - self.lower, -np.logaddexp(0, -t)
            return self.lower + width * np.exp(log_share), log(width) + 2 * log_share - t
        if isfinite(self.lower) or isfinite(self.upper):
            edge, sign = (self.lower, 1) if isfinite(self.lower) else (self.upper, -1)
            return edge + sign * np.exp(np.where(sign * t < LONGEST, sign * t, inf)), sign * t
        return t, np.zeros_like(t)


@cache
def _rules() -> tuple[np.ndarray, ...]:
    """Chebyshev points, what turns values there into coefficients, and a fine rule for the interpolant."""
    points, (fine, weights) = chebyshev.chebpts2(DEGREE + 1), legendre.leggauss(FINE_POINTS)
    at_points, at_fine = (chebyshev.chebvander(each, DEGREE) for each in (points, fine))
    return points, np.linalg.inv(at_points), fine, at_fine, weights


def integrate(log_density: LogDensity, support: Range, start: float, width: float, least: float) -> Mass:
    """From `start` on the line, in the direction of `width`, which is a guess at the scale.

    A log density is smooth and nearly a parabola, so a few polynomials follow it from end to end. It goes the
    distance `least`, however little there is on the way, and gives NaN if it cannot.
    """
    points, to_coefficients, fine, at_fine, weights = _rules()

    def on_line(t: np.ndarray) -> Iterator[float]:
        for y, log_slope in zip(*support.from_line(t), strict=True):
            yield (value := log_density(y) + log_slope if support.holds(y) else -inf)
            if not isfinite(value):
                return

    mass, edge, travelled = Mass(), next(on_line(np.array([start]))), 0.0
    for _ in range(MOST_PANELS):
        values = np.array([edge, *on_line(start + width * (points[1:] + 1) / 2)])
        if np.isfinite(values).all() and values.max() - values[0] < MOST_RISE:
            coefficients = to_coefficients @ (values - (top := values.max()))
            masses = weights * np.exp(np.minimum(at_fine @ coefficients, WILD)) * abs(width) / 2
            log_mass = top + log(masses.sum() + TINY)
            error = log(np.abs(coefficients[-2:]).max() + TINY) + top + log(abs(width))
            is_resolved = top - values.min() < MOST_FALL or top + log(abs(width)) < mass.log + TOLERANCE
            if is_resolved and error < TOLERANCE + np.logaddexp(mass.log, log_mass):
                y = support.from_line(start + width * (fine + 1) / 2)[0]
                mass.add(log_mass, masses @ y / (masses.sum() + TINY))
                start, travelled, edge = start + width, travelled + abs(width), values[-1]
                if travelled >= least and edge < values[-2] and edge + log(travelled) < mass.log + NEGLIGIBLE:
                    return mass
                width *= 2
                continue
        width /= CUT
        # An edge of the support, or a point beyond which the model cannot be evaluated.
        is_negligible = edge + log(travelled + CUT * abs(width)) < mass.log + TOLERANCE
        is_stuck = start + width == start
        if not np.isfinite(values).all() and (is_stuck or is_negligible or abs(width) < AT_EDGE * travelled):
            return mass if travelled + CUT * abs(width) >= least else Mass(nan, nan)
        if is_stuck:
            return mass if is_negligible else Mass(nan, nan)
    return Mass(nan, nan)
