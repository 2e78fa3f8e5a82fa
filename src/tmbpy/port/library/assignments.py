"""What changes a variable: assignments, `<<`, and methods such as `setZero`."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

from tmbpy.port.code import assign, called, noted, packed, parts_of, py, root, same, statement, struct_of
from tmbpy.port.library.constructors import AXES, constructed, generated, generators, stored, zeros
from tmbpy.port.library.conversions import converted, copied, flat, grid, integer, mismatch, shaped_like
from tmbpy.port.library.kinds import BOOL, INDICES, INT, MATRIX, REAL, SPARSE, VECTOR, Form
from tmbpy.port.library.methods import method
from tmbpy.port.library.operators import ARITHMETIC, along, binary, without_sign
from tmbpy.port.library.rows import ANY, ARRAYS, DENSE, GRID, LINE, LISTS, NUMBER, Kinds, Row, call, look_up
from tmbpy.port.library.standard import span
from tmbpy.port.library.values import Value, computed, literal
from tmbpy.port.refusals import Refusal


def _is_sparse_diagonal(value: Value) -> bool:
    return vars(value.code).get("is_sparse", False)


def writable(value: Value, spelling: str) -> Value:
    """The value with code that Python can assign to."""
    match code := value.code:
        case _ if _is_sparse_diagonal(value) and value.is_assignable:
            return value
        case ast.Call(ast.Attribute(matrix, "diagonal"), []):
            code = py("{0}[np.diag_indices(min({0}.shape))]", matrix)
        case ast.Call(ast.Attribute(matrix, "diagonal"), [offset]):
            code = py("{0}[np.nonzero(np.eye(*{0}.shape, k={1}))]", matrix, offset)
        case ast.Subscript(ast.Call(ast.Attribute(matrix, "diagonal"), []), index) if value.kind.is_scalar:
            code = py("{0}[{1}, {1}]", matrix, index)
    if not (value.is_assignable and isinstance(root(code), ast.Name)):
        raise Refusal(f"an assignment to `{spelling}` is not translated")
    return value.but(code=code)


def assigned(target: Value, value: Value, owned: Callable[[Value], Value] = copied) -> ast.stmt:
    """`target = value`. `owned` makes the copy, if one is needed, of what is bound to a variable."""
    kind = target.kind
    if kind.is_scalar:
        return assign(target.code, converted(value, kind).code)
    if target.is_view:
        _refuse_overlap(target, value)
        return filled(target, value)
    if kind.is_dense and value.kind.is_scalar:
        value = computed("np.full_like({0}, {1})", kind, target, converted(value, kind.scalar))
    elif kind.is_array and not value.kind.is_array and value.kind.element is kind.element:
        value = shaped_like(value, target).but(kind=kind)
    return assign(target.code, owned(stored(value, kind)).code, is_container=True, is_dense=kind.is_dense)


def updated(target: Value, operator: str, value: Value, owned: Callable[[Value], Value]) -> ast.stmt:
    """`target += value`, for the operator `+`."""
    kind = target.kind
    if kind.is_scalar:
        result = converted(binary(operator, target, value), kind).code
        if isinstance(result, ast.BinOp) and same(result.left, target.code):
            line = ast.AugAssign(target.code, result.op, result.right)  # type: ignore[arg-type]
            return noted(line, is_number=kind.is_real or not struct_of(target.code))
        return assign(target.code, result)
    _refuse_overlap(target, value)
    if kind.form in (Form.ROWWISE, Form.COLWISE) and value.kind.is_line and operator in ARITHMETIC:
        return statement(f"{{0}} {operator}= {{1}}", _elements(target), along(kind, value).code)
    is_product = operator == "*" and kind.is_matrix and not value.kind.is_scalar
    if _is_sparse_diagonal(target):
        return filled(target, binary(operator, target, value))
    if kind == SPARSE or is_product or (operator == "/" and kind.element is INT.element):
        return assigned(target, binary(operator, target, value), owned)
    if not kind.is_dense or operator not in ARITHMETIC:
        raise Refusal(f"`{operator}=` on a {kind} is not translated")
    operator, code = without_sign(operator, _fitted(value, target).code)
    left = (
        _elements(target)
        if isinstance(target.code, ast.Attribute) and not struct_of(target.code)
        else target.code
    )
    return statement(f"{{0}} {operator}= {{1}}", left, code)


def filled(target: Value, value: Value) -> ast.stmt:
    if not target.kind.is_dense:
        raise Refusal(f"`=` on a {target.kind} is not translated")
    if isinstance(code := target.code, ast.Call) and _is_sparse_diagonal(target):
        matrix = code.func.value  # type: ignore[attr-defined]
        return statement("{0}.setdiag({1})", matrix, [_fitted(value, target).code, *code.args])
    return assign(_elements(target), _fitted(value, target).code)


def _fitted(value: Value, target: Value) -> Value:
    kind = target.kind
    if value.kind.is_scalar:
        return value if kind.is_real and value.kind != BOOL else converted(value, kind.scalar)
    if value.kind == SPARSE:
        value = converted(value, MATRIX)
    if not value.kind.is_dense or value.kind.element is not kind.element:
        raise mismatch(value, f"`{kind}`")
    return shaped_like(value, target) if kind.is_array else grid(value) if kind.is_grid else flat(value)


def _elements(target: Value) -> ast.expr:
    """A target that is filled, where a plain name would be bound anew."""
    first, *others = parts_of(target.code.slice) if isinstance(target.code, ast.Subscript) else [py("0")]
    is_part = others or isinstance(first, ast.Slice) or called(first) in ("np.diag_indices", "np.nonzero")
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
        # A line may be reduced into one of its own elements.
        across = py("{0}[:, 0]" if read.lines is Form.ROWWISE else "{0}[0, :]", read.code)
        if read.lines and pattern(written.code) in (
            pattern(across),
            pattern(py("{0}.diagonal()", read.code)),
        ):
            continue
        if (name := written.variable) == read.variable and pattern(read.code) != pattern(written.code):
            raise Refusal(f"both sides use parts of `{name}` that may overlap. Copy the right side first")


def swapped(first: Value, second: Value) -> ast.stmt:
    is_whole = not (first.is_view or second.is_view) or first.kind.is_scalar
    if first.kind != second.kind or not (is_whole or first.kind.is_dense):
        raise Refusal(f"a swap of a {first.kind} and a {second.kind} is not translated")
    targets = [x.code if is_whole else _elements(x) for x in (first, second)]
    return assign(packed(targets), packed([copied(x).code for x in (second, first)]), is_container=True)


def sorted_in_place(elements: Value | None, spelling: str) -> ast.stmt:
    if not elements or not (elements.kind.item or elements.kind.scalar).is_scalar:
        raise Refusal(f"`{spelling}` is not translated")
    return assign(_elements(writable(elements, spelling)), py("np.sort({0})", elements.code))


def listed(target: Value, values: list[Value]) -> ast.stmt:
    """`x << 1, 2, 3` fills row by row."""
    kind = target.kind
    if kind.is_dense and all(x.kind.is_scalar for x in values):
        code = py("[{0}]", [(x if kind.is_real else integer(x)).code for x in values])
    elif kind.is_line and all(x.kind.element is kind.element for x in values):
        code = py("np.hstack([{0}])", [(x if x.kind.is_scalar else flat(x)).code for x in values])
    elif kind.is_grid and all(x.kind.is_dense and not x.kind.is_array for x in values):
        blocks = [grid(x).code for x in values]
        return assign(_elements(target), py("support.tiled([{0}], {1}.shape[1])", blocks, target.code))
    else:
        raise Refusal(f"`<<` is not translated for these parts of a {kind}")
    if kind.is_grid:
        code = py("np.reshape({0}, {1}.shape)", code, target.code)
    elif kind.is_array:
        code = py("np.reshape({0}, {1}.shape, order='F')", code, target.code)
    return assign(_elements(target), code)


def _renewed(target: Value, value: Value | None) -> ast.stmt | None:
    """The variable gets another array, which may have another size."""
    return (
        assign(target.code, copied(value).code, is_container=True) if value and not target.is_view else None
    )


def _emptied(target: Value, *sizes: Value) -> ast.stmt | None:
    return _renewed(target, Value(zeros(target.kind, [size.code for size in sizes]), target.kind))


def _generated(key: str, target: Value, *arguments: Value) -> ast.stmt | None:
    """`x.setZero(n)` is `x = Zero(n)`."""
    return _renewed(target, look_up(generators(target.kind), key, arguments))


def _in_place(key: str, target: Value) -> ast.stmt | None:
    """`x.transposeInPlace()` is `x = x.transpose().eval()`."""
    result = method(target, key).evaluated()
    return filled(target, copied(result)) if target.is_view else _renewed(target, stored(result, target.kind))


def _lengthened(items: Value, length: Value) -> ast.stmt | None:
    filler = zeros(items.kind, [py("{0} - len({1})", length.code, items.code)])
    return _renewed(items, computed("{0}[:{1}] + {2}", items.kind, items, length, filler))


def _appended(items: Value, item: Value) -> ast.stmt | None:
    kind = items.kind.item
    return statement("{0}.append({1})", items.code, copied(stored(item, kind)).code) if kind else None


def _from_triplets(matrix: Value, first: Value, last: Value) -> ast.stmt | None:
    if not (triplets := span(first, last)):
        return None
    return _renewed(matrix, computed("support.from_triplets({0}, {1}.shape)", SPARSE, triplets, matrix))


def _resized(target: Value, *sizes: Value) -> ast.stmt | None:
    """It keeps the elements if their number stays the same."""
    if not (fresh := _emptied(target, *sizes)):
        return None
    parts, renewal = [target.code, *(size.code for size in sizes)], [noted(fresh, resizes=True)]
    if len(sizes) == 1:
        return ast.If(py("len({0}) != {1}", *parts), renewal, [])
    kept = assign(target.code, py("{0}.reshape({1}, {2}, order='F').copy()", *parts), is_container=True)
    return ast.If(py("{0}.size != {1} * {2}", *parts), renewal, [kept])


SPARSES, OBJECTS, SIZES = Kinds([Form.SPARSE]), Kinds([Form.OBJECT]), [[INT], [INT, INT]]
FILLS: list[Row[ast.stmt]] = [
    Row("setZero", [DENSE], lambda x: filled(x, literal(0))),
    Row("setOnes", [DENSE], lambda x: filled(x, literal(1))),
    Row("fill", [DENSE, NUMBER], filled),
    Row("setConstant", [DENSE, NUMBER], filled),
    Row(
        "setLinSpaced",
        [LINE, REAL, REAL],
        lambda x, *ends: filled(x, generated(x.kind, "LinSpaced", [method(x, "size"), *ends])),
    ),
    Row("setIdentity", [GRID], lambda x: assign(_elements(x), py("np.eye(*{0}.shape)", x.code))),
    # A sparse matrix is always passed back by a function that changes it, so it may be replaced.
    Row("setZero", [SPARSES], lambda x: _renewed(x, computed("sparse.lil_array({0}.shape)", SPARSE, x))),
    Row(
        "setIdentity",
        [SPARSES],
        lambda x: _renewed(x, computed("sparse.eye_array(*{0}.shape, format='csc')", SPARSE, x)),
    ),
    Row(
        "fill",
        [LISTS, ANY],
        lambda x, item: assign(py("{0}[:]", x.code), constructed(x.kind, [method(x, "size"), item]).code),
    ),
]
#: These may give the variable another array.
RESIZINGS: list[Row[ast.stmt]] = [
    Row("setFromTriplets", [SPARSES, ANY, ANY], _from_triplets),
    Row("resize", [SPARSES, INT, INT], _emptied),
    Row("resize", [LISTS, INT], lambda x, n: _lengthened(x, n) if x.kind.is_standard else None),
    Row("conservativeResize", [LISTS, INT], _lengthened),
    *(Row("resize", [Kinds([form]), *[INT] * count], _resized) for form, count in AXES.items()),
    *(
        Row(
            "conservativeResize",
            [x, *sizes],
            lambda x, *sizes: _renewed(x, call("support.resized", x.kind)(x, *sizes)),
        )
        for x, sizes in zip([LINE, GRID], SIZES, strict=True)
    ),
    *(
        Row(f"set{row.name}", [Kinds([kind.form]), *row.takes], partial(_generated, row.name))
        for kind in (VECTOR, replace(VECTOR, form=Form.ROW), MATRIX)
        for row in generators(kind)
    ),
    *(Row(f"{key}InPlace", [DENSE], partial(_in_place, key)) for key in ("transpose", "adjoint", "reverse")),
    Row("normalize", [DENSE], partial(_in_place, "normalized")),
    Row("setdim", [ARRAYS, INDICES], lambda x, extents: _renewed(x, constructed(x.kind, [x, extents]))),
    Row("initZeroArray", [ARRAYS, INDICES], lambda x, extents: _renewed(x, constructed(x.kind, [extents]))),
    *(
        Row(key, [OBJECTS, *[ANY] * count], lambda x, *given: _renewed(x, constructed(x.kind, [*given])))
        for key in ("compute", "factorize")
        for count in (1, 2)
    ),
    Row("clear", [LISTS], _emptied),
    Row("push_back", [LISTS, ANY], _appended),
    *(
        Row(
            "emplace_back",
            [LISTS, *[ANY] * count],
            lambda x, *given: _appended(x, constructed(x.kind.item, [*given])),
        )
        for count in (1, 3)
    ),
]
#: Those of them that change a list in place.
GROWTH = ("push_back", "emplace_back")
CHANGES = {row.name for row in FILLS + RESIZINGS}


def changed(spelling: str, key: str, arguments: list[Value]) -> ast.stmt:
    """`spelling.key(...)`. The owner is the first of the arguments."""
    owner = arguments[0]
    if line := look_up(FILLS + RESIZINGS, key, [writable(owner, spelling), *arguments[1:]]):
        return line
    raise Refusal(f"`.{key}()` of a {owner.kind} is not translated with these arguments")
