"""The functions and constants of TMB and of C++, in the modelling language."""

import ast
from collections.abc import Iterator
from functools import partial

from tmbpy import _core
from tmbpy.functions.table import IN_TMB, numbers
from tmbpy.port.code import called, constant, py
from tmbpy.port.library.conversions import converted, flat, integer, real, truth
from tmbpy.port.library.densities import CLASSES
from tmbpy.port.library.kinds import BOOL, INDICES, INT, MATRIX, REAL, SPARSE, VECTOR, Element, Form, Kind
from tmbpy.port.library.methods import method
from tmbpy.port.library.operators import COMPARISONS, binary, power
from tmbpy.port.library.rows import ANY, DENSE, ELEMENTWISE, NUMBER, REALS, Kinds, Row, new
from tmbpy.port.library.values import Value, computed, literal

NAMESPACES = ("", "std", "CppAD", "atomic", "density", "tmbutils", "Eigen", "R_inla", "newton")
CONSTANTS = {
    **dict.fromkeys(("M_PI", "PI"), ("np.pi", REAL)),
    **dict.fromkeys(("INFINITY", "HUGE_VAL", "R_PosInf"), ("np.inf", REAL)),
    **dict.fromkeys(("NAN", "NA_REAL", "R_NaReal", "R_NaN"), ("np.nan", REAL)),
    **dict.fromkeys(("NA_INTEGER", "R_NaInt"), ("-(2**31)", INT)),
    "R_NegInf": ("-np.inf", REAL),
    "M_E": ("np.e", REAL),
    "do_simulate": ("tmb.simulating()", BOOL),
}
ANGULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
NUMPY = {name: name for name in ("exp", "expm1", "log", "log1p", "log10", "sqrt", *ANGULAR)}
NUMPY |= {f"a{name}": f"arc{name}" for name in ANGULAR}
#: These would keep an integer, so a number is first made real.
ROUNDING = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "fabs": "abs", "abs": "abs"}
TESTS = dict.fromkeys(("R_IsNA", "R_IsNaN", "ISNA", "ISNAN", "isnan"), "isnan")
TESTS |= dict.fromkeys(("R_finite", "R_FINITE", "isfinite"), "isfinite") | {"isinf": "isinf"}
SAMPLERS = {name for name, entry in IN_TMB.items() if entry.kind is _core.Kind.sampler}
ANISOTROPIC = Kind(Form.ANISOTROPIC_MESH)
#: The column of a matrix becomes a vector.
OPERANDS: list[Kind | Kinds] = [ELEMENTWISE, Kinds([Form.COLUMN], Element.REAL)]


def _operand(value: Value) -> Value:
    if value.kind.form in (Form.COLUMN, Form.ARRAY):
        return flat(value)
    return integer(value) if value.kind == BOOL else value


def _numpy(function: str, x: Value) -> Value:
    return computed(f"np.{function}({{0}})", REAL if x.kind.is_scalar else _operand(x).kind, _operand(x))


def _absolute(x: Value) -> Value:
    return computed("abs({0})", _operand(x).kind, _operand(x), is_count=True)


def _power(x: Value, y: Value) -> Value | None:
    is_unlike = x.kind.is_dense and y.kind.is_dense and x.kind != y.kind
    return None if is_unlike else power(_operand(x), _operand(y))


def _test(function: str, x: Value) -> Value:
    code = x.code.args[0] if isinstance(x.code, ast.Call) and called(x.code) == "asDouble" else x.code
    return computed(f"np.{function}({{0}})", BOOL, code)


def _conditional(operator: str, left: Value, right: Value, *sides: Value) -> Value:
    return computed("np.where({0}, {1}, {2})", REAL, binary(operator, left, right), *sides)


def _extreme(name: str, x: Value, y: Value) -> Value | None:
    """Python's choose as C++'s do, in a tie and beside NaN."""
    sides, is_count = (converted(side, side.kind.scalar) for side in (x, y)), x.is_natural and y.is_natural
    return computed(f"{name}({{0}}, {{1}})", x.kind, *sides, is_count=is_count) if x.kind == y.kind else None


def _logged(call: ast.Call, *flag: Value) -> ast.Call:
    if flag and constant(truth(*flag).code) is not False:
        call.keywords.append(ast.keyword("log", truth(*flag).code))
    return call


def _multinomial(x: Value, p: Value, *flag: Value) -> Value:
    return Value(_logged(py("support.dmultinom({0}, {1})", flat(x).code, flat(p).code), *flag), REAL)


