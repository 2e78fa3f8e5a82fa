"""The classes of `density::`.

A density is only described until it is applied, and then becomes a call of the language's own function.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from tmbpy.port.code import constant, name, names_in, py
from tmbpy.port.library.conversions import flat, mismatch, shape_of, shaped_like, truth
from tmbpy.port.library.kinds import BOOL, INT, MATRIX, REAL, SPARSE, VECTOR, Form, Kind
from tmbpy.port.library.operators import binary
from tmbpy.port.library.rows import NUMBER, Kinds, Row
from tmbpy.port.library.values import Value, computed, literal
from tmbpy.port.refusals import Refusal

MVNORM, GMRF, N01 = (Kind(Form.DENSITY, name=name) for name in ("MVNORM", "GMRF", "N01"))
DENSITY = Kinds([Form.DENSITY])


class Family(Enum):
    """Named as tmbpy's functions are."""

    norm = auto()
    mvnorm = auto()
    gmrf = auto()
    autoreg = auto()


# A variable of these classes that changes, or is passed around, holds its matrix.
MATRICES = {MVNORM: (Family.mvnorm, "Sigma", MATRIX), GMRF: (Family.gmrf, "Q", SPARSE)}
SAMPLERS = {f"r{name}" for name in ("separable", *Family.__members__)}


@dataclass(frozen=True)
class Factor:
    """The distribution along one axis."""

    family: Family
    #: By the keywords of the family's functions.
    arguments: dict[str, Value]
    #: Whether any axes before its own hold independent copies.
    stacks: bool = False

    def scaled(self, scale: Value | None) -> "Factor":
        product = _times(scale, self.arguments.get("scale"))
        return replace(self, arguments=self.arguments | {"scale": product}) if product else self


@dataclass(frozen=True, kw_only=True)
class Density(Value):
    """It has no code."""

    factors: tuple[Factor, ...]
    scale: Value | None = None

    def with_values(self, change: Callable[[str, Value], Value]) -> "Density":
        """The same, after `change` has seen each argument with its name."""
        changed = [{key: change(key, x) for key, x in factor.arguments.items()} for factor in self.factors]
        factors = tuple(replace(x, arguments=new) for x, new in zip(self.factors, changed, strict=True))
        return self.but(factors=factors, scale=self.scale and change("scale", self.scale))


def _single(family: Family, stacks: bool = False, **arguments: Value) -> Density:
    return Density(py("None"), N01, factors=(Factor(family, arguments, stacks),))


def _described(value: Value) -> Density:
    if isinstance(value, Density):
        return value
    if value.kind not in MATRICES:
        raise mismatch(value, "a density whose arguments are known")
    family, key, kind = MATRICES[value.kind]
    return _single(family, False, **{key: value.but(kind=kind)})


def held(value: Value) -> Value:
    """A density as the matrix that a Python variable can hold."""
    if not isinstance(value, Density):
        return value
    if value.kind not in MATRICES or len(matrices := value.factors[0].arguments) > 1:
        raise Refusal(f"a {value.kind} density can only be applied, or kept in a variable that never changes")
    return matrices[MATRICES[value.kind][1]].but(kind=value.kind, is_assignable=False)


def _times(first: Value | None, second: Value | None) -> Value | None:
    return binary("*", first, second) if first and second else first or second


def _gmrf(Q: Value, power: Value = literal(1), flag: Value = literal(True)) -> Density | None:  # noqa: B008
    """In TMB a power of 0, or false, means the first power without its normalising constant."""
    known, normalize, is_real = constant(power.code), truth(flag), power.kind.is_real or flag.kind.is_real
    if known is None:
        is_always = constant(normalize.code) is True
        normalize = truth(power) if is_always else computed("{0} and {1}", BOOL, truth(power), normalize)
        power = literal(1) if power.kind == BOOL else computed("{0} or 1", INT, power)
    elif not known:
        power, normalize = literal(1), literal(False)
    options = {key: x for key, x in (("power", power), ("normalize", normalize)) if constant(x.code) != 1}
    return None if is_real else _single(Family.gmrf, False, Q=Q, **options)


def _ar1(phi: Value, marginal: Value | None = None) -> Density:
    series = _single(Family.autoreg, stacks=True, phi=phi)
    return _separated(series, marginal) if marginal and marginal.kind != N01 else series


def _separated(last: Value, first: Value) -> Density:
    inner, outer = _described(first), _described(last)
    return inner.but(factors=inner.factors + outer.factors, scale=_times(inner.scale, outer.scale))


def _each_scaled(unscaled: Value, scales: Value) -> Density | None:
    inner = _described(unscaled)
    return inner.but(factors=(inner.factors[0].scaled(scales),)) if len(inner.factors) == 1 else None


def _class(label: str, takes: Sequence[Kind | Kinds], describe: Callable[..., Density | None]) -> Row[Value]:
    kind = Kind(Form.DENSITY, name=label)
    return Row(label, takes, lambda *arguments: (found := describe(*arguments)) and found.but(kind=kind))


