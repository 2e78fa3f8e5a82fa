"""The structures in which a group's effects follow one another in time."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from tmbpy.errors import model_error
from tmbpy.functions import dnorm, invlogit
from tmbpy.regression.families.links import SIGNED, UNIT, to_correlation
from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import label
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import distinct, group_keys
from tmbpy.regression.structures.clock import Clock, find_clock, read_times, step_levels
from tmbpy.regression.structures.term import START, Correlation, RandomTerm

#: A correlation from step to step that stands for any other.
SOME_CORRELATION = 0.6
MILD = 0.5  # the parameter of a moderate positive correlation, as most series have
STARTS = (0.01, 0.999)  # the correlations from which a fit may start, since 0 and 1 may lie at infinity
#: The parameters of a correlation of about 1 - 1e-7, with irregular and with regular gaps.
NEARLY_ONE = (16.0, 2000.0)
#: How near its limit a correlation is held there, after a sound fit and after a doubtful one.
AT_LIMIT = (1e-8, 1e-5)


class Autoregressive(RandomTerm):
    """A cell is a group at one time. The parameters give the deviation, and the correlation over one step."""

    name = "ar1"
    # A series may vanish at one correlation, and yet explain something at another.
    other_starts = ((START, -1.0), (START, 3.0))

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame) -> tuple[Self, np.ndarray]:
        if [len(term) for term in bar.inside.fixed] != [1]:
            raise model_error(ValueError, f"ar1{bar.text} needs one time variable, as in ar1(time + 0 | g)")
        ((variable,),) = bar.inside.fixed
        levels = step_levels(variable, frame[variable])
        codes, cells = distinct(group_keys(bar, frame, read_times(variable, frame[variable], levels)))
        if not (gaps := _successions(cells)[2]).size:
            raise model_error(ValueError, f"ar1 needs a group that is seen at two values of {variable}")
        clock = find_clock(frame[variable], levels, gaps)
        return cls(part, bar, cells, Columns(True, []), asdict(clock)), codes

    def keys(self, frame: Frame) -> pd.DataFrame:
        ((variable,),) = self.bar.inside.fixed
        times = read_times(variable, frame[variable], self.clock.levels, self.cells.iloc[:, -1])
        return group_keys(self.bar, frame, times)

    @cached_property
    def groups(self) -> np.ndarray:
        return distinct(self.cells.iloc[:, :-1], sort=False)[0]

    @property
    def names(self) -> list[str]:
        return [f"ar1({self.bar.inside.fixed[0][0]})"]

    def labels(self) -> list[str]:
        known, variable = self.clock.levels, self.bar.inside.fixed[0][0]
        return [f"{variable}{known[int(time)] if known else label(time)}" for time in self.cells.iloc[:, -1]]

    @property
    def clock(self) -> Clock:
        return Clock(**self.learnt)

    @property
    def start(self) -> list[float]:
        return [START, MILD]

    @property
    def correlations(self) -> list[Correlation]:
        lag, values = f" at lag {self.clock.step:.6g}", SIGNED if self.clock.is_regular else UNIT
        return [Correlation(self.names[0] + lag, 1, values, 0, lag)]

    def near(self, root: np.ndarray, correlation: float) -> np.ndarray:
        return np.array([root[0, 0], self.correlations[0].range.place(np.clip(correlation, *STARTS))])

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        if self.is_singular(own):
            return {1: 0.0}
        is_regular, size = self.clock.is_regular, abs(_step_correlation(self.data, own))
        if (1 - size if is_regular else min(size, 1 - size)) >= AT_LIMIT[is_doubtful]:
            return {}
        return {1: np.copysign(NEARLY_ONE[is_regular], own[1]) if size > 0.5 else own[1]}

    @cached_property
    def data(self) -> dict[str, Any]:
        """With the cells that begin a series, and the others with their predecessors and gaps."""
        later, earlier, gaps = _successions(self.cells)
        steps, codes = np.unique(self.clock.steps(gaps), return_inverse=True)
        firsts = np.setdiff1d(np.arange(len(self.cells)), later)
        links = {"firsts": firsts, "later": later, "earlier": earlier}
        return super().data | links | {"gaps": steps, "gap_codes": codes, "is_regular": self.clock.is_regular}

    @staticmethod
    def log_density(given: Any, own: Any, u: Any) -> Any:
        r = _over_gaps(given, _step_correlation(given, own))
        firsts = dnorm(u[given["firsts"]], log=True).sum()
        return firsts + dnorm(u[given["later"]], r * u[given["earlier"]], np.sqrt(1 - r * r), log=True).sum()

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return [_step_correlation(given, own)]

    def draw(self, own: np.ndarray, u: np.ndarray) -> None:
        recursion, variances = self._recursion(_step_correlation(self.data, own))
        u[:] = recursion.solve(u * np.sqrt(variances))

    def check_cells(self, own: np.ndarray) -> None:
        if _step_correlation(self.data, own) < 0 and (self.data["gaps"] % 1).any():
            raise model_error(
                ValueError,
                f"The correlation of {self.names[0]} is negative, so it has no value between its steps",
            )

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        # At its limits a series is independent effects, or an intercept.
        for correlation in (SOME_CORRELATION, 0.0, 1.0):
            recursion, variances = self._recursion(correlation)
            yield [recursion.solve(variances[:, None] * recursion.solve(vectors[:, 0], trans="T"))[:, None]]

    def _recursion(self, correlation: float) -> tuple[Any, np.ndarray]:
        """What solves for the effects, given their innovations; and the variances of those."""
        given, size = self.data, len(self.cells)
        shares, variances = _over_gaps(given, correlation), np.ones(size)
        variances[given["later"]] = 1 - shares**2
        lagged = sparse.csc_array((shares, (given["later"], given["earlier"])), shape=(size, size))
        return splu(sparse.eye_array(size, format="csc") - lagged, permc_spec="NATURAL"), variances


def _step_correlation(given: Any, own: Any) -> Any:
    return to_correlation(own[1]) if given["is_regular"] else invlogit(own[1])


def _over_gaps(given: Any, correlation: Any) -> Any:
    """The correlation of each later cell with the one before it."""
    return (correlation ** given["gaps"])[given["gap_codes"]]


def _successions(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell that follows another in its group, that other, and the time between them."""
    groups, times = distinct(cells.iloc[:, :-1], sort=False)[0], cells.iloc[:, -1].to_numpy(dtype=float)
    order = np.lexsort((times, groups))
    follows = np.diff(groups[order]) == 0
    later, earlier = order[1:][follows], order[:-1][follows]
    return later, earlier, times[later] - times[earlier]
