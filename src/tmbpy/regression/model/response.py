"""Reads the response and its weights, and checks them against the family."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.regression.families.family import SUPPORTS, Family
from tmbpy.regression.formula.columns import numbers_of
from tmbpy.regression.formula.values import Basis, Factor, Table, Value, as_factor, numbers

#: By the name of the argument: "weights", "frequency_weights" or "precision_weights".
Weights = dict[str, np.ndarray]
#: How far from a whole number arithmetic may leave a count, and a rounded proportion times its trials.
COMPUTED, ROUNDED = 1e-9, 1e-3
#: Each has a threshold, and the Hessian of those is dense.
MOST_CATEGORIES = 500


@dataclass(frozen=True, eq=False)
class Response:
    y: np.ndarray
    #: For a family whose `y` counts successes.
    trials: np.ndarray | None
    #: What each row's log density is multiplied by.
    weights: np.ndarray
    #: What each row's dispersion is multiplied by, for its precision weight.
    scales: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(chosen(each, rows) for each in vars(self).values()))

    def counted(self, family: Family) -> np.ndarray | None:
        """The rows that are the family's data, which a hurdle model's zeros are not. None if all are."""
        return None if family.holds_zero or self.y.all() else np.flatnonzero(self.y)

    @property
    def is_weighted(self) -> bool:
        return self.scales is not None or bool((self.weights != 1).any())

    def as_data(self, family: Family) -> tuple[np.ndarray, dict[str, Any]]:
        """The response of the counted rows, and what else their densities take."""
        own = chosen(self, self.counted(family))
        tails = family.tails and [
            np.broadcast_to(each, own.y.shape) * 1.0 for each in family.tails(own.y, own.trials)
        ]
        return own.y, {"trials": own.trials, "scales": own.scales, "tails": tails}


def chosen(item: Any, rows: np.ndarray | None) -> Any:
    return item if item is None or rows is None else item[rows]


def read_weights(arguments: dict[str, Any], table: Table, family: Family) -> Weights:
    """Those of the `arguments` that are not None."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if "weights" in given and family.precision_power is not None:
        raise model_error(
            ValueError,
            f"weights= has two meanings for the {family.name} family. Give precision_weights= to divide "
            "each row's variance, as in lm, glm and lmer, or frequency_weights= to count each row so many "
            "times, as in glmmTMB.",
        )
    if "precision_weights" in given and family.precision_power is None:
        other_way = f", or give the {family.dispersion} an offset in disp=" * bool(family.dispersion)
        raise model_error(
            ValueError,
            f"The {family.name} family takes no precision_weights=. "
            f"Give weights= to count each row so many times{other_way}.",
        )
    return {name: _read_weight(name, value, table) for name, value in given.items()}


def _read_weight(argument: str, given: Any, table: Table) -> np.ndarray:
    what = f"The weight {given}" if isinstance(given, str) else argument
    if isinstance(given, pd.Series) and table.index is not None and not given.index.equals(table.index):
        raise model_error(
            ValueError, f"{argument} and data have different indexes. Give a column's name or an array."
        )
    column = table.column(given, argument) if isinstance(given, str) else table.read(given, what)
    weights = numbers_of(what, column)
    for row in np.flatnonzero((weights < 0) | np.isinf(weights))[:1]:
        raise model_error(
            ValueError, f"{what} must be finite and 0 or more, but row {row} has {weights[row]}"
        )
    return weights


def has_no_trials(value: Value, family: Family) -> Any:
    """The rows of cbind(0, 0), which like a weight of 0 say nothing."""
    return family.has_trials and isinstance(value, Basis) and ~value.columns.any(axis=1)


def read_categories(name: str, value: Value) -> tuple[list[str], np.ndarray]:
    """The levels that an ordinal response takes, in their order, and each row's, counted from 1."""
    if isinstance(value, Factor) and value.kind == "text":
        try:
            value = numbers(value)
        except TypeError:
            raise model_error(
                ValueError,
                f"{name} is text, which does not say in what order its categories are. Make it a "
                f"Categorical with its levels in order, or write factor({name}, levels=c(...)).",
            ) from None
    if isinstance(value, Basis):
        raise model_error(ValueError, f"For the ordinal family, {name} must be one column")
    factor = as_factor(value).used()
    if not 2 <= (count := len(factor.levels)) <= MOST_CATEGORIES:
        raise model_error(
            ValueError, f"For the ordinal family, {name} must have 2 to {MOST_CATEGORIES} levels, not {count}"
        )
    return factor.levels, factor.codes + 1.0


def read_response(
    name: str, value: Value, given: Weights, family: Family, has_zi: bool, rows: np.ndarray
) -> Response:
    def require(holds: np.ndarray, what: str, values: np.ndarray, rule: str) -> None:
        if (bad := np.flatnonzero(~holds)).size:
            found = f"it is {values[bad[0]]:.15g} in row {rows[bad[0]]}, counting from 0"
            others = f", and {bad.size - 1} more rows fail too" * (bad.size > 1)
            raise model_error(ValueError, f"{what} must be {rule}, but {found}{others}")

    counts, support = SUPPORTS["counts"], family.domain
    whose = f"For the {family.name} family, {name}"
    weights, frequencies = (given.get(each, np.ones(rows.size)) for each in ("weights", "frequency_weights"))
    if not family.has_trials:
        y = numbers_of(f"The response {name}", value)
        y = _rounded(y, COMPUTED) if support.is_discrete else y
        holds = support.holds(y) | (has_zi & (y == 0))
        require(holds, whose, y, support.wording + " (zeros need zi=)" * bool((y[~holds] == 0).any()))
        if not (family.holds_zero or y.any()):
            raise model_error(ValueError, f"{name} is 0 in every row")
        if support.is_closed and np.isin(y, support.ends).all():
            raise model_error(ValueError, f"{name} is always 0 or 1, so its family is binomial")
        if family.dispersion and not support.is_discrete and y.min() == y.max():
            raise model_error(ValueError, f"{name} is {y[0]:.15g} in every row, so it has no dispersion")
        scales = (
            given["precision_weights"] ** family.precision_power if "precision_weights" in given else None
        )
        return Response(y, None, weights * frequencies, scales)
    if isinstance(value, Basis):
        if value.columns.shape[1] != 2:
            raise model_error(ValueError, f"{name} must have two columns: cbind(successes, failures)")
        successes, failures = _rounded(value.columns, COMPUTED).T
        require(counts.holds(successes), f"The first column of {name}", successes, counts.wording)
        require(counts.holds(failures), f"The second column of {name}", failures, counts.wording)
        return Response(successes, successes + failures, weights * frequencies)
    if isinstance(value, Factor) and value.kind != "logical":
        if len(levels := value.used().levels) != 2:
            raise model_error(ValueError, f"{whose} must have two levels, but it has {len(levels)}")
        value = value.with_levels(levels).codes
    y = numbers_of(name, value)
    require((y >= 0) & (y <= 1), whose, y, "from 0 to 1 (counts go in cbind(successes, failures))")
    if (y % 1 == 0).all():
        return Response(y, np.ones(y.size), weights * frequencies)
    # As in R, the weights of proportions are their numbers of trials.
    successes = _rounded(y * weights, ROUNDED)
    require(counts.holds(weights), f"As numbers of trials for {name}, the weights", weights, counts.wording)
    require(counts.holds(successes), f"{whose} times its weight", successes, "a whole number of successes")
    return Response(successes, weights, frequencies)


def _rounded(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Whole numbers, where arithmetic has left them a little off."""
    return np.where(np.abs(values - values.round()) < tolerance, values.round(), values)
