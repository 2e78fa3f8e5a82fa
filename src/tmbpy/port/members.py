"""Elements, parts and methods of vectors, matrices and arrays."""

import ast
from dataclasses import replace

from tmbpy.port.code import called, constant, plus, py
from tmbpy.port.conversions import converted, flat, grid, integer, shape_of
from tmbpy.port.kinds import INT, MATRIX, REAL, SPARSE, TEXT, VECTOR, Kind, Value, computed, is_literal
from tmbpy.port.operators import power
from tmbpy.port.refusals import Refusal

INDICES = Kind("column", "int")
# Python's own choose as Eigen does beside NaN, and NumPy's do not.
EXTREMES = {"maxCoeff": "max", "minCoeff": "min"}
REDUCTIONS = {"sum": "sum", "prod": "prod", "mean": "mean", **EXTREMES}
ELEMENTWISE = ("exp", "log", "sqrt", "abs", "square", "sin", "cos", "tan", "tanh", "log1p", "log10")
ON_MATRICES = {
    "inverse": ("np.linalg.inv({0})", MATRIX),
    "determinant": ("np.linalg.det({0})", REAL),
    "trace": ("np.trace({0})", REAL),
    "sparseView": ("sparse.csc_array({0})", SPARSE),
}
DIM = Kind("struct", "int", label="dim")
CHOLESKY = Kind("struct", label="Cholesky factorisation")
STRUCTS = {
    "spde_t": dict.fromkeys(("M0", "M1", "M2"), SPARSE),
    "spde_aniso_t": dict.fromkeys(("G0", "G0_inv"), SPARSE),
}


def element(owner: Value, indices: list[Value]) -> Value:
    """`x(i)`, `x[i]` or `x(i, j)`."""
    kind, count = owner.kind, len(indices)
    if kind == DIM and count == 1:
        return computed("{0}[{1}]", INT, owner, integer(indices[0]), is_natural=True)
    if kind in (VECTOR, INDICES) and count == 1 and indices[0].kind == INDICES:
        return Value(py("{0}[{1}]", owner.code, indices[0].code), kind)
    if kind.is_scalar and count and all(is_literal(index, 0) for index in indices):
        return owner  # a row times a column
    positions = [integer(index).code for index in indices]
    if kind.item and count == 1:
        return _part(owner, "{0}[{1}]", kind.item, *positions)
    if kind.is_line and count == 2:
        position, other = positions if kind.form == "column" else positions[::-1]
        positions, count = ([position], 1) if constant(other) == 0 else (positions, 0)
    if not kind.is_dense or not count or (count > 2 and kind.form != "array"):
        raise Refusal(f"these indices of a {kind} are not translated")
    if kind.form == "grid" and kind.is_row_major and count == 1 and constant(positions[0]) != 0:
        raise Refusal("one index into a transpose is not translated. Give the row and the column")
    if count > 1 or kind.is_line or owner.rank == 1:
        code = _subscript(owner.code, positions)
    else:  # one index runs down the columns
        code = py("{0}.T.flat[{1}]", owner.code, *positions)
    return Value(code, kind.scalar, is_assignable=owner.is_assignable)


def _subscript(owner: ast.expr, positions: list[ast.expr]) -> ast.expr:
    """Writes `x[:, j][i]` as `x[i, j]`."""
    if isinstance(owner, ast.Subscript) and isinstance(owner.slice, ast.Tuple):
        spelled = [ast.unparse(part) for part in owner.slice.elts]
        if (
            len(positions) == 1
            and sorted(":" in part for part in spelled) == [False, True]
            and ":" in spelled
        ):
            parts = [positions[0] if isinstance(part, ast.Slice) else part for part in owner.slice.elts]
            if "None" not in spelled:
                return py("{0}[{1},]", owner.value, parts)
    return py("{0}[{1}]", owner, positions[0]) if len(positions) == 1 else py("{0}[{1},]", owner, positions)


def _part(owner: Value, template: str, kind: Kind, *parts: ast.expr) -> Value:
    """A view that can be assigned to."""
    part = owner.view(template, kind, *parts, is_assignable=owner.is_assignable)
    return part.but(pending=frozenset((name, ast.unparse(part.code)) for name, _ in owner.pending))


def attribute(owner: Value, name: str) -> Value:
    if owner.kind.form == "array" and name == "dim":
        return Value(shape_of(owner), DIM)
    if owner.kind.form == "struct" and name in STRUCTS.get(owner.kind.label, ()):
        return computed("sparse.csc_array({0}[{1}])", SPARSE, owner, name)
    raise Refusal(f"`.{name}` of a {owner.kind} is not translated")


