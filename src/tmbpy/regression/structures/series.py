"""The structures in which a group's effects follow one another in time."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from tmbpy.errors import model_error
from tmbpy.functions import dnorm, invlogit
from tmbpy.regression.families.links import POSITIVE, SIGNED, UNIT, to_correlation
from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.syntax import Node
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import Basis, Value, label
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import distinct, group_keys, only_variable
from tmbpy.regression.structures.clock import Clock, find_clock, read_times, step_levels
from tmbpy.regression.structures.term import START, Correlation, RandomTerm, Supplied

#: A correlation from step to step that stands for any other.
SOME_CORRELATION = 0.6
NOISE = 0.05  # a correlation with which a series may only be standing in for the residual
MILD = 0.5  # the parameter of a moderate positive correlation, as most series have
STARTS = (0.01, 0.999)  # the correlations from which a fit may start, since 0 and 1 may lie at infinity
#: The parameters of a correlation of about 1 - 1e-7, with irregular and with regular gaps.
NEARLY_ONE = (16.0, 2000.0)
#: How near its limit a correlation is held there, after a sound fit and after a doubtful one.
AT_LIMIT = (1e-8, 1e-5)


class Autoregressive(RandomTerm):
    """A cell is a group at one time. The parameters give the deviation, and the correlation over one step."""

    name = "ar1"

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        variable, value = _time(bar, frame)
        levels = step_levels(variable, value)
        codes, cells = distinct(group_keys(bar, frame, read_times(variable, value, levels)))
        if not (gaps := successions(cells)[2]).size:
            raise model_error(
                ValueError, f"{cls.name} needs a group that is seen at two values of {variable}"
            )
        return cls(part, bar, cells, Columns(True, []), asdict(cls.clock_of(value, levels, gaps))), codes

    clock_of = staticmethod(find_clock)

    def keys(self, frame: Frame) -> pd.DataFrame:
        times = read_times(*_time(self.bar, frame), self.clock.levels, self.cells.iloc[:, -1])
        return group_keys(self.bar, frame, times)

    @cached_property
    def groups(self) -> np.ndarray:
        return distinct(self.cells.iloc[:, :-1], sort=False)[0]

    @property
    def names(self) -> list[str]:
        return [f"{self.name}({self.bar.inside.fixed[0][0]})"]

    def labels(self) -> list[str]:
        known, variable = self.clock.levels, self.bar.inside.fixed[0][0]
        return [f"{variable}{known[int(time)] if known else label(time)}" for time in self.cells.iloc[:, -1]]

    @property
    def clock(self) -> Clock:
        return Clock(**self.learnt)

    @property
    def start(self) -> list[float]:
        return [START, MILD]

    def other_starts(self, own: np.ndarray) -> Sequence[Sequence[float]]:
        # A series may vanish at one correlation, and yet explain something at another.
        return ((START, -1.0), (START, 3.0)) if self._is_lost(own) else ()

    def _is_lost(self, own: np.ndarray) -> bool:
        """Whether it has vanished, or is mere noise."""
        return self.is_singular(own) or abs(step_correlation(self.data, own[1])) < NOISE

    @property
    def correlations(self) -> list[Correlation]:
        return [lagged(self.names[0], self.clock, 1)]

    def near(self, root: np.ndarray, correlation: float) -> np.ndarray:
        return np.array([root[0, 0], self.correlations[0].range.place(np.clip(correlation, *STARTS))])

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        if self.is_singular(own):
            return {1: 0.0}
        return held_at_limit(self.clock, own, 1, is_doubtful)

    @cached_property
    def data(self) -> dict[str, Any]:
        return super().data | series_data(self.cells, self.clock)

    @staticmethod
    def log_density(given: Any, own: Any, u: Any) -> Any:
        r = over_gaps(given, step_correlation(given, own[1]))
        firsts = dnorm(u[given["firsts"]], log=True).sum()
        return firsts + dnorm(u[given["later"]], r * u[given["earlier"]], np.sqrt(1 - r * r), log=True).sum()

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return [step_correlation(given, own[1])]

    def draw(self, own: np.ndarray, u: np.ndarray) -> None:
        recursion, variances = self._recursion(step_correlation(self.data, own[1]))
        u[:] = recursion.solve(u * np.sqrt(variances))

    def check_cells(self, own: np.ndarray) -> None:
        check_steps(self.names[0], self.data, own[1])

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        # At its limits a series is independent effects, or an intercept.
        for correlation in (SOME_CORRELATION, 0.0, 1.0):
            recursion, variances = self._recursion(correlation)
            yield [recursion.solve(variances[:, None] * recursion.solve(vectors[:, 0], trans="T"))[:, None]]

    def _recursion(self, correlation: float) -> tuple[Any, np.ndarray]:
        """What solves for the effects, given their innovations; and the variances of those."""
        given, size = self.data, len(self.cells)
        shares, variances = over_gaps(given, correlation), np.ones(size)
        variances[given["later"]] = 1 - shares**2
        behind = sparse.csc_array((shares, (given["later"], given["earlier"])), shape=(size, size))
        return splu(sparse.eye_array(size, format="csc") - behind, permc_spec="NATURAL"), variances


class OrnsteinUhlenbeck(Autoregressive):
    """The correlation over a gap is exp(-rate × gap). The second parameter is the logarithm of the rate."""

    name = "ou"

    @staticmethod
    def clock_of(value: Value, levels: list[str] | None, gaps: np.ndarray) -> Clock:
        return Clock(levels, float(np.median(gaps)), is_regular=False)

    @property
    def start(self) -> list[float]:
        return self.near(np.array([[START]]), SOME_CORRELATION).tolist()

    def other_starts(self, own: np.ndarray) -> Sequence[Sequence[float]]:
        return [self.near(np.array([[START]]), each).tolist() for each in (0.1, 0.95) if self._is_lost(own)]

    @property
    def correlations(self) -> list[Correlation]:
        return [Correlation(self.names[0], 1, POSITIVE, 0, kind="rate")]

    def near(self, root: np.ndarray, correlation: float) -> np.ndarray:
        return np.array([root[0, 0], np.log(-np.log(np.clip(correlation, *STARTS)) / self.clock.step)])

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        decays, limit = np.exp(own[1]) * self.clock.step * self.data["gaps"], AT_LIMIT[is_doubtful]
        if self.is_singular(own) or np.exp(-decays.min()) < limit:
            return {1: own[1]}
        return {1: -NEARLY_ONE[0] - np.log(self.clock.step)} if np.median(decays) < limit else {}

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return [np.exp(own[1])]


def step_correlation(given: Any, x: Any) -> Any:
    """From its parameter."""
    if given["structure"] == "ou":
        return np.exp(-np.exp(x) * given["step"])
    return to_correlation(x) if given["is_regular"] else invlogit(x)


def lagged(name: str, clock: Clock, parameter: int, effect: int = 0) -> Correlation:
    lag = f" at lag {clock.step:.6g}"
    return Correlation(name + lag, parameter, SIGNED if clock.is_regular else UNIT, effect, lag)


def held_at_limit(clock: Clock, own: np.ndarray, k: int, is_doubtful: bool) -> dict[int, float]:
    """`to_hold` for the parameter `k`, which gives the correlation over a step."""
    size = abs((SIGNED if clock.is_regular else UNIT).value(own[k]))
    if (1 - size if clock.is_regular else min(size, 1 - size)) >= AT_LIMIT[is_doubtful]:
        return {}
    return {k: np.copysign(NEARLY_ONE[clock.is_regular], own[k]) if size > 0.5 else own[k]}


def series_data(cells: pd.DataFrame, clock: Clock) -> dict[str, Any]:
    """The cells that begin a series, and the others with their predecessors and gaps."""
    later, earlier, gaps = successions(cells)
    steps, codes = np.unique(clock.steps(gaps), return_inverse=True)
    links = {"firsts": np.setdiff1d(np.arange(len(cells)), later), "later": later, "earlier": earlier}
    return links | {"gaps": steps, "gap_codes": codes, "is_regular": clock.is_regular, "step": clock.step}


def check_steps(name: str, given: Any, x: float) -> None:
    if step_correlation(given, x) < 0 and (given["gaps"] % 1).any():
        raise model_error(
            ValueError, f"The correlation of {name} is negative, so it has no value between its steps"
        )


def _time(bar: Bar, frame: Frame) -> tuple[Node, Value]:
    value = frame[variable := only_variable(bar, "time")]
    if not isinstance(value, Basis):
        return variable, value
    if len(value.suffixes) > 1:
        raise model_error(ValueError, f"{bar.structure} takes one time, but {variable} has several. Use exp.")
    return variable, value.columns[:, 0]


def over_gaps(given: Any, correlation: Any) -> Any:
    """The correlation of each later cell with the one before it."""
    return (correlation ** given["gaps"])[given["gap_codes"]]


def successions(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell that follows another in its group, that other, and the time between them."""
    groups, times = distinct(cells.iloc[:, :-1], sort=False)[0], cells.iloc[:, -1].to_numpy(dtype=float)
    order = np.lexsort((times, groups))
    follows = np.diff(groups[order]) == 0
    later, earlier = order[1:][follows], order[:-1][follows]
    return later, earlier, times[later] - times[earlier]
