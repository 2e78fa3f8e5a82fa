"""The library's classes: decompositions, interpolants, exponentials and their settings.

A decomposition holds a matrix, an interpolant is a Python function, and settings are a SimpleNamespace.
"""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tmbpy.port.code import called, of_struct, py
from tmbpy.port.library.conversions import as_eigen, converted, copied, real
from tmbpy.port.library.kinds import COMPLEX, INT, MATRIX, REAL, SPARSE, TRIPLET, VECTOR, Form, Kind
from tmbpy.port.library.rows import DENSE, REALS, Row, call, look_up, new, with_defaults
from tmbpy.port.library.values import Value, computed, literal
from tmbpy.port.refusals import Refusal

COLUMN = replace(VECTOR, is_matrix=True)
#: The name of `operator()` in these tables.
APPLY = "()"
PIVOTS = Kind(Form.OBJECT, name="pivots")


def of_class(name: str) -> Kind:
    return Kind(Form.OBJECT, name=name)


def unordered(kind: Kind) -> Kind:
    return Kind(Form.UNORDERED, arguments=(kind,))


@dataclass(frozen=True)
class Decomposition:
    #: Its class, and those that give the same results, each with the method of a matrix that makes it.
    names: dict[str, str]
    takes: Kind
    #: What it keeps of that matrix.
    holds: str
    #: The solution for the right side `{1}`, or nothing.
    solves: str
    methods: dict[str, tuple[str, Kind]]


_INVERSE = {"inverse": ("np.linalg.inv({0})", MATRIX), "determinant": ("np.linalg.det({0})", REAL)}
_QR = ("Householder", "ColPivHouseholder", "FullPivHouseholder")
_SPARSE_SOLVE = "support.sparse_lu({0}).solve({1})"
_SPARSE_LOGDET = "np.log(np.abs({0}.U.diagonal())).sum()"
_SPARSE_DETERMINANT = {"determinant": ("np.exp(support.sparse_logdet({0}))", REAL)}
DECOMPOSITIONS = [
    Decomposition(
        {"LLT": "llt"},
        MATRIX,
        "np.linalg.cholesky({0})",
        "linalg.cho_solve(({0}, True), {1})",
        {
            "matrixL": ("{0}", MATRIX),
            "matrixU": ("{0}.T", MATRIX),
            "reconstructedMatrix": ("{0} @ {0}.T", MATRIX),
        },
    ),
    Decomposition(
        {"LDLT": "ldlt"},
        MATRIX,
        "support.symmetric({0})",
        "np.linalg.solve({0}, {1})",
        {
            "matrixL": ("support.ldlt({0})[0]", MATRIX),
            "matrixU": ("support.ldlt({0})[0].T", MATRIX),
            "vectorD": ("support.ldlt({0})[1]", COLUMN),
        },
    ),
    Decomposition(
        {"PartialPivLU": "partialPivLu", "FullPivLU": "fullPivLu"},
        MATRIX,
        "{0}",
        "np.linalg.solve({0}, {1})",
        _INVERSE,
    ),
    Decomposition(
        {f"{name}QR": f"{name[0].lower()}{name[1:]}Qr" for name in _QR},
        MATRIX,
        "{0}",
        "support.least_squares({0}, {1})",
        {
            "logAbsDeterminant": ("np.linalg.slogdet({0})[1]", REAL),
            "absDeterminant": ("abs(np.linalg.det({0}))", REAL),
        },
    ),
    Decomposition(
        {"JacobiSVD": "jacobiSvd", "BDCSVD": "bdcSvd"},
        MATRIX,
        "{0}",
        "np.linalg.lstsq({0}, {1})[0]",
        {"singularValues": ("linalg.svdvals({0})", COLUMN)},
    ),
    Decomposition(
        {"SelfAdjointEigenSolver": ""},
        MATRIX,
        "support.symmetric({0})",
        "",
        {
            "eigenvalues": ("np.linalg.eigvalsh({0})", COLUMN),
            "eigenvectors": ("support.eigenvectors({0})", MATRIX),
            "operatorSqrt": ("linalg.sqrtm({0})", MATRIX),
            "operatorInverseSqrt": ("np.linalg.inv(linalg.sqrtm({0}))", MATRIX),
        },
    ),
    Decomposition(
        {"EigenSolver": ""},
        MATRIX,
        "{0}",
        "",
        {"eigenvalues": ("np.linalg.eigvals({0})", unordered(replace(COLUMN, element=COMPLEX.element)))},
    ),
    Decomposition(
        {"SparseLU": ""},
        SPARSE,
        "support.sparse_lu({0})",
        "{0}.solve({1})",
        {"logAbsDeterminant": (_SPARSE_LOGDET, REAL), "absDeterminant": (f"np.exp({_SPARSE_LOGDET})", REAL)},
    ),
    Decomposition(
        {"SimplicialLLT": ""},
        SPARSE,
        "support.sparse_symmetric({0})",
        _SPARSE_SOLVE,
        {"matrixL": ("support.sparse_cholesky({0})", SPARSE), **_SPARSE_DETERMINANT},
    ),
    Decomposition(
        {"SimplicialLDLT": ""},
        SPARSE,
        "support.sparse_symmetric({0})",
        _SPARSE_SOLVE,
        {"vectorD": ("{0}", PIVOTS), **_SPARSE_DETERMINANT},
    ),
]
#: The settings that have an effect, with their defaults, in the order that a constructor takes them.
SETTINGS: dict[str, dict[str, float]] = {
    "control": {"subdivisions": 100, "reltol": 1e-4, "abstol": 1e-4},
    "interpol2D_config": {"R": 2.0},
    "config": {"normalize": False},
    **{name: {} for name in ("newton_config", "newton_config_t")},
}
#: A port has no way to honour these.
UNKNOWN_SETTINGS = ("SPA",)


