"""The distribution function and the draws of any family of counts, by adding up its probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

#: The probabilities that are computed at once, and the counts of each row in the first block.
BLOCK, FIRST_WIDTH = 1 << 18, 4
#: The share of a sum below which further probabilities no longer change it.
ROUNDING = 1e-17

#: Takes counts, and for each the row to which it belongs.
LogMass = Callable[[np.ndarray, np.ndarray], np.ndarray]


def add_up(log_mass: LogMass, first: np.ndarray, last: Any, goal: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the count at which a sum from `first` stops, and that sum.

    It stops at `last`, on reaching `goal`, or where nothing is left to add.
    """
    last, goal = np.broadcast_to(last, first.shape), np.broadcast_to(goal, first.shape)
    reached, totals = first - 1.0, np.zeros(first.size)
    rows, width = np.flatnonzero(first <= last), FIRST_WIDTH
    while rows.size:
        now, rows = rows[: max(BLOCK // width, 1)], rows[max(BLOCK // width, 1) :]
        counts = reached[now, None] + np.arange(1, width + 1)
        is_wanted, masses = counts <= last[now, None], np.zeros(counts.shape)
        with np.errstate(all="ignore"):
            masses[is_wanted] = np.nan_to_num(
                np.exp(log_mass(counts[is_wanted], now[is_wanted.nonzero()[0]]))
            )
        sums = totals[now, None] + masses.cumsum(axis=1)
        is_spent = masses < ROUNDING * sums
        stops = (sums >= goal[now, None]) | is_spent | (counts >= last[now, None])
        is_done = stops.any(axis=1)
        ends = np.arange(now.size), np.where(is_done, stops.argmax(axis=1), width - 1)
        reached[now], totals[now] = counts[ends] - is_spent[ends], sums[ends]
        rows = np.concatenate([rows, now[~is_done]])
        # The blocks grow with the way that has been gone, so the work is in proportion to it.
        width = int(np.clip(np.min(reached[rows[:1]] - first[rows[:1]], initial=BLOCK), FIRST_WIDTH, BLOCK))
    return reached, totals
