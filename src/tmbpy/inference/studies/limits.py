"""The estimates of a fit, with those that run to infinity taken to their limits."""

import numpy as np

from tmbpy.inference.fitting.findings import named
from tmbpy.inference.fitting.fit import Fit
from tmbpy.inference.fitting.tolerances import SLIGHT
from tmbpy.objective import Objective
from tmbpy.objective.curvature import TINY
from tmbpy.objective.evaluator import Point
from tmbpy.objective.layout import adreported

#: Multiples of the way that a fit has run, at which reported values show their trend. The second set serves
#: where the arithmetic gives out further on.
STATIONS = ((1, 2, 4), (0.64, 0.8, 1))
#: A change below this share of a reported value is no trend. Values count as at least the second.
STEADY, LEAST_VALUE = 1e-4, 0.01
#: A logarithm changes by as much at each station, and a reciprocal halves. These leave some slack.
DIVERGING, VANISHING = 0.95, 0.6
LEVEL_CURVATURE = 0.1  # over the way that parameters have come: the data do not fix such a combination
LEAST_SHARE = 1e-3  # a smaller part of a direction is the Hessian's own error


def estimates_at(obj: Objective, x: np.ndarray) -> np.ndarray:
    """The fixed effects, and then the adreported values, for all free parameters `x`."""
    return np.r_[x[obj.marginal.fixed], adreported(obj.model.run(x))]


def limiting_estimates(obj: Objective, result: Fit) -> np.ndarray | None:
    """`result` is the object's last fit. None if it found no maximum, not even at infinity."""
    point, kinds = obj.point(None), {finding.kind for finding in result.findings if finding.is_fatal}
    # Where the data are separated, the direction of the escape need not be unique.
    if kinds and not {"infinite"} <= kinds <= {"infinite", "not identified"}:
        return None
    sets = [np.isin(result.names, named(result.findings, "infinite", "not identified"))] if kinds else []
    # A deviation that is not on the log scale ends at 0, where it already is.
    is_variance = np.isin(result.names, named(result.findings, "zero variance"))
    vanishing = is_variance & (np.abs(point.theta) > 1) & ~np.any(sets, axis=0)
    sets += [np.arange(vanishing.size) == k for k in np.flatnonzero(vanishing)]
    estimates = estimates_at(obj, obj.recordings.join(point.theta, point.mode))
    if not sets:
        return estimates
    directions = [_outwards(obj, point, running) for running in sets]
    if any(each is None for each in directions):
        return None
    direction = np.sum(np.array(directions), axis=0)
    for stations in STATIONS:
        points = [obj.evaluator.evaluate(point.theta + (m - 1) * direction, point.mode) for m in stations]
        if not any(each.failure for each in points):
            trend = [estimates_at(obj, obj.recordings.join(each.theta, each.mode)) for each in points]
            return _limits(estimates, *trend)
    return None


def _outwards(obj: Objective, point: Point, running: np.ndarray) -> np.ndarray | None:
    """A step as long as the way that these parameters have come, along which the objective does not rise."""
    theta, moved = point.theta, point.theta - obj.par
    sizes = np.maximum(np.abs(theta), np.abs(moved))[running] + TINY
    # A combination that the data do fix, such as the logit of a group with mixed outcomes, must stay.
    hessian = obj.curvature(point).hessian[np.ix_(running, running)] * np.outer(sizes, sizes)
    level = np.eye(sizes.size)
    if sizes.size > 1 and np.isfinite(hessian).all():
        values, vectors = np.linalg.eigh(hessian)
        level = vectors[:, values < max(LEVEL_CURVATURE, 2 * abs(values[0]))]
    undefined = None
    for guess in (moved, theta, -theta):
        shares = level @ (level.T @ (guess[running] / sizes))
        if not shares.any():
            continue
        step = np.zeros(theta.size)
        step[running] = sizes * np.where(np.abs(shares) > LEAST_SHARE * np.abs(shares).max(), shares, 0)
        step /= np.abs(shares).max()
        further = obj.evaluator.evaluate(theta + step, point.mode)
        if further.value < point.value + SLIGHT:
            return step
        if further.failure and undefined is None:
            undefined = step
    return undefined


@np.errstate(invalid="ignore", over="ignore")
def _limits(estimates: np.ndarray, first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """A value diverges if its changes do not shrink as the distance grows by a constant factor."""
    earlier, later = second - first, third - second
    has_trend = np.abs(earlier) > STEADY * (np.abs(first) + LEAST_VALUE)
    diverges = has_trend & (later * earlier >= DIVERGING * earlier**2)
    vanishes = (np.abs(second) < VANISHING * np.abs(first)) & (np.abs(third) <= VANISHING * np.abs(second))
    settled = np.where(np.isnan(third), np.where(np.isnan(second), estimates, second), third)
    return np.select([diverges, vanishes], [np.copysign(np.inf, earlier), 0], settled)
