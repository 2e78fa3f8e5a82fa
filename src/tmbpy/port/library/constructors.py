"""The names of types, and what their constructors make."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tmbpy.port.code import constant, name, packed, py, same
from tmbpy.port.library import densities, kinds, objects
from tmbpy.port.library.conversions import DTYPES, cast, converted, copied, flat, integer, plain
from tmbpy.port.library.kinds import (
    BOOL,
    COMPLEX,
    EXTENTS,
    INDICES,
    INT,
    MATRIX,
    REAL,
    SPARSE,
    TEXT,
    Form,
    Kind,
)
from tmbpy.port.library.rows import NUMBER, Row, look_up
from tmbpy.port.library.values import Value, computed, literal
from tmbpy.port.refusals import Refusal

UNSIGNED = replace(INT, is_unsigned=True)
PLAIN_TYPES = {
    **dict.fromkeys(("int", "long", "long int", "long long", "short", "Index", "R_xlen_t", "ptrdiff_t"), INT),
    **dict.fromkeys(("unsigned", "unsigned int", "unsigned long", "size_t"), UNSIGNED),
    **{"bool": BOOL, "double": REAL, "void": kinds.VOID, "string": TEXT, "SEXP": kinds.SEXP},
    **{"float": replace(REAL, is_single=True), "ad_aug": REAL},
    **{
        f"{shape}{letter}": Kind(form, item.element, is_matrix="Array" not in shape)
        for shape, form in {
            "MatrixX": Form.GRID,
            "VectorX": Form.COLUMN,
            "RowVectorX": Form.ROW,
            "ArrayXX": Form.GRID,
            "ArrayX": Form.COLUMN,
        }.items()
        for letter, item in (("d", REAL), ("i", INT))
    },
}
CONTAINERS = {"vector": kinds.VECTOR, "matrix": MATRIX, "array": kinds.ARRAY, "SparseMatrix": SPARSE}
MESHES = {form.value: Kind(form) for form in (Form.MESH, Form.ANISOTROPIC_MESH)}
#: How many sizes a constructor takes. That of TMB's array takes any number.
AXES = {Form.COLUMN: 1, Form.ROW: 1, Form.LIST: 1, Form.GRID: 2, Form.SPARSE: 2}


def container_of(container: Kind, item: Kind) -> Kind | None:
    if item.is_single or item.is_unsigned or (container == SPARSE and item != REAL):
        return None
    if item.is_scalar:
        return replace(container, element=item.element)
    return Kind(Form.LIST, item=item) if container.is_line else None


def eigen_type(is_matrix: bool, item: Kind, rows: str, columns: str) -> Kind | None:
    """`Matrix<item, rows, columns>`, or the same `Array`."""
    form = Form.COLUMN if columns == "1" else Form.ROW if rows == "1" else Form.GRID
    extents = {Form.COLUMN: [rows], Form.ROW: [columns], Form.GRID: [rows, columns]}[form]
    sizes = tuple(int(extent) for extent in extents if extent.isdigit())
    is_known = len(sizes) == len(extents) or set(extents) == {"Dynamic"}
    return (
        container_of(Kind(form, is_matrix=is_matrix, sizes=sizes), item)
        if is_known and item.is_scalar
        else None
    )


def zeros(kind: Kind, sizes: list[ast.expr]) -> ast.expr:
    """A new value of this type. TMB's containers start at zero."""
    if kind.is_scalar or kind == TEXT:
        return py({BOOL: "False", INT: "0", REAL: "0.0", COMPLEX: "0j", TEXT: "''"}[kind])
    if kind.item and not sizes:
        return py("[]")
    if kind.form is Form.OBJECT:
        return py("None")
    if kind.item:
        return py("[{0} for {1} in range({2})]", zeros(kind.item, []), name("_"), sizes)
    if kind in MESHES.values():
        raise Refusal(f"{kind} is translated only in DATA_STRUCT")
    if kind.form is Form.DENSITY and kind not in densities.MATRICES:
        raise Refusal(f"a {kind} density must get its arguments where it is declared")
    if not (kind.is_dense or kind in (SPARSE, *densities.MATRICES)):
        raise Refusal(f"a {kind} must be given its value here")
    shape = packed(
        sizes or [*map(ast.Constant, kind.sizes)] or [py("0")] * (1 if kind.is_line or kind.is_array else 2)
    )
    if kind in (SPARSE, densities.GMRF):
        return py("sparse.csc_array({0})", shape)
    return py("np.zeros({0})" if kind.is_real else f"np.zeros({{0}}, dtype={DTYPES[kind.element]})", shape)


