"""R's lists as DATA_STRUCT reads them, and the algorithms of C++ on a range of pointers."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tmbpy.port.code import constant, py, same
from tmbpy.port.library.kinds import BOOL, INT, REAL, SEXP, TEXT, Form, Kind
from tmbpy.port.library.macros import DATA
from tmbpy.port.library.operators import binary
from tmbpy.port.library.rows import NUMBER, Row, new, with_defaults
from tmbpy.port.library.values import INPUT, Pointer, Value, computed

POINTER = Kind(Form.POINTER)
#: The macro that reads as each function does. Those in angle brackets are for `<int>`.
READERS = {"asVector": "VECTOR", "asMatrix": "MATRIX", "asArray": "ARRAY", "asSparseMatrix": "SPARSE_MATRIX"}
READERS |= {f"{name}<int>": f"I{macro}" for name, macro in READERS.items() if macro != "SPARSE_MATRIX"}
READERS |= {
    "asInteger": "INTEGER",
    "asReal": "SCALAR",
    "REAL": "VECTOR",
    "INTEGER": "IVECTOR",
    "LOGICAL": "IVECTOR",
}


def _read(macro: str, x: Value) -> Value:
    kind, template = DATA[f"DATA_{macro}"]
    return computed(template, kind, x, aliases=frozenset([INPUT] * kind.is_mutable))


def optional(x: Value) -> Value:
    """An item that is missing from a list is null, which is an error only once it is read."""
    match x.code:
        case ast.Subscript(owner, ast.Constant(str()) as key):
            return x.but(code=py("{0}.get({1})", owner, key))
    return x


_R_LISTS: list[Row[Value]] = [
    *(Row(key, [SEXP], partial(_read, macro)) for key, macro in READERS.items()),
    Row("getListElement", [SEXP, TEXT], new("{0}[{1}]")),
    *with_defaults(
        "getListInteger",
        [SEXP, TEXT, INT],
        2,
        lambda x, key, *default: computed("tmb.as_integer({0}.get({1}, {2}))", INT, x, key, *default or [0]),
    ),
    *(Row(key, [SEXP, INT], new("support.list_items({0})[{1}]")) for key in ("VECTOR_ELT", "STRING_ELT")),
    *(
        Row(key, [SEXP], lambda x: computed("len(support.list_items({0}))", INT, x, is_count=True))
        for key in ("LENGTH", "XLENGTH", "length")
    ),
    Row("CHAR", [SEXP], new("{0}", TEXT)),
    Row("asLogical", [SEXP], new("int(tmb.as_scalar({0}) != 0)", INT)),
    Row("isNull", [SEXP], lambda x: computed("{0} is None", BOOL, optional(x))),
    Row("isValidSparseMatrix", [SEXP], new("sparse.issparse({0})", BOOL)),
]
R_LISTS = [*_R_LISTS, *(replace(row, name=f"Rf_{row.name}") for row in _R_LISTS)]


def span(first: Value, last: Value) -> Value | None:
    """The elements between two pointers."""
    if not (
        isinstance(first, Pointer) and isinstance(last, Pointer) and same(first.base.code, last.base.code)
    ):
        return None
    base, start = first.base, None if constant(first.code) == 0 else first.code
    stop = None if same(last.code, py("len({0})", base.code)) else last.code
    return base.but(code=py("{0}[{1}]", base.code, ast.Slice(start, stop))) if start or stop else base


def _searching(template: str) -> Callable[..., Value | None]:
    """The template gives a position within the span."""

    def found(first: Value, last: Value, *others: Value) -> Value | None:
        elements = span(first, last)
        return elements and binary("+", first, computed(template, INT, elements, *others))

    return found


def _accumulated(first: Value, last: Value, initial: Value) -> Value | None:
    """The sum has the type of its start, so an integer would cut each term."""
    if not (elements := span(first, last)) or (
        initial.kind != REAL and (elements.kind.item or elements.kind).is_real
    ):
        return None
    total = computed("np.sum({0})", initial.kind, elements)
    return total if constant(initial.code) == 0 else binary("+", initial, total)


ALGORITHMS: list[Row[Value]] = [
    Row("find", [POINTER, POINTER, NUMBER], _searching("support.position({0}, {1})")),
    *(Row(f"{key}_element", [POINTER, POINTER], _searching(f"np.arg{key}({{0}})")) for key in ("max", "min")),
    Row("distance", [POINTER, POINTER], lambda first, last: binary("-", last, first)),
    Row("accumulate", [POINTER, POINTER, NUMBER], _accumulated),
]
