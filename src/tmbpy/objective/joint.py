"""The objective over fixed and random effects together, with nothing integrated out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy import _core
from tmbpy.compiler.template import assemble_reports
from tmbpy.errors import ModelError
from tmbpy.objective.layout import Layout

if TYPE_CHECKING:
    from scipy.sparse import csc_array

    from tmbpy.objective.objective import Objective


def symmetric_matrix(lower: _core.LowerTriangle) -> csc_array:
    from scipy import sparse

    size = len(lower[2]) - 1
    triangle = sparse.csc_array(lower, shape=(size, size))
    return sparse.csc_array(triangle + sparse.tril(triangle, -1).T)


class Joint:
    """`obj.joint`. A point is all free parameters in the model's order, or a dict of changes by name.

    The default point is that of the object, with the random effects at their mode.
    """

    def __init__(self, obj: Objective) -> None:
        self._obj = obj

    @property
    def par(self) -> np.ndarray:
        """The starting values."""
        return self._obj.start.copy()

    @property
    def names(self) -> list[str]:
        return list(self._obj.layout.labels)

    def fn(self, x: Any = None) -> float:
        return self.fn_gr(x)[0]

    def gr(self, x: Any = None) -> np.ndarray:
        return self.fn_gr(x)[1]

    def fn_gr(self, x: Any = None) -> tuple[float, np.ndarray]:
        """Both, for the cost of one."""
        x, evaluator = self._vector(x), self._obj.evaluator
        try:
            return evaluator.joint(x)
        except ModelError:  # raised by a branch that the model takes only here
            return np.nan, np.full(x.size, np.nan)

    def he(self, x: Any = None) -> csc_array:
        """The exact Hessian, as a sparse matrix."""
        x = self._vector(x)
        return symmetric_matrix(self._obj.evaluator.select(x).sparse_hessian(x))

    def unpack(self, x: Any = None) -> dict[str, np.ndarray]:
        return self._obj.layout.unpack(self._vector(x))

    def report(self, x: Any = None) -> dict[str, np.ndarray]:
        return reported(self._obj.model.run(self._vector(x)))

    def _vector(self, x: Any) -> np.ndarray:
        obj = self._obj
        default = obj.all_parameters(None) if x is None or hasattr(x, "keys") else obj.start
        return default if x is None else obj.layout.point(x, default, "x")


def reported(run: _core.Run) -> dict[str, np.ndarray]:
    """What a run gave to `report` and to `adreport`, by name."""
    adreports = run.adreports
    layout = Layout.of_reports((name, values.shape) for name, values in adreports)
    flat = np.concatenate([np.empty(0), *(values.ravel("F") for _, values in adreports)])
    return layout.unpack(flat) | assemble_reports((name, values[()]) for name, values in run.reports)
