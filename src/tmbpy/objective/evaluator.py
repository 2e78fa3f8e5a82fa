"""Evaluates an objective for one thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf, isclose, isfinite, nan, sqrt
from typing import Any, cast

import numpy as np

from tmbpy._core import Failure, Plan, Workspace
from tmbpy.errors import ModelError
from tmbpy.objective.recording import Recording, Recordings

#: Each change may need a new recording, and a search that needs more is going round in circles.
MOST_BRANCH_CHANGES = 50
#: A step on a recording without a minimum can be a million times too long. Each cut leaves a quarter of it.
MOST_SHORTENINGS = 20
#: Two recordings whose values are this close, relatively, join smoothly: only rounding chooses between them.
SAME_VALUE = 1e-10
#: A central difference of the joint gradient over this many standard deviations is right to eight digits.
PROFILE_STEP = 1e-4
#: Says that a point is near the last, but gives nothing away.
NO_SLACK = 1e-300


class NoBranchHolds:
    """The failure of a search whose mode lies where the model changes sides."""


@dataclass(eq=False, slots=True)
class Point:
    """The objective at fixed effects `theta`. Nobody changes its arrays."""

    theta: np.ndarray
    value: float
    #: The random effects where the inner problem ended.
    mode: np.ndarray
    #: An error gives its own reason, as when the model raises on a branch that it takes only here.
    failure: Failure | NoBranchHolds | ModelError | None = None
    failed_effect: int = -1
    #: The evaluator fills these in when they are first needed.
    gradient: np.ndarray | None = None
    noise: float | None = None
    #: How far the search ended from the mode, in standard deviations.
    shortfall: float = 0.0
    #: Whether that is beyond the tolerance, or a branch was taken on trust, as only a `slack` allows.
    is_rough: bool = False


class Evaluator:
    has_exact_gradient = True

    def __init__(self, recordings: Recordings) -> None:
        self.recordings = recordings
        self.recording = recordings.kept[0]
        self.workspace = recordings.workspace(self.recording.plan)
        self._workspaces = {self.recording: self.workspace}
        #: The point whose mode and factor the workspace holds.
        self._held: Point | None = None
        self.evaluations = 0
        #: The last point at which no kink or jump was found, so that `sdreport` need not look again.
        self.smooth_at: Point | None = None
        #: Likewise, what was last diagnosed, and the outcome.
        self.diagnosed: tuple[Any, ...] | None = None
        #: A point on the way to the last minimum, whose exact gradient can check the curvature of a stand-in.
        self.witness: Point | None = None
        self._is_trusting = False

    def evaluate(self, theta: np.ndarray, start: np.ndarray, slack: float = 0) -> Point:
        """Solves the inner problem from `start`.

        A `slack` says that `theta` is near the last point, and lets the search end so many standard
        deviations from the mode. The gradient is then off by less than that, and the value by its square.
        """
        self.evaluations += 1
        self._held = None
        point = (self._follow_branches if self.recording.has_branches else self._solve)(theta, start, slack)
        self._held = point
        return point

    @contextmanager
    def trusting(self) -> Iterator[None]:
        """For a look around a proven point. Branches of kinds that never mattered are taken not to."""
        before, self._is_trusting = self._is_trusting, True
        try:
            yield
        finally:
            self._is_trusting = before

    def forget(self) -> None:
        """Keeps earlier points from steering the next search for the mode."""
        for workspace in self._workspaces.values():
            workspace.forget()

    def gradient(self, point: Point) -> np.ndarray:
        """NaN where the objective is undefined."""
        if point.gradient is None:
            failed = point.failure or not self._return_to(point)
            held, self._held = self._held, None  # Ctrl-C may leave a quadrature away from the mode
            point.gradient = np.full(point.theta.size, nan) if failed else self.workspace.gradient()
            self._held = held
        return point.gradient

    def at(self, point: Point) -> Workspace:
        """The workspace, holding the mode and factor of a point that did not fail, and its reports."""
        if self.recording.has_branches:
            self.select(self.recordings.join(point.theta, point.mode))
        if not self._return_to(point):
            raise ModelError("The inner problem fails when it is started again from its own mode")
        return self.workspace

    def profile_derivatives(self, point: Point, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient without its log determinant, and by rows its forward differences. They may be NaN."""
        size = steps.size
        if not (self.has_exact_gradient and self._return_to(point)):
            return np.full(size, nan), np.full((size, size), nan)
        self._held = None
        self.evaluations += size
        own, *others = map(self.workspace.profile_gradient, [point.theta, *(point.theta + np.diag(steps))])
        return own, (others - own) / steps[:, None]

    def inflations(self, point: Point) -> np.ndarray:
        """Each random effect's variance over its variance given the others. It magnifies rounding as much."""
        if not point.mode.size:
            return np.empty(0)
        return self.at(point).curvatures() * self.workspace.mode_variances()

    def report_variances(self, point: Point) -> np.ndarray:
        """Given the fixed effects. Values that share much, as running sums do, get a plan of their own."""
        if (variances := self.at(point).report_variances(persist=False)) is not None:
            return variances
        recordings, x = self.recordings, self.recordings.join(point.theta, point.mode)
        values = self.workspace.report_values(x)
        with suppress(ModelError, MemoryError):  # their covariance is dense
            plan = Plan.with_squared_reports(recordings.model.record(x), values)
            squared = recordings.with_quadrature(1).workspace(plan)
            variances, is_finite = np.zeros(values.size), np.isfinite(values)
            if isfinite(squared.laplace(np.r_[point.theta, variances[is_finite], 0], point.mode)):
                variances[is_finite] = 2 * squared.gradient()[point.theta.size : -1]
                if np.isfinite(variances).all():
                    return np.maximum(variances, 0)
        return cast(np.ndarray, self.workspace.report_variances())

    def noise(self, point: Point) -> float:
        """The objective's rounding error. It has no limit as a variance nears 0, or a correlation 1."""
        if not point.mode.size:
            return 0.0
        if point.noise is None:
            point.noise = self.workspace.noise() if self._return_to(point) else inf
        return point.noise

    def joint(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        self._held = None
        self.select(x, with_reports=False)
        return self.workspace.joint(x)

    def exact_hessian(self, x: np.ndarray) -> np.ndarray:
        self._held = None
        self.select(x, with_reports=False)
        return self.workspace.hessian(x)

    def select(self, x: np.ndarray, with_reports: bool = True) -> Recording:
        """Changes to a recording that has the model's formula at `x`."""
        if not self._serves(x, with_reports):
            self._held, route = None, self.recordings.route_at(x)
            kept = self.recordings.kept
            self._workspaces = {key: value for key, value in self._workspaces.items() if key in kept}
            serving = (recording for recording in kept if recording.serves(route, with_reports))
            recording = next(serving, None) or self.recordings.add(x, route)
            self.recording, self.workspace = recording, self._workspace_for(recording)
        return self.recording

    def _serves(self, x: np.ndarray, with_reports: bool = False) -> bool:
        if not (turns := self._turns(x)) or (self._is_trusting and self._are_idle(turns)):
            return True
        if serves := self.recording.serves(self.recordings.route_at(x), with_reports):
            self.recordings.idle_kinds |= turns
        return serves

    def _turns(self, x: np.ndarray) -> set[int]:
        return route.turns(x) if (route := self.recording.route) else set()

    def _seems_to_serve(self, theta: np.ndarray, u: np.ndarray) -> bool:
        """A guess that needs no run of the model: all that has turned is of kinds that never mattered."""
        return self._are_idle(self._turns(self.recordings.join(theta, u)))

    def _are_idle(self, turns: set[int]) -> bool:
        return not self.recordings.has_forked and turns <= self.recordings.idle_kinds

    def _workspace_for(self, recording: Recording) -> Workspace:
        if recording not in self._workspaces:
            self._workspaces[recording] = self.recordings.workspace(recording.plan)
        return self._workspaces[recording]

    def _return_to(self, point: Point) -> bool:
        if self._held is not point:
            if Evaluator.evaluate(self, point.theta, point.mode).failure:
                return False
            self._held = point
        return True

    def _solve(self, theta: np.ndarray, start: np.ndarray, slack: float = 0) -> Point:
        workspace = self.workspace
        value = workspace.laplace(theta, start, slack)
        if isfinite(value):
            return Point(
                theta, value, workspace.mode, shortfall=workspace.shortfall, is_rough=workspace.is_short
            )
        failure = workspace.failure or Failure.NOT_FINITE
        return Point(theta, value, workspace.mode, failure, workspace.failed_effect)

    def _follow_branches(self, theta: np.ndarray, u: np.ndarray, slack: float) -> Point:
        try:
            point = self._guess_branches(theta, u, slack) or self._change_branches(theta, u)
            if point is None:
                point = self._change_branches(theta, self._descend(theta, u))
        except ModelError as error:
            return Point(
                theta, nan, u, ModelError(str(error))
            )  # without its traceback, which holds large frames
        return point or Point(theta, nan, u, NoBranchHolds())

    def _guess_branches(self, theta: np.ndarray, u: np.ndarray, slack: float) -> Point | None:
        """Solves as if there were no branches, while none has mattered. Only a rough point goes unproven."""
        recordings = self.recordings
        if recordings.has_forked or not (recordings.idle_kinds or self._seems_to_serve(theta, u)):
            return None
        point = self._solve(theta, u, slack)
        if slack > NO_SLACK and recordings.idle_kinds and self._seems_to_serve(theta, point.mode):
            point.is_rough = True
            return point
        return point if self._stands(point) else None

    def _stands(self, point: Point) -> bool:
        """Whether the recording has the model's formula where the search for the mode has ended."""
        x = self.recordings.join(point.theta, point.mode)
        if point.failure:  # it may have gone anywhere
            with suppress(ModelError):
                return self._serves(x) if np.isfinite(x).all() else not self._turns(x)
            return False
        return self._serves(x)

    def _change_branches(self, theta: np.ndarray, u: np.ndarray) -> Point | None:
        """Solves again until the branches that were recorded are those taken at the mode, if ever."""
        tried: dict[Recording, float] = {}
        while len(tried) < MOST_BRANCH_CHANGES:
            recording = self.select(self.recordings.join(theta, u), with_reports=False)
            point = self._solve(theta, u)
            if self._stands(point):
                return point
            if point.failure:
                return None
            if recording in tried:
                *_, last = tried.values()
                return point if isclose(point.value, last, rel_tol=SAME_VALUE, abs_tol=SAME_VALUE) else None
            tried[recording], u = point.value, point.mode
        return None

    def _descend(self, theta: np.ndarray, u: np.ndarray) -> np.ndarray:
        """A start near the mode, for when a recording leads astray beyond the branches that it took.

        Each Newton step uses a recording with the model's value where it begins, and is cut until that falls.
        """
        recordings = self.recordings

        def value_at(u: np.ndarray) -> float:
            return recordings.model.run(recordings.join(theta, u)[: recordings.model_size]).value

        value, stepper = value_at(u), None
        for _ in range(MOST_BRANCH_CHANGES):
            x = recordings.join(theta, u)
            if not (stepper and isclose(stepper.joint(x)[0], value, rel_tol=SAME_VALUE)):
                plan = self.select(x, with_reports=False).plan
                stepper = recordings.workspace(plan, iterations=0)  # it takes one step more
            stepper.forget()
            stepper.laplace(theta, u)
            for trial in (u + (stepper.mode - u) / 4**k for k in range(MOST_SHORTENINGS)):
                if (lower := value_at(trial)) < value:
                    u, value = trial, lower
                    break
            else:
                break
        return u


class ProfilingEvaluator(Evaluator):
    """For `profile=`: the inner problem also optimises some fixed effects b, which are not integrated out.

    The objective is L(θ, b̂(θ)), where L is the Laplace approximation over the true random effects, and b̂ is
    part of the joint mode. `Point.mode` and the workspace cover b as well.
    """

    has_exact_gradient = False

    def __init__(self, recordings: Recordings, marginal: Recordings) -> None:
        super().__init__(recordings)
        self._marginal = Evaluator(marginal)
        self._last: tuple[Point, Point] | None = None

    def evaluate(self, theta: np.ndarray, start: np.ndarray, slack: float = 0) -> Point:
        point = super().evaluate(theta, start, min(slack, NO_SLACK))
        if not point.failure:
            marginal = self._marginal_point(point)
            point.value, point.failure = marginal.value, marginal.failure
        return point

    def gradient(self, point: Point) -> np.ndarray:
        if point.gradient is None and not point.failure:
            ours, marginal = self.recordings, self._marginal.recordings
            slope = np.zeros(ours.is_random.size)
            slope[marginal.fixed] = self._marginal.gradient(self._marginal_point(point))
            # The mode moves by −H⁻¹ ∂²f/∂u∂θ, so the chain rule needs one product with the joint Hessian.
            pull = self.at(point).solve(slope[ours.random])
            self.noise(point)  # while the workspace still holds the point
            gradient = slope[ours.fixed]
            if (length := sqrt(abs(pull @ slope[ours.random]))) > 0:
                step = PROFILE_STEP / length
                ahead = self.joint(ours.join(point.theta, point.mode + step * pull))[1]
                behind = self.joint(ours.join(point.theta, point.mode - step * pull))[1]
                gradient -= (ahead - behind)[ours.fixed] / (2 * step)
            point.gradient = gradient
        return super().gradient(point)

    def _marginal_point(self, point: Point) -> Point:
        if self._last is None or self._last[0] is not point:
            x, marginal = self.recordings.join(point.theta, point.mode), self._marginal.recordings
            self._last = point, self._marginal.evaluate(x[marginal.fixed], x[marginal.random])
        return self._last[1]