def _tabled(entry: _core.Entry) -> Iterator[Row[Value]]:
    """The ways in which a template may call a distribution or a special function."""
    count, fewest = len(numbers(entry)), sum(x.default is x.empty for x in numbers(entry))
    module = "support" if entry.name == "dbinom_robust" else "tmb"

    def translate(*arguments: Value, n: Value | None = None) -> Value:
        operands = [_operand(x) if x.kind.is_scalar else flat(x) for x in arguments[:count]]
        if entry.name == "rexp":  # TMB takes the mean
            operands = [binary("/", literal(1), real(x) if x.kind.is_scalar else x) for x in operands]
        call = py(f"{module}.{entry.name}({{0}})", [x.code for x in operands])
        if entry.takes_rate:
            call.keywords.append(ast.keyword("scale", call.args.pop() if len(operands) == count else py("1")))
        call.keywords += [ast.keyword("n", n.code)] if n else []
        is_vector = n or any(x.kind.is_dense for x in operands)
        return Value(_logged(call, *arguments[count:]), VECTOR if is_vector else REAL)

    takes_flag = entry.kind is _core.Kind.density or entry.reach is _core.Reach.tmb_log
    yield from (Row(entry.name, [ANY] * given, translate) for given in range(fewest, count + takes_flag + 1))
    if entry.name in SAMPLERS:
        yield Row(entry.name, [INT, *[ANY] * count], lambda n, *arguments: translate(*arguments, n=n))


#: C++'s own, which come before any template of the same name.
STANDARD: list[Row[Value]] = [
    *(Row("abs", [Kinds([Form.SCALAR, *DENSE.forms], x)], _absolute) for x in (Element.INT, Element.BOOL)),
    *(Row(key, [x], partial(_numpy, name)) for key, name in NUMPY.items() for x in (NUMBER, *OPERANDS)),
    *(Row(key, [x], partial(_numpy, name)) for key, name in ROUNDING.items() for x in [REAL, *OPERANDS]),
    *(Row(key, [NUMBER], partial(_test, name)) for key, name in TESTS.items()),
    *(Row("pow", [x, y], _power) for x in (NUMBER, ELEMENTWISE) for y in (NUMBER, ELEMENTWISE)),
    *_tabled(IN_TMB["lgamma"]),
    Row("erf", [REAL], new("math.erf({0})")),
    Row("atan2", [REAL, REAL], new("np.arctan2({0}, {1})")),
    Row("fmax", [REAL, REAL], new("np.fmax({0}, {1})")),
    Row("fmin", [REAL, REAL], new("np.fmin({0}, {1})")),
]
FUNCTIONS: list[Row[Value]] = [
    *STANDARD,
    *CLASSES,
    *(row for entry in IN_TMB.values() for row in _tabled(entry)),
    *(Row(f"CondExp{y}", [ANY, ANY, REAL, REAL], partial(_conditional, x)) for x, y in COMPARISONS.items()),
    *(Row("sign", [x], partial(_numpy, "sign")) for x in [REAL, *OPERANDS]),
    *(Row(key, [NUMBER, NUMBER], partial(_extreme, key)) for key in ("max", "min")),
    # TMB starts from the last element, which matters in a tie and beside NaN.
    *(Row(key, [VECTOR], new(f"{key}({{0}}[::-1])", REAL)) for key in ("max", "min")),
    *(Row(key, [DENSE], new(f"{{0}}.{key}()", INT)) for key in ("max", "min")),
    Row("sum", [DENSE], lambda x: method(x, "sum")),
    Row("Integer", [INT], Value.evaluated),
    Row("dmultinom", [DENSE, REALS], _multinomial),
    Row("dmultinom", [DENSE, REALS, BOOL], _multinomial),
    Row("asDouble", [REAL], new("asDouble({0})")),  # dropped once it is known to take only data
    Row("Tag", [REAL], new("{0}")),
    *(Row("diff", [kind], new("np.diff({0})")) for kind in (VECTOR, INDICES)),
    Row("matinv", [MATRIX], new("np.linalg.inv({0})")),
    Row("matmul", [MATRIX, MATRIX], new("{0} @ {1}")),
    Row("logdet", [MATRIX], new("np.linalg.slogdet({0})[1]", REAL)),
    Row("expm", [MATRIX], new("linalg.expm({0})")),
    Row("kronecker", [SPARSE, SPARSE], new("sparse.kron({0}, {1})")),
    Row("kronecker", [MATRIX, MATRIX], new("np.kron({0}, {1})")),
    Row("asSparseMatrix", [MATRIX], new("sparse.csc_array({0})", SPARSE)),
    Row("invertSparseMatrix", [SPARSE], new("np.linalg.inv({0}.toarray())", MATRIX)),
    Row("asMatrix", [VECTOR, INT, INT], new("{0}.reshape({1}, {2}, order='F').copy()", MATRIX)),
    Row("split", [VECTOR, INDICES], new("support.split({0}, {1})", Kind(Form.LIST, item=VECTOR))),
    Row("split", [INDICES, INDICES], new("support.split({0}, {1})", Kind(Form.LIST, item=INDICES))),
    Row("Q_spde", [Kind(Form.MESH), REAL], new("support.Q_spde({0}, {1})", SPARSE)),
    Row("Q_spde", [ANISOTROPIC, REAL, MATRIX], new("support.Q_spde_aniso({0}, {1}, {2})", SPARSE)),
]