def setting(settings: Value, key: str) -> Value:
    """It is a number that nothing reads, unless it is listed."""
    if key in UNKNOWN_SETTINGS:
        raise Refusal(f"the setting `{key}` is not translated")
    if isinstance(made := settings.code, ast.Call) and (
        given := {x.arg: x.value for x in made.keywords}.get(key)
    ):
        return Value(given, literal(SETTINGS[settings.kind.name][key]).kind)  # they are written in place
    code = of_struct(py(f"{{0}}.{key}", settings.code), settings.kind.name)
    return Value(
        code, literal(SETTINGS[settings.kind.name].get(key, 0.0)).kind, is_assignable=settings.is_assignable
    )


def settings_of(name: str) -> Kind:
    return Kind(Form.STRUCT, name=name)


def new_settings(name: str, arguments: list[Value]) -> Value:
    defaults = {key: literal(default) for key, default in SETTINGS[name].items()}
    given = {key: converted(x, defaults[key].kind) for key, x in zip(defaults, arguments, strict=False)}
    code = py("SimpleNamespace()")
    code.keywords = [ast.keyword(key, x.code) for key, x in (defaults | given).items()]
    return Value(of_struct(code, name), settings_of(name))


def _solution(template: str, is_sparse: bool = False) -> Callable[..., Value]:
    def solved(factors: Value, right: Value) -> Value:
        if right.kind == SPARSE:
            dense = solved(factors, converted(right, MATRIX))
            return computed("sparse.csc_array({0})", SPARSE, dense) if is_sparse else dense
        right = as_eigen(right)
        return computed(template, MATRIX if right.kind.is_grid else COLUMN, factors.code, right.code)

    return solved


def _solved_triangle(matrix: Value, right: Value) -> Value:
    """Of all matrices, only a triangular view has `solve`."""
    is_lower = called(matrix.code) in ("np.tril", "np.linalg.cholesky")
    template = "linalg.solve_triangular({0}, {1}, lower=True)" if is_lower else "np.linalg.solve({0}, {1})"
    return _solution(template)(matrix, right)


def _decomposing(name: str, holds: str) -> Callable[..., Value]:
    """Further arguments only say how much to compute."""
    return lambda matrix, *_: computed(holds, of_class(name), copied(matrix) if holds == "{0}" else matrix)


def _viewing(template: str, kind: Kind) -> Callable[[Value], Value]:
    """What may be the matrix itself has an alias, so that it is copied before it is changed."""
    return lambda x: computed(
        template, kind, x.code, aliases=frozenset(["<factors>"] * (template in ("{0}", "{0}.T")))
    )


