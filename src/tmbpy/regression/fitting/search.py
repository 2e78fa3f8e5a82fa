"""Finds the maximum, where one descent is not enough."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.inference import Fit, SdReport, fit, sdreport
from tmbpy.objective import Objective
from tmbpy.regression.families.links import FAR, mean_as
from tmbpy.regression.fitting.rivals import rivals
from tmbpy.regression.model.coordinates import Coordinates, Parameters
from tmbpy.regression.model.marginal import Subjects
from tmbpy.regression.model.quantities import quantities

#: For a family with several maxima: changes to the log dispersion, and multiples of the deviations.
OTHER_STARTS = ((-1, 2), (-2, 2), (1, 0.3))
#: The share of the usual deviations with which a fit starts again, if it has met the edge of a link.
CAUTIOUS = 0.03
#: A fit that keeps this share of its distance from a shape's other start is clear of it.
CLEAR = 0.75
#: How often a higher maximum is itself searched for rivals.
MOST_ROUNDS = 4
#: A gain in log-likelihood that shows another maximum, and not the same one more exactly.
HIGHER = 1e-6
#: If a further step of 1 on a parameter's line changes the log-likelihood by less than `LEVEL`, all the rest
#: of the way to the limit does no more. One of the steps `BACK` must lose more than `FALL`, or else the
#: parameter is just not identified.
LEVEL, BACK, FALL = 1e-4, (4, 8, 16, 32), 1e-3


@dataclass(frozen=True, eq=False)
class Maximum:
    coordinates: Coordinates
    obj: Objective
    fit: Fit
    #: By label, a sentence on each parameter of the family that is held at its limit.
    limits: dict[str, str] = field(default_factory=dict)
    #: Anything else that the verdict must say.
    remark: str = ""

    @cached_property
    def information(self) -> np.ndarray | None:
        return self.coordinates.information(self.obj)

    @cached_property
    def report(self) -> SdReport:
        return sdreport(self.obj, self.fit.par, hessian=self.information, report_covariance=True)


def find_maximum(coordinates: Coordinates) -> Maximum:
    best, start = _clear_of_edges(coordinates), coordinates.parameters
    for shift, multiple in OTHER_STARTS if coordinates.design.family.multimodal else ():
        changes = {"beta_disp": start["beta_disp"].copy(), "theta": start["theta"] * multiple}
        changes["beta_disp"][:1] += shift
        best = _better(best, start | changes)
    best = _with_other_shapes(best, coordinates)
    for term, own, _ in coordinates.design.rows.open_slots.values():
        for other in term.other_starts(best.fit.parameters["theta"][own]):
            theta = start["theta"].copy()
            theta[own] = other
            best = _better(best, start | {"theta": theta})
    tried = set[bytes]()
    for _ in range(MOST_ROUNDS):
        first = best
        for rival, changed in rivals(first.coordinates):
            if (key := rival["theta"].tobytes()) not in tried:
                best, tried = _better(best, rival, changed), tried | {key}
        if best is first:
            break
    return _with_limits_held(_with_terms_held(best))


def with_nodes(maximum: Maximum, nodes: int, start: Coordinates | None = None, step: Any = 0) -> Maximum:
    """The maximum under another quadrature, by default from this one and a `step` on."""
    coordinates = replace(maximum.coordinates.at((start or maximum.coordinates).parameters), quadrature=nodes)
    if maximum.limits or coordinates.held:  # which another likelihood need not have
        best = _descend(replace(coordinates, held=()))
    else:
        is_sound = maximum.fit.converged and not start
        if np.any(step):
            obj, point = maximum.obj, maximum.obj.defined_point(maximum.fit.par)
            mode = point.mode + obj.curvature(point).mode_slopes @ step
            coordinates = coordinates.at(obj.layout.unpack(obj.recordings.join(point.theta + step, mode)))
        best = _sharing(maximum.obj, coordinates, maximum.obj.he(maximum.fit.par) if is_sound else None)
    return _with_limits_held(_with_terms_held(best))


def _with_other_shapes(best: Maximum, start: Coordinates) -> Maximum:
    """Another start is tried unless the fit has stayed clear of the middle between the two."""
    family, psi = start.design.family, start.parameters["psi"]
    for k, (name, each) in enumerate(family.shapes.items()):
        if name in family.other_shapes and "psi" not in start.design.options.codes:
            other = np.where(np.arange(psi.size) == k, each.place(family.other_shapes[name]), psi)
            gone = abs(best.fit.parameters["psi"][k] - other[k]) < CLEAR * abs(psi[k] - other[k])
            if gone or not best.fit.converged:
                best = _better(best, start.parameters | {"psi": other})
    return best


def _clear_of_edges(start: Coordinates) -> Maximum:
    """Under some links, the usual deviations may push the mode of a group's mean out of its range."""
    if start.design.terms and start.design.may_overstep:
        with suppress(ModelError):
            if (first := _with_tails_if_needed(start)).fit.converged:
                return first
        start = start.restarted({"theta": start.parameters["theta"] * CAUTIOUS})
    return _with_tails_if_needed(start)