def extents(value: Value) -> Value:
    """`x.dim` as a vector."""
    return computed("np.array({0})", INDICES, value) if value.kind == DIM else value


def method(owner: Value, name: str, arguments: list[Value]) -> Value:
    result, owner = None, owner if name == "size" else extents(owner)
    if name in ("coeff", "coeffRef") and owner.kind.is_dense:
        result = element(owner, arguments)
    elif name == "coeff" and owner.kind == SPARSE and len(arguments) == 2:
        result = computed("{0}[{1}, {2}]", REAL, owner, *map(integer, arguments))
    elif name == "block" and owner.kind == SPARSE and len(arguments) == 4:
        given = [integer(argument).code for argument in arguments]
        result = computed("{0}[{1}, {2}]", SPARSE, owner, _span(*given[::2]), _span(*given[1::2]))
    elif name in ("coeffRef", "insert") and owner.kind == SPARSE:
        raise Refusal("a sparse matrix is filled entry by entry only if it is declared empty, with its size")
    elif not arguments:
        result = _size(owner, name) or _without_arguments(owner, name)
    elif owner.kind.is_dense:
        result = _with_arguments(owner, name, arguments)
    if result is None:
        raise Refusal(f"`.{name}()` of a {owner.kind} is not translated")
    return result


def _size(owner: Value, name: str) -> Value | None:
    form = owner.kind.form
    two_axes = {"rows": "{0}.shape[0]", "cols": "{0}.shape[1]"}
    templates = {
        "column": {"size": "len({0})", "rows": "len({0})", "cols": "1"},
        "row": {"size": "len({0})", "rows": "1", "cols": "len({0})"},
        "list": {"size": "len({0})"},
        "grid": {"size": "{0}.size", **two_axes},
        "array": {"size": "{0}.size", "rows": "{0}.shape[0]", "cols": "{0}.shape[-1]"},
        "sparse": two_axes,
        "struct": {"size": "len({0})"} if owner.kind == DIM else {},
    }
    if form == "array" and owner.is_slice and owner.rank is None and name in templates[form]:
        owner = owner.view("np.atleast_1d({0})", owner.kind)
    template = templates.get(form, {}).get(name)
    return computed(template, INT, owner, is_natural=True) if template else None


def total(value: Value) -> Value:
    if called(value.code) == "np.atleast_1d":
        return Value(value.code.args[0], value.kind.scalar)  # type: ignore[attr-defined]
    return computed("{0}.sum()", value.kind.scalar, value)


def _without_arguments(owner: Value, name: str) -> Value | None:
    kind = owner.kind
    if (kind.is_scalar and name in ("sum", "value")) or (kind == TEXT and name == "c_str"):
        return owner
    if kind == SPARSE:
        if name == "toDense":
            return converted(owner, MATRIX)
        results = {"transpose": ("{0}.T", SPARSE), "sum": ("{0}.sum()", REAL)}
        return computed(*results[name], owner) if name in results else None
    if kind == CHOLESKY:
        return computed("np.linalg.cholesky({0})", MATRIX, owner) if name == "matrixL" else None
    if kind.label in ("rowwise", "colwise") and name in REDUCTIONS and kind.element == "real":
        axis = int(kind.label == "rowwise")
        line = Kind("column" if axis else "row", is_matrix=kind.is_matrix)
        if name in EXTREMES:
            lines = owner.code if axis else py("{0}.T", owner.code)
            each = f"np.array([{EXTREMES[name]}({{0}}) for {{0}} in {{1}}], float)"
            return computed(each, line, ast.Name("line"), owner.but(code=lines))
        return computed(f"{{0}}.{REDUCTIONS[name]}(axis={axis})", line, owner)
    if not kind.is_dense:
        return None
    if name in EXTREMES and kind.element == "real":
        return computed(f"{EXTREMES[name]}({{0}})", REAL, flat(owner))
    if name in REDUCTIONS and not (name == "mean" and kind.element == "int"):
        return total(owner) if name == "sum" else computed(f"{{0}}.{REDUCTIONS[name]}()", kind.scalar, owner)
    if name == "vec":
        return flat(owner).but(pending=frozenset())
    if kind.form == "array":
        if name == "matrix":
            matrix = replace(kind, form="grid", is_matrix=True)
            return owner.view("{0}.reshape({0}.shape[0], -1, order='F')", matrix).but(pending=frozenset())
        if name == "transpose":
            return owner.view("{0}.T", kind, rank=owner.rank).but(pending=frozenset())
        return _without_arguments(flat(owner), name)
    return _rearranged(owner, name) or (_computed(owner, name) if kind.element == "real" else None)


