"""A maximum with the uncertainty of its parameters, on which all that follows a fit is built."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.objective import Objective
from tmbpy.objective.layout import Layout
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.model.coordinates import Coordinates, Parameters


@dataclass(frozen=True, eq=False)
class Spread:
    """The parameters, in the coordinates of the fit. Each array has a row for each of their entries."""

    #: By name, a root of their joint covariance. Under `reml` that of `beta` is what follows the variances.
    roots: Parameters
    #: By name, a column of zeros and ones for each value that the fit was free to choose.
    free: Parameters

    @classmethod
    def of(cls, obj: Objective) -> Self:
        point = obj.defined_point(None)
        curvature = obj.curvature(point)
        is_free = obj.bounds.can_vary(point.theta, obj.evaluator.gradient(point), curvature.hessian)
        hessian = np.nan_to_num(curvature.hessian, nan=0, posinf=0, neginf=0)
        root = Spectrum(hessian, point.theta, is_free).root
        roots = {name: _rows(obj.fixed, name, root) for name in obj.fixed.blocks}
        if "beta" in obj.effects.blocks:
            roots["beta"] = _rows(obj.effects, "beta", curvature.mode_slopes) @ root
        places = {name: obj.layout.blocks[name].positions for name in roots}
        free = {name: 1.0 * (each[:, None] == np.unique(each[each >= 0])) for name, each in places.items()}
        return cls(roots, free)


def _rows(layout: Layout, name: str, matrix: np.ndarray) -> np.ndarray:
    """Those of one array, with zeros for the entries that are held."""
    places = layout.blocks[name].positions
    rows = np.zeros((places.size, matrix.shape[1]))
    rows[places >= 0] = matrix[places[places >= 0]]
    return rows


class Fitted:
    def __init__(self, coordinates: Coordinates, outcome: Outcome, obj: Objective | None = None) -> None:
        """`obj` is the objective of the search, whose curvature then need not be measured again."""
        self.design, self.reml = coordinates.design, coordinates.reml
        self._coordinates, self._outcome = coordinates, outcome
        if obj is not None:
            self._spread = Spread.of(obj)

    @cached_property
    def _spread(self) -> Spread:
        (obj := self._coordinates.objective()).fn(obj.par)
        return Spread.of(obj)
