"""The methods of vectors, matrices and arrays.

Few are listed. As in Eigen, most follow from others by their names: `x.exp()` is `exp(x)`, `x.cwiseAbs()` is
`x.array().abs().matrix()`, and `x.rowwise().norm()` is the `norm()` of each row.
"""

import ast
from dataclasses import replace
from functools import partial

from tmbpy.port.code import called, name, py, same
from tmbpy.port.library.conversions import DTYPES, as_eigen, flat, plain
from tmbpy.port.library.elementwise import COMPLEXES, FURTHER, STANDARD, each
from tmbpy.port.library.kinds import BOOL, COMPLEX, INT, MATRIX, REAL, SPARSE, TEXT, Element, Form, Kind
from tmbpy.port.library.objects import COLUMN, OBJECT_METHODS, unordered
from tmbpy.port.library.operators import binary
from tmbpy.port.library.parts import ATTRIBUTES, PARTS, element
from tmbpy.port.library.rows import (
    ANY,
    DENSE,
    EIGEN,
    ELEMENTWISE,
    GRID,
    LINE,
    LISTS,
    NUMBER,
    REALS,
    Kinds,
    Row,
    look_up,
    new,
)
from tmbpy.port.library.values import Pointer, Value, computed
from tmbpy.port.refusals import Refusal

# Python's own choose as Eigen does beside NaN, and NumPy's do not.
EXTREMES = {"maxCoeff": "max", "minCoeff": "min"}
#: NumPy has these along an axis too.
REDUCTIONS = {"sum": "sum", "prod": "prod", "mean": "mean", "any": "any", "all": "all", "count": "sum"}
NUMBERS, MATRICES = (Kinds(EIGEN.forms, Element.REAL, is_matrix) for is_matrix in (False, True))
SQUARE, MASKS = replace(MATRICES, forms=GRID.forms), Kinds(DENSE.forms, Element.BOOL)
#: Of an array, beyond those that are also functions.
OF_EACH = {"square": "np.square({0})", "abs2": "np.square({0})", "cube": "{0} ** 3", "inverse": "1 / {0}"}
OF_EACH |= {"rsqrt": "1 / np.sqrt({0})", "sign": "np.sign({0})", "logistic": "tmb.invlogit({0})"}
OF_EACH |= {"lgamma": "tmb.lgamma({0})"}
OPERATORS = {"product": "*", "quotient": "/", "equal": "==", "notEqual": "!="}
TRIANGLES = {"Lower": "np.tril({0})", "Upper": "np.triu({0})"}
TRIANGLES |= {"StrictlyLower": "np.tril({0}, -1)", "StrictlyUpper": "np.triu({0}, 1)"}
TRIANGLES |= {
    f"Unit{side}": f"{TRIANGLES[f'Strictly{side}']} + np.eye(*{{0}}.shape)" for side in ("Lower", "Upper")
}
SYMMETRIC = {"Lower": "support.symmetric({0})", "Upper": "support.symmetric({0}.T)"}


def _reduced(key: str, owner: Value) -> Value | None:
    if key == "sum" and isinstance(owner.code, ast.Call) and called(owner.code) == "np.atleast_1d":
        return Value(owner.code.args[0], owner.kind.scalar)
    if key in EXTREMES:
        template = f"{EXTREMES[key]}({{0}})" if owner.kind.is_real else f"{{0}}.{EXTREMES[key]}()"
        return computed(template, owner.kind.scalar, flat(owner) if owner.kind.is_real else owner)
    kind = BOOL if key in ("any", "all") else INT if key == "count" else owner.kind.scalar
    is_mask = owner.kind.element is Element.BOOL
    if (
        (key == "count" and not is_mask)
        or (key in ("sum", "prod") and is_mask)
        or (key == "mean" and kind.is_whole)
    ):
        return None
    return computed(f"{{0}}.{REDUCTIONS[key]}()", kind, owner)


