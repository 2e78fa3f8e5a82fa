"""C++'s conversions between types, and its copies."""

import ast
from dataclasses import replace
from functools import partial

import numpy as np

from tmbpy.port.code import constant, name, py, same
from tmbpy.port.library.kinds import BOOL, COMPLEX, EXTENTS, INDICES, INT, REAL, SPARSE, Element, Form, Kind
from tmbpy.port.library.values import Value, computed, literal
from tmbpy.port.refusals import Refusal

#: From one type of number to another. Both languages truncate towards zero.
CASTS = {
    BOOL: {INT: "1 * {0}", REAL: "1.0 * {0}"},
    INT: {BOOL: "{0} != 0", REAL: "float({0})"},
    REAL: {BOOL: "{0} != 0", INT: "int({0})"},
}
DTYPES = {Element.BOOL: "bool", Element.INT: "int", Element.REAL: "float", Element.COMPLEX: "complex"}


def mismatch(value: Value, wanted: str) -> Refusal:
    return Refusal(f"`{value.kind}` is not translated where {wanted} is needed")


def _number(kind: Kind, python: type, wanted: str, value: Value) -> Value:
    if not value.kind.is_scalar or value.kind.is_complex:
        raise mismatch(value, wanted)
    if (known := constant(value.code)) is not None:
        return literal(python(known))
    if value.kind == kind:
        return value
    return computed(CASTS[value.kind][kind], kind, value, is_count=value.is_natural)


truth = partial(_number, BOOL, bool, "a condition")
integer = partial(_number, INT, int, "an integer")
real = partial(_number, REAL, float, "one number")


def single(value: Value) -> Value:
    """As a `float` holds it. An integer is taken to fit."""
    number, kind = real(value), replace(REAL, is_single=True)
    if (known := constant(number.code)) is not None:
        return literal(float(np.float32(known))).but(kind=kind)
    is_exact = value.kind.is_single or value.kind.is_whole
    return number.but(kind=kind) if is_exact else computed("support.single({0})", kind, number)


def flat(value: Value) -> Value:
    """The elements of a dense value, column by column."""
    if not value.kind.is_dense:
        raise mismatch(value, "a vector")
    has_one_axis = value.kind.is_line or value.rank == 1
    return value.view("{0}" if has_one_axis else "{0}.ravel('F')", value.kind.vector)


def as_eigen(value: Value) -> Value:
    """Eigen sees TMB's array as one column."""
    return flat(value) if value.kind.is_array else value


def grid(value: Value) -> Value:
    """A dense value with the rows and columns that Eigen sees."""
    if value.kind.is_grid:
        return value
    template = "{0}[None, :]" if value.kind.form is Form.ROW else "{0}[:, None]"
    return flat(value).view(template, Kind(Form.GRID, value.kind.element, value.kind.is_matrix))


def plain(value: Value) -> Value:
    """`x.dim` is a vector, wherever Python's tuple will not do."""
    return computed("np.array({0})", INDICES, value) if value.kind == EXTENTS else value


def shape_of(array: Value) -> ast.expr:
    return array.shape or py("{0}.shape", array.code)


def shaped_like(value: Value, array: Value) -> Value:
    """The elements of `value` in the shape of an array, since C++ pairs them by their flat positions."""
    if value.kind.is_array and same(shape_of(value), shape_of(array)):
        return value
    if array.rank == 1:
        return flat(value)
    if not value.kind.is_dense:
        raise mismatch(value, "an array")
    return value.view("{0}.reshape({1}, order='F')", array.kind, shape_of(array))


def converted(value: Value, kind: Kind) -> Value:
    """What initialises a variable or an argument of this type."""
    given = value.kind
    if kind == COMPLEX:
        return value if given == COMPLEX else computed("complex({0})", COMPLEX, real(value))
    if kind.is_single:
        return single(value)
    if kind.is_scalar:
        if kind.is_unsigned and not value.is_natural:
            raise Refusal("this may be negative, and an unsigned integer would wrap around. Use `int`")
        return {BOOL: truth, INT: integer, REAL: real}[kind.scalar](value)
    if given == SPARSE and (kind.is_grid or kind.is_line):
        return computed("{0}.toarray()" if kind.is_grid else "{0}.toarray().ravel()", kind, value)
    if given.item and given.item.is_scalar and kind.is_line:
        return computed(f"np.array({{0}}, {DTYPES[kind.element]})", kind, value)
    if given.is_line and kind.item == given.scalar:
        return computed("list({0})", kind, value)
    if given.is_dense and given.element is kind.element:
        if kind.is_line:
            return flat(value).but(kind=kind)
        if kind.is_grid:
            return grid(value).but(kind=kind)
    if given == kind:
        return value
    raise mismatch(value, f"`{kind}`")


def cast(value: Value, kind: Kind) -> Value:
    if kind == REAL and not kind.is_single and value.kind in (INT, REAL) and constant(value.code) is not None:
        return Value(value.code, REAL)  # Python's arithmetic needs no 2.0
    return converted(value, kind).but(kind=kind, is_assignable=False)


def cast_elements(value: Value, element: Element) -> Value:
    """`x.cast<T>()`"""
    value = as_eigen(value)
    if value.kind == SPARSE and element is Element.REAL:
        return value.but(is_assignable=False)
    if not value.kind.is_dense or (value.kind.is_complex and element is not Element.COMPLEX):
        raise Refusal(f"`.cast()` of a {value.kind} is not translated")
    if element is value.kind.element:
        return value.but(is_assignable=False)
    return computed(f"{{0}}.astype({DTYPES[element]})", replace(value.kind, element=element), value)


def copied(value: Value) -> Value:
    """A value that shares no memory with any variable."""
    if not value.aliases or value.kind.form in (
        Form.SEXP,
        Form.OBJECT,
        Form.UNORDERED,
        Form.TEXT,
        Form.SCALAR,
    ):
        return value
    if value.kind.form is Form.STRUCT:
        code = py("deepcopy({0})", value.code)
    elif value.kind.item and value.kind.item.is_mutable:
        item = Value(name("item"), value.kind.item, frozenset({"item"}))
        code = py("[{0} for {1} in {2}]", copied(item).code, item.code, value.code)
    else:
        code = py("{0}.copy()", value.code)
    return value.but(code=code, aliases=frozenset(), is_assignable=False)
