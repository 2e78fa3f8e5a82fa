"""The functions and constants of TMB and of C++, in the modelling language."""

import ast
from collections.abc import Callable
from dataclasses import replace

from tmbpy.port.code import called, constant, py
from tmbpy.port.conversions import converted, flat, integer, mismatch, real, truth
from tmbpy.port.kinds import BOOL, INT, MATRIX, REAL, SPARSE, VECTOR, Kind, Value, computed, literal
from tmbpy.port.members import INDICES, total
from tmbpy.port.operators import binary, power
from tmbpy.port.refusals import Refusal

NAMESPACES = ("", "std", "CppAD", "atomic", "density", "tmbutils", "Eigen", "R_inla", "newton")
CONSTANTS = {
    **dict.fromkeys(("M_PI", "PI"), ("np.pi", REAL)),
    **dict.fromkeys(("INFINITY", "HUGE_VAL", "R_PosInf"), ("np.inf", REAL)),
    **dict.fromkeys(("NAN", "NA_REAL", "R_NaReal", "R_NaN"), ("np.nan", REAL)),
    **dict.fromkeys(("NA_INTEGER", "R_NaInt"), ("-(2**31)", INT)),
    "R_NegInf": ("-np.inf", REAL),
    "M_E": ("np.e", REAL),
}


def _table(*rows: tuple[str, int]) -> dict[str, int]:
    return {name: count for names, count in rows for name in names.split()}


