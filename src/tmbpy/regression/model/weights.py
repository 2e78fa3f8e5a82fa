"""The three ways of weighting rows, and which of them a family takes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.regression.families.family import Family
from tmbpy.regression.formula.columns import numbers_of
from tmbpy.regression.formula.values import Table

#: By the name of the argument: "weights", "frequency_weights" or "precision_weights".
Weights = dict[str, np.ndarray]


def read_weights(arguments: dict[str, Any], table: Table, index: pd.Index | None, family: Family) -> Weights:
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
    return {name: _read(name, value, table, index) for name, value in given.items()}


def _read(argument: str, given: Any, table: Table, index: pd.Index | None) -> np.ndarray:
    what = f"The weight {given}" if isinstance(given, str) else argument
    if isinstance(given, pd.Series) and index is not None and not given.index.equals(index):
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