_CORRELATION = "tmb.unstructured_correlation({0})"
CLASSES = [
    _class("N01", [], lambda: _single(Family.norm)),
    _class("MVNORM", [MATRIX], lambda Sigma: _single(Family.mvnorm, Sigma=Sigma)),
    _class("MVNORM", [MATRIX, BOOL], lambda Sigma, _: _single(Family.mvnorm, Sigma=Sigma)),
    _class("UNSTRUCTURED_CORR", [VECTOR], lambda x: _described(computed(_CORRELATION, MVNORM, x))),
    *(_class("GMRF", [SPARSE, *[NUMBER] * count], _gmrf) for count in (0, 1, 2)),
    *(_class("AR1", [REAL, *[DENSITY] * count], _ar1) for count in (0, 1)),
    _class("ARk", [VECTOR], lambda phi: _single(Family.autoreg, phi=phi)),
    _class("SEPARABLE", [DENSITY, DENSITY], _separated),
    _class("SCALE", [DENSITY, REAL], lambda x, s: _described(x).but(scale=_times(_described(x).scale, s))),
    _class("VECSCALE", [DENSITY, VECTOR], _each_scaled),
]
TYPES = {"N01": N01} | {f"{row.name}_t": Kind(Form.DENSITY, name=row.name) for row in CLASSES}


def _call(prefix: str, factor: Factor, *first: ast.expr, **last: Value) -> ast.Call:
    call = py(f"tmb.{prefix}{factor.family.name}({{0}})", list(first))
    for key, value in (factor.arguments | last | ({"log": literal(True)} if prefix == "d" else {})).items():
        if (prefix, key) != ("r", "normalize"):
            is_sd = (factor.family, key) == (Family.norm, "scale")
            call.keywords.append(ast.keyword("sd" if is_sd else key, value.code))
    return call


def _separable(prefix: str, density: Density, argument: ast.expr) -> ast.Call:
    factors = []
    for factor in density.factors:
        if factor.family is Family.norm and factor.arguments:
            raise Refusal("a scaled N01 is not translated as a factor of SEPARABLE")
        axis = "v"
        while axis in names_in(_call("d", factor)):
            axis += "v"
        along = py(f"lambda {axis}: {{0}}", _call("d", factor, name(axis)))
        factors.append(py("None") if factor.family is Family.norm else along)
    call = py(f"tmb.{prefix}separable({{0}})({{1}})", factors, argument)
    call.keywords = [ast.keyword("scale", density.scale.code)] if density.scale else []
    return call


def _first_factor(density: Density, x: Value) -> tuple[Factor, bool]:
    """With the density's scale, and whether the axes of `x` matter or only its elements."""
    factor, *others = density.factors
    if others and not (x.kind.is_array and x.kind.is_real):
        raise mismatch(x, "an array")
    is_numbers = x.kind.is_real and (x.kind.is_dense or factor.family is Family.norm)
    if not is_numbers or (factor.stacks and x.kind.is_grid):
        raise mismatch(x, "a vector or an array")
    has_axes = factor.stacks and x.kind.is_array and x.rank != 1
    if has_axes and (scales := factor.arguments.get("scale")):  # VECSCALE has one for each element
        factor = replace(factor, arguments=factor.arguments | {"scale": shaped_like(scales, x)})
    return factor.scaled(density.scale), has_axes


def applied(value: Value, *arguments: Value) -> Value:
    """The negative log density."""
    if len(arguments) != 1:
        raise Refusal("a density is translated with one argument only")
    density, x = _described(value), arguments[0]
    (factor, has_axes), first = _first_factor(density, x), density.factors[0]
    if len(density.factors) > 1:
        code = _separable("d", density, x.code)
        is_stack = first.stacks and "scale" not in first.arguments and x.rank != len(density.factors)
    else:
        code = _call("d", factor, x.code if has_axes or x.kind.is_scalar else flat(x).code)
        is_stack = has_axes or (factor.family is Family.norm and not x.kind.is_scalar)
    return computed("-{0}.sum()" if is_stack else "-{0}", REAL, code)


def draw(value: Value, like: Value) -> Value:
    """A simulated value, for the elements of `like`."""
    density, shape = _described(value), shape_of(like)
    factor, has_axes = _first_factor(density, like)
    if len(density.factors) > 1:
        return Value(_separable("r", density, shape), like.kind, rank=like.rank, shape=shape)
    if has_axes:
        call = _call("r", factor, py("{0}[-1]", shape), n=computed("{0}[:-1]", INT, shape))
        return Value(call, like.kind, rank=like.rank, shape=shape)
    size = computed("len({0})" if like.kind.is_line else "{0}.size", INT, like)
    if factor.family is Family.norm:
        return Value(_call("r", factor, n=size), VECTOR)
    return Value(_call("r", factor, *[size.code] * (factor.family is Family.autoreg)), VECTOR)


def method(value: Value, key: str, *arguments: Value) -> Value:
    density = _described(value)
    match key, arguments, [factor.scaled(density.scale) for factor in density.factors]:
        case "simulate", [], [Factor(Family.mvnorm | Family.gmrf) as factor]:
            return Value(_call("r", factor), VECTOR)
        case "simulate", [], _:
            raise Refusal(f"a {value.kind} density does not know its size. Use .simulate(x)")
        case "cov", [], [Factor(Family.mvnorm, {"Sigma": Sigma, **others})] if not others:
            return Sigma.but(is_assignable=False)
        case "Quadform", [x], [Factor(Family.gmrf, {"Q": Q, **others})] if not others:
            return computed("{0} @ ({1} @ {0})", REAL, flat(x), Q)
    raise Refusal(f"`.{key}()` of a {value.kind} density is not translated")