def constructed(kind: Kind, arguments: list[Value]) -> Value:
    """`kind(arguments)`"""
    if kind.form is Form.DENSITY and [x.kind for x in arguments] != [kind]:
        if density := look_up(densities.CLASSES, kind.name, arguments):
            return density
        raise Refusal(f"this form of {kind} is not translated")
    if kind.form is Form.OBJECT and [x.kind for x in arguments] != [kind]:
        return objects.constructed(kind, arguments)
    if kind == COMPLEX and len(arguments) == 2:
        return computed("{0} + 1j * {1}", kind, *(converted(x, REAL) for x in arguments))
    if kind.is_indicator or (kind.sizes and any(x.kind.is_scalar for x in arguments)):
        raise Refusal(f"this way to construct a {kind} is not translated")
    if kind.item and len(arguments) == 2 and arguments[0].kind.is_whole:
        item = copied(stored(arguments[1], kind.item))
        return computed("[{0} for {1} in range({2})]", kind, item, name("_"), arguments[0])
    if kind.is_scalar and len(arguments) == 1:
        return cast(arguments[0], kind)
    if kind.is_array and arguments and arguments[-1].kind in (INDICES, EXTENTS):
        *elements, extents = arguments
        shape = extents.code if extents.kind == EXTENTS else py("tuple({0})", extents.code)
        if not elements:
            return Value(zeros(kind, [shape]), kind)
        if len(elements) == 1 and elements[0].kind.element is kind.element:
            return flat(elements[0]).view("{0}.reshape({1}, order='F')", kind, shape)
    count = len(arguments)
    if all(x.kind.is_scalar for x in arguments) and (kind.is_array or count in (0, AXES.get(kind.form))):
        if any(x.kind == REAL for x in arguments):
            raise Refusal("a size must be an integer")
        rank = count if kind.is_array and count else None
        return Value(zeros(kind, [integer(x).code for x in arguments]), kind, rank=rank)
    if count == 1:
        return stored(plain(arguments[0]), kind).evaluated()
    raise Refusal(f"this way to construct a {kind} is not translated")


def braced(kind: Kind, items: list[Value]) -> Value:
    """`kind{items}`"""
    if kind.item:
        return computed("[{0}]", kind, [copied(stored(x, kind.item)).code for x in items])
    if kind.is_dense and items and all(x.kind.is_scalar for x in items):  # it may be sizes or elements
        raise Refusal(f"a list in braces is not translated for a {kind}. Fill it with `<<`")
    return constructed(kind, items)


def _spaced(kind: Kind, count: Value, low: Value, high: Value) -> Value | None:
    """One element is the upper end."""
    template = (
        "np.linspace({1}, {2}, {0})"
        if (constant(count.code) or 0) > 1
        else "np.linspace({2}, {1}, {0})[::-1]"
    )
    return computed(template, kind, count, low, high) if kind.is_real else None


def generators(kind: Kind) -> list[Row[Value]]:
    """Eigen's static methods, such as `Zero`. Each also has a setter, such as `setZero`."""
    sizes, dtype = [INT] * AXES.get(kind.form, 0), "" if kind.is_real else f", dtype={DTYPES[kind.element]}"

    def full(*arguments: Value) -> Value:
        *extents, fill = arguments
        shape = packed([x.code for x in extents])
        return computed(f"np.full({{0}}, {{1}}{dtype})", kind, shape, converted(fill, kind.scalar))

    def shaped(function: str) -> Callable[..., Value]:
        return lambda *extents: computed(
            f"np.{function}({{0}}{dtype})", kind, packed([x.code for x in extents])
        )

    def identity(rows: Value, columns: Value) -> Value:
        return computed(
            f"np.eye({{0}}{dtype})",
            kind,
            [rows.code] if same(rows.code, columns.code) else [rows.code, columns.code],
        )

    rows = [
        Row("Zero", sizes, shaped("zeros")),
        Row("Ones", sizes, shaped("ones")),
        Row("Constant", [*sizes, NUMBER], full),
    ]
    if kind.is_grid:
        return [*rows, Row("Identity", sizes, identity)]
    return [*rows, Row("LinSpaced", [INT, REAL, REAL], partial(_spaced, kind))] if kind.is_line else []


def generated(kind: Kind, key: str, arguments: list[Value]) -> Value:
    """`kind::key(arguments)`"""
    if result := look_up(generators(kind), key, [*map(literal, kind.sizes), *arguments]):
        return result
    raise Refusal(f"`{kind}::{key}` is not translated with these arguments")


def stored(value: Value, kind: Kind) -> Value:
    """`value` as a variable or an argument of this type holds it."""
    if kind == SPARSE and value.kind == MATRIX:  # C++ takes only a diagonal one, or its product
        return computed("sparse.csc_array({0})", kind, value)
    return converted(densities.held(value), kind)
