"""`fit`: minimises an objective, and judges the result from its gradient and curvature."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.display import Displayed
from tmbpy.inference.fitting.descent import QUIET, Descent, on_plateau, rounding
from tmbpy.inference.fitting.diagnosis import Diagnosis, inner_findings, other_modes
from tmbpy.inference.fitting.edges import check_edges, inside_bounds, is_near
from tmbpy.inference.fitting.findings import Finding
from tmbpy.inference.fitting.seams import Seams
from tmbpy.inference.fitting.spectrum import Spectrum, convex_model
from tmbpy.inference.fitting.walk import SLIGHT, into_the_flat, out_of_noise
from tmbpy.inference.options import require_flags, whole_number
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import Curvature, measure_curvature, typical_size
from tmbpy.objective.escape import is_tail
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.history import Optimum
from tmbpy.objective.layout import listed

if TYPE_CHECKING:
    import pandas as pd

# Distances from the minimum, in standard errors.
#: Where the quasi-Newton search hands over to one Newton step.
HANDOVER = 3e-6
#: How far that step may go before the Hessian has to be measured again.
SAME_CURVATURE = 1e-4
#: How near a fit must end to have converged.
CONVERGED = 1e-3

MOST_RESTARTS, MOST_PAUSES = 12, 4


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed):
    model: str
    #: The estimates of the free fixed effects, labelled by `names`.
    par: np.ndarray
    names: list[str]
    #: All parameters by name and in their own shapes, with the random effects at their mode.
    parameters: dict[str, np.ndarray]
    objective: float
    aic: float
    gradient: np.ndarray
    #: The largest gradient among the parameters that no bound holds.
    max_gradient: float
    findings: list[Finding]
    iterations: int
    evaluations: int
    #: For "setup", "search" and "curvature".
    seconds: dict[str, float]

    @property
    def converged(self) -> bool:
        """Whether this is a minimum, to a thousandth of a standard error, and the only one nearby."""
        return not any(finding.is_fatal for finding in self.findings)

    @property
    def message(self) -> str:
        verdict = "Converged." if self.converged else "Not converged."
        return " ".join([verdict, *(finding.text for finding in self.findings)])

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        import pandas as pd

        heading = f"Fit of {self.model}: objective {self.objective:.4f}, AIC {self.aic:.2f}"
        effort = (
            f"{self.iterations} iterations in {sum(self.seconds.values()):.2g} s; "
            f"largest gradient {self.max_gradient:.1e}."
        )
        return [heading, self.message, effort], pd.DataFrame({"estimate": self.par}, index=self.names)


def fit(
    obj: Objective,
    start: Any = None,
    lower: Any = None,
    upper: Any = None,
    *,
    max_iterations: int | None = None,
    progress: bool = True,
) -> Fit:
    """Minimises `obj.fn`. The result becomes the object's default point.

    Args:
        start: A vector, or a dict of changes to `obj.par` by name or label. It is moved inside the bounds.
            Random effects in a dict are where the search for their mode begins.
        lower: A number, a vector, or a dict by name or label.
        upper: Likewise.
        max_iterations: By default 1000, and 10 more for each parameter.
        progress: Whether a fit that takes more than a few seconds shows its progress.
    """
    require_objective(obj, "fit")
    require_flags(progress=progress)
    if max_iterations is not None and max_iterations != np.inf:
        max_iterations = whole_number("max_iterations", max_iterations, 0)
    bounds, theta = read_bounds(obj, lower, upper), obj.first_theta(start)
    with Progress("fit", "evaluations", show=progress) as bar:
        search = Search(obj, obj.evaluator, obj.first_point(start, bounds.clip(theta)), bounds, bar)
        try:
            result = search.run(max_iterations)
        finally:
            obj.offer(search.point)  # so that Ctrl-C loses no progress
    optimum = search.optimum()
    optimum.par = result.par
    obj.adopt(optimum)
    return result


def read_bounds(obj: Objective, lower: Any, upper: Any) -> Bounds:
    def read(given: Any, default: float, what: str) -> np.ndarray:
        if isinstance(given, bool | np.bool_):
            raise TypeError(f"{what} takes a number, a vector or a dict, not {given}")
        if given is None or np.isscalar(given) or getattr(given, "shape", None) == ():
            given = [given] * obj.fixed.size
        if isinstance(given, list | tuple):
            given = [default if item is None else item for item in given]
        return obj.fixed.vector(given, np.full(obj.fixed.size, default), what)

    bounds = Bounds(read(lower, -np.inf, "lower"), read(upper, np.inf, "upper"))
    valid = (bounds.lower <= bounds.upper) & (bounds.lower < np.inf) & (bounds.upper > -np.inf)
    for k in np.flatnonzero(~valid):
        raise model_error(
            ValueError, f"No value of {obj.names[k]} lies between {bounds.lower[k]} and {bounds.upper[k]}"
        )
    return bounds


class Search:
    """Descends, measures the curvature, and goes on if that shows the descent to have stopped too soon."""

    curvature: Curvature

    def __init__(
        self, obj: Objective, evaluator: Evaluator, point: Point, bounds: Bounds, progress: Progress
    ) -> None:
        self._began, self._evaluations_before = perf_counter(), evaluator.evaluations
        if (point := inside_bounds(evaluator, point, bounds)).failure:
            raise model_error(ValueError, obj.explain(point))
        if not np.isfinite(evaluator.gradient(point)).all():
            raise model_error(ValueError, f"The fit cannot start. {obj.explain(point)}")
        self._obj, self._evaluator, self._progress = obj, evaluator, progress
        self._descent = Descent(evaluator, point, bounds, tick=progress.tick)
        self._given_bounds, self._curvature_seconds = bounds, 0.0

    @property
    def point(self) -> Point:
        return self._descent.point

    @property
    def bounds(self) -> Bounds:
        return self._descent.bounds

    def run(self, max_iterations: int | None) -> Fit:
        descent, first_value = self._descent, self.point.value
        limit = 1000 + 10 * self.point.theta.size if max_iterations is None else max_iterations
        for restart in range(MOST_RESTARTS + 1):
            findings = self._settle(first_value, limit)
            if findings and descent.iterations >= limit:
                break
            seams = Seams(
                self._obj, self._evaluator, self.point, self.curvature.hessian, self.bounds, findings
            )
            findings = seams.findings
            if (
                seams.lowest is self.point
                or restart == MOST_RESTARTS
                or not descent.move_to(seams.lowest.theta)
            ):
                break
            descent.measure_model()
        return self._result(findings)

    def _settle(self, first_value: float, limit: int) -> list[Finding]:
        """Goes as far as the derivatives lead, and says what is doubtful there."""
        descent = self._descent
        # An objective that is tiny throughout is no log-likelihood, and its "standard errors" mean nothing.
        scale = min(1, np.sqrt(max(abs(first_value), 1e-30)))
        for restart in range(MOST_RESTARTS + 1):
            before = self.point.value
            # A long descent may be in a valley too narrow for its own rough measures of the curvature.
            pause = descent.iterations + 60 + 8 * self.point.theta.size if restart < MOST_PAUSES else limit
            descent.run(HANDOVER * scale / (100 if restart else 1), min(pause, limit))
            may_go_on = restart < MOST_RESTARTS and descent.iterations < limit
            if may_go_on and self._leaves_edges():
                continue
            descent.point = out_of_noise(self._evaluator, self.point, self.bounds)
            hessian = self._measure()
            if self.point.value < -1e30 * (1 + abs(first_value)):
                return self._with_inner([self._bottomless()])
            if self._evaluator.noise(self.point) > SLIGHT and (escape := self._obj.escape(self.point)):
                return [Finding("infinite", *escape)]
            if not np.isfinite(hessian).all():
                undefined = ~np.isfinite(hessian).all(axis=0)
                if may_go_on and (
                    pause <= descent.iterations or self._leaves_edges(undefined, distrust=True)
                ):
                    continue
                return self._with_inner([self._without_curvature(hessian)])
            gradient = self._evaluator.gradient(self.point)
            moving = self._free() & ~on_plateau(
                self.point, gradient, hessian, self._evaluator.noise(self.point)
            )
            spectrum = Spectrum(hessian, self.point.theta, moving)
            step, distance = spectrum.newton_step(gradient)
            helped = not restart or before - self.point.value > 1e-9 + 100 * rounding(before)
            if distance > min(SAME_CURVATURE, 1e-2 * spectrum.weakest) and helped and may_go_on:
                descent.model = convex_model(hessian, self.point.theta, 1e-12)
                continue
            if 0 < distance <= SAME_CURVATURE:
                descent.move_to(self.point.theta + step)
            elif CONVERGED < distance < 30 * CONVERGED and descent.iterations < limit:
                step, distance = self._polish(spectrum)
            if distance > max(
                CONVERGED, min(10 * np.sqrt(self._evaluator.noise(self.point)), 30 * CONVERGED)
            ):
                return self._with_inner([self._stopped_short(step, distance, descent.iterations >= limit)])
            if (
                inside := into_the_flat(self._evaluator, self.point, self.bounds, spectrum)
            ) is not self.point:
                descent.point = inside
                hessian = self._measure()
            diagnosis = Diagnosis(self._obj, self._evaluator, self.point, hessian, self.bounds)
            if diagnosis.lowest is self.point:
                return self._with_inner(diagnosis.findings)
            if not (may_go_on and descent.move_to(diagnosis.lowest.theta)):
                break
            descent.measure_model()
        if any(finding.kind in ("infinite", "not identified") for finding in diagnosis.findings):
            return self._with_inner(diagnosis.findings)
        return self._with_inner([*diagnosis.findings, self._unfinished("The objective is lower elsewhere.")])

    def optimum(self) -> Optimum:
        """What the object is to remember, after `run`."""
        theta, hessian = self.point.theta, self.curvature.hessian
        errors = typical_size(theta)
        if np.isfinite(hessian).all() and (spectrum := Spectrum(hessian, theta)).is_positive:
            errors = np.minimum(errors, np.linalg.norm(spectrum.root, axis=1))
        given, moved = self._given_bounds, self.bounds
        lower, upper = (
            np.where(theta == ours, ours, theirs) for ours, theirs in zip(moved, given, strict=True)
        )
        found = frozenset(np.flatnonzero(moved.at_edge(theta)).tolist())
        return Optimum(self.point, given, Bounds(lower, upper, found=found), errors, self.curvature)

    def _polish(self, spectrum: Spectrum) -> tuple[np.ndarray, float]:
        """Takes Newton's steps by the gradient alone, where the values are noisy. Returns the next."""
        evaluator = self._evaluator
        step, distance = spectrum.newton_step(evaluator.gradient(self.point))
        while distance > SAME_CURVATURE:
            trial = evaluator.evaluate(self.bounds.clip(self.point.theta + step), self.point.mode)
            next_step, left = spectrum.newton_step(evaluator.gradient(trial))
            if not (left < distance / 2 and trial.value < self.point.value + SLIGHT / 10):
                break
            self._descent.point, step, distance = trial, next_step, left
        return step, distance

    def _leaves_edges(self, among: np.ndarray | bool = True, distrust: bool = False) -> bool:
        """Whether a look from inside the bounds has given the descent another point from which to go on."""
        descent, theta = self._descent, self.point.theta
        if self.point.mode.size:  # a deviation has no slope at 0, so it can end there without a failed step
            descent.find_edges(is_near(np.abs(theta), theta, descent.model))
        point, bounds = check_edges(self._evaluator, self.point, self.bounds, descent.model, among, distrust)
        if has_moved := point is not self.point or bounds is not self.bounds:
            descent.restart(point, bounds)
        return has_moved

    def _free(self) -> np.ndarray:
        return self.bounds.free(self.point.theta, self._evaluator.gradient(self.point))

    def _measure(self) -> np.ndarray:
        began = perf_counter()
        guess = self._descent.model.diagonal()
        self.curvature = measure_curvature(self._evaluator, self.point, guess, self._progress.tick)
        self._curvature_seconds += perf_counter() - began
        return self.curvature.hessian

    def _unfinished(self, text: str, parameters: list[str] | None = None) -> Finding:
        if self._evaluator.noise(self.point) > 100 * QUIET:
            text += " Rounding swamps the objective here, as it does when a variance nears 0."
        elif obstacle := self._descent.obstacle:
            text += f" At a point tried nearby: {self._obj.explain(obstacle)}"
        return Finding("unfinished", parameters or [], text)

    def _pulling(self, step: np.ndarray) -> list[str]:
        """The parameters that account for most of the objective's change along `step`."""
        gains = np.abs(step * self._evaluator.gradient(self.point))
        return [self._obj.fixed.labels[k] for k in np.flatnonzero(gains > 0.2 * gains.max())]

    def _bottomless(self) -> Finding:
        labels = self._pulling(self.point.theta)
        text = f"The objective falls without limit along {listed(labels)}. Is it a negative log-likelihood?"
        return Finding("infinite", labels, text)

    def _without_curvature(self, hessian: np.ndarray) -> Finding:
        theta, labels = self.point.theta, self._obj.fixed.labels
        outwards = self._free() & (self._evaluator.gradient(self.point) * theta < -100)
        if running := [labels[k] for k in np.flatnonzero(outwards)]:
            text = f"The objective falls along {listed(running)} until the arithmetic gives out, "
            return Finding("infinite", running, text + "as when a model fits its data exactly.")
        if running_off := self._running_off():
            return running_off
        undefined = [labels[k] for k in np.flatnonzero(~np.isfinite(hessian).all(axis=0))]
        return self._unfinished(f"The curvature by {listed(undefined)} is undefined here.", undefined)

    def _running_off(self) -> Finding | None:
        """A tail may overflow before the objective is level."""
        point, evaluator = self.point, self._evaluator

        def value_at(way: np.ndarray, share: float) -> float:
            return evaluator.evaluate(self.bounds.clip(point.theta + (share - 1) * way), point.mode).value

        pulls = -evaluator.gradient(point) * point.theta * self._free()
        for way in (point.theta * (pulls > 0.2 * pulls.max()), point.theta * self._free()):
            if evaluator.gradient(point) @ way < 0 and is_tail(partial(value_at, way)):
                labels = self._pulling(way)
                text = f"Running to infinity: the objective falls ever more slowly along {listed(labels)}, "
                return Finding(
                    "infinite", labels, text + "until the arithmetic gives out, as under separation."
                )
        return None

    def _stopped_short(self, step: np.ndarray, distance: float, out_of_iterations: bool) -> Finding:
        if self._descent.obstacle and (running := self._running_off()):
            return running
        labels = self._pulling(step)
        why = "The iterations ran out" if out_of_iterations else "No step lowers the objective"
        where = f"the minimum {distance:.2g} standard errors away"
        text = f"{why}, but the gradient by {listed(labels)} puts {where}."
        return self._unfinished(text, labels)

    def _with_inner(self, findings: list[Finding]) -> list[Finding]:
        inner = self._obj, self._evaluator, self.point
        return [*inner_findings(*inner), *findings, *other_modes(*inner)]

    def _result(self, findings: list[Finding]) -> Fit:
        obj, point = self._obj, self.point
        gradient = self._evaluator.gradient(point)
        search_seconds = perf_counter() - self._began - self._curvature_seconds
        return Fit(
            model=obj.problem.program.name,
            par=point.theta.copy(),
            names=obj.names,
            parameters=obj.layout.unpack(obj.recordings.join(point.theta, point.mode)),
            objective=point.value,
            aic=2 * point.value + 2 * (obj.marginal.fixed.size - int(self.bounds.pinned.sum())),
            gradient=gradient.copy(),
            max_gradient=float(np.abs(gradient[self._free()]).max(initial=0)),
            findings=findings,
            iterations=self._descent.iterations,
            evaluations=self._evaluator.evaluations - self._evaluations_before,
            seconds={
                "setup": obj.setup_seconds,
                "search": search_seconds,
                "curvature": self._curvature_seconds,
            },
        )
