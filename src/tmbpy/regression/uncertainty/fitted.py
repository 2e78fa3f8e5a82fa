"""A maximum with the uncertainty of its parameters, on which all that follows a fit is built."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.objective import Objective
from tmbpy.objective.layout import Layout
from tmbpy.regression.families.links import MEANS
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.fitting.rowwise import RowLikelihood
from tmbpy.regression.model import likelihood
from tmbpy.regression.model.coordinates import Coordinates, Parameters
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.model.quantities import quantities
from tmbpy.regression.model.scales import Scale, response_scale

#: Of a difference by the parameters, in standard errors.
STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Spread:
    """The parameters, in the coordinates of the fit. Each array has a row for each of their entries."""

    #: By name, a root of their joint covariance. Under `reml` that of `beta` is what follows the variances.
    roots: Parameters
    #: By name, a column of zeros and ones for each value that the fit was free to choose.
    free: Parameters

    @classmethod
    def of(cls, obj: Objective, information: np.ndarray | None) -> Self:
        root = (
            _outer_root(obj) if information is None else Spectrum(information, obj.par, obj.par < np.inf).root
        )
        roots = {name: _rows(obj.fixed, name, root) for name in obj.fixed.blocks}
        if "beta" in obj.effects.blocks:
            roots["beta"] = _rows(obj.effects, "beta", obj.curvature(obj.point(None)).mode_slopes) @ root
        places = {name: obj.layout.blocks[name].positions for name in roots}
        free = {name: 1.0 * (each[:, None] == np.unique(each[each >= 0])) for name, each in places.items()}
        return cls(roots, free)


def _outer_root(obj: Objective) -> np.ndarray:
    point = obj.defined_point(None)
    curvature = obj.curvature(point)
    is_free = obj.bounds.can_vary(point.theta, obj.evaluator.gradient(point), curvature.hessian)
    hessian = np.nan_to_num(curvature.hessian, nan=0, posinf=0, neginf=0)
    return Spectrum(hessian, point.theta, is_free).root


def _rows(layout: Layout, name: str, matrix: np.ndarray) -> np.ndarray:
    """Those of one array, with zeros for the entries that are held."""
    places = layout.blocks[name].positions
    rows = np.zeros((places.size, matrix.shape[1]))
    rows[places >= 0] = matrix[places[places >= 0]]
    return rows


class Fitted:
    def __init__(self, coordinates: Coordinates, outcome: Outcome, spread: Spread | None = None) -> None:
        """Without the `spread` that the search has found, it is measured when it is first needed."""
        self.design, self.reml = coordinates.design, coordinates.reml
        self._coordinates, self._outcome = coordinates, outcome
        #: The methods for degrees of freedom that have been set up, by name.
        self._methods: dict[str, Any] = {}
        if spread is not None:
            self._spread = spread

    @cached_property
    def _spread(self) -> Spread:
        (obj := self._coordinates.objective()).fn(obj.par)
        return Spread.of(obj, self._coordinates.information(obj))

    @cached_property
    def _joint_roots(self) -> Parameters:
        """Like `Spread.roots`, but whole for what the fit integrates out of the mean: `beta`, and smooths."""
        is_kept = {"beta": np.full(self._coordinates.parameters["beta"].size, self.reml)}
        is_kept["u"] = of_smooths(self.design)
        if not any(each.any() for each in is_kept.values()):
            return self._spread.roots
        (obj := self._coordinates.objective()).fn(obj.par)
        inner, point = obj.effects.blocks, obj.defined_point(None)
        places = np.unique(np.concatenate([inner[name].positions[is_kept[name]] for name in inner]))
        places, workspace = places[places >= 0], obj.evaluator.at(point)
        columns = np.column_stack([workspace.solve(np.arange(point.mode.size) == k) for k in places])
        given = np.linalg.solve(np.linalg.cholesky(columns[places]), columns.T).T
        outer = _outer_root(obj)
        whole = np.hstack([obj.curvature(point).mode_slopes @ outer, given])
        outer = np.pad(outer, [(0, 0), (0, places.size)])
        roots = {name: _rows(obj.fixed, name, outer) for name in obj.fixed.blocks}
        return roots | {name: _rows(obj.effects, name, whole) for name in inner}

    def _coefficients_of(self, part: str) -> np.ndarray:
        return self._coordinates.in_data_units().parameters[PARAMETERS[part]]

    @cached_property
    def _scale(self) -> Scale:
        return response_scale(self.design)

    @property
    def _doubt(self) -> str:
        """A note for any table that rests on the fit."""
        return "" if self._outcome.converged else self._outcome.message


def quantity_values(here: Coordinates) -> np.ndarray:
    """Those of the `quantities`, in their order."""
    given = here._setup(), here._coefficients(), here.parameters["theta"], here.shapes()
    by_kind, values = (
        {kind: iter(each) for kind, each in likelihood.quantity_values(*given).items()},
        list[float](),
    )
    for each in quantities(here.design):
        is_dispersion = each.kind == "dispersion"  # whose link is the coefficient before it
        values.append(
            MEANS[here.design.options.disp_link](values[-1]) if is_dispersion else next(by_kind[each.kind])
        )
    return np.array(values)


def derivatives(
    function: Callable[[Coordinates], np.ndarray], here: Coordinates, roots: Parameters
) -> np.ndarray:
    """Along each column of the `roots`. An error that is nearly infinite takes a shorter step."""
    columns = []
    for k in range(next(iter(roots.values())).shape[1]):
        step = STEP / max(1, *(np.abs(root[:, k]).max(initial=0) for root in roots.values()))
        ahead, behind = (
            function(
                here.at({name: here.parameters[name] + way * root[:, k] for name, root in roots.items()})
            )
            for way in (step, -step)
        )
        columns.append((ahead - behind) / (2 * step))
    return np.transpose(columns)


def of_smooths(design: Design) -> np.ndarray:
    """For each random effect, whether it belongs to a smooth, and so to the mean."""
    counts = [term.effect_count for term in design.terms]
    return np.repeat([term.is_smooth for term in design.terms], counts).astype(bool)


def without_effects(coordinates: Coordinates) -> Coordinates:
    return coordinates.at({"u": coordinates.parameters["u"] * of_smooths(coordinates.design)})


def row_likelihood(coordinates: Coordinates) -> RowLikelihood:
    design = coordinates.design
    return RowLikelihood(design.family, design.link, design.response, coordinates.shapes())