def _constructors() -> Iterator[Row[Value]]:
    for way in DECOMPOSITIONS:
        for name in way.names:
            yield from with_defaults(name, [way.takes, INT], 1, _decomposing(name, way.holds))
    yield Row("Triplet", [INT, INT, REAL], new("({0}, {1}, {2})", TRIPLET))
    yield from with_defaults(
        "splinefun", [VECTOR, VECTOR, INT], 2, call("support.splinefun", of_class("splinefun"))
    )
    yield Row("interpol2D", [MATRIX, VECTOR, VECTOR], _function("interpol2D"))
    yield Row(
        "interpol2D", [MATRIX, VECTOR, VECTOR, settings_of("interpol2D_config")], _function("interpol2D", "R")
    )
    yield from with_defaults(
        "expm_series",
        [SPARSE, REAL, settings_of("config")],
        2,
        lambda A, terms, *_: _function("expm_series")(A, terms),
    )
    yield Row("expm_generator", [SPARSE], _function("expm_generator"))
    yield Row("expm_generator", [SPARSE, settings_of("config")], _function("expm_generator", "normalize"))


def _function(name: str, key: str = "") -> Callable[..., Value]:
    """It keeps its arguments. With a key, the last is settings, of which it takes that one."""

    def made(*arguments: Value) -> Value:
        given = [*arguments[:-1], setting(arguments[-1], key)] if key else arguments
        return call(f"support.{name}", of_class(name))(*map(copied, given))

    return made


def _methods() -> Iterator[Row[Value]]:
    for way in DECOMPOSITIONS:
        for name, method in way.names.items():
            kind = of_class(name)
            for key in filter(None, [method, "lu" * (name == "PartialPivLU")]):
                yield from with_defaults(key, [MATRIX, INT], 1, _decomposing(name, way.holds))
            yield from (Row(key, [kind], _viewing(*result)) for key, result in way.methods.items())
            yield from (
                Row("solve", [kind, x], _solution(way.solves, way.takes == SPARSE))
                for x in (REALS, SPARSE)
                if way.solves
            )
    yield Row("solve", [replace(REALS, forms=[Form.GRID], is_matrix=True), REALS], _solved_triangle)
    # The pivots of a sparse matrix depend on Eigen's ordering, but their product does not.
    pivots, logs = PIVOTS, of_class("logs of pivots")
    yield from (Row("array", [kind], Value.evaluated) for kind in (pivots, logs))
    yield Row("log", [pivots], new("{0}", logs))
    yield Row("prod", [pivots], new("np.exp(support.sparse_logdet({0}))", REAL))
    yield Row("sum", [logs], new("support.sparse_logdet({0})", REAL))
    for k, (key, kind) in enumerate({"row": INT, "col": INT, "value": REAL}.items()):
        yield Row(key, [TRIPLET], new(f"{{0}}[{k}]", kind))
    yield Row(
        APPLY,
        [of_class("splinefun"), DENSE],
        lambda f, x: computed("{0}({1})", VECTOR, f.code, converted(x, VECTOR).code),
    )
    yield Row(APPLY, [of_class("splinefun"), REAL], lambda f, x: computed("{0}({1})[()]", REAL, f, real(x)))
    yield Row(APPLY, [of_class("atomic"), VECTOR], new("{0}({1})", VECTOR))
    yield Row(APPLY, [of_class("interpol2D"), REAL, REAL], new("{0}({1}, {2})", REAL))
    yield from (
        Row(APPLY, [of_class(f"expm_{way}"), VECTOR], new("{0}({1})", VECTOR))
        for way in ("series", "generator")
    )


CONSTRUCTORS, OBJECT_METHODS = [*_constructors()], [*_methods()]
CLASSES = {row.name: of_class(row.name) for row in CONSTRUCTORS} | {
    name: settings_of(name) for name in SETTINGS
}


def constructed(kind: Kind, arguments: list[Value]) -> Value:
    is_decomposition = any(kind.name in way.names for way in DECOMPOSITIONS)
    if not arguments or (is_decomposition and all(x.kind == INT for x in arguments)):  # it is computed later
        return Value(py("None"), kind)
    if result := look_up(CONSTRUCTORS, kind.name, arguments):
        return result
    raise Refusal(f"this way to construct a {kind} is not translated")
