"""Finds the maximum, where one descent is not enough."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.inference import Fit, fit
from tmbpy.objective import Objective
from tmbpy.regression.families.links import OVERSTEPPING, mean_as
from tmbpy.regression.fitting.limits import Limit, reached_limits
from tmbpy.regression.fitting.rivals import rivals
from tmbpy.regression.model.coordinates import Coordinates, Parameters
from tmbpy.regression.model.likelihood import FAR, covariance_root, step_correlation
from tmbpy.regression.model.prediction import Predictor

#: A deviation below this share of the spread of the data counts as 0.
SINGULAR = 1e-4
#: For a family with several maxima: changes to the log dispersion, and multiples of the deviations.
OTHER_STARTS = ((-1, 2), (-2, 2), (1, 0.3))
#: The parameters of an ar1 correlation of about 1 - 1e-7, with irregular and with regular gaps.
NEARLY_ONE = (16.0, 2000.0)
#: The share of the usual deviations with which a fit starts again, if it has met the edge of a link.
CAUTIOUS = 0.03
#: How often a higher maximum is itself searched for rivals.
MOST_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Maximum:
    coordinates: Coordinates
    obj: Objective
    fit: Fit
    limits: tuple[Limit, ...] = ()

    def is_singular(self) -> list[bool]:
        """For each term, whether a deviation is 0 or a correlation is at its limit."""
        coordinates, found = self.coordinates, []
        for term in coordinates.terms_data(coordinates.design.terms):
            root = covariance_root(term | {"basis": np.eye(len(term["basis"]))}, self.fit.parameters["theta"])
            is_held = term["parameters"][-1] in coordinates.held
            found.append(is_held or float(np.linalg.norm(root, -2)) < SINGULAR)
        return found


def find_maximum(coordinates: Coordinates, start: Parameters) -> Maximum:
    best = _clear_of_edges(coordinates, start)
    for shift, multiple in OTHER_STARTS if coordinates.design.family.multimodal else ():
        changes = {"beta_disp": start["beta_disp"].copy(), "theta": start["theta"] * multiple}
        changes["beta_disp"][:1] += shift
        best = _better(best, start | changes)
    best = _with_series_revived(best, start)
    for _ in range(MOST_ROUNDS):
        first = best
        for rival in rivals(first.coordinates, first.fit.parameters):
            best = _better(best, rival.start, rival.changed)
        if best is first:
            break
    return _with_limits_held(_with_correlations_held(best))


def _clear_of_edges(coordinates: Coordinates, start: Parameters) -> Maximum:
    """Under some links, the usual deviations may push the mode of a group's mean out of its range."""
    design = coordinates.design
    if not (design.terms and design.link in OVERSTEPPING.get(design.family.link, ())):
        return _with_tails_if_needed(coordinates, start)
    with suppress(ModelError):
        if (first := _with_tails_if_needed(coordinates, start)).fit.converged:
            return first
    return _with_tails_if_needed(coordinates, start | {"theta": start["theta"] * CAUTIOUS})


def _with_tails_if_needed(coordinates: Coordinates, start: Parameters) -> Maximum:
    """Without its tails a density is right or undefined, so only a fit that gets that far needs them."""
    design = coordinates.design
    if design.family.tails:
        with suppress(ModelError):
            plain = _descend(coordinates, start)
            eta = Predictor(coordinates, plain.fit.parameters).predictors()["cond"]
            if np.abs(mean_as(design.family.mean_form, design.link, eta)).max() < FAR:
                return plain
    return _descend(replace(coordinates, has_tails=True), start)


def _series(coordinates: Coordinates) -> list[dict[str, Any]]:
    return [term for term in coordinates.terms_data(coordinates.design.terms) if term["series"]]


def _with_series_revived(best: Maximum, start: Parameters) -> Maximum:
    """A series may vanish at one correlation, and yet explain something at another."""
    for term in _series(best.coordinates):
        deviation, correlation = term["parameters"]
        for other in (-1.0, 3.0):
            if abs(best.fit.parameters["theta"][deviation]) < SINGULAR:
                theta = start["theta"].copy()
                theta[correlation] = other
                best = _better(best, start | {"theta": theta})
    return best


def _with_correlations_held(best: Maximum) -> Maximum:
    """The correlation of a series that vanishes is arbitrary, and one at its limit has no curvature."""
    theta, held = best.fit.parameters["theta"].copy(), []
    for term in _series(best.coordinates):
        deviation, correlation = term["parameters"]
        is_regular, size = term["series"]["is_regular"], abs(step_correlation(term, theta))
        distance = 1 - size if is_regular else min(size, 1 - size)
        is_at_limit = distance < (1e-5 if best.fit.findings else 1e-8)
        if abs(theta[deviation]) < SINGULAR:
            theta[correlation] = 0
        elif not is_at_limit:
            continue
        elif size > 0.5:
            theta[correlation] = np.copysign(NEARLY_ONE[is_regular], theta[correlation])
        held.append(int(correlation))
    if held:
        with suppress(ModelError):
            return _descend(
                replace(best.coordinates, held=tuple(held)), best.fit.parameters | {"theta": theta}
            )
    return best


def _with_limits_held(best: Maximum) -> Maximum:
    """The verdict is then about the other parameters."""
    if limits := tuple(reached_limits(best.coordinates.design, best.obj, best.fit)):
        with suppress(ModelError):
            obj = best.coordinates.objective(best.fit.parameters)
            return Maximum(best.coordinates, obj, _fit_others(obj, [each.label for each in limits]), limits)
    return best


def _fit_others(obj: Objective, labels: list[str]) -> Fit:
    pinned = {label: obj.par[obj.names.index(label)] for label in labels}
    return fit(obj, lower=pinned, upper=pinned)


def _descend(coordinates: Coordinates, start: Parameters, changed: Any = ()) -> Maximum:
    """The rest first adapt to the `changed` entries of `theta`, which they would otherwise pull back."""
    obj = coordinates.objective(start)
    adapted = _fit_others(obj, [f"theta[{k}]" for k in changed]).par if len(changed) else None
    return Maximum(coordinates, obj, fit(obj, adapted))


def _better(best: Maximum, start: Parameters, changed: Any = ()) -> Maximum:
    """The maximum from another start, if the model is defined there and that is higher."""
    with suppress(ModelError):
        if (other := _descend(best.coordinates, start, changed)).fit.objective < best.fit.objective - 1e-6:
            return other
    return best
