"""C++'s conversions between types, and its copies."""

import ast
from dataclasses import replace
from functools import partial

from tmbpy.port.code import constant, name, py, same
from tmbpy.port.library.kinds import BOOL, EXTENTS, INDICES, INT, REAL, Element, Form, Kind
from tmbpy.port.library.values import Value, computed, literal
from tmbpy.port.refusals import Refusal

#: From one type of number to another. Both languages truncate towards zero.
CASTS = {
    BOOL: {INT: "1 * {0}", REAL: "1.0 * {0}"},
    INT: {BOOL: "{0} != 0", REAL: "float({0})"},
    REAL: {BOOL: "{0} != 0", INT: "int({0})"},
}


def mismatch(value: Value, wanted: str) -> Refusal:
    return Refusal(f"`{value.kind}` is not translated where {wanted} is needed")


def _number(kind: Kind, python: type, wanted: str, value: Value) -> Value:
    if not value.kind.is_scalar:
        raise mismatch(value, wanted)
    if (known := constant(value.code)) is not None:
        return literal(python(known))
    if value.kind == kind:
        return value
    return computed(CASTS[value.kind][kind], kind, value, is_count=value.is_natural)


truth = partial(_number, BOOL, bool, "a condition")
integer = partial(_number, INT, int, "an integer")
real = partial(_number, REAL, float, "one number")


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
    if kind.is_scalar:
        if kind.is_unsigned and not value.is_natural:
            raise Refusal("this may be negative, and an unsigned integer would wrap around. Use `int`")
        return {BOOL: truth, INT: integer, REAL: real}[kind.scalar](value)
    if given.form is Form.SPARSE and kind.is_grid:
        return computed("{0}.toarray()", kind, value)
    if given.is_dense and given.element is kind.element:
        if kind.form is Form.COLUMN:
            return flat(value)
        if kind.is_grid:
            return grid(value).but(kind=kind)
    if given == kind:
        return value
    raise mismatch(value, f"`{kind}`")


def cast(value: Value, kind: Kind) -> Value:
    if kind == REAL and value.kind in (INT, REAL) and constant(value.code) is not None:
        return Value(value.code, REAL)  # Python's arithmetic needs no 2.0
    return converted(value, kind).but(kind=kind, is_assignable=False)


def cast_elements(value: Value, element: Element) -> Value:
    """`x.cast<T>()`"""
    value = as_eigen(value)
    if not value.kind.is_dense or element not in (value.kind.element, Element.REAL):
        raise Refusal(f"`.cast()` of a {value.kind} is not translated")
    if element is value.kind.element:
        return value.but(is_assignable=False)
    return computed("{0}.astype(float)", replace(value.kind, element=element), value)


def copied(value: Value) -> Value:
    """A value that shares no memory with any variable."""
    if not value.aliases:
        return value
    if value.kind.item:
        item = Value(name("item"), value.kind.item, frozenset({"item"}))
        code = py("[{0} for {1} in {2}]", copied(item).code, item.code, value.code)
    else:
        code = py("{0}.copy()", value.code)
    return value.but(code=code, aliases=frozenset(), is_assignable=False)
