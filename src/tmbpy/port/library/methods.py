"""Elements, parts and methods of vectors, matrices and arrays."""

import ast
from dataclasses import replace
from functools import partial

from tmbpy.port.code import called, constant, name, packed, py, shifted
from tmbpy.port.library.conversions import flat, grid, integer, plain, shape_of
from tmbpy.port.library.kinds import EXTENTS, INDICES, INT, MATRIX, REAL, SPARSE, VECTOR, Element, Form, Kind
from tmbpy.port.library.operators import power
from tmbpy.port.library.rows import ARRAYS, DENSE, EIGEN, GRID, LINE, NUMBER, REALS, Kinds, Row, look_up, new
from tmbpy.port.library.values import Assembled, Entry, Indicator, Part, Value, computed, literal
from tmbpy.port.refusals import Refusal


def element(owner: Value, *indices: Value) -> Value:
    """`x(i)`, `x[i]` or `x(i, j)`."""
    kind, count = owner.kind, len(indices)
    if kind == EXTENTS and count == 1:
        return computed("{0}[{1}]", INT, owner, integer(*indices), is_count=True)
    if kind in (VECTOR, INDICES) and count == 1 and indices[0].kind == INDICES:
        return computed("{0}[{1}]", kind, owner.code, indices[0].code)
    if kind.is_scalar and count and all(constant(index.code) == 0 for index in indices):
        return owner  # a row times a column
    positions = [integer(index).code for index in indices]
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
    known = constant(length.code)
    stop = py("{0} + {1}", start.code, length.code) if known is None else shifted(start.code, known)
    return ast.Slice(start.code, stop)


def _count(template: str, owner: Value) -> Value:
    if owner.is_slice and owner.rank is None:  # the slice of an array with one axis is a number in NumPy
        owner = owner.view("np.atleast_1d({0})", owner.kind)
    return computed(template, INT, owner, is_count=True)


def _reduced(function: str, owner: Value) -> Value:
    if function == "sum" and isinstance(owner.code, ast.Call) and called(owner.code) == "np.atleast_1d":
        return Value(owner.code.args[0], owner.kind.scalar)
    if function in EXTREMES.values() and owner.kind.is_real:
        return computed(f"{function}({{0}})", REAL, flat(owner))
    return computed(f"{{0}}.{function}()", owner.kind.scalar, owner)


def _of_each_line(function: str, owner: Value) -> Value:
    by_row = owner.kind.form is Form.ROWWISE
    kind = Kind(Form.COLUMN if by_row else Form.ROW, is_matrix=owner.kind.is_matrix)
    if function not in EXTREMES.values():
        return computed(f"{{0}}.{function}(axis={int(by_row)})", kind, owner)
    lines = "{1}" if by_row else "{1}.T"
    return computed(f"np.array([{function}({{0}}) for {{0}} in {lines}], float)", kind, name("line"), owner)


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


def _entry(owner: Value, row: Value, column: Value) -> Value:
    if not isinstance(owner, Assembled):
        raise Refusal("a sparse matrix is filled entry by entry only if it is declared empty, with its size")
    where = owner.entries, packed([row.code, column.code])
    return Entry(py("{0}.get({1}, 0.0)", *where), REAL, place=py("{0}[{1}]", *where))


def _mesh_matrix(mesh: Form, key: str) -> Row[Value]:
    return Row(key, [Kind(mesh)], new(f"sparse.csc_array({{0}}['{key}'])", SPARSE))


# Python's own choose as Eigen does beside NaN, and NumPy's do not.
EXTREMES = {"maxCoeff": "max", "minCoeff": "min"}
REDUCTIONS = {"sum": "sum", "prod": "prod", "mean": "mean", **EXTREMES}
UFUNCS = ("exp", "log", "sqrt", "abs", "square", "sin", "cos", "tan", "tanh", "log1p", "log10")
COLUMN, ROW = Kinds([Form.COLUMN]), Kinds([Form.ROW])
LINES = Kinds([Form.ROWWISE, Form.COLWISE], Element.REAL)
NUMBERS, MATRICES = (Kinds(EIGEN.forms, Element.REAL, is_matrix) for is_matrix in (False, True))
SQUARE, CHOLESKY = replace(MATRICES, forms=GRID.forms), Kind(Form.CHOLESKY)

