"""What changes a variable: assignments, `<<`, and methods such as `setZero`."""

import ast
from collections.abc import Callable
from itertools import product

from tmbpy.port.code import assign, called, noted, parts_of, py, root, same, statement
from tmbpy.port.library.constructors import AXES, stored, zeros
from tmbpy.port.library.conversions import converted, copied, flat, grid, integer, mismatch, real, shaped_like
from tmbpy.port.library.kinds import BOOL, INT, MATRIX, SPARSE
from tmbpy.port.library.operators import ARITHMETIC, binary, without_sign
from tmbpy.port.library.rows import DENSE, GRID, NUMBER, Kinds, Row, look_up
from tmbpy.port.library.values import Assembled, Entry, Value, computed, literal
from tmbpy.port.refusals import Refusal


def writable(value: Value, spelling: str) -> Value:
    """The value with code that Python can assign to."""
    match code := value.code:
        case ast.Call(ast.Attribute(matrix, "diagonal")):
            code = py("{0}[np.diag_indices(min({0}.shape))]", matrix)
        case ast.Subscript(ast.Call(ast.Attribute(matrix, "diagonal")), index) if value.kind.is_scalar:
            code = py("{0}[{1}, {1}]", matrix, index)
    if not (isinstance(value, Entry) or (value.is_assignable and isinstance(root(code), ast.Name))):
        raise Refusal(f"an assignment to `{spelling}` is not translated")
    return value.but(code=code)


def assigned(target: Value, value: Value, owned: Callable[[Value], Value] = copied) -> ast.stmt:
    """`target = value`. `owned` makes the copy, if one is needed, of what is bound to a variable."""
    kind = target.kind
    if isinstance(target, Entry):
        return assign(target.place, real(value).code, is_container=True)
    if kind.is_scalar:
        return assign(target.code, converted(value, kind).code)
    if target.is_view:
        _refuse_overlap(target, value)
        return filled(target, value)
    if kind.is_dense and value.kind.is_scalar:
        value = computed("np.full_like({0}, {1})", kind, target, converted(value, kind.scalar))
    elif kind.is_array and not value.kind.is_array and value.kind.element is kind.element:
        value = shaped_like(value, target).but(kind=kind)
    return assign(target.code, owned(stored(value, kind)).code, is_container=True)


def updated(target: Value, operator: str, value: Value, owned: Callable[[Value], Value]) -> ast.stmt:
    """`target += value`, for the operator `+`."""
    kind = target.kind
    if kind.is_scalar:
        result = converted(binary(operator, target, value), kind).code
        if isinstance(result, ast.BinOp) and same(result.left, target.code):
            line = ast.AugAssign(target.code, result.op, result.right)  # type: ignore[arg-type]
            return noted(line, is_number=True)
        return assign(target.code, result)
    _refuse_overlap(target, value)
    if kind == SPARSE or (operator == "*" and kind.is_matrix and not value.kind.is_scalar):
        return assigned(target, binary(operator, target, value), owned)
    if not kind.is_dense or operator not in ARITHMETIC or (operator == "/" and not kind.is_real):
        raise Refusal(f"`{operator}=` on a {kind} is not translated")
    operator, code = without_sign(operator, _fitted(value, target).code)
    left = _elements(target) if isinstance(target.code, ast.Attribute) else target.code
    return statement(f"{{0}} {operator}= {{1}}", left, code)


def filled(target: Value, value: Value) -> ast.stmt:
    if not target.kind.is_dense:
        raise Refusal(f"`=` on a {target.kind} is not translated")
    return assign(_elements(target), _fitted(value, target).code)


def _fitted(value: Value, target: Value) -> Value:
    kind = target.kind
    if value.kind.is_scalar:
        return value if kind.is_real and value.kind != BOOL else converted(value, kind.scalar)
    if value.kind == SPARSE and kind.is_grid:
        return converted(value, MATRIX)
    if not value.kind.is_dense or value.kind.element is not kind.element:
        raise mismatch(value, f"`{kind}`")
    return shaped_like(value, target) if kind.is_array else grid(value) if kind.is_grid else flat(value)


