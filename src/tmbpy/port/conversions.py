"""C++'s conversions between types, and its copies."""

import ast
from typing import Any

from tmbpy.port.code import constant, name, number, py, same
from tmbpy.port.kinds import BOOL, INT, REAL, Kind, Value, computed
from tmbpy.port.refusals import Refusal


def mismatch(value: Value, wanted: object) -> Refusal:
    return Refusal(f"`{value.kind}` is not translated where {wanted} is needed")


def truth(value: Value) -> Value:
    if not value.kind.is_scalar:
        raise mismatch(value, "a condition")
    if (known := constant(value.code)) is not None:
        return Value(ast.Constant(bool(known)), BOOL, is_natural=True)
    return value if value.kind == BOOL else computed("{0} != 0", BOOL, value, is_natural=True)


def integer(value: Value) -> Value:
    """Truncates towards zero, as both languages do."""
    if value.kind == INT:
        return value
    if not value.kind.is_scalar:
        raise mismatch(value, "an integer")
    if (known := constant(value.code)) is not None:
        return Value(number(int(known)), INT, is_natural=known >= 0)
    return computed(
        "1 * {0}" if value.kind == BOOL else "int({0})", INT, value, is_natural=value.kind == BOOL
    )


def real(value: Value) -> Value:
    """A Python float, even where an integer is written."""
    if not value.kind.is_scalar:
        raise mismatch(value, "one number")
    if (known := constant(value.code)) is not None:
        return Value(number(float(known)), REAL)
    return (
        value
        if value.kind == REAL
        else computed("1.0 * {0}" if value.kind == BOOL else "float({0})", REAL, value)
    )


def flat(value: Value) -> Value:
    """The elements of a dense value, column by column."""
    if not value.kind.is_dense:
        raise mismatch(value, "a vector")
    has_one_axis = value.kind.is_line or value.rank == 1
    return value.view("{0}" if has_one_axis else "{0}.ravel('F')", value.kind.vector)


def grid(value: Value) -> Value:
    """A dense value with the rows and columns that Eigen sees."""
    kind = Kind("grid", value.kind.element, value.kind.is_matrix)
    if value.kind.form == "grid":
        return value
    return (
        value.view("{0}[None, :]", kind)
        if value.kind.form == "row"
        else flat(value).view("{0}[:, None]", kind)
    )


def shape_of(array: Value) -> ast.expr:
    return array.shape or py("{0}.shape", array.code)


def shaped_like(value: Value, array: Value) -> Value:
    """The elements of `value` in the shape of an array, since C++ pairs them by their flat positions."""
    if value.kind.form == "array" and same(shape_of(value), shape_of(array)):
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
        return {"bool": truth, "int": integer, "real": real}[kind.element](value)
    if given.form == "sparse" and kind.form == "grid":
        return computed("{0}.toarray()", kind, value)
    if given.is_dense and given.element == kind.element:
        if kind.form == "column":
            return flat(value)
        if kind.form == "grid":
            return grid(value).but(kind=kind)
    if given == kind:
        return value
    raise mismatch(value, f"`{kind}`")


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


def zeros(kind: Kind, sizes: list[Any]) -> ast.expr:
    """A new value of this type. TMB's containers start at zero."""
    if kind.is_scalar:
        return ast.Constant({"bool": False, "int": 0, "real": 0.0}[kind.element])
    if kind.item:
        return (
            py("[{0} for {1} in range({2})]", zeros(kind.item, []), name("_"), sizes[0])
            if sizes
            else py("[]")
        )
    if kind.form == "text":
        return ast.Constant("")
    sizes = sizes or [0] * (1 if kind.form in ("column", "array") else 2)
    shape = sizes[0] if len(sizes) == 1 else py("({0},)", sizes)
    if kind.form == "sparse":
        return py("sparse.csc_array({0})", shape)
    if kind.form == "density" and kind.label != "MVNORM":
        raise Refusal(f"a {kind} density must get its arguments where it is declared")
    if kind.form == "struct":
        raise Refusal(f"{kind} is translated only in DATA_STRUCT")
    return py("np.zeros({0}, dtype=int)" if kind.element == "int" else "np.zeros({0})", shape)
