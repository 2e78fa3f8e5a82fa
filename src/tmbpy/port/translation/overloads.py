"""Which of a template's own functions a call means, and with which types."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tmbpy.port.code import Function
from tmbpy.port.library.elementwise import COMMON, STANDARD
from tmbpy.port.library.kinds import REAL, VECTOR, VOID, Form, Kind
from tmbpy.port.refusals import Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.scopes import Scope


@dataclass
class Instance(Function):
    """As in C++, a function is translated for the types that it is called with."""

    result: Kind = VOID
    parameters: list[Kind] = field(default_factory=list)
    #: The positions of the parameters that it takes by value, and changes.
    changed_copies: list[int] = field(default_factory=list)
    #: Those of them whose whole type is deduced, so that a part of a matrix stays a view.
    deduced: list[int] = field(default_factory=list)
    #: The inputs that it reads with TMB's macros. They are further arguments, which the model passes on.
    inputs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Fit:
    function: cpp.Function
    types: dict[str, Kind]
    #: No argument needs converting.
    is_exact: bool


@dataclass(frozen=True)
class Overloads:
    functions: list[cpp.Function]
    vectorized: set[str]
    opened: set[str]
    #: The outermost one.
    scope: Scope
    instance: Callable[[cpp.Function, dict[str, Kind]], Instance]

    def named(self, name: cpp.Name) -> list[cpp.Function]:
        free = (
            x
            for x in self.functions
            if not x.owner and (name.space or not x.namespace.startswith(cpp.LAMBDA))
        )
        return [x for x in free if x.name == name.name and name.space.lstrip(":") in ("", x.namespace)]

    def members(self, struct: Kind, key: str) -> list[cpp.Function]:
        name = (struct.subclass or struct).name
        return [x for x in self.functions if x.owner and (x.owner, x.name) == (name, key)]

    def resolve_member(self, struct: Kind, key: str, given: list[Kind], kinds: list[Kind]) -> Instance:
        """A method, whose first argument is its object, or a constructor."""
        types = [*(struct.subclass or struct).arguments, *given]
        fits = [fit for found in self.members(struct, key) if (fit := self._fit(found, types, kinds))]
        best = [fit for fit in fits if fit.is_exact] or fits
        if len(best) != 1:
            amount = "several" if best else "none of the"
            raise Refusal(f"{amount} functions `{key}` of a {struct} take ({', '.join(map(str, kinds))})")
        return self.instance(best[0].function, best[0].types)

    def resolve(
        self, name: cpp.Name, given: list[Kind], kinds: list[Kind], is_tmbs: bool, are_variables: bool = False
    ) -> Instance | None:
        """The overload that C++ is sure to choose. `is_tmbs` says that TMB has a function of this name.

        Unless its containers `are_variables`, they may be Eigen's expressions, which have types of their own.
        """
        fits = [fit for found in self.named(name) if (fit := self._fit(found, given, kinds))]
        if not fits:
            return None
        is_open = all(
            [*fit.types.values()] == kinds and not fit.function.namespace for fit in fits
        )  # each takes any type
        if (
            name.name in COMMON
            and not name.space
            and is_open
            and are_variables
            and kinds in ([REAL], [VECTOR])
        ):
            return None  # the library's own is more specialised
        fits = self._preferred(name, fits, are_variables)
        best, *rivals = [fit for fit in fits if fit.is_exact] or fits
        is_early = all(fit.function.span.start < name.span.start for fit in fits)
        is_plainly_visible = is_early and bool(name.space or not best.function.namespace)
        # C++'s own functions come before any template. A `double` and a Type are alike here, so it is unknown
        # whether a plain function fits better than TMB's.
        is_general = bool(best.types) and name.name not in ("lgamma", *(row.name for row in STANDARD))
        if (
            rivals
            or len({fit.function.namespace for fit in fits}) > 1  # one may hide the other
            or (len(fits) > 1 and not is_early)
            or (is_tmbs and not (best.is_exact and is_plainly_visible and is_general))
        ):
            raise Refusal(f"several functions named `{name.name}` may be meant here. Rename one")
        return self.instance(best.function, best.types)

    def _preferred(self, name: cpp.Name, fits: list[_Fit], are_variables: bool) -> list[_Fit]:
        """Without the exact fits that are sure to lose."""
        if len({fit.function.namespace for fit in fits}) > 1:
            return fits
        exact = [fit for fit in fits if fit.is_exact]
        plain = [fit for fit in exact if not fit.types and fit.function.span.start < name.span.start]
        if plain and any(x.span.holds(name) and not x.type_names for x in self.functions):
            return plain  # outside a template all numbers are doubles
        if any(x.name == f"{name.name}_forward" for x in self.functions):
            # An atomic function wraps its version for doubles, so that either gives the same.
            fits = [fit for fit in fits if fit.types] or fits
        special = [fit for fit in exact if fit in fits and all(x.is_scalar for x in fit.types.values())]
        return special if special and are_variables and any(x.types for x in special) else fits

    def _fit(self, function: cpp.Function, given: list[Kind], arguments: list[Kind]) -> _Fit | None:
        parameters = function.parameters
        if not sum(part.initial is None for part in parameters) <= len(arguments) <= len(parameters):
            return None
        types = dict(zip(function.type_names, given, strict=False))
        for parameter, argument in zip(parameters, arguments, strict=False):
            for name, kind in _deduced(parameter.type, argument):
                if name in function.type_names[len(given) :] and types.setdefault(name, kind) != kind:
                    return None
        scope = self.scope.within(function.owner, types := dict.fromkeys(function.type_names, REAL) | types)
        pairs = [(scope.kind_of(x.type), y) for x, y in zip(parameters, arguments, strict=False)]
        if not all(_converts(b, a) for a, b in pairs):
            return None
        is_exact = all(a == b or (a.is_whole and b.is_whole and len(pairs) > 1) for a, b in pairs)
        return _Fit(function, types, is_exact)


def _converts(given: Kind, wanted: Kind) -> bool:
    if given.is_scalar or wanted.is_scalar:
        return given.is_scalar and wanted.is_scalar
    is_flattened = wanted.is_dense and (
        given.is_dense or given.form is Form.SPARSE or given.item == wanted.scalar
    )
    return given == wanted or is_flattened


def _deduced(node: cpp.Type, kind: Kind) -> list[tuple[str, Kind]]:
    if isinstance(node, cpp.Unsupported):
        return []
    if kind.form is Form.STRUCT:  # its own name may be a parameter too
        inner = (pair for both in zip(node.types, kind.arguments, strict=False) for pair in _deduced(*both))
        return [(node.name, kind), *inner]
    if node.name == "data_indicator":
        return _deduced(node.types[0], kind)
    if node.name == "complex":
        return _deduced(node.types[0], REAL)
    return _deduced(node.types[0], kind.item or kind.scalar) if node.types else [(node.name, kind)]