def _elements(target: Value) -> ast.expr:
    """A target that is filled, where a plain name would be bound anew."""
    first, *others = parts_of(target.code.slice) if isinstance(target.code, ast.Subscript) else [py("0")]
    is_part = others or isinstance(first, ast.Slice) or called(first) == "np.diag_indices"
    return target.code if is_part else py("{0}[:]", target.code)


def _refuse_overlap(target: Value, value: Value) -> None:
    """Eigen writes each element as it reads, where NumPy reads them all first."""

    def pattern(part: ast.expr) -> list[str]:
        match part:
            case ast.Subscript(owner, ast.Tuple(axes)):  # two rows are the same row, or lie apart
                ranges = (x if isinstance(x, ast.Slice) or same(x, py("...")) else py("0") for x in axes)
                return [*map(ast.unparse, (owner, *ranges))]
        return [ast.unparse(part)]

    for written, read in product(target.pending, value.pending):
        if (name := written.variable) == read.variable and pattern(read.code) != pattern(written.code):
            raise Refusal(f"both sides use parts of `{name}` that may overlap. Copy the right side first")


def listed(target: Value, values: list[Value]) -> ast.stmt:
    """`x << 1, 2, 3` fills row by row."""
    kind = target.kind
    if kind.is_dense and all(x.kind.is_scalar for x in values):
        code = py("[{0}]", [(x if kind.is_real else integer(x)).code for x in values])
    elif kind.is_line and all(x.kind.element is kind.element for x in values):
        code = py("np.hstack([{0}])", [(x if x.kind.is_scalar else flat(x)).code for x in values])
    else:
        raise Refusal(f"`<<` is not translated for these parts of a {kind}")
    if kind.is_grid:
        code = py("np.reshape({0}, {1}.shape)", code, target.code)
    elif kind.is_array:
        code = py("np.reshape({0}, {1}.shape, order='F')", code, target.code)
    return assign(_elements(target), code)


def _renewed(target: Value, *sizes: Value) -> ast.stmt | None:
    code = zeros(target.kind, [size.code for size in sizes])
    return None if target.is_view else assign(target.code, code, is_container=True)


def _resized(target: Value, *sizes: Value) -> ast.stmt | None:
    """It keeps the elements if their number stays the same."""
    if not (fresh := _renewed(target, *sizes)):
        return None
    parts, renewal = [target.code, *(size.code for size in sizes)], [noted(fresh, resizes=True)]
    if len(sizes) == 1:
        return ast.If(py("len({0}) != {1}", *parts), renewal, [])
    kept = assign(target.code, py("{0}.reshape({1}, {2}, order='F').copy()", *parts), is_container=True)
    return ast.If(py("{0}.size != {1} * {2}", *parts), renewal, [kept])


FILLS: list[Row[ast.stmt]] = [
    Row("setZero", [DENSE], lambda x: filled(x, literal(0))),
    Row("setOnes", [DENSE], lambda x: filled(x, literal(1))),
    Row("fill", [DENSE, NUMBER], filled),
    Row("setConstant", [DENSE, NUMBER], filled),
    Row("setIdentity", [GRID], lambda x: assign(_elements(x), py("np.eye(*{0}.shape)", x.code))),
    Row("setZero", [SPARSE], lambda x: assigned(x, computed("sparse.csc_array({0}.shape)", SPARSE, x))),
    Row("setIdentity", [SPARSE], lambda x: assigned(x, computed("sparse.eye_array(*{0}.shape)", SPARSE, x))),
]
RESIZINGS: list[Row[ast.stmt]] = [
    Row(key, [Kinds([form]), *[INT] * count], change)
    for key, change in (("setZero", _renewed), ("resize", _resized))
    for form, count in AXES.items()
    if form is not SPARSE.form
]
CHANGES = {row.name for row in FILLS + RESIZINGS}


def changed(spelling: str, key: str, arguments: list[Value]) -> ast.stmt:
    """`spelling.key(...)`. The owner is the first of the arguments."""
    owner = arguments[0]
    if isinstance(owner, Assembled) and key == "setZero":
        return assign(owner.entries, py("{{}}"), is_container=True)
    if line := look_up(FILLS + RESIZINGS, key, [writable(owner, spelling), *arguments[1:]]):
        return line
    raise Refusal(f"`.{key}()` of a {owner.kind} is not translated with these arguments")
