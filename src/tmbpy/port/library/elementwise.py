"""C's mathematical functions, which Eigen's arrays also have as methods."""

import ast
from functools import partial

from tmbpy.compiler.dsl import index
from tmbpy.port.code import called
from tmbpy.port.library.conversions import flat, integer
from tmbpy.port.library.kinds import BOOL, COMPLEX, REAL, Element, Form, Kind
from tmbpy.port.library.operators import power
from tmbpy.port.library.rows import DENSE, ELEMENTWISE, NUMBER, Kinds, Row, new
from tmbpy.port.library.values import Value, computed

ANGULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
#: TMB has these for its vectors.
COMMON = ("exp", "expm1", "log", "log1p", "log10", "sqrt", *ANGULAR, *(f"a{name}" for name in ANGULAR))
#: These would keep an integer, so a number is first made real.
ROUNDING = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "fabs": "abs", "abs": "abs"}
TESTS = dict.fromkeys(("R_IsNA", "R_IsNaN", "ISNA", "ISNAN", "isnan"), "isnan")
TESTS |= dict.fromkeys(("R_finite", "R_FINITE", "isfinite"), "isfinite") | {"isinf": "isinf"}
#: The column of a matrix becomes a vector.
OPERANDS: list[Kind | Kinds] = [ELEMENTWISE, Kinds([Form.COLUMN], Element.REAL)]
PLAIN = [Kinds([Form.SCALAR], element) for element in (Element.REAL, Element.INT, Element.BOOL)]
COMPLEXES = Kinds([Form.SCALAR, *DENSE.forms], Element.COMPLEX)


def operand(value: Value) -> Value:
    if value.kind.form in (Form.COLUMN, Form.ARRAY):
        return flat(value)
    return integer(value) if value.kind == BOOL else value


def each(template: str, *arguments: Value, element: Element = Element.REAL) -> Value:
    """Element by element, so the result has the form of any argument that is not a number."""
    operands = [*map(operand, arguments)]
    whole = next((x.kind for x in operands if not x.kind.is_scalar), REAL)
    return computed(template, Kind(whole.form, element), *operands)


def _absolute(x: Value) -> Value:
    return computed("abs({0})", operand(x).kind, operand(x), is_count=True)


def _power(x: Value, y: Value) -> Value | None:
    is_unlike = x.kind.is_dense and y.kind.is_dense and operand(x).kind != operand(y).kind
    return None if is_unlike else power(operand(x), operand(y))


def _test(function: str, x: Value) -> Value:
    code = x.code.args[0] if isinstance(x.code, ast.Call) and called(x.code) == "asDouble" else x.code
    return each(f"np.{function}({{0}})", x.but(code=code), element=Element.BOOL)


def _component(template: str, x: Value) -> Value:
    """NumPy gives a view."""
    return each(template, x).but(aliases=x.aliases if x.kind.is_dense else frozenset())


def _in_numpy(name: str) -> str:
    return f"arc{name[1:]}" if name[1:].rstrip("2") in ANGULAR else name


def _shared_with_c() -> dict[str, int]:
    """The other functions of <cmath>, with their numbers of arguments. Python's `math` has C's names, so they
    are those that the modelling language has both there and in NumPy."""
    rows = {row.name: row for row in index.rows()}
    names = (name.removeprefix("math.") for name in rows if name.startswith("math."))
    twins = {
        name: rows.get(f"numpy.{_in_numpy(name)}")
        for name in names
        if name not in (*COMMON, *ROUNDING, *TESTS)
    }
    counts = {name: len(row.signature.parameters) for name, row in twins.items() if row}
    return {name: count for name, count in counts.items() if count <= 2 and name not in ("pow", "isclose")}


#: C++'s own, which come before any template of the same name.
STANDARD: list[Row[Value]] = [
    *(Row("abs", [Kinds([Form.SCALAR, *DENSE.forms], x)], _absolute) for x in (Element.INT, Element.BOOL)),
    *(
        Row(key, [COMPLEXES], partial(each, f"np.{key}({{0}})", element=COMPLEX.element))
        for key in ("exp", "log", "sqrt", "sin", "cos")
    ),
    Row("abs", [COMPLEXES], partial(each, "np.abs({0})")),
    *(
        Row(key, [x], partial(each, f"np.{_in_numpy(key)}({{0}})"))
        for key in COMMON
        for x in (*PLAIN, *OPERANDS)
    ),
    *(
        Row(key, [x], partial(each, f"np.{name}({{0}})"))
        for key, name in ROUNDING.items()
        for x in [REAL, *OPERANDS]
    ),
    *(Row(key, [x], partial(_test, name)) for key, name in TESTS.items() for x in (NUMBER, ELEMENTWISE)),
    *(Row("pow", [x, y], _power) for x in (NUMBER, ELEMENTWISE) for y in (NUMBER, ELEMENTWISE)),
    Row("erf", [REAL], new("math.erf({0})")),
    Row("atan2", [REAL, REAL], new("np.arctan2({0}, {1})")),
    Row("fmax", [REAL, REAL], new("np.fmax({0}, {1})")),
    Row("fmin", [REAL, REAL], new("np.fmin({0}, {1})")),
]
#: A template's own function of one of these names comes first.
FURTHER: list[Row[Value]] = [
    *(
        Row(
            key,
            [x] * count,
            partial(each, f"np.{_in_numpy(key)}({', '.join(f'{{{k}}}' for k in range(count))})"),
        )
        for key, count in _shared_with_c().items()
        for x in (REAL, ELEMENTWISE)
    ),
    *(Row("round", [x], partial(each, "support.rounded({0})")) for x in (REAL, ELEMENTWISE)),
    *(
        Row(key, [x], partial(each, f"special.{name}({{0}})"))
        for key, name in {
            "erf": "erf",
            "erfc": "erfc",
            "tgamma": "gamma",
            "gammafn": "gamma",
            "lgammafn": "gammaln",
        }.items()
        for x in (REAL, ELEMENTWISE)
    ),
    *(
        Row(key, [COMPLEXES], partial(_component, template))
        for key, template in {"real": "np.real({0})", "imag": "np.imag({0})", "arg": "np.angle({0})"}.items()
    ),
    Row("conj", [COMPLEXES], partial(each, "np.conj({0})", element=COMPLEX.element)),
]
