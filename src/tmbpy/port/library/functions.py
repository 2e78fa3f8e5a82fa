"""The functions and constants of TMB and of C++, in the modelling language."""

import ast
import sys
from collections.abc import Iterator
from functools import partial

from tmbpy import _core
from tmbpy.functions.table import IN_TMB, numbers
from tmbpy.port.code import constant, py
from tmbpy.port.library.conversions import converted, flat, real, truth
from tmbpy.port.library.densities import CLASSES
from tmbpy.port.library.elementwise import FURTHER, OPERANDS, STANDARD, each, operand
from tmbpy.port.library.kinds import (
    BOOL,
    INDICES,
    INT,
    MATRIX,
    REAL,
    SEXP,
    SPARSE,
    VECTOR,
    Element,
    Form,
    Kind,
)
from tmbpy.port.library.methods import method
from tmbpy.port.library.operators import COMPARISONS, binary
from tmbpy.port.library.rows import ANY, DENSE, NUMBER, REALS, Kinds, Row, new, with_defaults
from tmbpy.port.library.standard import ALGORITHMS, R_LISTS
from tmbpy.port.library.values import Value, computed, literal

NAMESPACES: tuple[str, ...] = (
    "",
    "std",
    "CppAD",
    "atomic",
    "density",
    "tmbutils",
    "Eigen",
    "R_inla",
    "newton",
    "TMBad",
    "autodiff",
)
NAMESPACES += (
    "romberg",
    "gauss_kronrod",
    *(f"atomic::{inner}" for inner in ("tiny_ad", "robust_utils", "gamma_utils")),
)
CONSTANTS = {
    **dict.fromkeys(("M_PI", "PI"), ("np.pi", REAL)),
    **dict.fromkeys(("INFINITY", "HUGE_VAL", "R_PosInf"), ("np.inf", REAL)),
    **dict.fromkeys(("NAN", "NA_REAL", "R_NaReal", "R_NaN"), ("np.nan", REAL)),
    **dict.fromkeys(("NA_INTEGER", "R_NaInt"), ("-(2**31)", INT)),
    "R_NegInf": ("-np.inf", REAL),
    "M_E": ("np.e", REAL),
    "M_PI_2": ("np.pi / 2", REAL),
    "M_LN2": ("np.log(2.0)", REAL),
    "M_SQRT2": ("np.sqrt(2.0)", REAL),
    "M_LN_SQRT_2PI": ("np.log(2 * np.pi) / 2", REAL),
    **{"TRUE": ("1", INT), "FALSE": ("0", INT), "R_NilValue": ("None", SEXP)},
    # They only say how much of a decomposition to compute.
    **{f"Compute{part}": ("0", INT) for part in ("ThinU", "ThinV", "FullU", "FullV", "Eigenvectors")},
    "EigenvaluesOnly": ("0", INT),
    "do_simulate": ("tmb.simulating()", BOOL),
}
#: Those of `std::numeric_limits<double>`.
LIMITS = {"epsilon": "2.0**-52", "infinity": "np.inf", "quiet_NaN": "np.nan", "min": "2.0**-1022"}
LIMITS |= {"max": repr(sys.float_info.max), "lowest": repr(-sys.float_info.max)}
SAMPLERS = {name for name, entry in IN_TMB.items() if entry.kind is _core.Kind.sampler}
ANISOTROPIC = Kind(Form.ANISOTROPIC_MESH)


def _conditional(operator: str, left: Value, right: Value, *sides: Value) -> Value:
    return computed("np.where({0}, {1}, {2})", REAL, binary(operator, left, right), *sides)


def _extreme(name: str, x: Value, y: Value) -> Value | None:
    """Python's choose as C++'s do, in a tie and beside NaN."""
    sides, is_count = (converted(side, side.kind.scalar) for side in (x, y)), x.is_natural and y.is_natural
    return computed(f"{name}({{0}}, {{1}})", x.kind, *sides, is_count=is_count) if x.kind == y.kind else None


def _transform(x: Value, inverse: Value = literal(False)) -> Value:  # noqa: B008
    """TMB's inverse is not divided by the length."""
    templates = {False: "np.fft.fft({0})", True: "np.fft.ifft({0}, norm='forward')"}
    either = f"{templates[True]} if {{1}} else {templates[False]}"
    return computed(templates.get(constant(inverse.code), either), x.kind, x, inverse)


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
        operands = [operand(x) if x.kind.is_scalar else flat(x) for x in arguments[:count]]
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


FUNCTIONS: list[Row[Value]] = [
    *STANDARD,
    *CLASSES,
    *(row for entry in IN_TMB.values() for row in _tabled(entry)),
    *(Row(f"CondExp{y}", [ANY, ANY, REAL, REAL], partial(_conditional, x)) for x, y in COMPARISONS.items()),
    *(Row("sign", [x], partial(each, "np.sign({0})")) for x in [REAL, *OPERANDS]),
    *(Row(key, [NUMBER, NUMBER], partial(_extreme, key)) for key in ("max", "min")),
    # TMB starts from the last element, which matters in a tie and beside NaN.
    *(Row(key, [VECTOR], new(f"{key}({{0}}[::-1])", REAL)) for key in ("max", "min")),
    *(Row(key, [DENSE], new(f"{{0}}.{key}()", INT)) for key in ("max", "min")),
    Row("sum", [DENSE], lambda x: method(x, "sum")),
    Row(
        "Integer",
        [Kinds([Form.SCALAR], Element.REAL)],
        lambda x: None if constant(x.code) is not None else computed("int(asDouble({0}))", INT, x),
    ),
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
COMPLEX_VECTOR = Kind(Form.COLUMN, Element.COMPLEX)
#: A template's own function of one of these names comes first.
OTHERS: list[Row[Value]] = [
    *FURTHER,
    *R_LISTS,
    *ALGORITHMS,
    Row("sqrtm", [MATRIX], new("linalg.sqrtm({0})")),
    Row("absm", [MATRIX], new("linalg.sqrtm(np.linalg.matrix_power({0}, 2))")),
    Row("convol2d", [MATRIX, MATRIX], new("signal.convolve2d({0}, {1}[::-1, ::-1], 'valid')")),
    Row("log_determinant", [SPARSE], new("support.sparse_logdet({0})", REAL)),
    Row("nldmvnorm", [VECTOR, MATRIX], new("-tmb.dmvnorm({0}, Sigma={1}, log=True)", REAL)),
    Row("dnorm1", [REAL], new("tmb.dnorm({0})")),
    *with_defaults("fft", [COMPLEX_VECTOR, BOOL], 1, _transform),
]
