"""The functions that take a functor: integrals, minima and derivatives."""

from tmbpy.port.library.kinds import INT, MATRIX, REAL, VECTOR, Form, Kind
from tmbpy.port.library.objects import SETTINGS, setting, settings_of
from tmbpy.port.library.rows import Kinds, Row, call, new, with_defaults
from tmbpy.port.library.values import Value, computed

SCALAR_FUNCTION, VECTOR_FUNCTION = (Kind(Form.FUNCTION, arguments=(kind,)) for kind in (REAL, VECTOR))
ANY_SETTINGS = Kinds([Form.STRUCT])


def variable_of(key: str, others: list[Value]) -> Kind:
    """What a solver passes to its functor."""
    return REAL if key.endswith("integrate") and not (others and others[0].kind.is_dense) else VECTOR


def _kronrod(function: Value, *others: Value) -> Value:
    limits = [*others[:2], *(computed(end, REAL) for end in ("-np.inf", "np.inf")[len(others) :])]
    control = [setting(settings, key) for settings in others[2:] for key in SETTINGS["control"]]
    return call("tmb.gauss_kronrod", REAL)(function, *limits, *control)


SOLVERS: list[Row[Value]] = [
    *with_defaults(
        "gauss_kronrod::integrate", [SCALAR_FUNCTION, REAL, REAL, settings_of("control")], 1, _kronrod
    ),
    *with_defaults(
        "romberg::integrate", [SCALAR_FUNCTION, REAL, REAL, INT, INT], 3, call("support.romberg", REAL)
    ),
    *with_defaults(
        "romberg::integrate",
        [SCALAR_FUNCTION, VECTOR, VECTOR, INT, INT],
        3,
        call("support.romberg_box", REAL),
    ),
    *with_defaults(
        "Newton", [SCALAR_FUNCTION, VECTOR, ANY_SETTINGS], 2, new("optimize.minimize({0}, {1}).x", VECTOR)
    ),
    *with_defaults(
        "Laplace", [SCALAR_FUNCTION, VECTOR, ANY_SETTINGS], 2, new("support.laplace({0}, {1})", REAL)
    ),
    Row("gradient", [SCALAR_FUNCTION, VECTOR], new("tmb.jacobian({0}, {1})", VECTOR)),
    Row("jacobian", [VECTOR_FUNCTION, VECTOR], new("tmb.jacobian({0}, {1})", MATRIX)),
    Row("hessian", [SCALAR_FUNCTION, VECTOR], new("tmb.hessian({0}, {1})", MATRIX)),
]
