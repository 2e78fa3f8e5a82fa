"""Evaluates the variables of a formula on a table, and finds the rows that are complete."""

import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.formula.syntax import Call, Constant, Name, Node, Operation, walk
from tmbpy.regression.formula.transforms import FUNCTIONS, State
from tmbpy.regression.formula.values import (
    Basis,
    Factor,
    Table,
    Value,
    as_factor,
    is_missing,
    label,
    logical,
    numbers,
    require_distinct,
    without_marks,
)

Frame = Mapping[Node, Value]

_CONSTANTS = {"pi": np.pi, "np.pi": np.pi, "Inf": np.inf, "T": True, "F": False}
#: The functions that say for themselves what a column's texts are.
_DECLARING = ("factor", "as.factor", "ordered", "as.numeric", "as.integer")
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
_COMPARISONS |= {">": np.greater, ">=": np.greater_equal}


class Variables:
    """`states` holds what each transform has learnt, and grows when one is first applied."""

    def __init__(self, table: Table, states: dict[str, State]) -> None:
        self.table, self.states = table, states
        self._columns_used: dict[str, Value] = {}
        #: The texts that the variable in hand spells out, which are then no missing values.
        self._texts: set[str] = set()

    def complete(self, variables: Sequence[Node], wanted: Any = True) -> tuple[Frame, np.ndarray]:
        """The variables on the `wanted` rows in which none is missing, and the positions of those rows."""
        values = {variable: self._variable(variable) for variable in variables}
        is_whole, is_kept = np.full((2, self.table.length), wanted)
        for column in self._columns_used.values():
            is_whole &= ~is_missing(column)
        for value in values.values():
            is_kept &= ~is_missing(value)
        for variable, value in values.items():
            if not isinstance(value, Factor):
                # A transform that fails on data that are all there is a mistake, not a missing value.
                matrix = value.columns if isinstance(value, Basis) else numbers(value)[:, None]
                is_checked = is_kept if Constant(None) in walk(variable) else is_kept | is_whole
                for row, column in np.argwhere(~np.isfinite(matrix) & is_checked[:, None])[:1]:
                    found = f"{variable} is {matrix[row, column]} in row {row}"
                    raise model_error(ValueError, f"{found} of {self.table.what}, counting from 0")
        rows = np.flatnonzero(is_kept)
        return {variable: value[rows] for variable, value in values.items()}, rows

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
            column = without_marks(column, self._texts)
            if not is_declared:
                require_distinct(str(Name(name)), column, self._texts)
        self._columns_used[name] = column
        return column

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
            function, arguments, keywords = _operate, [node.operator, *map(self._value, node.operands)], {}
        else:
            function, arguments, keywords = self._call(node)
        try:
            result = function(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            reason = re.sub(r"^\S*\(\) ", "it ", str(error))
            raise model_error(ValueError, f"{node} cannot be worked out: {reason}") from None
        return result.item() if isinstance(result, np.ndarray | np.generic) and not result.ndim else result

    def _call(self, node: Call) -> tuple[Any, list[Any], dict[str, Any]]:
        name = re.sub(r"^(np\.|numpy\.|\w+::)", "", node.function)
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


def _has_labels(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and value.kind != "logical")


def _beside(value: Any, other: Any) -> Any:
    """Text that is compared with numbers is the numbers that it spells, if it spells any."""
    if isinstance(value, Factor) and value.is_raw and np.asarray(other).dtype.kind in "if":
        with suppress(TypeError):
            return numbers(value)
    return value


def _operate(operator: str, left: Any, right: Any = None) -> Any:
    if operator == "(":
        return left
    if operator in ("==", "!=", "%in%"):
        left, right = _beside(left, right), _beside(right, left)
    if operator == "%in%":
        factor, wanted = as_factor(left), {label(item) for item in np.atleast_1d(right).tolist()}
        return logical(factor.lookup([level in wanted for level in factor.levels], False))
    if operator in ("==", "!=") and (_has_labels(left) or _has_labels(right)):
        first, second = as_factor(left), as_factor(right)
        is_same = first.codes == second.with_levels(first.levels).codes
        return logical(is_same == (operator == "=="), is_missing(first) | is_missing(second))
    x = numbers(left)
    if right is None:
        return logical(x == 0, np.isnan(x)) if operator == "!" else _operate(operator, 0, x)
    y = numbers(right)
    if operator in _ARITHMETIC:
        return _ARITHMETIC[operator](x, y)
    if operator in _COMPARISONS:
        return logical(_COMPARISONS[operator](x, y), np.isnan(x) | np.isnan(y))
    if operator == "&":
        return logical((x != 0) & (y != 0), (np.isnan(x) | np.isnan(y)) & (x != 0) & (y != 0))
    if operator == "|":
        is_true = (np.abs(x) > 0) | (np.abs(y) > 0)
        return logical(is_true, (np.isnan(x) | np.isnan(y)) & ~is_true)
    if operator == ":" and not (x.ndim or y.ndim) and 0 <= y - x <= 10_000:
        return tuple(np.arange(float(x), float(y) + 1).tolist())
    raise ValueError(f"{operator} has no meaning here")
