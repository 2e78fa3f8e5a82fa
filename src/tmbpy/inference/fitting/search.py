"""Minimises an objective, and judges the result from its gradient and curvature."""

from functools import partial
from time import perf_counter

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.fitting.approach import approach
from tmbpy.inference.fitting.descent import Descent, on_plateau
from tmbpy.inference.fitting.diagnosis import diagnose, inner_findings, other_modes
from tmbpy.inference.fitting.edges import check_edges, inside_bounds, is_near
from tmbpy.inference.fitting.findings import Finding, named
from tmbpy.inference.fitting.seams import Seams
from tmbpy.inference.fitting.spectrum import Spectrum, convex_model
from tmbpy.inference.fitting.tolerances import FAINT, LIKELY, NO_GAIN, QUIET, SLIGHT, SURELY, rounding
from tmbpy.inference.fitting.walk import Walk, into_the_flat, out_of_noise
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import Curvature, measure_curvature, typical_size
from tmbpy.objective.escape import is_tail
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.history import Optimum
from tmbpy.objective.layout import listed

# Distances from the minimum, in standard errors.
#: Where the quasi-Newton search hands over to one Newton step.
HANDOVER = 1e-5
#: A step shorter than this is rounding.
ARRIVED = 1e-13
#: How far that step may go before the Hessian has to be measured again.
SAME_CURVATURE = 1e-4
#: How near a fit must end to have converged.
CONVERGED = 1e-3
NOISY = 30 * CONVERGED  # the most that noise in the objective can excuse
CLOSER = 100  # a search that has stopped too soon once goes this much nearer
WEAK_SHARE = 1e-2  # of the weakest eigenvalue: a longer step may change that eigenvalue

ITERATIONS, ITERATIONS_EACH = 1000, 10  # the default limit, and its growth with each parameter
PAUSE, PAUSE_EACH = 60, 8  # likewise, more than a well-scaled problem needs
MOST_RESTARTS, MOST_PAUSES = 12, 4  # each costs a Hessian
FLOOR = 1e-12  # a measured Hessian's eigenvalues are good down to this
VAST = 1e30  # no log-likelihood changes by such a factor
RUNAWAY = 100  # a pull this strong, over a parameter's own size, is no tail
PULLING = 0.2  # the least share of the largest gain for which a parameter is named


