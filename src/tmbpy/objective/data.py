"""Data as users hold them, copied into a few plain forms.

The forms are None, str, an array of bool, int64 or float64, a CSC matrix, a list, a dict, `Factor`,
`Table` and `Unusable`. A missing value is NaN. A copy of what has labels or levels is `Labelled`, until a
`Problem` takes those off.
polars and SciPy are never imported here, and pandas only for tables: whoever holds their objects has.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from tmbpy import _core
from tmbpy.errors import model_error
from tmbpy.objective.labels import LARGEST_EXACT_INTEGER, Labels, as_index, is_default


@dataclass(frozen=True)
class Unusable:
    """An item that is an error only if the model asks for it."""

    reason: str


@dataclass(frozen=True)
class Factor:
    codes: np.ndarray
    #: How many categories there are, used or not.
    levels: int


@dataclass(frozen=True)
class Table:
    """A DataFrame of numbers, which a model may use as a matrix or by column."""

    matrix: np.ndarray
    #: A zero of each column's own type.
    columns: dict[Any, np.ndarray]
    #: The labels of its rows, for when it is handed back.
    index: Any = None


class Columns(dict[str, Any]):
    """Any other table. Unlike a dict's, its length in a model is the number of its rows."""

    @property
    def row_count(self) -> int:
        columns = map(numbers_of, self.values())
        return next((len(column) for column in columns if isinstance(column, np.ndarray | list)), 0)


@dataclass(frozen=True)
class Labelled:
    value: Any
    labels: Labels


def named_items(table: Any, what: str) -> dict[str, Any]:
    """The items of a mapping, or the columns of a table, by name and not yet copied."""
    if table is None:
        return {}
    if not (isinstance(table, Mapping) or _is_table(table) or _is_a(table, "pandas", "Series")):
        raise model_error(TypeError, f"{what} must be a dict or a DataFrame, not {type(table).__name__}")
    items: dict[str, Any] = {}
    for name, item in _pairs(table):
        if isinstance(name, str):
            items[name] = Unusable("several columns have this name") if name in items else item
    return items


def plain_copy(value: Any) -> Any:
    """`value` in one of the plain forms, sharing no memory with it."""
    try:
        return _copy(value)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        return Unusable(str(error))


def bare(copy: Any) -> Any:
    return copy.value if isinstance(copy, Labelled) else copy


def numbers_of(value: Any) -> Any:
    """The array within a `Factor` or a `Table`. Any other form stays as it is."""
    return value.codes if isinstance(value, Factor) else value.matrix if isinstance(value, Table) else value


def real_array(value: Any, what: str) -> np.ndarray:
    """A copy of numbers that must be usable now, such as starting values."""
    if isinstance(value, list | tuple) and value and all(isinstance(item, np.ndarray) for item in value):
        value = [item.tolist() for item in value]
    copy = numbers_of(bare(plain_copy(value)))
    if not isinstance(copy, np.ndarray):
        reason = copy.reason if isinstance(copy, Unusable) else f"it is {value!r:.60}"
        raise model_error(TypeError, f"{what} must be a number or an array of numbers, but {reason}")
    return copy.astype(float, copy=False)


def part_name(name: str, key: str | int) -> str:
    """Such as fleets[0] or fleets[0]['catch']."""
    return f"{name}[{key!r}]"


