"""Reads the response and its weights, and checks them against the family."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tmbpy.errors import model_error
from tmbpy.formula.columns import numbers_of
from tmbpy.formula.family import SUPPORTS, Family
from tmbpy.formula.values import Basis, Factor, Value


@dataclass(frozen=True, eq=False)
class Response:
    y: np.ndarray
    #: For a family whose `y` counts successes.
    trials: np.ndarray | None
    #: What each row's log density is multiplied by.
    weights: np.ndarray

    def shares(self, y: np.ndarray) -> np.ndarray:
        """Successes as proportions of the trials. Other responses stay as they are."""
        return y if self.trials is None else y / self.trials.clip(1)


def read_response(
    name: str, value: Value, weights: np.ndarray | None, family: Family, has_zi: bool, rows: np.ndarray
) -> Response:
    def require(holds: np.ndarray, what: str, values: np.ndarray, rule: str) -> None:
        if (bad := np.flatnonzero(~holds)).size:
            found = f"it is {values[bad[0]]:.15g} in row {rows[bad[0]]}, counting from 0"
            others = f", and {bad.size - 1} more rows fail too" * (bad.size > 1)
            raise model_error(ValueError, f"{what} must be {rule}, but {found}{others}")

    counts, support = SUPPORTS["counts"], SUPPORTS[family.support]
    whose = f"For the {family.name} family, {name}"
    weights = np.ones(rows.size) if weights is None else weights
    if not family.has_trials:
        y = numbers_of(f"The response {name}", value)
        y = _rounded(y, 1e-9) if "counts" in family.support else y
        holds = support.holds(y) | (has_zi & (y == 0))
        require(holds, whose, y, support.wording + " (zeros need zi=)" * bool((y[~holds] == 0).any()))
        if not (family.holds_zero or y.any()):
            raise model_error(ValueError, f"{name} is 0 in every row")
        if family.dispersion and "counts" not in family.support and y.min() == y.max():
            raise model_error(ValueError, f"{name} is {y[0]:.15g} in every row, so it has no dispersion")
        return Response(y, None, weights)
    if isinstance(value, Basis):
        if value.columns.shape[1] != 2:
            raise model_error(ValueError, f"{name} must have two columns: cbind(successes, failures)")
        successes, failures = _rounded(value.columns, 1e-9).T
        require(counts.holds(successes), f"The first column of {name}", successes, counts.wording)
        require(counts.holds(failures), f"The second column of {name}", failures, counts.wording)
        return Response(successes, successes + failures, weights)
    if isinstance(value, Factor) and value.kind != "logical":
        if len(levels := value.used().levels) != 2:
            raise model_error(ValueError, f"{whose} must have two levels, but it has {len(levels)}")
        value = value.with_levels(levels).codes
    y = numbers_of(name, value)
    require((y >= 0) & (y <= 1), whose, y, "from 0 to 1 (counts go in cbind(successes, failures))")
    if (y % 1 == 0).all():
        return Response(y, np.ones(y.size), weights)
    # As in R, the weights of proportions are their numbers of trials.
    successes = _rounded(y * weights, 1e-3)
    require(counts.holds(weights), f"As numbers of trials for {name}, the weights", weights, counts.wording)
    require(counts.holds(successes), f"{whose} times its weight", successes, "a whole number of successes")
    return Response(successes, weights, np.ones(y.size))


def _rounded(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Whole numbers, where arithmetic has left them a little off."""
    return np.where(np.abs(values - values.round()) < tolerance, values.round(), values)
