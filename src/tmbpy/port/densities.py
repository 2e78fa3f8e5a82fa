"""The classes of `density::`.

A density is only described until it is applied, and then becomes a call of the language's own function.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace

from tmbpy.port.code import constant, name, names_in, py
from tmbpy.port.conversions import converted, flat, mismatch, shape_of, shaped_like, truth
from tmbpy.port.kinds import BOOL, INT, MATRIX, REAL, SPARSE, VECTOR, Kind, Value, computed, literal
from tmbpy.port.operators import binary
from tmbpy.port.refusals import Refusal

CLASSES = ("MVNORM", "UNSTRUCTURED_CORR", "GMRF", "AR1", "ARk", "N01", "SCALE", "VECSCALE", "SEPARABLE")
# A variable of these classes that changes, or is passed around, holds its matrix.
MATRICES = {"MVNORM": MATRIX, "GMRF": SPARSE}
ARGUMENTS = {"mvnorm": "Sigma", "gmrf": "Q", "autoreg": "phi"}


@dataclass(frozen=True)
class Factor:
    """The distribution along one axis."""

    family: str
    parameter: Value | None = None
    scale: Value | None = None
    options: tuple[tuple[str, Value], ...] = ()
    #: Whether any axes before its own hold independent copies.
    stacks: bool = False


@dataclass(frozen=True)
class Density:
    factors: tuple[Factor, ...]
    scale: Value | None = None

    def with_values(self, change: Callable[[str, Value], Value]) -> "Density":
        """The same, after `change` has seen each argument with a name for it."""

        def changed(role: str, value: Value | None) -> Value | None:
            return value and change(role, value)

        factors = tuple(
            replace(
                factor,
                parameter=changed(ARGUMENTS.get(factor.family, ""), factor.parameter),
                scale=changed("scale", factor.scale),
                options=tuple((key, change(key, value)) for key, value in factor.options),
            )
            for factor in self.factors
        )
        return Density(factors, changed("scale", self.scale))


def density_kind(label: str) -> Kind:
    return Kind("density", label=label)


def described(value: Value) -> Density:
    if value.kind.form != "density":
        raise mismatch(value, "a density")
    matrix = MATRICES.get(value.kind.label, MATRIX)
    return value.density or construct(value.kind.label, [value.but(kind=matrix)]).density


def held(value: Value) -> Value:
    """A density as the matrix that a Python variable can hold."""
    if value.density is None:
        return value
    factor = value.density.factors[0]
    if value.kind.label not in MATRICES or factor.options:
        raise Refusal(f"a {value.kind} density can only be applied, or kept in a variable that never changes")
    return factor.parameter.but(kind=value.kind, is_assignable=False)


def construct(label: str, arguments: list[Value]) -> Value:
    """`MVNORM(Sigma)`, or `MVNORM_t<Type>(Sigma)` under the label `MVNORM`."""
    if len(arguments) == 1 and arguments[0].kind == density_kind(label):
        return arguments[0]
    return Value(ast.Constant(None), density_kind(label), density=_description(label, arguments))


def _description(label: str, arguments: list[Value]) -> Density:
    match label, arguments:
        case "MVNORM", [Sigma] | [Sigma, _]:
            return Density((Factor("mvnorm", converted(Sigma, MATRIX)),))
        case "UNSTRUCTURED_CORR", [theta]:
            matrix = computed("tmb.unstructured_correlation({0})", MATRIX, converted(theta, VECTOR))
            return Density((Factor("mvnorm", matrix),))
        case "GMRF", [Q, *rest] if Q.kind == SPARSE and len(rest) < 3 and all(x.kind.is_whole for x in rest):
            return Density((Factor("gmrf", Q, options=_gmrf_options(*rest)),))
        case "N01", []:
            return Density((Factor("norm"),))
        case "ARk", [phi]:
            return Density((Factor("autoreg", converted(phi, VECTOR)),))
        case "AR1", [phi]:
            return Density((Factor("autoreg", converted(phi, REAL), stacks=True),))
        case "AR1", [phi, marginal]:
            series, inner = _description("AR1", [phi]), described(marginal)
            return (
                series
                if marginal.kind.label == "N01"
                else Density(inner.factors + series.factors, inner.scale)
            )
        case "SEPARABLE", [last, first]:
            inner, outer = described(first), described(last)
            return Density(inner.factors + outer.factors, _times(inner.scale, outer.scale))
        case "SCALE", [unscaled, scale]:
            inner = described(unscaled)
            return replace(inner, scale=_times(inner.scale, converted(scale, REAL)))
        case "VECSCALE", [unscaled, scales] if len(described(unscaled).factors) == 1:
            inner = described(unscaled)
            product = _times(inner.factors[0].scale, converted(scales, VECTOR))
            return replace(inner, factors=(replace(inner.factors[0], scale=product),))
    raise Refusal(f"this form of {label} is not translated")


def _gmrf_options(power: Value | None = None, flag: Value | None = None) -> tuple[tuple[str, Value], ...]:
    """In TMB a power of 0, or false, means the first power without its normalising constant."""
    if power is None:
        return ()
    known, normalize = constant(power.code), truth(flag) if flag else literal(True)
    if known is None:
        is_always = constant(normalize.code) is True
        normalize = truth(power) if is_always else computed("{0} and {1}", BOOL, truth(power), normalize)
        power = literal(1) if power.kind == BOOL else computed("{0} or 1", INT, power)
    elif not known:
        power, normalize = literal(1), literal(False)
    return tuple((key, x) for key, x in (("power", power), ("normalize", normalize)) if constant(x.code) != 1)


def _times(first: Value | None, second: Value | None) -> Value | None:
    return binary("*", first, second) if first and second else first or second


def _call(prefix: str, factor: Factor, first: list[ast.expr], scale: Value | None) -> ast.Call:
    call = py(f"tmb.{prefix}{factor.family}({{0}})", first)
    scale = _times(scale, factor.scale)
    keywords = [
        (ARGUMENTS.get(factor.family), factor.parameter),
        ("sd" if factor.family == "norm" else "scale", scale),
        *(option for option in factor.options if prefix == "d" or option[0] != "normalize"),
    ]
    call.keywords = [ast.keyword(key, value.code) for key, value in keywords if value]
    call.keywords += [ast.keyword("log", ast.Constant(True))] * (prefix == "d")
    return call


def _separable(prefix: str, density: Density, argument: ast.expr) -> ast.Call:
    factors = []
    for factor in density.factors:
        if factor.family == "norm" and factor.scale:
            raise Refusal("a scaled N01 is not translated as a factor of SEPARABLE")
        used = names_in(_call("d", factor, [], None))
        axis = next(letters for count in range(1, len(used) + 2) if (letters := "v" * count) not in used)
        function = py(f"lambda {axis}: {{0}}", _call("d", factor, [name(axis)], None))
        factors.append(ast.Constant(None) if factor.family == "norm" else function)
    call = py(f"tmb.{prefix}separable({{0}})({{1}})", factors, argument)
    call.keywords = [ast.keyword("scale", density.scale.code)] if density.scale else []
    return call


def _has_axes(density: Density, x: Value) -> bool:
    """Whether the axes of `x` matter, or only its elements."""
    if x.kind.element != "real" or not (x.kind.is_dense or density.factors[0].family == "norm"):
        raise mismatch(x, "a vector or an array")
    spans_axes = len(density.factors) > 1 or density.factors[0].stacks
    if len(density.factors) > 1 and x.kind.form != "array":
        raise mismatch(x, "an array")
    if spans_axes and x.kind.form == "grid":
        raise mismatch(x, "a vector or an array")
    return spans_axes and x.kind.form == "array" and x.rank != 1


def _scaled_like(factor: Factor, x: Value) -> Factor:
    """VECSCALE has one scale for each element of an array."""
    return replace(factor, scale=factor.scale and shaped_like(factor.scale, x))


def applied(value: Value, x: Value) -> Value:
    """The negative log density."""
    density = described(value)
    factor, has_axes = density.factors[0], _has_axes(density, x)
    if len(density.factors) > 1:
        code: ast.expr = _separable("d", density, x.code)
        is_stack = factor.stacks and not factor.scale and x.rank != len(density.factors)
    else:
        factor = _scaled_like(factor, x) if has_axes else factor
        code = _call("d", factor, [x.code if has_axes or x.kind.is_scalar else flat(x).code], density.scale)
        is_stack = has_axes or (factor.family == "norm" and not x.kind.is_scalar)
    return computed("-{0}.sum()" if is_stack else "-{0}", REAL, code)


def draw(value: Value, like: Value | None) -> Value:
    """A simulated value, with the shape of `like` if that is given."""
    density = described(value)
    factor = density.factors[0]
    has_axes = like is not None and _has_axes(density, like)
    if like and len(density.factors) > 1:
        return Value(
            _separable("r", density, shape_of(like)), like.kind, rank=like.rank, shape=shape_of(like)
        )
    if factor.family in ("mvnorm", "gmrf") and len(density.factors) == 1:
        return Value(_call("r", factor, [], density.scale), VECTOR)
    if like is None:
        raise Refusal(f"a {value.kind} density does not know its size. Use .simulate(x)")
    if has_axes:
        call = _call("r", _scaled_like(factor, like), [py("{0}[-1]", shape_of(like))], density.scale)
        call.keywords.append(ast.keyword("n", py("{0}[:-1]", shape_of(like))))
        return Value(call, like.kind, rank=like.rank, shape=shape_of(like))
    size = py("len({0})" if like.kind.is_line else "{0}.size", like.code)
    call = _call("r", factor, [size] * (factor.family == "autoreg"), density.scale)
    call.keywords += [ast.keyword("n", size)] * (factor.family == "norm")
    return Value(call, VECTOR)


def density_method(value: Value, method: str, arguments: list[Value]) -> Value:
    density = described(value)
    factor = density.factors[0]
    is_plain = len(density.factors) == 1 and not (density.scale or factor.scale or factor.options)
    if method == "simulate" and not arguments:
        return draw(value, None)
    if is_plain and factor.parameter and factor.family == "mvnorm" and method == "cov" and not arguments:
        return factor.parameter.but(is_assignable=False)
    if is_plain and factor.family == "gmrf" and method == "Quadform" and len(arguments) == 1:
        return computed("{0} @ ({1} @ {0})", REAL, flat(arguments[0]), factor.parameter)
    raise Refusal(f"`.{method}()` of a {value.kind} density is not translated")