def _rearranged(owner: Value, name: str) -> Value | None:
    kind = owner.kind
    if name in ("array", "matrix"):
        return owner.but(kind=replace(kind, is_matrix=name == "matrix"))
    if name == "eval":
        return owner.but(pending=frozenset(), is_assignable=False)
    if name == "transpose" and kind.is_line:
        return owner.but(kind=replace(kind, form="row" if kind.form == "column" else "column"))
    if name == "transpose":
        return _part(owner, "{0}.T", replace(kind, is_row_major=not kind.is_row_major))
    if name == "reverse" and kind.is_line:
        return _part(owner, "{0}[::-1]", kind)
    if name == "diagonal" and kind.form == "grid":
        return _part(owner, "{0}.diagonal()", replace(kind, form="column"))
    if name in ("rowwise", "colwise") and kind.form == "grid":
        return owner.but(kind=replace(kind, form="struct", label=name), is_assignable=False)
    return None


def _computed(owner: Value, name: str) -> Value | None:
    kind = owner.kind
    if not kind.is_matrix:
        if name == "inverse":
            return computed("1 / {0}", kind, owner)
        return computed(f"np.{name}({{0}})", kind, owner) if name in ELEMENTWISE else None
    if name in ("squaredNorm", "norm"):
        return computed("np.linalg.norm({0})" if name == "norm" else "({0} ** 2).sum()", REAL, owner)
    if name == "asDiagonal" and kind.is_line:
        return computed("np.diag({0})", MATRIX, owner)
    if name == "llt" and kind == MATRIX:
        return owner.view("{0}", CHOLESKY)
    if name in ON_MATRICES and kind == MATRIX:
        return computed(*ON_MATRICES[name], owner).but(pending=frozenset())
    return None


def _span(start: ast.expr, length: ast.expr) -> ast.expr:
    return ast.Slice(None if constant(start) == 0 else start, plus(start, length))


def _with_arguments(owner: Value, name: str, arguments: list[Value]) -> Value | None:
    kind, count = owner.kind, len(arguments)
    if count == 1 and name == "pow" and not kind.is_matrix and kind.element == "real":
        return (
            power(owner if kind.form == "grid" else flat(owner), arguments[0])
            if arguments[0].kind.is_scalar
            else None
        )
    if count == 1 and name in ("dot", "cwiseProduct") and kind.is_matrix:
        other = arguments[0]
        if name == "dot" and kind.is_line and other.kind.is_line:
            return computed("{0} @ {1}", kind.scalar, owner, other)
        return computed("{0} * {1}", kind, owner, other) if name != "dot" and other.kind == kind else None
    if not all(argument.kind.is_scalar for argument in arguments):
        return None
    given = [integer(argument).code for argument in arguments]
    if kind.form == "array":
        return _slice(owner, given[0]) if (name, count) == ("col", 1) else None
    if (name, count) in (("row", 1), ("col", 1)):
        line = replace(kind, form="row" if name == "row" else "column")
        return _part(grid(owner), "{0}[{1}, :]" if name == "row" else "{0}[:, {1}]", line, *given)
    if (name, count) == ("block", 4):
        owner = grid(owner)
        return _part(owner, "{0}[{1}, {2}]", owner.kind, _span(*given[::2]), _span(*given[1::2]))
    if kind.is_line and (name, count) in (("segment", 2), ("head", 1)):
        return _part(owner, "{0}[{1}]", kind, _span(*[ast.Constant(0), *given][-2:]))
    if kind.is_line and (name, count) == ("tail", 1):
        return _part(owner, "{0}[-{1}:]" if constant(given[0]) else "{0}[len({0}) - {1}:]", kind, *given)
    return None


def _slice(array: Value, position: ast.expr) -> Value:
    """`array.col` takes the last axis."""
    if array.rank == 1:
        return _part(array, "{0}[{1}]", array.kind, _span(position, ast.Constant(1))).but(
            rank=1, is_slice=True
        )
    part = _part(array, "{0}[:, {1}]" if array.rank == 2 else "{0}[..., {1}]", array.kind, position)
    rank = array.rank - 1 if array.rank else None
    return part.but(rank=rank, shape=py("{0}[:-1]", shape_of(array)), is_slice=True)
