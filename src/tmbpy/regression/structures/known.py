"""The structures whose covariance is a known matrix, or a multiple of one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.gaussian import dgmrf
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.syntax import Constant, Name
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import Factor, as_factor
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import Placement, distinct, group_keys, only_variable
from tmbpy.regression.structures.matrices import first_dependent, inverse, pivots, read_matrix
from tmbpy.regression.structures.term import RandomTerm, Spread, Supplied


class Proportional(RandomTerm):
    """A cell is a group with one row of the matrix. The parameter is the root of the multiple.

    Under a covariance only the rows that are seen are cells, but under a precision all are.
    """

    name, options, is_scanned = "propto", ("covariance", "precision"), False

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        variable, given = only_variable(bar, "level"), bar.bound(cls.options)
        if len(given) != 1 or not isinstance(node := next(iter(given.values())), Name | Constant):
            raise model_error(
                ValueError,
                f"{cls.name}{bar.text} needs the name of one of the matrices=, as in "
                f"{cls.name}({variable} + 0 | 1, K) or {cls.name}({variable} + 0 | 1, precision = Q)",
            )
        if (name := node.text if isinstance(node, Name) else str(node.value)) not in supplied.matrices:
            raise unknown_name(name, supplied.matrices, f"{cls.name}{bar.text}", "one of the matrices=")
        matrix, labels = read_matrix(name, supplied.matrices[name])
        labels = _labels(name, str(variable), frame[variable], labels, matrix.shape[0])
        if (row := first_dependent(matrix)) is not None:
            raise model_error(
                ValueError,
                f"matrices[{name!r}] is not positive definite, as its row {labels[row]!r} shows. "
                "If it is only singular, add a small number to its diagonal.",
            )
        learnt = {"name": name, "matrix": matrix, "labels": labels, "is_precision": "precision" in given}
        term = cls(part, bar, pd.DataFrame(), Columns(True, []), learnt)
        return term._with_cells(term.keys(frame), sort=True)

    def keys(self, frame: Frame) -> pd.DataFrame:
        factor = as_factor(frame[variable := self.bar.inside.fixed[0][0]])
        rows = factor.with_levels(labels := self.learnt["labels"]).codes
        if missing := [repr(factor.levels[k]) for k in np.unique(factor.codes[rows < 0])]:
            raise model_error(
                ValueError,
                f"{variable} has the level{'s' * (len(missing) > 1)} {listed(missing, 5)}, which "
                f"matrices[{self.learnt['name']!r}] lacks. Its labels are {listed([*map(repr, labels)], 5)}.",
            )
        return group_keys(self.bar, frame, rows)

    def _with_cells(self, keys: pd.DataFrame, sort: bool) -> tuple[Self, np.ndarray]:
        """The term with the cells of these keys and any that they need, and the cell of each key."""
        count = len(keys)
        if self.learnt["is_precision"]:
            rows = pd.DataFrame({keys.columns[-1]: np.arange(len(self.learnt["labels"]))})
            keys = pd.concat([keys, keys.iloc[:, :-1].drop_duplicates().merge(rows, how="cross")])
        codes, cells = distinct(keys, sort)
        return replace(self, cells=cells), codes[:count]

    def extended(self, frame: Frame) -> tuple[Self, np.ndarray]:
        term, codes = super().extended(frame)
        return term._with_cells(term.cells, sort=False)[0], codes

    @cached_property
    def groups(self) -> np.ndarray:
        return distinct(self.cells.iloc[:, :-1], sort=False)[0]

    @cached_property
    def rows(self) -> np.ndarray:
        """Each cell's row of the matrix."""
        return self.cells.iloc[:, -1].to_numpy(dtype=int)

    @property
    def names(self) -> list[str]:
        return [str(self.bar.inside.fixed[0][0])]

    def labels(self) -> list[str]:
        name, labels = self.names[0], self.learnt["labels"]
        return [name + labels[k] for k in self.rows]

    def find_basis(self, values: np.ndarray) -> np.ndarray:
        diagonal = self.learnt["matrix"].diagonal()[self.rows]
        return np.array([[np.mean(1 / diagonal if self.learnt["is_precision"] else diagonal) ** -0.5]])

    def marginal_deviations(self, estimates: Sequence[float]) -> dict[str, float]:
        """Each level's own if they differ. Under a precision, the root of the multiple."""
        if self.learnt["is_precision"] or not self.spreads:
            return super().marginal_deviations(estimates)
        sd = estimates[0] * np.sqrt(self.learnt["matrix"].diagonal()[self.rows])
        if np.allclose(sd, sd[0], rtol=1e-9, atol=0):
            return super().marginal_deviations(sd[:1])
        return dict(zip(map(self.title, self.labels()), sd, strict=True))

    def other_starts(self, own: np.ndarray) -> Sequence[Sequence[float]]:
        return [[10 * x for x in self.start]] if self.is_singular(own) else ()

    @cached_property
    def precision(self) -> sparse.csc_array:
        """Of the cells."""
        entries, size = self.learnt["matrix"].T[self.rows].tocoo(), len(self.learnt["labels"])
        columns = pd.Index(self.groups * size + self.rows).get_indexer(
            self.groups[entries.row] * size + entries.col
        )
        is_cell, shape = columns >= 0, (len(self.cells),) * 2
        matrix = sparse.csc_array(
            (entries.data[is_cell], (entries.row[is_cell], columns[is_cell])), shape=shape
        )
        return (
            matrix if self.learnt["is_precision"] else inverse(f"matrices[{self.learnt['name']!r}]", matrix)
        )

    @cached_property
    def data(self) -> dict[str, Any]:
        return super().data | {"precision": self.precision}

    @staticmethod
    def log_density(given: Any, own: Any, u: Any) -> Any:
        return dgmrf(u, 0, given["precision"], log=True)

    def draw(self, own: np.ndarray, u: np.ndarray) -> None:
        factor, diagonal = pivots(self.precision)
        u[:] = factor.solve((factor.L @ (np.sqrt(diagonal) * u))[factor.perm_c])

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        yield [pivots(self.precision)[0].solve(vectors[:, 0])[:, None]]

    def variances(self, own: np.ndarray, placement: Placement) -> np.ndarray:
        if self.learnt["is_precision"]:
            axes = (np.eye(1, len(self.cells), k)[0] for k in range(len(self.cells)))
            factor = pivots(self.precision)[0]
            diagonal = np.array([factor.solve(axis) @ axis for axis in axes])
        else:
            diagonal = self.learnt["matrix"].diagonal()[self.rows]
        return super().variances(own, placement) * diagonal[placement.cells]


