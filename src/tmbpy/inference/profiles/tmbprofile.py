"""`tmbprofile` and `tmbroot`: what to profile, and where each profile starts."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from math import inf, sqrt
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.fitting.diagnosis import Diagnosis
from tmbpy.inference.fitting.fit import fit
from tmbpy.inference.fitting.search import CONVERGED, Search
from tmbpy.inference.fitting.spectrum import Spectrum, convex_model
from tmbpy.inference.fitting.walk import Walk
from tmbpy.inference.profiles.constraint import Constraint
from tmbpy.inference.profiles.profile import Profile, Profiles, root_for
from tmbpy.inference.profiles.reported import ReportConstraint
from tmbpy.inference.profiles.tracing import Node, Side, trace
from tmbpy.inference.progress import Progress
from tmbpy.inference.tasks import Failed, run_tasks
from tmbpy.inference.uncertainty.draws import finite_curvature
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size
from tmbpy.objective.evaluator import Point
from tmbpy.objective.layout import unknown_name

# In the root of twice the rise: how far a profile goes at first (a 99% interval), and in what strides.
GOAL, STRIDE = 2.6, 0.25
LONG_STRIDE = 1.1  # for an interval alone: two of them pass the end of a 95% one
FLOOR = 1e-10  # of the scaled eigenvalues, which gives a flat direction a finite error

#: Weights of the fixed effects, or a place among the reported values.
Target = np.ndarray | int


def tmbprofile(
    obj: Objective,
    name_or_index: str | int | Sequence[str | int] | None = None,
    lincomb: Any = None,
    *,
    range: tuple[float, float] | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Any:
    """Profiles the objective about the last fit, within its bounds. An object without a fit is fitted first.

    Args:
        name_or_index: A label or position in `obj.par`, or the label of a value given to `adreport`, for a
            `Profile`. A list of them, the name of an array, or nothing at all gives `Profiles`. With
            `lincomb` it is only a title.
        lincomb: Weights of the fixed effects, as a vector or a dict by name or label.
        range: The values to cover, in place of a 99% interval.
        executor: Runs each side of each profile as a task.
    """
    targets, single = _targets(obj, name_or_index, lincomb)
    ends = np.array((-inf, inf) if range is None else range, dtype=float).ravel().tolist()
    if not (len(ends) == 2 and ends[0] < ends[1]):
        raise ValueError(f"range must be (lower, upper), not {range!r}")
    jobs = [
        (side, GOAL if abs(end) == inf else inf, STRIDE, end)
        for sides in _first_sides(obj, list(targets.values()), progress)
        for side, end in zip(sides, ends, strict=True)
    ]
    traced = iter(run_tasks(trace, obj, jobs, executor, Progress("profile", "sides", len(jobs), progress)))
    profiles = Profiles()
    for label, left, right in zip(targets, traced, traced, strict=True):
        if isinstance(left, Side) and isinstance(right, Side):
            profiles[label] = Profile(obj, label, (left, right), STRIDE)
        else:
            profiles.failures[label] = next(side for side in (left, right) if isinstance(side, Failed))
    if profiles.failures and not profiles:
        raise next(iter(profiles.failures.values())).error
    return next(iter(profiles.values())) if single else profiles


def tmbroot(
    obj: Objective, name_or_index: str | int | None = None, lincomb: Any = None, level: float = 0.95
) -> tuple[float, float]:
    """The interval of `tmbprofile(...).confint(level)` alone, from fewer fits."""
    targets, single = _targets(obj, name_or_index, lincomb)
    if not single:
        raise ValueError(f"tmbroot takes one parameter, such as {next(iter(targets), 'beta[0]')!r}")
    root = root_for(level)
    (sides,) = _first_sides(obj, list(targets.values()), progress=True)
    traced = [trace(obj, side, root, LONG_STRIDE, side.sign * inf) for side in sides]
    return Profile(obj, next(iter(targets)), traced, LONG_STRIDE).confint(level)


def _targets(obj: Objective, chosen: Any, lincomb: Any) -> tuple[dict[str, Target], bool]:
    """What to profile, by label, and whether the user has asked for just one."""
    require_objective(obj, "A profile")
    size, labels = obj.fixed.size, obj.fixed.labels
    if lincomb is not None:
        if not isinstance(chosen, str | None):
            raise TypeError(f"With lincomb, the second argument can only be a title, not {chosen!r}")
        weights = obj.fixed.weights(lincomb, "lincomb")
        if not (weights.any() and np.isfinite(weights).all()):
            raise model_error(ValueError, "lincomb must be finite, and not all zero")
        terms = " ".join(f"{weights[k]:+g} {labels[k]}" for k in np.flatnonzero(weights))
        return {chosen if isinstance(chosen, str) else terms.lstrip("+"): weights}, True
    single = np.isscalar(chosen)
    targets, reports = dict[str, Target](), obj.evaluator.recording.reports
    for item in [chosen] if single else labels if chosen is None else chosen:
        places = []
        if isinstance(item, str) and reports.has(item) and not obj.fixed.has(item):
            targets |= {reports.labels[k]: k for k in reports.places(item, "The profile").tolist()}
        elif isinstance(item, str):
            if reports.size and not obj.layout.has(item):
                known = [*obj.fixed.blocks, *reports.blocks]
                raise unknown_name(item, known, "The profile", "a fixed effect or an adreported value")
            found = obj.fixed.places(item, "The profile")
            if not (found >= 0).any():
                raise model_error(ValueError, f"{item} has no free entry to profile")
            places += np.unique(found[found >= 0]).tolist()
        elif isinstance(item, bool) or not isinstance(item, int | np.integer):
            raise model_error(TypeError, f"A parameter is chosen by its name or position, not by {item!r}")
        elif -size <= item < size:
            places.append(int(item) % size)
        else:
            raise model_error(IndexError, f"There is no parameter {item}: the {size} of obj.par count from 0")
        targets |= {labels[k]: np.eye(1, size, k)[0] for k in places}
    return targets, single and len(targets) == 1


def _minimum(obj: Objective, progress: bool) -> tuple[Point, np.ndarray, Bounds]:
    """Where rises are measured from, with Hessian and bounds. A fit that stopped short is carried on."""
    if obj.fitted is None:
        fit(obj, obj.theta(None), progress=progress)
    point, bounds = obj.defined_point(None), obj.bounds
    hessian, gradient = finite_curvature(obj, point, progress).hessian, obj.evaluator.gradient(point)
    spectrum = Spectrum(hessian, point.theta, bounds.free(point.theta, gradient))
    if spectrum.falling.size or spectrum.newton_step(gradient)[1] > CONVERGED:
        with Progress("fit", show=progress) as bar:
            (search := Search(obj, obj.evaluator, point, bounds, bar)).run()
        if np.isfinite(search.curvature.hessian).all():
            return search.point, search.curvature.hessian, search.bounds
    return point, hessian, bounds


def _linearised(obj: Objective, point: Point, place: int) -> tuple[float, np.ndarray, float]:
    """A reported value, its slopes by the fixed effects along the mode, and its variance given those."""
    recordings, mode_slopes = obj.recordings, obj.curvature(point).mode_slopes
    x, workspace = recordings.join(point.theta, point.mode), obj.evaluator.at(point)
    values = workspace.report_values(x)
    slopes = workspace.report_gradient(x, np.eye(1, values.size, place)[0])
    if not (slopes.any() and np.isfinite(values[place] + slopes.sum())):
        label = obj.evaluator.recording.reports.labels[place]
        raise model_error(ValueError, f"{label} has no profile: at the estimate it has no finite slope but 0")
    by_effects = slopes[recordings.random]
    weights = slopes[recordings.fixed] + by_effects @ mode_slopes
    return float(values[place]), weights, float(by_effects @ workspace.solve(by_effects))


def _first_sides(obj: Objective, targets: Sequence[Target], progress: bool) -> list[tuple[Side, Side]]:
    """Both sides of each profile, holding just the estimate."""
    point, hessian, bounds = _minimum(obj, progress)
    theta = point.theta
    off_plateau = Diagnosis(obj, Walk(obj.evaluator, point, bounds), hessian).off_plateau
    model = convex_model(hessian, theta, FLOOR)
    scales = model.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(model * np.outer(scales, scales))
    root = scales[:, None] * vectors / np.sqrt(np.maximum(values, FLOOR))
    pairs = []
    for target in targets:
        shared = bounds, scales, off_plateau != theta, off_plateau, obj.par
        if isinstance(target, int):
            position, weights, given_theta = _linearised(obj, point, target)
            constraint: Constraint = ReportConstraint(0 * theta, *shared, target, given_theta > 0)
            centre = Node(theta, position, point.value, 0.0)
        else:
            constraint, weights, given_theta = Constraint(target, *shared), target, 0.0
            centre = Node(theta, float(weights @ theta), point.value, constraint.slope(obj.evaluator, point))
        variance = (whitened := weights @ root) @ whitened + given_theta
        scale = min(sqrt(variance), float(np.abs(weights) @ typical_size(theta)) + sqrt(given_theta))
        noise, tangent = obj.evaluator.noise(point), root @ whitened / variance
        side = Side(constraint, 1, scale, (centre,), noise, model, tangent, point.mode)
        pairs.append((replace(side, sign=-1), side))
    return pairs