# By the number of arguments, apart from a density's `log` and a sampler's `n`.
DENSITIES = _table(
    ("dt dsn dexp dpois", 2),
    ("dnorm dlogis dbeta dgamma dlgamma dweibull df dbinom dbinom_robust dzipois dcompois dcompois2", 3),
    ("dnbinom dnbinom2 dnbinom_robust dnbinom_logit", 3),
    ("dtweedie dzinbinom dzinbinom2 dcombinom dcombinom2", 4),
    ("dSHASHo pSHASHo qSHASHo", 5),
)
SAMPLERS = _table(
    ("rpois rt rexp", 1),
    ("rnorm runif rbinom rgamma rbeta rf rlogis rweibull rcompois rcompois2 rnbinom rnbinom2", 2),
    ("rtweedie", 3),
)
SPECIAL = _table(
    ("logit invlogit squeeze lfactorial lgamma", 1),
    ("ppois pexp qexp logspace_add logspace_sub lbeta besselI besselJ besselK besselY", 2),
    ("compois_calc_logZ compois_calc_loglambda", 2),
    ("pnorm qnorm pgamma qgamma pweibull qweibull pbeta qbeta matern", 3),
    ("combinom_calc_logZ combinom_calc_logitp", 3),
    ("norm2SHASHo", 5),
)
FEWEST_ARGUMENTS = {"pnorm": 1, "qnorm": 1, "pgamma": 2, "qgamma": 2}
NUMPY = {
    **{name: name for name in ("exp", "expm1", "log", "log1p", "log10", "sqrt", "floor", "ceil", "trunc")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sign")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "fabs": "abs",
    "abs": "abs",
}
OF_LANGUAGE = {*NUMPY, "pow", "lgamma", "erf", "atan2", "fmax", "fmin", "isnan", "isinf", "isfinite"} - {
    "sign"
}
TESTS = {
    **dict.fromkeys(("R_IsNA", "R_IsNaN", "ISNA", "ISNAN", "isnan"), "isnan"),
    **dict.fromkeys(("R_finite", "R_FINITE", "isfinite"), "isfinite"),
    "isinf": "isinf",
}
CONDITIONALS = {"Lt": "<", "Le": "<=", "Gt": ">", "Ge": ">=", "Eq": "==", "Ne": "!="}
# Each has its code, the types of its arguments, and the type of its result.
SIGNATURES: dict[str, list[tuple[str, tuple[Kind, ...], Kind]]] = {
    "erf": [("math.erf({0})", (REAL,), REAL)],
    "atan2": [("np.arctan2({0}, {1})", (REAL, REAL), REAL)],
    "fmax": [("np.fmax({0}, {1})", (REAL, REAL), REAL)],
    "fmin": [("np.fmin({0}, {1})", (REAL, REAL), REAL)],
    "asDouble": [("frozen({0})", (REAL,), REAL)],
    "Tag": [("{0}", (REAL,), REAL)],
    "diff": [("np.diff({0})", (VECTOR,), VECTOR), ("np.diff({0})", (INDICES,), INDICES)],
    "matinv": [("np.linalg.inv({0})", (MATRIX,), MATRIX)],
    "matmul": [("{0} @ {1}", (MATRIX, MATRIX), MATRIX)],
    "logdet": [("np.linalg.slogdet({0})[1]", (MATRIX,), REAL)],
    "expm": [("linalg.expm({0})", (MATRIX,), MATRIX)],
    "kronecker": [
        ("sparse.kron({0}, {1})", (SPARSE, SPARSE), SPARSE),
        ("np.kron({0}, {1})", (MATRIX, MATRIX), MATRIX),
    ],
    "asSparseMatrix": [("sparse.csc_array({0})", (MATRIX,), SPARSE)],
    "invertSparseMatrix": [("np.linalg.inv({0}.toarray())", (SPARSE,), MATRIX)],
    "asMatrix": [("{0}.reshape({1}, {2}, order='F').copy()", (VECTOR, INT, INT), MATRIX)],
    "split": [("support.split({0}, {1})", (k, INDICES), Kind("list", item=k)) for k in (VECTOR, INDICES)],
    "Q_spde": [
        ("support.Q_spde({0}, {1})", (Kind("struct", label="spde_t"), REAL), SPARSE),
        ("support.Q_spde_aniso({0}, {1}, {2})", (Kind("struct", label="spde_aniso_t"), REAL, MATRIX), SPARSE),
    ],
}


def find_function(name: str) -> Callable[[str, list[Value]], Value | None] | None:
    """What translates a call. It gives None for arguments that do not fit."""
    groups = (
        (DENSITIES | SAMPLERS | SPECIAL, _distribution),
        (NUMPY, _numpy),
        (TESTS, _test),
        ([f"CondExp{suffix}" for suffix in CONDITIONALS], _conditional),
        (SIGNATURES, _by_signature),
        (("pow", "sum", "max", "min", "Integer", "dmultinom"), _other),
    )
    return next((translate for names, translate in groups if name in names), None)


def _operand(value: Value) -> Value:
    """An argument of an elementwise function of TMB's, which flattens whatever is dense."""
    if value.kind == BOOL:
        return integer(value)
    return value if value.kind.is_scalar else flat(value)


def _with_log(call: ast.Call, flag: list[Value]) -> None:
    if flag and constant(truth(flag[0]).code) is not False:
        call.keywords.append(ast.keyword("log", truth(flag[0]).code))


def _distribution(name: str, arguments: list[Value]) -> Value | None:
    count = (DENSITIES | SAMPLERS | SPECIAL)[name]
    size = integer(arguments.pop(0)) if name in SAMPLERS and len(arguments) == count + 1 else None
    if not FEWEST_ARGUMENTS.get(name, count) <= len(arguments) <= count + (name in DENSITIES):
        return None
    operands = [_operand(argument) for argument in arguments[:count]]
    if name == "rexp":  # TMB takes the mean
        operands = [binary("/", literal(1), real(operands[0]) if operands[0].kind.is_scalar else operands[0])]
    call = py(f"{'support' if name == 'dbinom_robust' else 'tmb'}.{name}({{0}})", [x.code for x in operands])
    if name[1:] in ("gamma", "lgamma") and name != "lgamma":
        call.keywords.append(ast.keyword("scale", call.args.pop() if len(operands) == count else py("1")))
    _with_log(call, arguments[count:])
    if size:
        call.keywords.append(ast.keyword("n", size.code))
    return Value(call, VECTOR if size or any(x.kind.is_dense for x in operands) else REAL)


def _numpy(name: str, arguments: list[Value]) -> Value | None:
    if len(arguments) != 1:
        return None
    x = arguments[0] if arguments[0].kind.form in ("grid", "row") else _operand(arguments[0])
    if name == "abs" and x.kind.element == "int":
        return computed("abs({0})", x.kind, x, is_natural=True)
    if x.kind.is_scalar and NUMPY[name] in ("abs", "floor", "ceil", "trunc", "sign"):
        x = real(x)  # NumPy would keep an integer
    if x.kind.is_matrix or (x.kind.is_dense and x.kind.element != "real"):
        return None
    return computed(f"np.{NUMPY[name]}({{0}})", replace(x.kind, element="real", is_unsigned=False), x)


def _test(name: str, arguments: list[Value]) -> Value | None:
    if len(arguments) != 1 or not arguments[0].kind.is_scalar:
        return None
    code = arguments[0].code
    inner = code.args[0] if isinstance(code, ast.Call) and called(code) == "frozen" else code
    return computed(f"np.{TESTS[name]}({{0}})", BOOL, inner, is_natural=True)


def _conditional(name: str, arguments: list[Value]) -> Value | None:
    if len(arguments) != 4:
        return None
    test = binary(CONDITIONALS[name[-2:]], *arguments[:2])
    return computed("np.where({0}, {1}, {2})", REAL, test, *map(real, arguments[2:]))


def _by_signature(name: str, arguments: list[Value]) -> Value | None:
    for template, kinds, result in SIGNATURES[name]:
        try:
            values = [converted(value, kind) for value, kind in zip(arguments, kinds, strict=True)]
        except (Refusal, ValueError):
            continue
        return Value(py(template, *(value.code for value in values)), result)
    return None


def _other(name: str, arguments: list[Value]) -> Value | None:
    match name, arguments:
        case "pow", [x, y] if not any(v.kind.is_dense and v.kind.element == "int" for v in (x, y)):
            if (
                x.kind.is_matrix
                or y.kind.is_matrix
                or (x.kind.is_dense and y.kind.is_dense and x.kind != y.kind)
            ):
                return None
            return power(*(v if v.kind.form in ("grid", "row") else _operand(v) for v in (x, y)))
        case "sum", [x] if x.kind.is_dense:
            return total(x)
        case "max" | "min", [x] if x.kind.is_dense and x.kind.element == "real":
            # TMB starts from the last element, which matters in a tie and beside NaN.
            return computed(f"{name}({{0}}[::-1])", REAL, flat(x))
        case "max" | "min", [x] if x.kind.is_dense:
            return computed(f"{{0}}.{name}()", x.kind.scalar, x)
        case "max" | "min", [x, y] if x.kind.is_scalar and x.kind == y.kind:
            # Python's choose as C++'s do, in a tie and beside NaN.
            x, y = (converted(v, v.kind.scalar) for v in (x, y))
            return computed(f"{name}({{0}}, {{1}})", x.kind, x, y, is_natural=x.is_natural and y.is_natural)
        case "Integer", [x]:
            return integer(x)
        case "dmultinom", [x, p, *flag] if len(flag) < 2:
            if p.kind.element != "real":
                raise mismatch(p, "a vector of probabilities")
            call = py("support.dmultinom({0}, {1})", flat(x).code, flat(p).code)
            _with_log(call, flag)
            return Value(call, REAL)
    return None
