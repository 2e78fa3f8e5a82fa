"""Finds the maximum, where one descent is not enough."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.inference import Fit, fit
from tmbpy.objective import Objective
from tmbpy.regression.families.links import mean_as
from tmbpy.regression.fitting.limits import reached_limits
from tmbpy.regression.fitting.rivals import rivals
from tmbpy.regression.model.coordinates import Coordinates, Parameters
from tmbpy.regression.model.likelihood import FAR
from tmbpy.regression.model.prediction import Predictor

#: For a family with several maxima: changes to the log dispersion, and multiples of the deviations.
OTHER_STARTS = ((-1, 2), (-2, 2), (1, 0.3))
#: The share of the usual deviations with which a fit starts again, if it has met the edge of a link.
CAUTIOUS = 0.03
#: How often a higher maximum is itself searched for rivals.
MOST_ROUNDS = 4
#: A gain in log-likelihood that shows another maximum, and not the same one more exactly.
HIGHER = 1e-6


@dataclass(frozen=True, eq=False)
class Maximum:
    coordinates: Coordinates
    obj: Objective
    fit: Fit
    #: By label, a sentence on each parameter of the family that is held at its limit.
    limits: dict[str, str] = field(default_factory=dict)


def find_maximum(coordinates: Coordinates) -> Maximum:
    start = coordinates.start()
    best = _clear_of_edges(coordinates, start)
    for shift, multiple in OTHER_STARTS if coordinates.design.family.multimodal else ():
        changes = {"beta_disp": start["beta_disp"].copy(), "theta": start["theta"] * multiple}
        changes["beta_disp"][:1] += shift
        best = _better(best, start | changes)
    best = _with_terms_revived(best, start)
    for _ in range(MOST_ROUNDS):
        first = best
        for rival, changed in rivals(first.coordinates, first.fit.parameters):
            best = _better(best, rival, changed)
        if best is first:
            break
    return _with_limits_held(_with_terms_held(best))


def _clear_of_edges(coordinates: Coordinates, start: Parameters) -> Maximum:
    """Under some links, the usual deviations may push the mode of a group's mean out of its range."""
    if coordinates.design.terms and coordinates.design.may_overstep:
        with suppress(ModelError):
            if (first := _with_tails_if_needed(coordinates, start)).fit.converged:
                return first
        start = start | {"theta": start["theta"] * CAUTIOUS}
    return _with_tails_if_needed(coordinates, start)


def _with_tails_if_needed(coordinates: Coordinates, start: Parameters) -> Maximum:
    """Without its tails a density is right or undefined, so only a fit that gets that far needs them."""
    design = coordinates.design
    if design.family.tails:
        with suppress(ModelError):
            plain = _descend(coordinates, start)
            eta = Predictor(coordinates, plain.fit.parameters).predictors()["cond"]
            if np.abs(mean_as(design.family.mean_form, design.link, eta)).max() < FAR:
                return plain
    return _descend(replace(coordinates, has_tails=bool(design.family.tails)), start)


def _with_terms_revived(best: Maximum, start: Parameters) -> Maximum:
    for term, own, _ in best.coordinates.design.rows.slots:
        for other in term.other_starts:
            if term.is_singular(best.fit.parameters["theta"][own]):
                theta = start["theta"].copy()
                theta[own] = other
                best = _better(best, start | {"theta": theta})
    return best


def _with_terms_held(best: Maximum) -> Maximum:
    theta, held = best.fit.parameters["theta"].copy(), []
    for term, own, _ in best.coordinates.design.rows.slots:
        for k, value in term.to_hold(theta[own], bool(best.fit.findings)).items():
            theta[own[k]] = value
            held.append(int(own[k]))
    if held:
        with suppress(ModelError):
            return _descend(replace(best.coordinates, held=held), best.fit.parameters | {"theta": theta})
    return best


def _with_limits_held(best: Maximum) -> Maximum:
    """The verdict is then about the other parameters."""
    if limits := dict(reached_limits(best.coordinates.design, best.obj, best.fit)):
        with suppress(ModelError):
            obj = best.coordinates.objective(best.fit.parameters)
            return Maximum(best.coordinates, obj, _fit_others(obj, limits), limits)
    return best


def _fit_others(obj: Objective, labels: Iterable[str]) -> Fit:
    pinned = {label: obj.par[obj.names.index(label)] for label in labels}
    return fit(obj, lower=pinned, upper=pinned)


def _descend(coordinates: Coordinates, start: Parameters, changed: Sequence[int] = ()) -> Maximum:
    """The rest first adapt to the `changed` entries of `theta`, which they would otherwise pull back."""
    obj = coordinates.objective(start)
    adapted = _fit_others(obj, [f"theta[{k}]" for k in changed]).par if changed else None
    return Maximum(coordinates, obj, fit(obj, adapted))


def _better(best: Maximum, start: Parameters, changed: Sequence[int] = ()) -> Maximum:
    """The maximum from another start, if the model is defined there and that is higher."""
    with suppress(ModelError):
        if (other := _descend(best.coordinates, start, changed)).fit.objective < best.fit.objective - HIGHER:
            return other
    return best