class Search:
    """Descends, measures the curvature, and goes on if that shows the descent to have stopped too soon."""

    curvature: Curvature

    def __init__(
        self,
        obj: Objective,
        evaluator: Evaluator,
        point: Point,
        bounds: Bounds,
        bar: Progress | None = None,
        hessian: np.ndarray | None = None,
    ) -> None:
        self._began, self.evaluations_before = perf_counter(), evaluator.evaluations
        if (point := inside_bounds(evaluator, point, bounds)).failure:
            raise model_error(ValueError, obj.explain(point))
        self._obj, self.evaluator = obj, evaluator
        self._tick = bar.tick if bar else lambda **status: None
        if hessian is None:
            point, model = approach(evaluator, point, bounds, self._tick)
        else:
            model = convex_model(np.asarray(hessian, dtype=float), point.theta, FLOOR)
        if not np.isfinite(evaluator.gradient(point)).all():
            raise model_error(ValueError, f"The fit cannot start. {obj.explain(point)}")
        self.descent = Descent(evaluator, point, bounds, model, self._tick)
        self._given_bounds, self.seconds = bounds, {"search": 0.0, "curvature": 0.0}

    @property
    def point(self) -> Point:
        return self.descent.point

    @property
    def bounds(self) -> Bounds:
        return self.descent.bounds

    def run(self, max_iterations: int | None = None) -> list[Finding]:
        descent, first_value = self.descent, self.point.value
        limit = ITERATIONS + ITERATIONS_EACH * self.point.theta.size
        limit = limit if max_iterations is None else max_iterations
        for restart in range(MOST_RESTARTS + 1):
            findings = self._settle(first_value, limit)
            if findings and descent.iterations >= limit:
                break
            walk = Walk(self.evaluator, self.point, self.bounds)
            findings = Seams(self._obj, walk, self.curvature.hessian, findings).findings
            may_go_on = walk.lowest is not self.point and restart < MOST_RESTARTS
            if not (may_go_on and descent.move_to(walk.lowest.theta)):
                break
            descent.measure_model()
        self.seconds["search"] = perf_counter() - self._began - self.seconds["curvature"]
        return findings

    def _settle(self, first_value: float, limit: int) -> list[Finding]:
        """Goes as far as the derivatives lead, and says what is doubtful there."""
        descent, evaluator = self.descent, self.evaluator
        # An objective that is tiny throughout is no log-likelihood, and its "standard errors" mean nothing.
        scale = min(1, np.sqrt(max(abs(first_value), 1 / VAST)))
        for restart in range(MOST_RESTARTS + 1):
            before = self.point.value
            # A long descent may be in a valley too narrow for its own rough measures of the curvature.
            pause = descent.iterations + PAUSE + PAUSE_EACH * self.point.theta.size
            pause = pause if restart < MOST_PAUSES else limit
            descent.run(HANDOVER * scale / (CLOSER if restart else 1), min(pause, limit))
            may_go_on = restart < MOST_RESTARTS and descent.iterations < limit
            if may_go_on and self._leaves_edges(~self.bounds.pinned):
                continue
            descent.point = out_of_noise(evaluator, self.point, self.bounds)
            hessian = self._measure()
            if self.point.value < -VAST * (1 + abs(first_value)):
                return self._with_inner([self._bottomless()])
            if evaluator.noise(self.point) > SLIGHT and (escape := self._obj.escape(self.point)):
                return [Finding("infinite", *escape)]
            if not np.isfinite(hessian).all():
                undefined, has_paused = ~np.isfinite(hessian).all(axis=0), pause <= descent.iterations
                if may_go_on and (has_paused or self._leaves_edges(undefined, distrust=True)):
                    continue
                return self._with_inner([self._without_curvature(hessian)])
            gradient = evaluator.gradient(self.point)
            moving = self.free() & ~on_plateau(self.point, gradient, hessian, evaluator.noise(self.point))
            spectrum = Spectrum(hessian, self.point.theta, moving)
            step, distance = spectrum.newton_step(gradient)
            helped = not restart or before - self.point.value > NO_GAIN + SURELY * rounding(before)
            if distance > min(SAME_CURVATURE, WEAK_SHARE * spectrum.weakest) and helped and may_go_on:
                descent.model = convex_model(hessian, self.point.theta, FLOOR)
                continue
            if (
                (HANDOVER if evaluator.recording.plan.has_dear_factor else ARRIVED)
                < distance
                <= SAME_CURVATURE
            ):
                descent.move_to(self.point.theta + step)
            elif CONVERGED < distance < NOISY and descent.iterations < limit:
                step, distance = self._polish(spectrum, step, distance)
            if distance > max(CONVERGED, min(LIKELY * np.sqrt(evaluator.noise(self.point)), NOISY)):
                return self._with_inner([self._stopped_short(step, distance, descent.iterations >= limit)])
            if (inside := into_the_flat(evaluator, self.point, self.bounds, spectrum)) is not self.point:
                descent.point = inside
                hessian = self._measure()
            walk = Walk(evaluator, self.point, self.bounds)
            findings = diagnose(self._obj, walk, hessian)[0]
            if walk.lowest is self.point:
                return self._with_inner(findings)
            if not (may_go_on and descent.move_to(walk.lowest.theta)):
                break
            descent.measure_model()
        if not named(findings, "infinite", "not identified"):
            findings.append(self._unfinished("The objective is lower elsewhere."))
        return self._with_inner(findings)

    def optimum(self) -> Optimum:
        """What the object is to remember, after `run`."""
        theta, hessian = self.point.theta, self.curvature.hessian
        errors = typical_size(theta)
        if np.isfinite(hessian).all() and (spectrum := Spectrum(hessian, theta)).is_positive:
            errors = np.minimum(errors, np.linalg.norm(spectrum.root, axis=1))
        given, moved = self._given_bounds, self.bounds
        lower, upper = np.where(theta == list(moved), list(moved), list(given))
        found = frozenset(np.flatnonzero(moved.at_edge(theta)).tolist())
        return Optimum(self.point, given, Bounds(lower, upper, found=found), errors, self.curvature)

    def _polish(self, spectrum: Spectrum, step: np.ndarray, distance: float) -> tuple[np.ndarray, float]:
        """Takes Newton's steps by the gradient alone, where the values are noisy. Returns the next."""
        evaluator = self.evaluator
        while distance > SAME_CURVATURE:
            trial = evaluator.evaluate(self.bounds.clip(self.point.theta + step), self.point.mode)
            next_step, left = spectrum.newton_step(evaluator.gradient(trial))
            if not (left < distance / 2 and trial.value < self.point.value + FAINT):
                break
            self.descent.point, step, distance = trial, next_step, left
        return step, distance

    def _leaves_edges(self, among: np.ndarray, distrust: bool = False) -> bool:
        """Whether a look from inside the bounds has given the descent another point from which to go on."""
        descent, theta = self.descent, self.point.theta
        if self.point.mode.size:  # a deviation has no slope at 0, so it can end there without a failed step
            descent.find_edges(is_near(np.abs(theta), theta, descent.model))
        point, bounds = check_edges(self.evaluator, self.point, self.bounds, descent.model, among, distrust)
        if has_moved := point is not self.point or bounds is not self.bounds:
            descent.restart(point, bounds)
        return has_moved

    def free(self) -> np.ndarray:
        return self.bounds.free(self.point.theta, self.evaluator.gradient(self.point))

    def _measure(self) -> np.ndarray:
        began = perf_counter()
        self.curvature = measure_curvature(self.evaluator, self.point, self.descent.model, self._tick)
        self.seconds["curvature"] += perf_counter() - began
        return self.curvature.hessian

    def _unfinished(self, text: str, parameters: list[str] | None = None) -> Finding:
        if self.evaluator.noise(self.point) > SURELY * QUIET:
            text += " Rounding swamps the objective here, as it does when a variance nears 0."
        elif obstacle := self.descent.obstacle:
            text += f" At a point tried nearby: {self._obj.explain(obstacle)}"
        return Finding("unfinished", parameters or [], text)

    def _pulling(self, step: np.ndarray) -> list[str]:
        """The parameters that account for most of the objective's change along `step`."""
        gains = np.abs(step * self.evaluator.gradient(self.point))
        return [self._obj.fixed.labels[k] for k in np.flatnonzero(gains > PULLING * gains.max())]

    def _bottomless(self) -> Finding:
        labels = self._pulling(self.point.theta)
        text = f"The objective falls without limit along {listed(labels)}. Is it a negative log-likelihood?"
        return Finding("infinite", labels, text)

    def _without_curvature(self, hessian: np.ndarray) -> Finding:
        theta, labels = self.point.theta, self._obj.fixed.labels
        outwards = self.free() & (self.evaluator.gradient(self.point) * theta < -RUNAWAY)
        if running := [labels[k] for k in np.flatnonzero(outwards)]:
            text = f"The objective falls along {listed(running)} until the arithmetic gives out, "
            return Finding("infinite", running, text + "as when a model fits its data exactly.")
        if running_off := self._running_off():
            return running_off
        undefined = [labels[k] for k in np.flatnonzero(~np.isfinite(hessian).all(axis=0))]
        return self._unfinished(f"The curvature by {listed(undefined)} is undefined here.", undefined)

    def _running_off(self) -> Finding | None:
        """A tail may overflow before the objective is level."""
        point, evaluator = self.point, self.evaluator

        def value_at(way: np.ndarray, share: float) -> float:
            return evaluator.evaluate(self.bounds.clip(point.theta + (share - 1) * way), point.mode).value

        pulls = -evaluator.gradient(point) * point.theta * self.free()
        for way in (point.theta * (pulls > PULLING * pulls.max()), point.theta * self.free()):
            if evaluator.gradient(point) @ way < 0 and is_tail(partial(value_at, way)):
                labels = self._pulling(way)
                text = f"Running to infinity: the objective falls ever more slowly along {listed(labels)}, "
                text += "until the arithmetic gives out, as under separation."
                return Finding("infinite", labels, text)
        return None

    def _stopped_short(self, step: np.ndarray, distance: float, out_of_iterations: bool) -> Finding:
        if self.descent.obstacle and (running := self._running_off()):
            return running
        labels = self._pulling(step)
        why = "The iterations ran out" if out_of_iterations else "No step lowers the objective"
        where = f"the minimum {distance:.2g} standard errors away"
        text = f"{why}, but the gradient by {listed(labels)} puts {where}."
        return self._unfinished(text, labels)

    def _with_inner(self, findings: list[Finding]) -> list[Finding]:
        inner = self._obj, self.evaluator, self.point
        return [*inner_findings(*inner), *findings, *other_modes(*inner)]
