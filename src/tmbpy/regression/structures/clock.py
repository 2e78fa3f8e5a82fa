"""How an ar1 term reads its times, and which step they keep."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.formula.columns import numbers_of
from tmbpy.regression.formula.spelling import is_alphabetical
from tmbpy.regression.formula.syntax import Node
from tmbpy.regression.formula.values import Days, Factor, Value, as_factor, iso_days, level_numbers

#: The mean month, in days.
MONTH = 365.2425 / 12
#: The shares of a step by which a gap may miss a whole number of them: through arithmetic, and where times
#: were stored with few digits.
EXACT, ROUNDED = 1e-6, 0.02
#: The days by which it may miss: when the clocks change, and through the lengths of months.
SUMMER_TIME, MONTHS = 0.05, 3.5
#: The least gap may be up to this many steps.
MOST_PARTS = 4
ONE_STEP = 1.5  # a gap below this multiple of the least is nearer to one step than to two
SAME_TIME = 1e-14  # the share of the largest time by which a few roundings may move one
#: With typical gaps of this many steps, the correlation over one is all but 1, and its sign means nothing.
MANY_STEPS = 10
#: What the visit at time 0 is called.
BASELINES = ("baseline", "base", "bl")


@dataclass(frozen=True, eq=False)
class Clock:
    #: The levels of a factor that give no times, and so count as steps.
    levels: list[str] | None
    #: The gap to which the parameter refers.
    step: float
    #: Whether all gaps are whole steps. Only then can the correlation be negative.
    is_regular: bool = True
    slack: float = EXACT

    def steps(self, gaps: np.ndarray) -> np.ndarray:
        steps = gaps / self.step
        is_whole = np.abs(steps - steps.round()) < self.slack * steps.clip(max=1)
        return np.where(is_whole, steps.round(), steps)


def find_clock(value: Value, levels: list[str] | None, gaps: np.ndarray) -> Clock:
    """The first regular clock that fits the gaps of these times, or else an irregular one."""
    least, typical = float(gaps.min()), float(np.median(gaps))
    clocks = [Clock(levels, least / parts) for parts in range(1, MOST_PARTS + 1)]
    dates = _level_times(value.used()) if isinstance(value, Factor) else value
    if isinstance(dates, Days):
        calendar = pd.to_datetime(np.unique(np.asarray(dates).round()), unit="D")
        if calendar.day.nunique() == 1 or calendar.is_month_end.all():
            step = _common_step(gaps, MONTH)
            clocks.append(Clock(levels, step, slack=MONTHS / step))
        step = _common_step(gaps, 1.0)
        clocks.append(Clock(levels, step, slack=SUMMER_TIME / step))
    else:
        clocks.append(Clock(levels, float(gaps[gaps < ONE_STEP * least].mean()), slack=ROUNDED))
    for clock in clocks:
        if typical < MANY_STEPS * clock.step and not (clock.steps(gaps) % 1).any():
            return clock
    return Clock(levels, 10.0 ** round(np.log10(typical)), is_regular=False)


def step_levels(variable: Node, value: Value) -> list[str] | None:
    """The levels of a factor, if they tell no times."""
    if not isinstance(value, Factor):
        return None
    if np.isfinite(times := _level_times(value)).all():
        if not (is_alphabetical(value.levels) or _is_monotone(times)):
            raise model_error(
                ValueError,
                f"The levels of {variable} read as times, but they have another order: "
                f"{listed(value.levels)}. Use numbers that rise with time, or dates.",
            )
        return None
    is_sorted = is_alphabetical(value.levels)
    if is_sorted and (visits := _visits(value.levels)):
        return visits
    series: dict[tuple[str, str], list[float]] = {}
    for words, number in filter(None, map(_numbered, value.levels)):
        series.setdefault(words, []).append(number)
    is_meant = value.kind == "ordered" or not is_sorted or _sorts_in_time(value.levels)
    if value.kind == "text" or not (is_meant and all(map(_is_monotone, series.values()))):
        raise model_error(
            ValueError,
            f"The times in {variable} are text ({listed(value.levels, 5)}), which gives neither their order "
            "nor their gaps. Use numbers, dates, or an ordered Categorical whose levels are equal steps.",
        )
    return value.levels


def _is_monotone(times: Any) -> bool:
    return np.unique(np.sign(np.diff(times))).size < 2


def _numbered(level: str) -> tuple[tuple[str, str], float] | None:
    """The words around a label's one number, and that number."""
    pieces = re.split(r"(\d+(?:\.\d+)?)", level)
    return ((pieces[0], pieces[2]), float(pieces[1])) if len(pieces) == 3 else None


def _visits(levels: list[str]) -> list[str] | None:
    """A baseline and numbered visits in their order, if those go up from it in equal steps."""
    starts = [level for level in levels if level.casefold() in BASELINES]
    visits = sorted((found, level) for level in levels if (found := _numbered(level)))
    if len(starts) != 1 or len(visits) != len(levels) - 1 or len({words for (words, _), _ in visits}) != 1:
        return None
    gaps = np.diff([0, *(number for (_, number), _ in visits)])
    return [*starts, *(level for _, level in visits)] if gaps[0] > 0 and np.allclose(gaps, gaps[0]) else None


def _sorts_in_time(levels: list[str]) -> bool:
    """Whether alphabetical order will do: for two levels, for letters, and for labels such as 2020Q1."""
    lengths, is_dated = set(map(len, levels)), all(re.fullmatch(r"\d{4}\D{1,3}\d+", each) for each in levels)
    return len(levels) <= 2 or lengths == {1} or (is_dated and len(lengths) == 1)


def read_times(variable: Node, value: Value, levels: list[str] | None, known: Any = ()) -> np.ndarray:
    """Times that differ only as 0.1 + 0.2 and 0.3 do become one, which is the `known` one if there is any."""
    known = np.array(known, dtype=float)
    times = np.r_[known, _times(variable, value, levels)]
    distinct, places = np.unique(times, return_inverse=True)
    is_first = np.diff(distinct, prepend=-np.inf) > SAME_TIME * np.abs(distinct).max(initial=0)
    merged, codes = distinct[is_first], (np.cumsum(is_first) - 1)[places]
    merged[codes[: known.size]] = known
    return merged[codes[known.size :]]


def _common_step(gaps: np.ndarray, unit: float) -> float:
    return unit * max(int(np.gcd.reduce((gaps / unit).round().astype(int))), 1)


def _level_times(factor: Factor) -> np.ndarray:
    """The levels as days if they are dates, or else as numbers, such as 2 for week2. NaN where neither."""
    if (dates := iso_days(factor.levels)) is not None:
        return dates
    times = level_numbers(factor.levels)
    numbered = [found for level in factor.levels if (found := _numbered(level))]
    if np.isnan(times).all() and len(numbered) == times.size and len({words for words, _ in numbered}) == 1:
        return np.array([number for _, number in numbered])
    return times


def _times(variable: Node, value: Value, levels: list[str] | None) -> np.ndarray:
    if levels is None and not isinstance(value, Factor):
        return numbers_of(variable, value)
    factor = as_factor(value)
    if levels is None:
        times = factor.lookup(_level_times(factor), np.nan)
    else:
        times = factor.with_levels(levels).lookup(np.arange(len(levels)), np.nan)
    for code in factor.codes[np.isnan(times)][:1]:
        raise model_error(
            ValueError, f"{variable} has the new level {factor.levels[code]!r}, at no known time"
        )
    return times