def parts(data: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each item and all that lies within it, by name."""
    for name, value in data.items():
        yield name, value
        if isinstance(inner := bare(value), list | dict):
            pairs = inner.items() if isinstance(inner, dict) else enumerate(inner)
            yield from parts({part_name(name, key): item for key, item in pairs})


def mapped(data: Mapping[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    """With `change(name, value)` applied to each item, and then to all that lies within it."""

    def apply(name: str, value: Any) -> Any:
        if isinstance(value := change(name, value), list):
            return [apply(part_name(name, k), item) for k, item in enumerate(value)]
        if isinstance(value, dict):
            return type(value)({key: apply(part_name(name, key), item) for key, item in value.items()})
        return value

    return {name: apply(name, value) for name, value in data.items()}


def input_labels(data: Mapping[str, Any], labels: Mapping[str, Labels]) -> dict[str, _core.InputLabels]:
    """Those of the parameters, Series, tables and Categoricals."""
    found = {name: each.to_core() for name, each in labels.items() if each.is_parameter}
    for name, value in parts(data):
        given = labels.get(name, Labels())
        if isinstance(value, Table):
            given = given if given.axes else Labels((None, as_index(value.columns)))
            found[name] = given.to_core(column_types=[zero.dtype for zero in value.columns.values()])
        elif isinstance(value, Columns):
            found[name] = given.to_core(row_count=value.row_count)
        elif name in labels:
            found[name] = given.to_core()
    return found


def to_input(name: str, value: Any, levels: int = 0) -> _core.Input:
    match value:
        case np.ndarray():
            return _core.Input.array(name, value, levels)
        case Factor():
            return to_input(name, value.codes, value.levels)
        case Table():
            return to_input(name, value.matrix)
        case None:
            return _core.Input.none(name)
        case str():
            return _core.Input.text(name, value)
        case list():
            return _core.Input.list(
                name, [to_input(part_name(name, k), item) for k, item in enumerate(value)]
            )
        case dict():
            items = [to_input(part_name(name, key), item) for key, item in value.items()]
            return _core.Input.mapping(name, list(value), items)
        case Unusable():
            return _core.Input.unusable(name, f"{name} cannot be used: {value.reason}")
    return _core.Input.sparse(name, value.shape, value.data, value.indices, value.indptr)


def _is_a(value: Any, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and any(isinstance(value, getattr(loaded, name)) for name in classes)


def _is_table(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    return _is_a(value, "pandas", "DataFrame") or _is_a(value, "polars", "DataFrame")


def _pairs(table: Any) -> Iterator[tuple[Any, Any]]:
    if hasattr(table, "items"):
        return iter(table.items())
    names = table.dtype.names if isinstance(table, np.ndarray) else table.columns
    return ((name, table[name]) for name in names)


def _copy(value: Any) -> Any:
    # The commonest come first, since the other tests are slow.
    if type(value) in (bool, int, float) or (type(value) is np.ndarray and value.dtype.names is None):
        return _from_array(np.asarray(value))
    if value is None or isinstance(value, Unusable):
        return value
    if isinstance(value, str):
        return value.encode().decode()  # refuses what is not valid text, and drops a subclass
    if type(value) is not dict and _is_table(value):
        return _from_table(value)
    if isinstance(value, np.ndarray | np.generic | Number | range):
        return _from_array(np.asanyarray(value))
    if _is_a(value, "scipy.sparse", "sparray", "spmatrix"):
        return _from_sparse(value)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("its keys are not all strings")
        items = {_copy(key): plain_copy(item) for key, item in value.items()}
        return Columns(items) if isinstance(value, Columns) else items
    if isinstance(value, list | tuple):
        return _from_sequence(value)
    if _is_a(value, "polars", "Series"):
        return _with_axes(_from_polars(value), None)
    if _is_a(value, "pandas", "Series"):
        return _with_axes(_from_pandas(value.array), value.index)
    if _is_a(value, "pandas", "Index"):
        return _from_pandas(value.array)
    if _is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(value)
    if (array := np.asarray(value)).ndim or array.dtype != object or _is_missing(value):
        return _from_array(array)
    raise TypeError(f"it is a {type(value).__name__}")


def _with_axes(copy: Any, *axes: Any) -> Any:
    if isinstance(copy, list):
        if axes[0] is not None and axes[0].dtype.kind in "iuf" and not is_default(axes[0]):
            raise TypeError("it holds lists or arrays, which would lose their labels. Pass .tolist()")
        return copy
    return Labelled(bare(copy), Labels(axes, copy.labels.levels if isinstance(copy, Labelled) else None))


def _is_missing(item: Any) -> bool:
    return item is None or item is np.ma.masked or item is getattr(sys.modules.get("pandas"), "NA", None)


def _is_number(item: Any) -> bool:
    return isinstance(item, Number | np.bool_) or _is_missing(item)


def _from_array(array: np.ndarray) -> Any:
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        values = _from_array(np.ma.filled(array, 0))
        return np.where(np.ma.getmaskarray(array), np.nan, values)
    array = np.asarray(array)
    match array.dtype.kind:
        case "b":
            return array.copy()
        case "f":
            return array.astype(float, order="F")
        case "i" | "u":
            if array.size and max(int(array.max()), -int(array.min())) > LARGEST_EXACT_INTEGER:
                raise OverflowError("it holds integers beyond 2**53, which would be rounded")
            return array.astype(np.int64)
        case "U" | "T" if array.ndim == 0:
            return _copy(array.item())
        case "O" if all(map(_is_number, array.flat)):
            items = [np.nan if _is_missing(item) else item for item in array.flat]
            if (numbers := np.array(items)).dtype == object:
                numbers = numbers.astype(np.int64 if all(isinstance(item, int) for item in items) else float)
            return _from_array(numbers.reshape(array.shape))
        case "O" if array.ndim == 1 and not any(isinstance(item, str) for item in array):
            return [plain_copy(item) for item in array]
        case "O" | "U" | "S" | "T":
            raise TypeError("it holds text; pandas.Categorical turns labels into codes from 0")
    raise TypeError(f"it holds values of type {array.dtype}")


def _from_sequence(items: list | tuple) -> Any:
    """Numbers, in lists nested evenly, are an array. Anything else stays a list."""
    if all(map(_is_number, items)):
        return _from_array(np.fromiter(items, dtype=object, count=len(items)))
    copies = [plain_copy(item) for item in items]
    nested = all(isinstance(item, list | tuple | range) for item in items)
    if nested and all(isinstance(copy, np.ndarray) and copy.shape == copies[0].shape for copy in copies):
        return np.array(copies)
    return copies


def _from_table(table: Any) -> Any:
    """Any table but a DataFrame of numbers is a dict of columns."""
    pairs = list(_pairs(table))
    columns = [_column(column) for _, column in pairs]
    mixed = Columns({str(name): column for (name, _), column in zip(pairs, columns, strict=True)})
    if isinstance(table, np.ndarray):
        return mixed
    axes = table.axes if _is_a(table, "pandas", "DataFrame") else (None, as_index(table.columns))
    if not all(isinstance(column, np.ndarray) and column.ndim == 1 for column in columns):
        return _with_axes(mixed, *axes)
    zeros = {
        name if type(name) is int else str(name): np.zeros((), column.dtype)
        for (name, _), column in zip(pairs, columns, strict=True)
    }
    matrix = np.column_stack(columns) if columns else np.empty(table.shape)
    # With a repeated name, positions among the names would not be those among the columns.
    return _with_axes(Table(matrix, zeros, axes[0]) if len(zeros) == len(columns) else matrix, *axes)


def _column(column: Any) -> Any:
    """With its levels, but without the labels of its rows, which are the table's."""
    copy = plain_copy(column.array if _is_a(column, "pandas", "Series") else column)
    if not isinstance(copy, Labelled):
        return copy
    return copy.value if copy.labels.levels is None else _categorical(copy.value.codes, copy.labels.levels)


def _categorical(codes: np.ndarray, levels: Any) -> Labelled:
    return Labelled(Factor(codes, len(levels)), Labels(levels=levels))


def _from_sparse(matrix: Any) -> Any:
    if matrix.ndim != 2:
        return _from_array(matrix.toarray())
    if matrix.dtype.kind == "c":
        raise TypeError(f"it holds values of type {matrix.dtype}")
    copy = sys.modules["scipy.sparse"].csc_array(matrix, copy=True)
    copy.check_format()
    copy.sum_duplicates()
    return copy.astype(float, copy=False)


def _from_pandas(array: Any) -> Any:
    if hasattr(array, "codes"):
        return _categorical(_from_array(np.ma.masked_less(array.codes, 0)), array.categories)
    if array.dtype.kind in "biuf" and array.isna().any():
        return array.to_numpy(dtype=float, na_value=np.nan, copy=True)
    return _from_array(np.asarray(array.to_numpy()))


def _from_polars(series: Any) -> Any:
    polars = sys.modules["polars"]
    if series.dtype == polars.Enum:
        return _categorical(_from_array(series.to_physical().to_numpy()), as_index(series.dtype.categories))
    if series.dtype == polars.Categorical:
        # Its own codes depend on what else the process has seen. Sorted labels give the codes of pandas.
        texts = series.cast(polars.String)
        levels = as_index(texts.drop_nulls().unique().sort())
        return _categorical(_from_array((texts.rank("dense") - 1).to_numpy()), levels)
    return _from_array(series.to_numpy())