def _chosen(function: str, x: Value, y: Value) -> Value | None:
    """In a tie, and beside NaN, Eigen keeps its own element."""
    test = "{0} < {1}" if function == "max" else "{1} < {0}"
    is_alike = y.kind.is_scalar or y.kind.form is x.kind.form
    return computed(f"np.where({test}, {{1}}, {{0}})", x.kind, x, y) if is_alike else None


def _selected(mask: Value, *sides: Value) -> Value | None:
    sides = tuple(map(as_eigen, sides))
    whole = next((x.kind for x in sides if x.kind.is_dense), None)
    is_alike = all(x.kind.is_scalar or x.kind.form is mask.kind.form for x in sides)
    return computed("np.where({0}, {1}, {2})", whole, mask, *sides) if whole and is_alike else None


def _viewed(templates: dict[str, str], matrix: Value, side: Value) -> Value | None:
    template = templates.get(getattr(side.code, "value", ""), "")
    if matrix.kind == SPARSE:
        template = (
            "" if "eye" in template else template.replace("np.", "sparse.").replace(".symm", ".sparse_symm")
        )
    return computed(template, matrix.kind, matrix.code) if template else None


def _dot(x: Value, y: Value) -> Value:
    return computed("np.conj({0}) @ {1}" if x.kind.is_complex else "{0} @ {1}", x.kind.scalar, x, y)


def _pointer(template: str, container: Value) -> Value:
    return Pointer(py(template, container.code), Kind(Form.POINTER), base=container)


METHODS: list[Row[Value]] = [
    *PARTS,
    *OBJECT_METHODS,
    *(Row(key, [DENSE], partial(_reduced, key)) for key in (*REDUCTIONS, *EXTREMES)),
    Row("sum", [SPARSE], new("{0}.sum()", REAL)),
    Row("nonZeros", [SPARSE], new("len({0}.todok())", INT)),
    Row("allFinite", [REALS], new("np.isfinite({0}).all()", BOOL)),
    Row("hasNaN", [REALS], new("np.isnan({0}).any()", BOOL)),
    *(Row(key, [NUMBERS], new(template)) for key, template in OF_EACH.items()),
    *(Row(key, [NUMBERS, x], partial(_chosen, key)) for key in ("max", "min") for x in (NUMBER, ELEMENTWISE)),
    Row("select", [MASKS, ANY, ANY], _selected),
    Row("conjugate", [COMPLEXES], new("np.conj({0})")),
    Row("abs2", [COMPLEXES], partial(each, "np.abs({0}) ** 2")),
    *(Row(key, [REALS], Value.evaluated) for key in ("real", "conjugate")),
    Row(
        "cwiseProduct", [SPARSE, Kinds([Form.SPARSE, Form.GRID])], new("sparse.csc_array({0}.multiply({1}))")
    ),
    *(Row(key, [x], partial(_pointer, "0")) for key in ("data", "begin") for x in (LINE, LISTS)),
    *(Row("end", [x], partial(_pointer, "len({0})")) for x in (LINE, LISTS)),
    # Linear algebra
    Row("dot", [replace(LINE, is_matrix=True), LINE], _dot),
    Row("norm", [MATRICES], new("np.linalg.norm({0})", REAL)),
    Row("squaredNorm", [MATRICES], new("({0} ** 2).sum()", REAL)),
    Row(
        "normalized",
        [MATRICES],
        lambda x: computed("{0} / (np.linalg.norm({0}) + (~{0}.any()))", x.kind, x.code),
    ),
    Row("asDiagonal", [replace(MATRICES, forms=LINE.forms)], new("np.diag({0})", MATRIX)),
    Row("asDiagonal", [SQUARE], new("np.diag({0}.ravel())", MATRIX)),
    Row("inverse", [SQUARE], lambda x: computed("np.linalg.inv({0})", MATRIX, x.code)),
    Row("determinant", [SQUARE], new("np.linalg.det({0})", REAL)),
    Row("trace", [SQUARE], new("np.trace({0})", REAL)),
    Row(
        "eigenvalues",
        [SQUARE],
        new("np.linalg.eigvals({0})", unordered(replace(COLUMN, element=COMPLEX.element))),
    ),
    *(Row("triangularView", [x, TEXT], partial(_viewed, TRIANGLES)) for x in (SQUARE, Kinds([Form.SPARSE]))),
    *(Row("selfadjointView", [x, TEXT], partial(_viewed, SYMMETRIC)) for x in (SQUARE, Kinds([Form.SPARSE]))),
]


