"""A trust-region quasi-Newton method with bounds.

The model is BFGS's, started from a measured Hessian, so it is in the parameters' own units from the start.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, repeat
from math import isfinite, sqrt
from typing import Protocol

import numpy as np

from tmbpy._core import Failure, damped_step
from tmbpy.inference.fitting.spectrum import convex_model
from tmbpy.inference.fitting.step import Secants, TrustRegion, bounded_step
from tmbpy.inference.fitting.tolerances import LIKELY, QUIET, SLIGHT, SURELY, rounding
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import TINY, typical_size
from tmbpy.objective.evaluator import NO_SLACK, Evaluator, Point

#: The least eigenvalue of each measured model in turn, scaled to a unit diagonal. The first is cautious; a
#: search that needs more is likely to be in a long, narrow valley.
FLOORS = (1e-3, 1e-6, 1e-9, 1e-13)
#: Where the search gives up on an objective that falls without limit, before the arithmetic overflows.
HUGE = 1e60
#: How near a search goes to a bound on which the model is undefined, as a share of the way there. It takes
#: the first at which the objective is not lost in rounding.
HAIRS = (1e-8, 1e-6, 1e-4, 1e-2)
#: After this many failed steps across 0, the search asks whether a parameter is bound to its sign.
STRIKES = 3
FEW = 20  # more parameters than this are first asked all at once
GAIN_AT_EDGE = 1e-7  # a bound that was moved goes back if its slope promises more than this
RECENT = 20  # an undefined point among so many trials may explain why a search has stopped

# A step is judged by the share of its promised gain that it keeps.
ACCEPTED = 1e-4  # Armijo's usual share
STALLED, MOST_STALLS = 0.25, 4  # so many in a row that promise only rounding, and keep less, end the search
LEAST_CUT, BLIND_CUT, MOST_CUT = 0.1, 0.25, 0.5  # what is kept of a failed step, since parabolas mislead
TRUSTED_GAIN = 1000  # a gain must be this many times the noise, to follow it into noisier places
INSTRUCTIVE = 3  # a failed step still teaches the model, unless it lost so many times its promise

# The model is measured again after 2 steps for each parameter and some more, or sooner where it is exact.
SPARE_STEPS, EXACT_LIFETIME = 15, 40
CLOSING_IN = 0.2  # that waits while each step promises less than this share of the one before
DIFFERENCE, LEAST_DIFFERENCE = 1e-4, 1e-10  # the step for that, as a share of the parameter's size
# The first model of so many parameters takes rows of the joint objective along the mode, at a third of the
# cost, unless the log determinant's slope, over the parameter's size, exceeds such a row's curvature.
SEVERAL = 5
ROW_SLACK = 1e-4  # one step of the mode along so short a way leaves less
MOST_CHANGE = 0.1  # of the objective along it, by the slope
MOST_BEND = 1e-6  # by the curvature, as a share of the objective, and beside one unit
DIFFERENCE_CUT, MOST_CUTS = 100, 6  # a step that fails is tried the other way, and this much shorter

# The mode of the random effects is found only as closely as each step needs, in standard deviations.
SLACK_SHARE, MOST_SLACK = 1e-2, 0.3  # of the step's own length, and at most
UNPROVEN = 2 * NO_SLACK  # this gives nothing away but the proof that a template's branches hold
USABLE_SHORTFALL = 0.2  # of the next step's length. A point that is rougher is solved again.

# On a plateau, little is left to gain.
LEAST_LEFT, MOST_LEFT = 3e-8, 1e-2  # twice that gain, which follows the noise between these
PLATEAU_WIDTH = 170  # a parameter's size, in the distances over which the objective changes by as much
DESCENT_DEPTH = 10  # a descent goes this many times as far along a plateau as the verdict asks


class Surface(Protocol):
    def evaluate(self, theta: np.ndarray, start: np.ndarray, slack: float = 0) -> Point: ...
    def gradient(self, point: Point) -> np.ndarray: ...
    def noise(self, point: Point) -> float: ...
    def exact_hessian(self, x: np.ndarray) -> np.ndarray: ...


def on_plateau(point: Point, gradient: np.ndarray, hessian: np.ndarray, noise: float) -> np.ndarray:
    """The parameters that have all but stopped mattering, such as the logarithm of a variance near 0.

    To follow them further gains nothing, and leads to where the inner problem is too near singular to solve.
    """
    curvatures = np.abs(hessian.diagonal())
    negligible = max(LEAST_LEFT, min(TRUSTED_GAIN * noise, MOST_LEFT))
    is_wide = np.sqrt(curvatures) * typical_size(point.theta) < PLATEAU_WIDTH * sqrt(negligible)
    return (gradient**2 < negligible * curvatures) & is_wide & bool(point.mode.size)


def _is_last_digit(step: np.ndarray, theta: np.ndarray) -> bool:
    """Rounding can keep such a step from shrinking, however much it promises."""
    return bool((np.abs(step) <= np.spacing(np.abs(theta))).all())


class Descent:
    """`run` moves `point` downhill. That always has a finite gradient, and is rough only after Ctrl-C."""

    def __init__(
        self,
        surface: Surface,
        point: Point,
        bounds: Bounds,
        model: np.ndarray | None = None,
        tick: Callable[..., None] = lambda **status: None,
    ) -> None:
        self.surface, self.point, self.bounds, self._tick = surface, point, bounds, tick
        self._given_bounds, self.iterations = bounds, 0
        #: The last point that is not rough, and the slack that steps may take.
        self._exact, self._most_slack = point, MOST_SLACK
        #: For each parameter, its failed steps across 0. Minus infinity once 0 has been tested.
        self._strikes = np.zeros(point.theta.size)
        self._floors = chain(FLOORS, repeat(FLOORS[-1]))
        #: The last points tried. Those where the objective was defined are None.
        self._obstacles: deque[Point | None] = deque(maxlen=RECENT)
        if model is None:
            self.measure_model(is_first=True)
        else:
            self.model = model

    @property
    def obstacle(self) -> Point | None:
        """A point lately tried where the objective was undefined."""
        return next(filter(None, reversed(self._obstacles)), None)

    def run(self, tolerance: float, max_iterations: int) -> None:
        """Ends within `tolerance` standard errors of the minimum, or when steps or iterations give out."""
        self._descend(tolerance, max_iterations)
        if not self._refine():
            self._descend(tolerance, max_iterations)

    def _refine(self, slack: float = NO_SLACK) -> bool:
        """Makes the point exact. If that shows slack to have misled, goes back and takes no more."""
        if (rough := self.point).is_rough:
            self.point = self.surface.evaluate(rough.theta, rough.mode, slack)
            is_defined = not self.point.failure and isfinite(self.surface.gradient(self.point).sum())
            if not (is_defined and self.point.value < self._exact.value + SLIGHT):
                self.point, self._most_slack = self._exact, 0
                return False
        self._exact = self._exact if self.point.is_rough else self.point
        return True

    def _descend(self, tolerance: float, max_iterations: int) -> None:
        region, secants, age, stalls = TrustRegion(self.point.theta), Secants(), 0, 0
        lifetime, last_promised = 2 * self.point.theta.size + SPARE_STEPS, 0.0
        lifetime = lifetime if self.point.mode.size else min(lifetime, EXACT_LIFETIME)
        while self.iterations < max_iterations and stalls < MOST_STALLS:
            point, model = self.point, self.model
            self._exact = self._exact if point.is_rough else point
            gradient = self.surface.gradient(point)
            is_level = on_plateau(point, gradient, model, self.surface.noise(point) / DESCENT_DEPTH)
            free = self.bounds.free(point.theta, gradient) & ~is_level
            newton = damped_step(model, gradient, free)
            if point.is_rough and (point.shortfall / USABLE_SHORTFALL) ** 2 > -(gradient @ newton):
                self._refine()
                continue
            if -(gradient @ newton) <= tolerance**2:
                if self._edges_hold(gradient):
                    return
                continue
            moved = self._proposal(gradient, free, newton, region.axes(model, newton))
            step = moved - point.theta
            slope = float(gradient @ step)
            promised = -slope - float(step @ model @ step) / 2
            if not (0 < promised < HUGE and np.abs(moved).max() < HUGE):
                return
            self.iterations += 1
            trial, gain = self._try(moved, promised)
            is_poor = not gain > STALLED * promised
            is_stalled = is_poor and (promised < rounding(point.value) or _is_last_digit(step, moved))
            stalls = stalls + 1 if is_stalled else 0
            self._tick(iteration=self.iterations, objective=point.value, gradient=gradient[free])
            if not gain > ACCEPTED * promised:
                if gain > -INSTRUCTIVE * promised and isfinite(
                    (change := self.surface.gradient(trial) - gradient).sum()
                ):
                    self.model = secants.update(model, step, change, is_taken=False)
                if point.shortfall > USABLE_SHORTFALL * sqrt(promised):
                    self._refine()
                if isfinite(gain):  # to the minimum of the parabola through both values and the slope
                    region.shrink(step, min(max(slope / (2 * (slope + gain)), LEAST_CUT), MOST_CUT))
                elif not self._avoid_edges(moved):
                    region.shrink(step, BLIND_CUT)
                continue
            new_gradient = self.surface.gradient(trial)
            region.learn(step, gain / promised, gradient, new_gradient)
            self.point, age = trial, age + 1
            is_closing_in, last_promised = promised < CLOSING_IN * last_promised, promised
            if age >= lifetime and not is_closing_in:
                self.measure_model()
                secants, age = Secants(), 0
            else:
                self.model = secants.update(model, step, new_gradient - gradient, is_taken=True)

    def _proposal(
        self, gradient: np.ndarray, free: np.ndarray, step: np.ndarray, axes: np.ndarray
    ) -> np.ndarray:
        """The next point to try, given Newton's step."""
        theta, bounds = self.point.theta, self.bounds
        target = theta + step
        if (np.abs(step) <= axes).all() and bounds.contain(target):
            return target
        room = Bounds(bounds.lower - theta, bounds.upper - theta)
        step = bounded_step(self.model, gradient, axes, free, room)
        inside = np.where(step >= room.upper, bounds.upper, theta + step)
        return bounds.clip(np.where(step <= room.lower, bounds.lower, inside))

    def _avoid_edges(self, failed: np.ndarray) -> bool:
        """Models are often undefined on a bound, as at a variance of 0. This moves it a hair inwards."""
        theta, given = self.point.theta, self._given_bounds
        on_edge = ((failed == given.lower) | (failed == given.upper)) & (failed != theta)
        if sum(self._keep_off(k, failed[k]) for k in np.flatnonzero(on_edge).tolist()):
            return True
        self._strikes += (crossing := theta * failed <= 0)
        return self.find_edges(crossing & (self._strikes >= STRIKES))

    def _keep_off(self, k: int, edge: float) -> bool:
        """Puts the bound of parameter k a hair inside `edge`, if there is a number between them."""
        point, theta = self.point, self.point.theta.copy()
        for hair in HAIRS:
            theta[k] = edge + hair * (point.theta[k] - edge)
            if not point.mode.size:
                break
            other = self.surface.evaluate(theta.copy(), point.mode)
            if not other.failure and self.surface.noise(other) <= QUIET:
                break
        self.bounds = self.bounds.moved(k, point.theta[k] - edge, theta[k])
        return bool(theta[k] != edge)

    def find_edges(self, suspects: np.ndarray) -> bool:
        """Bounds by 0 those `suspects` for which the model is undefined beyond it, such as variances."""
        theta, before = self.point.theta, self._given_bounds
        suspects = suspects & (self._strikes >= 0) & (before.lower < 0) & (before.upper > 0) & (theta != 0)
        self._strikes[suspects] = -np.inf
        if suspects.sum() > FEW and not self._is_edge(suspects):
            return False
        for k in np.flatnonzero(suspects).tolist():
            if self._is_edge(k):
                found = self.bounds.found | {k}
                self._given_bounds = replace(self._given_bounds.moved(k, theta[k], 0), found=found)
                self.bounds = replace(self.bounds, found=found)
                self._keep_off(k, 0)
        return self._given_bounds is not before

    def _is_edge(self, k: int | np.ndarray) -> bool:
        """A model may be undefined at 0 alone, so this looks as far beyond it as the point is before it."""
        theta = self.point.theta.copy()
        theta[k] *= -1
        return self.surface.evaluate(theta, self.point.mode).failure is Failure.NOT_FINITE

    def _edges_hold(self, gradient: np.ndarray) -> bool:
        """Whether nothing is to be gained between a moved bound and the given one. If not, restores it."""
        theta, given, bounds = self.point.theta, self._given_bounds, self.bounds
        if bounds is given:
            return True
        edge = np.where(gradient > 0, given.lower, given.upper)
        gap = np.where(bounds.free(theta, gradient) | (gradient == 0), 0, theta - edge)
        # An edge that was found may have moved since, with the other parameters.
        gone = [k for k in given.found if gap[k] and not self._is_edge(k)]
        for k in gone:
            given = replace(given.moved(k, theta[k], -np.sign(theta[k]) * np.inf), found=given.found - {k})
        matters = gradient * gap > GAIN_AT_EDGE
        matters[gone] = True
        if not matters.any():
            return True
        lower, upper = np.where(matters, list(given), list(bounds))
        self._given_bounds, self.bounds = given, Bounds(lower, upper, found=given.found)
        return False

    def restart(self, point: Point, bounds: Bounds) -> None:
        """Goes on from a point that may be higher, since rounding can make a value too low."""
        self.point, self.bounds, self._given_bounds = point, bounds, bounds
        self.measure_model()

    def move_to(self, theta: np.ndarray) -> bool:
        """Takes a step that the caller has chosen, if it does no harm."""
        trial, gain = self._try(self.bounds.clip(theta), 0)
        if gain >= 0:
            self.point = trial
        return gain >= 0

    def _try(self, theta: np.ndarray, promised: float) -> tuple[Point, float]:
        """The point, and by how much it is lower; NaN where that is undefined, or may be rounding alone."""
        surface, point = self.surface, self.point
        trial = surface.evaluate(theta, point.mode, min(SLACK_SHARE * sqrt(promised), self._most_slack))
        gain, noise = point.value - trial.value, rounding(point.value)
        if trial.failure or (gain > -SURELY * noise and not isfinite(surface.gradient(trial).sum())):
            self._obstacles.append(trial)
            return trial, np.nan
        self._obstacles.append(None)
        if gain > 0 and surface.noise(trial) > max(QUIET, LIKELY * surface.noise(point), gain / TRUSTED_GAIN):
            return trial, np.nan
        if max(promised, abs(gain)) < SURELY * noise:
            # Gradients still tell the difference where values no longer can.
            gain = float((surface.gradient(point) + surface.gradient(trial)) @ (point.theta - theta)) / 2
        return trial, gain

    def measure_model(self, is_first: bool = False) -> None:
        self._refine(UNPROVEN)
        point = self.point
        self.surface.noise(point)  # while that needs no second solution of the inner problem
        hessian = None if point.mode.size else self.surface.exact_hessian(point.theta)
        if hessian is None or not np.isfinite(hessian).all():
            hessian = self._rough_hessian(is_first)
        self.model = convex_model((hessian + hessian.T) / 2, point.theta, next(self._floors))

    def _rough_hessian(self, is_first: bool) -> np.ndarray:
        surface, point, size = self.surface, self.point, self.point.theta.size
        theta, gradient = point.theta, surface.gradient(point)
        steps = np.minimum(DIFFERENCE * typical_size(theta), MOST_CHANGE / (np.abs(gradient) + TINY))
        signs = np.where(theta + steps < self.bounds.upper, 1, -1)
        steps = signs * np.maximum(steps, LEAST_DIFFERENCE * np.abs(theta))
        hessian, is_known = np.zeros((size, size)), np.zeros(size, bool)
        if is_first and size >= SEVERAL and point.mode.size and isinstance(surface, Evaluator):
            with np.errstate(all="ignore"):
                own, hessian = surface.profile_derivatives(point, steps)
                curvatures, left_out = hessian.diagonal(), np.abs(gradient - own) / typical_size(theta)
                is_local = curvatures * steps**2 < 1 + MOST_BEND * abs(point.value)
                is_known = is_local & (left_out < curvatures) & np.isfinite(hessian).all(axis=1)
        for k in np.flatnonzero(~is_known).tolist():
            hessian[k] = self._hessian_row(k, steps[k])
            hessian[is_known, k] = hessian[k, is_known]
        return hessian

    def _hessian_row(self, k: int, step: float) -> np.ndarray:
        """A rough forward difference, or zeros if there is none."""
        surface, point = self.surface, self.point
        gradient = surface.gradient(point)
        free_gradient = gradient[self.bounds.free(point.theta, gradient)]
        for _ in range(MOST_CUTS):
            theta = point.theta.copy()
            theta[k] += step
            moved = surface.evaluate(theta, point.mode, min(ROW_SLACK, self._most_slack))
            row = (surface.gradient(moved) - gradient) / step
            self._tick(iteration=self.iterations, objective=point.value, gradient=free_gradient)
            if isfinite(row.sum()) and abs(row[k]) * step**2 < 1 + MOST_BEND * abs(point.value):
                return row
            step /= -DIFFERENCE_CUT
        return np.zeros(gradient.size)