def _with_tails_if_needed(start: Coordinates) -> Maximum:
    """Without its tails a density is right or undefined, so only a fit that gets that far needs them."""
    design = start.design
    if design.family.tails:
        with suppress(ModelError):
            plain = _descend(start)
            eta = plain.coordinates.predictors()["cond"]
            if np.abs(mean_as(design.family.mean_form, design.link, eta)).max() < FAR:
                return plain
    return _descend(replace(start, has_tails=bool(design.family.tails)))


def _with_terms_held(best: Maximum) -> Maximum:
    theta, values, needed = best.fit.parameters["theta"].copy(), dict[int, float](), set[int]()
    for term, own, _ in best.coordinates.design.rows.open_slots.values():
        idle = {int(own[k]): x for k, x in term.to_hold(theta[own], bool(best.fit.findings)).items()}
        values, needed = values | idle, needed | set(own).difference(idle)  # terms may share a parameter
    if held := sorted(values.keys() - needed):
        theta[held] = [values[k] for k in held]
        with suppress(ModelError):
            return _descend(replace(best.coordinates.at({"theta": theta}), held=held))
    return best


def _with_limits_held(best: Maximum) -> Maximum:
    """The verdict is then about the other parameters."""
    if limits := dict(_reached_limits(best)):
        with suppress(ModelError):
            result = _fit_others(obj := best.coordinates.objective(), limits)
            return Maximum(best.coordinates.at(result.parameters), obj, result, limits)
    return best


def _reached_limits(best: Maximum) -> Iterator[tuple[str, str]]:
    """The label of each parameter of the family along which the likelihood has levelled off, as it does for a
    negative binomial's size on Poisson counts, and a sentence on it."""
    design, obj, result = best.coordinates.design, best.obj, best.fit
    doubted = {label for finding in result.findings for label in finding.parameters}
    for each in quantities(design):
        if each.kind in ("dispersion", "shape") and each.label in doubted:
            step = 1.0 * (np.array(obj.names) == each.label)
            for end, way in zip(each.range, (-step, step), strict=True):
                falls = (obj.fn(result.par - way * k) - result.objective for k in (-1, *BACK))
                if abs(next(falls)) < LEVEL and any(fall > FALL for fall in falls):
                    limit = design.family.limiting.get(each.name)
                    value = "infinity" if end == np.inf else f"{end:g}"
                    where = f", where the family is {limit.family}" if limit and limit.value == end else ""
                    text = f"The estimate of {each.name} is at its limit of {value}{where}"
                    yield each.label, f"{text}, and has no standard error."
                    break


def _fit_others(obj: Objective, labels: Iterable[str]) -> Fit:
    pinned = {label: obj.par[obj.names.index(label)] for label in labels}
    return fit(obj, lower=pinned, upper=pinned)


def _descend(start: Coordinates, changed: Sequence[int] = ()) -> Maximum:
    """The rest first adapt to the `changed` entries of `theta`, which they would otherwise pull back."""
    obj = subjects.objective() if (subjects := Subjects.of(start)) else start.objective()
    if changed:
        return _ended(start, obj, fit(obj, _fit_others(obj, [f"theta[{k}]" for k in changed]).par))
    # Where the factor is dear, a stand-in leads the search and measures its own.
    guess = None if obj.evaluator.recording.plan.has_dear_factor else start.curvature
    return _ended(start, obj, fit(obj, hessian=guess))


def _sharing(recorded: Objective, start: Coordinates, hessian: np.ndarray | None = None) -> Maximum:
    """A descent that needs no new recording."""
    obj = recorded.with_quadrature(start.quadrature)
    return _ended(start, obj, fit(obj, start.parameters, hessian=hessian))


def _ended(start: Coordinates, obj: Objective, result: Fit) -> Maximum:
    subjects = Subjects.of(start)
    return Maximum(
        start.at(subjects.with_effects(result.parameters) if subjects else result.parameters), obj, result
    )


def _better(best: Maximum, start: Parameters, changed: Sequence[int] = ()) -> Maximum:
    """The maximum from another start, if the model is defined there and that is higher."""
    with suppress(ModelError):
        restarted = best.coordinates.restarted(start)
        other = _descend(restarted, changed) if changed else _sharing(best.obj, restarted)
        if other.fit.objective < best.fit.objective - HIGHER:
            return other
    return best
