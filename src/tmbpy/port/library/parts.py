"""Elements, parts and sizes of vectors, matrices and arrays."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tmbpy.port.code import constant, of_struct, packed, py, shifted
from tmbpy.port.library.conversions import flat, grid, integer, shape_of
from tmbpy.port.library.kinds import BOOL, EXTENTS, INDICES, INT, MATRIX, REAL, SPARSE, Element, Form, Kind
from tmbpy.port.library.operators import binary
from tmbpy.port.library.rows import (
    ARRAYS,
    DENSE,
    EIGEN,
    GRID,
    LINE,
    LISTS,
    NUMBER,
    Kinds,
    Row,
    new,
    with_defaults,
)
from tmbpy.port.library.values import INPUT, Cursor, Part, Pointer, Unweighted, Value, computed, literal
from tmbpy.port.refusals import Refusal


def element(owner: Value, *indices: Value) -> Value:
    """`x(i)`, `x[i]` or `x(i, j)`."""
    kind, count = owner.kind, len(indices)
    if isinstance(owner, Pointer) and count == 1:
        return element(owner.base, binary("+", owner, *indices).but(kind=INT)).but(is_assignable=False)
    if kind == EXTENTS and count == 1:
        return computed("{0}[{1}]", INT, owner, integer(*indices), is_count=True)
    if isinstance(owner, Unweighted) and all(index.kind.is_whole for index in indices):
        return Unweighted(py("0.0"), REAL)
    if kind.is_grid and count == 2 and all(index.kind == INDICES for index in indices):
        return computed("{0}[np.ix_({1}, {2})]", kind, owner, *indices)
    if kind.form is Form.COLUMN and count == 1 and indices[0].kind == INDICES:
        return computed("{0}[{1}]", kind, owner.code, indices[0].code)
    if kind.is_scalar and count and all(constant(index.code) == 0 for index in indices):
        return owner  # a row times a column
    positions = [integer(index).code for index in indices]
    if kind.item and kind.item.is_scalar and count == 1:
        return Value(
            of_struct(py("{0}[{1}]", owner.code, *positions), "list"),
            kind.item,
            is_assignable=owner.is_assignable,
        )
    if kind.item and count == 1:
        return _part("{0}[{1}]", owner.but(kind=kind.item), *positions)
    if kind.is_line and count == 2:
        position, other = positions if kind.form is Form.COLUMN else positions[::-1]
        positions, count = ([position], 1) if constant(other) == 0 else (positions, 0)
    if not kind.is_dense or not count or (count > 2 and not kind.is_array):
        raise Refusal(f"these indices of a {kind} are not translated")
    if kind.is_grid and kind.is_row_major and count == 1 and constant(positions[0]) != 0:
        raise Refusal("one index into a transpose is not translated. Give the row and the column")
    is_flat = count == 1 and not kind.is_line and owner.rank != 1  # one index runs down the columns
    code = _subscript(py("{0}.T.flat", owner.code) if is_flat else owner.code, packed(positions))
    return Value(code, kind.scalar, is_assignable=owner.is_assignable)


def _subscript(owner: ast.expr, index: ast.expr) -> ast.expr:
    """Writes `x[:, j][i]` as `x[i, j]`."""
    match owner:
        case ast.Subscript(whole, ast.Tuple([first, second])) if not isinstance(index, ast.Tuple):
            for along, across, order in ((first, second, "{1}, {2}"), (second, first, "{2}, {1}")):
                is_index = not isinstance(across, ast.Slice) and ast.unparse(across) != "None"
                if is_index and ast.unparse(along) == ":":
                    return py(f"{{0}}[{order}]", whole, index, across)
    return py("{0}[{1}]", owner, index)


def _part(template: str, owner: Value, *parts: Value | ast.expr) -> Value:
    """A view that can be assigned to."""
    code = computed(template, owner.kind, owner, *parts).code
    pending = frozenset(Part(whole.variable, code) for whole in owner.pending)
    return Value(code, owner.kind, owner.aliases, pending, is_assignable=owner.is_assignable)


def _seen_as(owner: Value, **changes: Form | bool) -> Value:
    return owner.but(kind=replace(owner.kind, **changes))  # type: ignore[arg-type]


def _span(start: Value, length: Value) -> ast.expr:
    if constant(start.code) == 0:
        return ast.Slice(None, length.code)
    for first, second in ((start, length), (length, start)):
        if (known := constant(second.code)) is not None:
            return ast.Slice(start.code, shifted(first.code, known))
    return ast.Slice(start.code, py("{0} + {1}", start.code, length.code))


def _count(template: str, owner: Value) -> Value:
    if owner.is_slice and owner.rank is None:  # the slice of an array with one axis is a number in NumPy
        owner = owner.view("np.atleast_1d({0})", owner.kind)
    return computed(template, INT, owner, is_count=True)


def _as_matrix(array: Value) -> Value:
    kind = replace(array.kind, form=Form.GRID, is_matrix=True)
    return array.view("{0}.reshape({0}.shape[0], -1, order='F')", kind).evaluated()


def _block(owner: Value, row: Value, column: Value, rows: Value, columns: Value) -> Value:
    whole = owner.evaluated() if owner.kind == SPARSE else grid(owner)
    return _part("{0}[{1}, {2}]", whole, _span(row, rows), _span(column, columns))


def _slice(array: Value, position: Value) -> Value:
    """`array.col` takes the last axis."""
    if array.rank == 1:
        return _part("{0}[{1}]", array, _span(position, literal(1))).but(rank=1, is_slice=True)
    part = _part("{0}[:, {1}]" if array.rank == 2 else "{0}[..., {1}]", array, position)
    return part.but(rank=array.rank and array.rank - 1, shape=py("{0}[:-1]", shape_of(array)), is_slice=True)


def _edge(owner: Value, key: str, *sizes: Value) -> Value:
    """Eigen names a block for the edges that it touches, as in `topRows` and `bottomLeftCorner`."""
    whole, given = owner.evaluated() if owner.kind == SPARSE else grid(owner), [*sizes]
    spans = []
    for axis, (first, last, middle) in enumerate(EDGES):
        span: ast.expr = ast.Slice()
        if key == middle:
            span = _span(*given)
        elif first in key.lower():
            span = ast.Slice(None, given.pop(0).code)
        elif last in key.lower():
            span = _last(given.pop(0), py(f"{{0}}.shape[{axis}]", whole.code))
        spans.append(span)
    return _part("{0}[{1}, {2}]", whole, *spans)


def _last(count: Value, extent: ast.expr) -> ast.expr:
    """`x[-0:]` would be all of `x`."""
    return ast.Slice(py("-{0}", count.code) if constant(count.code) else py("{0} - {1}", extent, count.code))


def _diagonal(owner: Value, offset: Value | None = None) -> Value:
    part = _part("{0}.diagonal({1})", owner, offset) if offset else _part("{0}.diagonal()", owner)
    vars(part.code)["is_sparse"] = owner.kind == SPARSE
    return _seen_as(part, form=Form.COLUMN)


def _reshaped(owner: Value, *sizes: Value) -> Value:
    kind = Kind(Form.GRID if sizes else Form.COLUMN, owner.kind.element, owner.kind.is_matrix)
    if not sizes:
        return flat(owner).but(kind=kind)
    return owner.view("{0}.reshape({1}, {2}, order='F')", kind, *(x.code for x in sizes))


def _entry(owner: Value, row: Value, column: Value) -> Value:
    return Value(
        py("{0}[{1}, {2}]", owner.code, row.code, column.code), REAL, is_assignable=owner.is_assignable
    )


def _cumulative(indicator: Value) -> Value:
    """Only an indicator has `cdf_lower` and `cdf_upper`."""
    return Unweighted(py("np.zeros_like({0})", indicator.code), indicator.kind)


def _cursor(give: Callable[[Cursor], Value]) -> Callable[[Value], Value | None]:
    return lambda x: give(x) if isinstance(x, Cursor) else None


def _mesh_matrix(mesh: Form, key: str) -> Row[Value]:
    read = f"sparse.csc_array({{0}}['{key}'])"
    return Row(key, [Kind(mesh)], lambda x: computed(read, SPARSE, x, aliases=frozenset([INPUT])))


EDGES = [("top", "bottom", "middleRows"), ("left", "right", "middleCols")]
CORNERS = [f"{row}{column}Corner" for row in ("top", "bottom") for column in ("Left", "Right")]
COLUMN, ROW, SPARSES = Kinds([Form.COLUMN]), Kinds([Form.ROW]), Kinds([Form.SPARSE])
BLOCKED, CURSOR = Kinds([*EIGEN.forms, Form.SPARSE]), Kind(Form.OBJECT, name="InnerIterator")

ATTRIBUTES: list[Row[Value]] = [
    Row("dim", [ARRAYS], lambda x: Value(shape_of(x), EXTENTS)),
    *(Row(key, [DENSE], _cumulative) for key in ("cdf_lower", "cdf_upper")),
    *(_mesh_matrix(Form.MESH, key) for key in ("M0", "M1", "M2")),
    *(_mesh_matrix(Form.ANISOTROPIC_MESH, key) for key in ("G0", "G0_inv")),
]
SIZES: list[Row[Value]] = [
    Row("size", [Kinds([*LINE.forms, Form.LIST, Form.EXTENTS])], partial(_count, "len({0})")),
    Row("size", [DENSE], partial(_count, "{0}.size")),
    Row("size", [SPARSE], partial(_count, "math.prod({0}.shape)")),
    Row("empty", [LISTS], new("len({0}) == 0", BOOL)),
    Row("outerSize", [SPARSE], partial(_count, "{0}.shape[1]")),
    Row("innerSize", [SPARSE], partial(_count, "{0}.shape[0]")),
    Row("rows", [LISTS], partial(_count, "len({0})")),
    Row("rows", [COLUMN], partial(_count, "len({0})")),
    Row("rows", [ROW], partial(_count, "1")),
    Row("rows", [Kinds([Form.GRID, Form.ARRAY, Form.SPARSE])], partial(_count, "{0}.shape[0]")),
    Row("cols", [COLUMN], partial(_count, "1")),
    Row("cols", [ROW], partial(_count, "len({0})")),
    Row("cols", [Kinds([Form.GRID, Form.SPARSE])], partial(_count, "{0}.shape[1]")),
    Row("cols", [ARRAYS], partial(_count, "{0}.shape[-1]")),
]
PARTS: list[Row[Value]] = [
    *SIZES,
    *(Row(key, [DENSE, *[INT] * count], element) for key in ("coeff", "coeffRef") for count in (1, 2)),
    *(Row(key, [SPARSES, INT, INT], _entry) for key in ("coeff", "coeffRef", "insert")),
    Row("at", [LISTS, INT], element),
    *(
        Row(key, [LISTS], partial(lambda k, x: element(x, literal(k)), k))
        for key, k in (("front", 0), ("back", -1))
    ),
    Row("row", [SPARSE, INT], lambda x, i: computed("{0}[{1}, :]", SPARSE, x, _span(i, literal(1)))),
    Row("col", [SPARSE, INT], lambda x, j: computed("{0}[:, {1}]", SPARSE, x, _span(j, literal(1)))),
    Row("row", [EIGEN, INT], lambda x, i: _seen_as(_part("{0}[{1}, :]", grid(x), i), form=Form.ROW)),
    Row("col", [EIGEN, INT], lambda x, j: _seen_as(_part("{0}[:, {1}]", grid(x), j), form=Form.COLUMN)),
    Row("col", [ARRAYS, INT], _slice),
    *with_defaults("diagonal", [Kinds([Form.GRID, Form.SPARSE]), INT], 1, _diagonal),
    Row("block", [BLOCKED, INT, INT, INT, INT], _block),
    *(
        Row(key, [BLOCKED, *[INT] * count], partial(lambda key, x, *sizes: _edge(x, key, *sizes), key))
        for count, keys in enumerate(
            [["topRows", "bottomRows", "leftCols", "rightCols"], ["middleRows", "middleCols", *CORNERS]], 1
        )
        for key in keys
    ),
    Row("segment", [LINE, INT, INT], lambda x, start, n: _part("{0}[{1}]", x, _span(start, n))),
    Row("head", [LINE, INT], partial(_part, "{0}[:{1}]")),
    Row("tail", [LINE, INT], lambda x, n: _part("{0}[{1}]", x, _last(n, py("len({0})", x.code)))),
    *(Row(key, [CURSOR], _cursor(lambda x: Value(x.code, INT, is_count=True))) for key in ("row", "index")),
    Row("col", [CURSOR], _cursor(lambda x: x.column)),
    Row("value", [CURSOR], _cursor(lambda x: computed("{0}[{1}, {2}]", REAL, x.matrix, x.code, x.column))),
    # The same elements, seen otherwise
    *(Row(key, [NUMBER], Value.evaluated) for key in ("value", "sum")),
    Row("c_str", [Kind(Form.TEXT)], Value.evaluated),
    Row("eval", [BLOCKED], Value.evaluated),
    Row("pruned", [SPARSE], Value.evaluated),
    *(Row("reshaped", [DENSE, *[INT] * count], _reshaped) for count in (0, 2)),
    Row(
        "replicate",
        [EIGEN, INT, INT],
        lambda x, *n: computed("np.tile({0}, ({1}, {2}))", grid(x).kind, grid(x), *n),
    ),
    Row(
        "perm",
        [ARRAYS, INDICES],
        lambda x, order: x.view("{0}.transpose(tuple({1}))", x.kind, order.code).evaluated(),
    ),
    Row(
        "rotate",
        [ARRAYS, INT],
        lambda x, n: x.view(
            "{0}.transpose(tuple(np.roll(np.arange({0}.ndim), {1})))", x.kind, n.code
        ).evaluated(),
    ),
    Row("vec", [DENSE], lambda x: flat(x).evaluated()),
    Row("array", [EIGEN], partial(_seen_as, is_matrix=False)),
    Row("matrix", [EIGEN], partial(_seen_as, is_matrix=True)),
    Row("matrix", [ARRAYS], _as_matrix),
    Row("transpose", [COLUMN], partial(_seen_as, form=Form.ROW)),
    Row("transpose", [ROW], partial(_seen_as, form=Form.COLUMN)),
    Row("transpose", [GRID], lambda x: _seen_as(_part("{0}.T", x), is_row_major=not x.kind.is_row_major)),
    Row("transpose", [ARRAYS], lambda x: x.view("{0}.T", x.kind, rank=x.rank).evaluated()),
    Row("transpose", [SPARSE], lambda x: x.view("{0}.T", SPARSE)),
    Row("reverse", [LINE], partial(_part, "{0}[::-1]")),
    Row("reverse", [GRID], partial(_part, "{0}[::-1, ::-1]")),
    Row("rowwise", [EIGEN], lambda x: _seen_as(grid(x), form=Form.ROWWISE)),
    Row("colwise", [EIGEN], lambda x: _seen_as(grid(x), form=Form.COLWISE)),
    Row("toDense", [SPARSE], new("{0}.toarray()", MATRIX)),
    Row("toDenseMatrix", [GRID], Value.evaluated),
    Row(
        "sparseView",
        [replace(EIGEN, element=Element.REAL)],
        lambda x: computed("sparse.csc_array({0})", SPARSE, grid(x)),
    ),
]