ATTRIBUTES: list[Row[Value]] = [
    Row("dim", [ARRAYS], lambda x: Value(shape_of(x), EXTENTS)),
    Row("cdf_lower", [DENSE], lambda x: x.cdf_lower if isinstance(x, Indicator) else None),
    Row("cdf_upper", [DENSE], lambda x: x.cdf_upper if isinstance(x, Indicator) else None),
    *(_mesh_matrix(Form.MESH, key) for key in ("M0", "M1", "M2")),
    *(_mesh_matrix(Form.ANISOTROPIC_MESH, key) for key in ("G0", "G0_inv")),
]
SIZES: list[Row[Value]] = [
    Row("size", [Kinds([*LINE.forms, Form.LIST, Form.EXTENTS])], partial(_count, "len({0})")),
    Row("size", [DENSE], partial(_count, "{0}.size")),
    Row("rows", [COLUMN], partial(_count, "len({0})")),
    Row("rows", [ROW], partial(_count, "1")),
    Row("rows", [Kinds([Form.GRID, Form.ARRAY, Form.SPARSE])], partial(_count, "{0}.shape[0]")),
    Row("cols", [COLUMN], partial(_count, "1")),
    Row("cols", [ROW], partial(_count, "len({0})")),
    Row("cols", [Kinds([Form.GRID, Form.SPARSE])], partial(_count, "{0}.shape[1]")),
    Row("cols", [ARRAYS], partial(_count, "{0}.shape[-1]")),
]
METHODS: list[Row[Value]] = [
    *SIZES,
    # Elements and parts
    *(Row(key, [DENSE, *[INT] * count], element) for key in ("coeff", "coeffRef") for count in (1, 2)),
    Row("coeff", [SPARSE, INT, INT], lambda x, *at: _entry(x, *at) if isinstance(x, Assembled) else None),
    Row("coeff", [SPARSE, INT, INT], new("{0}[{1}, {2}]", REAL)),
    *(Row(key, [SPARSE, INT, INT], _entry) for key in ("coeffRef", "insert")),
    Row("row", [EIGEN, INT], lambda x, i: _seen_as(_part("{0}[{1}, :]", grid(x), i), form=Form.ROW)),
    Row("col", [EIGEN, INT], lambda x, j: _seen_as(_part("{0}[:, {1}]", grid(x), j), form=Form.COLUMN)),
    Row("col", [ARRAYS, INT], _slice),
    Row("diagonal", [GRID], lambda x: _seen_as(_part("{0}.diagonal()", x), form=Form.COLUMN)),
    Row("block", [Kinds([*EIGEN.forms, Form.SPARSE]), INT, INT, INT, INT], _block),
    Row("segment", [LINE, INT, INT], lambda x, start, n: _part("{0}[{1}]", x, _span(start, n))),
    Row("head", [LINE, INT], partial(_part, "{0}[:{1}]")),
    Row("tail", [LINE, INT], lambda x, n: _part("{0}[-{1}:]", x, n) if constant(n.code) else None),
    Row("tail", [LINE, INT], partial(_part, "{0}[len({0}) - {1}:]")),
    # The same elements, seen otherwise
    *(Row(key, [NUMBER], Value.evaluated) for key in ("value", "sum")),
    Row("c_str", [Kind(Form.TEXT)], Value.evaluated),
    Row("eval", [EIGEN], Value.evaluated),
    Row("vec", [DENSE], lambda x: flat(x).evaluated()),
    Row("array", [EIGEN], partial(_seen_as, is_matrix=False)),
    Row("matrix", [EIGEN], partial(_seen_as, is_matrix=True)),
    Row("matrix", [ARRAYS], _as_matrix),
    Row("transpose", [COLUMN], partial(_seen_as, form=Form.ROW)),
    Row("transpose", [ROW], partial(_seen_as, form=Form.COLUMN)),
    Row("transpose", [GRID], lambda x: _seen_as(_part("{0}.T", x), is_row_major=not x.kind.is_row_major)),
    Row("transpose", [ARRAYS], lambda x: x.view("{0}.T", x.kind, rank=x.rank).evaluated()),
    Row("transpose", [SPARSE], new("{0}.T")),
    Row("reverse", [LINE], partial(_part, "{0}[::-1]")),
    Row("rowwise", [GRID], partial(_seen_as, form=Form.ROWWISE)),
    Row("colwise", [GRID], partial(_seen_as, form=Form.COLWISE)),
    Row("toDense", [SPARSE], new("{0}.toarray()", MATRIX)),
    Row("sparseView", [SQUARE], new("sparse.csc_array({0})", SPARSE)),
    # Reductions
    *(Row(key, [REALS if key == "mean" else DENSE], partial(_reduced, x)) for key, x in REDUCTIONS.items()),
    *(Row(key, [LINES], partial(_of_each_line, function)) for key, function in REDUCTIONS.items()),
    Row("sum", [SPARSE], new("{0}.sum()", REAL)),
    # Element by element
    *(Row(key, [NUMBERS], new(f"np.{key}({{0}})")) for key in UFUNCS),
    Row("inverse", [NUMBERS], new("1 / {0}")),
    Row("pow", [NUMBERS, NUMBER], power),
    Row("cwiseProduct", [MATRICES] * 2, lambda x, y: new("{0} * {1}")(x, y) if x.kind == y.kind else None),
    # Linear algebra
    Row("dot", [replace(LINE, is_matrix=True), LINE], lambda x, y: new("{0} @ {1}", x.kind.scalar)(x, y)),
    Row("norm", [MATRICES], new("np.linalg.norm({0})", REAL)),
    Row("squaredNorm", [MATRICES], new("({0} ** 2).sum()", REAL)),
    Row("asDiagonal", [replace(MATRICES, forms=LINE.forms)], new("np.diag({0})", MATRIX)),
    Row("inverse", [SQUARE], lambda x: computed("np.linalg.inv({0})", MATRIX, x.code)),
    Row("determinant", [SQUARE], new("np.linalg.det({0})", REAL)),
    Row("trace", [SQUARE], new("np.trace({0})", REAL)),
    Row("llt", [SQUARE], lambda x: x.view("{0}", CHOLESKY)),
    Row("matrixL", [CHOLESKY], new("np.linalg.cholesky({0})", MATRIX)),
]


def attribute(owner: Value, key: str) -> Value:
    if result := look_up(ATTRIBUTES, key, [owner]):
        return result
    raise Refusal(f"`.{key}` of a {owner.kind} is not translated")


def method(owner: Value, key: str, *arguments: Value) -> Value:
    if member := look_up(ATTRIBUTES, key, [owner]):
        return element(member, *arguments)
    is_column = owner.kind.is_array and (key == "pow" or not arguments)  # as Eigen sees it
    for seen in (owner, flat(owner) if is_column else plain(owner)):
        if result := look_up(METHODS, key, [seen, *arguments]):
            return result.but(is_view=True)
    raise Refusal(f"`.{key}()` of a {plain(owner).kind} is not translated")
