"""Evaluates the variables of a formula on a table, and finds the rows that are complete."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.formula import smooths
from tmbpy.regression.formula.spelling import MARKS, likeness
from tmbpy.regression.formula.syntax import Call, Constant, Name, Node, Operation, walk
from tmbpy.regression.formula.terms import SMOOTHS, is_smooth, penalised
from tmbpy.regression.formula.transforms import FUNCTIONS, State, operate
from tmbpy.regression.formula.values import Basis, Factor, Frame, Table, Value, is_missing, label, numbers

__all__ = ["Frame", "Variables", "function_name"]

_CONSTANTS = {"pi": np.pi, "np.pi": np.pi, "Inf": np.inf, "T": True, "F": False}
#: The functions that say for themselves what a column's texts are.
_DECLARING = ("factor", "as.factor", "ordered", "as.numeric", "as.integer")


def function_name(node: Call) -> str:
    """Without its package."""
    return re.sub(r"^(np\.|numpy\.|\w+::)", "", node.function)


class Variables:
    """`states` holds what each transform has learnt, and grows when one is first applied."""

    def __init__(self, table: Table, states: dict[str, State]) -> None:
        self.table, self.states = table, states
        self._columns_used: dict[str, Value] = {}
        #: The texts that the variable in hand spells out, which are then no missing values.
        self._texts: set[str] = set()

    def complete(self, variables: Sequence[Node], wanted: Any = True) -> tuple[Frame, np.ndarray]:
        """The variables on the `wanted` rows in which none is missing, and the positions of those rows."""
        curves = [variable for variable in variables if is_smooth(variable)]
        plain = [each for node in variables for each in (smooths.inputs(node) if is_smooth(node) else [node])]
        values = {variable: self._variable(variable) for variable in plain}
        is_whole, is_kept = np.full((2, self.table.length), wanted)
        for column in self._columns_used.values():
            is_whole &= ~is_missing(column)
        for value in values.values():
            is_kept &= ~is_missing(value)
        for variable, value in values.items():
            if not isinstance(value, Factor):
                # A transform that fails on data that are all there is a mistake, not a missing value.
                matrix = value.columns if isinstance(value, Basis) else numbers(value)[:, None]
                if np.isfinite(matrix).all():
                    continue
                is_checked = is_kept if Constant(None) in walk(variable) else is_kept | is_whole
                for row, column in np.argwhere(~np.isfinite(matrix) & is_checked[:, None])[:1]:
                    found = f"{variable} is {matrix[row, column]} in row {row}"
                    raise model_error(ValueError, f"{found} of {self.table.what}, counting from 0")
        rows = np.flatnonzero(is_kept)
        frame = values if is_kept.all() else {variable: value[rows] for variable, value in values.items()}
        # As in mgcv, a smooth learns from the complete rows alone.
        for smooth in dict.fromkeys(curves):
            if (state := self.states.setdefault(str(smooth), {})) or rows.size:
                frame[smooth], frame[penalised(smooth)] = smooths.columns(smooth, frame, state, self._value)
        return frame, rows

    def _variable(self, node: Node) -> Value:
        constants = [part.value for part in walk(node) if isinstance(part, Constant)]
        self._texts = {label(value) for value in constants if isinstance(value, str)}
        with np.errstate(all="ignore"):
            value = self._value(node)
        if isinstance(value, int | float):
            return np.full(self.table.length, float(value))
        if not isinstance(value, Value) or is_missing(value).shape != (self.table.length,):
            raise model_error(ValueError, f"{node} does not give a value for each row")
        return value

    def _column(self, name: str, is_declared: bool) -> Value:
        column = self.table.column(name)
        if isinstance(column, Factor) and column.is_raw:
            column = column.without_marks(self._texts)
            if not is_declared:
                self._require_distinct(Name(name), column.used().levels)
        self._columns_used[name] = column
        return column

    def _require_distinct(self, name: Name, levels: list[str]) -> None:
        """Refuses levels that may be a missing value, or one level in two spellings."""
        way_out, spellings = f"or write factor({name}) if", dict[str, str]()
        for level in MARKS.intersection(levels).difference(self._texts):
            advice = f"Make it missing, {way_out} it is a level."
            raise model_error(ValueError, f"{name} holds the text {level!r}. {advice}")
        firsts = {level: spellings.setdefault(likeness(level), level) for level in levels}
        # Where all are alike, as the genotypes AA, Aa and aa are, merging them would leave no factor.
        for level, first in firsts.items():
            if first != level and len(spellings) > 1:
                advice = f"Spell them alike, {way_out} they differ."
                raise model_error(ValueError, f"{name} holds both {first!r} and {level!r}. {advice}")

    def _value(self, node: Node, is_declared: bool = False) -> Any:
        """`is_declared` says that the formula takes it for a factor, with the levels that it has."""
        if isinstance(node, Constant):
            return np.nan if node.value is None else node.value
        if isinstance(node, Name):
            if node.text in _CONSTANTS and node.text not in self.table.names:
                return _CONSTANTS[node.text]
            return self._column(node.text, is_declared)
        keywords: dict[str, Any]
        if isinstance(node, Operation):
            function, arguments, keywords = operate, [node.operator, *map(self._value, node.operands)], {}
        else:
            function, arguments, keywords = self._call(node)
        try:
            result = function(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            reason = re.sub(r"^\S*\(\) ", "it ", str(error))
            raise model_error(ValueError, f"{node} cannot be worked out: {reason}") from None
        return result.item() if isinstance(result, np.ndarray | np.generic) and not result.ndim else result

    def _call(self, node: Call) -> tuple[Any, list[Any], dict[str, Any]]:
        name = function_name(node)
        if name in SMOOTHS:
            raise model_error(ValueError, f"{node}: a smooth must be a term of its own")
        if name not in FUNCTIONS:
            raise unknown_name(node.function, FUNCTIONS, "The formula", "a function that it may call")
        # The name of a contrast is not a column.
        arguments = [
            str(part) if name == "C" and k else self._value(part, name in _DECLARING)
            for k, part in enumerate(node.arguments)
        ]
        keywords = {
            key.replace(".", "_"): str(part) if name == "C" else self._value(part)
            for key, part in node.keywords
        }
        if name == "cbind":
            keywords["names"] = [part.text if isinstance(part, Name) else "" for part in node.arguments]
        if "state" in inspect.signature(FUNCTIONS[name]).parameters:
            keywords["state"] = self.states.setdefault(str(node), {})
        return FUNCTIONS[name], arguments, keywords