def attribute(owner: Value, key: str) -> Value:
    if result := look_up(ATTRIBUTES, key, [owner]):
        return result
    raise Refusal(f"`.{key}` of a {owner.kind} is not translated")


def method(owner: Value, key: str, *arguments: Value) -> Value:
    if member := look_up(ATTRIBUTES, key, [owner]):
        return element(member, *arguments)
    for seen in (owner, as_eigen(plain(owner))):
        # Eigen's blocks of an array would ignore its axes.
        if (seen is owner or not owner.kind.is_array or key not in ("row", "block")) and (
            result := _listed(seen, key, arguments) or _derived(seen, key, arguments)
        ):
            return result.but(is_view=not owner.kind.item)
    raise Refusal(f"`.{key}()` of a {plain(owner).kind} is not translated")


def _listed(owner: Value, key: str, arguments: tuple[Value, ...]) -> Value | None:
    is_real = owner.kind.is_real
    return look_up(METHODS, "transpose" if key == "adjoint" and is_real else key, [owner, *arguments])


def _derived(owner: Value, key: str, arguments: tuple[Value, ...]) -> Value | None:
    kind = owner.kind
    if kind.form in (Form.ROWWISE, Form.COLWISE):
        return None if arguments else _of_each_line(owner, key)
    if kind.form is Form.UNORDERED:
        return None if arguments else _regardless_of_order(owner, key)
    if key.startswith("cwise") and kind.is_dense and len(key) > len("cwise"):
        arrays = [x.but(kind=replace(x.kind, is_matrix=False)) for x in (owner, *arguments)]
        key = key[5].lower() + key[6:]
        result = binary(OPERATORS[key], *arrays) if key in OPERATORS else method(arrays[0], key, *arrays[1:])
        return result.but(kind=replace(result.kind, is_matrix=kind.is_matrix))
    is_component = kind.is_complex and key in ("real", "imag")
    if is_component or (kind.is_dense and not kind.is_matrix and not kind.is_array):
        found = look_up([*STANDARD, *FURTHER], key.lower(), [owner, *arguments])
        return found and found.but(kind=replace(found.kind, is_matrix=kind.is_matrix))
    return None


def _of_each_line(owner: Value, key: str) -> Value | None:
    by_row = owner.kind.form is Form.ROWWISE
    line = Value(name("line"), replace(owner.kind, form=Form.ROW if by_row else Form.COLUMN))
    if key == "reverse":
        return owner.view("{0}[:, ::-1]" if by_row else "{0}[::-1]", replace(owner.kind, form=Form.GRID))
    if not (one := method(line, key)).kind.is_scalar:
        return None
    kind = Kind(Form.COLUMN if by_row else Form.ROW, one.kind.element, owner.kind.is_matrix)
    is_whole = all(same(part.code, owner.code) for part in owner.pending)
    owner = owner.but(
        pending=frozenset(replace(x, lines=owner.kind.form) if is_whole else x for x in owner.pending)
    )
    if key in REDUCTIONS:
        return computed(f"{{0}}.{REDUCTIONS[key]}(axis={int(by_row)})", kind, owner)
    lines = "{2}" if by_row else "{2}.T"
    return computed(f"np.array([{{0}} for {{1}} in {lines}], {DTYPES[kind.element]})", kind, one, line, owner)


def _regardless_of_order(owner: Value, key: str) -> Value | None:
    """A method without arguments treats all elements alike, and one that gives a number ends the doubt."""
    result = method(owner.but(kind=owner.kind.arguments[0]), key)
    return result if result.kind.is_scalar else result.but(kind=unordered(result.kind))