class Equal(Proportional):
    """The matrix itself, as for the known sampling errors of a meta-analysis. It has no parameter."""

    name = "equalto"

    @property
    def spreads(self) -> list[Spread]:
        return []

    @property
    def start(self) -> list[float]:
        return []

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        return self

    def is_singular(self, own: np.ndarray) -> bool:
        return False

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        return 1 / given["basis"]


def _labels(name: str, variable: str, value: Any, labels: list[str] | None, size: int) -> list[str]:
    """Without its own, the rows of a matrix are the sorted numbers or the declared levels of the variable."""
    factor = as_factor(value)
    if labels is not None:
        # glmmTMB's labels begin with the variable's name.
        bare, seen = [each.removeprefix(variable) for each in labels], set(factor.used().levels)
        return bare if not seen <= set(labels) and seen <= set(bare) and len(set(bare)) == size else labels
    advice = f"Give it as a DataFrame with the levels of {variable} for its index, or as (matrix, labels)."
    if isinstance(value, Factor) and value.kind == "text":
        reason = f"{variable} is text, which tells no order for its rows"
    elif len(factor.levels) != size:
        reason = f"it has {size} rows where {variable} has {len(factor.levels)} levels"
    else:
        return factor.levels
    raise model_error(ValueError, f"matrices[{name!r}] has no labels, and {reason}. {advice}")
