"""Minimising while a reported value r(θ, u) is held at ψ.

If r depends on random effects, they give way too, at the cost of the joint objective's rise from their mode:

    P(ψ) = min over θ and u with r = ψ of  L(θ) + f(θ, u) − f(θ, û).

That is least at the estimate, has the curvature that `sdreport` gives, and does not depend on the scale on
which r is reported. A spring κ (r − t)² / 2 holds r, and its anchor t moves until r is ψ.
"""

from dataclasses import dataclass, replace
from math import inf, isfinite, nan

import numpy as np

from tmbpy._core import Failure, Plan, Workspace
from tmbpy.errors import ModelError
from tmbpy.inference.fitting.descent import Descent
from tmbpy.inference.profiles.constraint import ITERATIONS, ITERATIONS_EACH, TOLERANCE, Constraint
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.recording import Recording

#: The spring is this many times as stiff as the profile, and grows by the second where r lags.
STIFFNESS, GROWTH = 30, 30
#: r is near enough within this share of the spring's own deviation.
HELD = 3e-3
#: A value that does not follow a spring grown so many times has reached the end of its range.
MOST_GROWTHS, MOST_PULLS = 5, 30
LAGGING = 0.3  # the share of its gap that r may keep after a pull
MOST_RECORDINGS = 5  # that are tried in turn for one point, where a template branches


class _Spring:
    """The objective with the spring, as a surface for a descent."""

    def __init__(self, evaluator: Evaluator, place: int, is_random: bool) -> None:
        self._evaluator, self._place, self._is_random = evaluator, place, is_random
        self._workspaces: dict[Recording, Workspace] = {}
        self.stiffness = self.anchor = nan
        #: At the last point that did not fail: r, and the random effects that gave it.
        self.value, self._effects = nan, np.empty(0)

    def evaluate(self, theta: np.ndarray, start: np.ndarray, slack: float = 0) -> Point:
        evaluator, recordings = self._evaluator, self._evaluator.recordings
        if (free := evaluator.evaluate(theta, start)).failure:
            return free
        point = replace(free, gradient=evaluator.gradient(free), noise=evaluator.noise(free))
        x = recordings.join(theta, free.mode)
        try:
            if self._is_random:
                (before, slopes_before), x = evaluator.joint(x), self._pulled(theta, free.mode)
                after, slopes_after = evaluator.joint(x)
                point.value += after - before
                point.gradient = point.gradient + (slopes_after - slopes_before)[recordings.fixed]
            evaluator.select(x)
        except ModelError as error:
            return Point(theta, nan, free.mode, ModelError(str(error)))
        values = evaluator.workspace.report_values(x)
        if not isfinite(stretch := values[self._place] - self.anchor):
            return Point(theta, nan, free.mode, Failure.NOT_FINITE)
        slopes = evaluator.workspace.report_gradient(x, np.eye(1, values.size, self._place)[0])
        point.value += self.stiffness * stretch**2 / 2
        point.gradient = point.gradient + self.stiffness * stretch * slopes[recordings.fixed]
        self.value, self._effects = float(values[self._place]), x[recordings.random]
        return point

    def _pulled(self, theta: np.ndarray, mode: np.ndarray) -> np.ndarray:
        """All parameters, with the random effects where the joint objective and the spring balance."""
        evaluator, recordings = self._evaluator, self._evaluator.recordings
        x = recordings.join(theta, self._effects if self._effects.size else mode)
        for _ in range(MOST_RECORDINGS):
            if (recording := evaluator.select(x)) not in self._workspaces:
                centres = np.where(np.arange(recording.reports.size) == self._place, 0, nan)
                plan = Plan.with_squared_reports(recordings.model.record(x), centres)
                self._workspaces[recording] = recordings.with_quadrature(1).workspace(plan)
            workspace, extended = self._workspaces[recording], np.r_[theta, self.stiffness, self.anchor]
            if not any(
                isfinite(workspace.laplace(extended, start)) for start in (x[recordings.random], mode)
            ):
                break
            if evaluator.select(x := recordings.join(theta, workspace.mode)) is recording:
                return x
        raise ModelError("The random effects have no mode at this value of what is reported")

    def gradient(self, point: Point) -> np.ndarray:
        return np.full(point.theta.size, nan) if point.gradient is None else point.gradient

    def noise(self, point: Point) -> float:
        return inf if point.noise is None and point.mode.size else point.noise or 0.0

    def exact_hessian(self, x: np.ndarray) -> np.ndarray:
        return np.full((x.size, x.size), nan)  # so the descent takes differences


@dataclass(frozen=True)
class Held:
    """A constrained minimum. It falls short of ψ if r can go no further than `position`."""

    point: Point
    position: float
    value: float
    slope: float
    is_at_limit: bool


@dataclass(frozen=True)
class ReportConstraint(Constraint):
    """Its `weights` are 0, so that all the fixed effects are left free."""

    #: Among the reported values.
    place: int
    #: Whether r depends on random effects.
    is_random: bool

    def furthest(self, sign: int) -> float:
        return sign * inf

    def hold(
        self, evaluator: Evaluator, start: Point, position: float, slope: float, curvature: float
    ) -> Held | None:
        """`slope` and `curvature` are guesses at those of the profile. None where it is undefined."""
        spring = _Spring(evaluator, self.place, self.is_random)
        spring.stiffness, point, model, gap, growths = STIFFNESS * curvature, start, None, inf, 0
        for _ in range(MOST_PULLS):
            spring.anchor = position + slope / spring.stiffness
            point = spring.evaluate(point.theta, point.mode)
            if not isfinite(spring.gradient(point).sum()):
                return None
            point, model = self.minimise(spring, point, model)  # type: ignore[arg-type]
            spring.evaluate(point.theta, point.mode)
            stretch, last_gap, gap = spring.anchor - spring.value, gap, position - spring.value
            slope, value = spring.stiffness * stretch, point.value - spring.stiffness * stretch**2 / 2
            if spring.stiffness * gap**2 < HELD**2:
                return Held(point, position, value + slope * gap, slope, False)
            if abs(gap) > LAGGING * abs(last_gap):
                if (growths := growths + 1) > MOST_GROWTHS:
                    return Held(point, spring.value, value, nan, True)
                spring.stiffness, model = GROWTH * spring.stiffness, None
        return None

    def _descend(
        self, evaluator: Evaluator, point: Point, model: np.ndarray | None
    ) -> tuple[Point, np.ndarray]:
        descent = Descent(evaluator, point, self.bounds, model)
        descent.run(TOLERANCE, ITERATIONS + ITERATIONS_EACH * point.theta.size)
        return descent.point, descent.model
