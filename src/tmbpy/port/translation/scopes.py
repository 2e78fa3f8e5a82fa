"""What the names of a template's variables, types and functions mean, and which Python names are free."""

import ast
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from tmbpy.port.code import Function, free_name, name
from tmbpy.port.library import densities
from tmbpy.port.library.constructors import CONTAINERS, MESHES, PLAIN_TYPES, container_of
from tmbpy.port.library.functions import STANDARD
from tmbpy.port.library.kinds import REAL, VOID, Form, Kind
from tmbpy.port.library.values import Part, Value
from tmbpy.port.refusals import Consequence, Refusal
from tmbpy.port.source import tree as cpp

Meaning = TypeVar("Meaning")


@dataclass
class Scope:
    """A name whose declaration was refused holds the `Consequence` of using it."""

    namespaces: set[str]
    #: The Python names that are in use, or that would hide something in use.
    taken: set[str]
    #: The names in the text, which an invented name leaves for them.
    mentioned: set[str]
    variables: ChainMap[str, Value | Consequence] = field(default_factory=ChainMap)
    types: ChainMap[str, Kind | Consequence] = field(default_factory=lambda: ChainMap({}, {**PLAIN_TYPES}))

    def inner(self, **types: Kind) -> Self:
        variables, taken = self.variables.new_child(), set(self.taken)
        return replace(self, taken=taken, variables=variables, types=self.types.new_child({**types}))

    @property
    def is_global(self) -> bool:
        return len(self.variables.maps) == 1

    def is_local(self, spelling: str) -> bool:
        return any(spelling in variables for variables in self.variables.maps[:-1])

    def find(self, node: cpp.Name) -> Value | None:
        if node.types or not set(node.space.split("::")) <= {"", *self.namespaces}:
            return None
        # All namespaces share the outermost scope.
        return _accepted((self.variables.maps[-1] if node.is_qualified else self.variables).get(node.name))

    def new_name(self, wanted: str, is_invented: bool = True) -> ast.Name:
        chosen = free_name(wanted, self.taken | self.mentioned if is_invented else self.taken)
        self.taken.add(chosen)
        return name(chosen)

    def declare(self, spelling: str, kind: Kind, code: ast.expr | None = None, **facts: Any) -> Value:
        code = code or self.new_name(spelling, is_invented=False)
        shared = frozenset([spelling] if kind.is_dense or kind.form in (Form.LIST, Form.DENSITY) else [])
        pending = frozenset(Part(alias, code) for alias in shared)
        self.variables[spelling] = value = Value(code, kind, shared, pending, is_assignable=True).but(**facts)
        return value

    def find_kind(self, node: cpp.Name) -> Kind | None:
        if (known := _accepted(self.types.get(node.name))) or not node.types:
            return known
        if node.name not in CONTAINERS:
            return (densities.TYPES | MESHES).get(node.name)
        is_ours = node.space not in ("std", "CppAD") and len(node.types) == 1
        return container_of(CONTAINERS[node.name], self.kind_of(*node.types)) if is_ours else None

    def kind_of(self, node: cpp.Type) -> Kind:
        if isinstance(node, cpp.Unsupported):
            raise Refusal(node.reason)
        if kind := self.find_kind(node):
            return kind
        raise Refusal(f"the type `{node.span.text}` is not translated")


def _accepted(meaning: Meaning | Consequence) -> Meaning:
    if isinstance(meaning, Consequence):
        raise meaning
    return meaning


@dataclass
class Instance(Function):
    """As in C++, a function is translated for the types that it is called with."""

    result: Kind = VOID
    parameters: list[Kind] = field(default_factory=list)
    #: The positions of the parameters that it takes by value, and changes.
    changed_copies: list[int] = field(default_factory=list)
    #: Those of them whose whole type is deduced, so that a part of a matrix stays a view.
    deduced: list[int] = field(default_factory=list)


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
    #: The outermost one.
    scope: Scope
    instance: Callable[[cpp.Function, dict[str, Kind]], Instance]

    def named(self, name: cpp.Name) -> list[cpp.Function]:
        return [x for x in self.functions if x.name == name.name and name.space in ("", x.namespace)]

    def resolve(self, name: cpp.Name, given: list[Kind], kinds: list[Kind], is_tmbs: bool) -> Instance | None:
        """The overload that C++ is sure to choose. `is_tmbs` says that TMB has a function of this name."""
        fits = [fit for found in self.named(name) if (fit := self._fit(found, given, kinds))]
        if not fits:
            return None
        best, *rivals = [fit for fit in fits if fit.is_exact] or fits
        is_early = all(fit.function.span.start < name.span.start for fit in fits)
        is_plainly_visible = is_early and bool(name.space or not best.function.namespace)
        # C++'s own functions come before any template. A `double` and a Type are alike here, so it is unknown
        # whether a plain function fits better than TMB's.
        is_general = bool(best.types) and all(row.name != name.name for row in STANDARD)
        if (
            rivals
            or len({fit.function.namespace for fit in fits}) > 1  # one may hide the other
            or (len(fits) > 1 and not is_early)
            or (is_tmbs and not (best.is_exact and is_plainly_visible and is_general))
        ):
            raise Refusal(f"several functions named `{name.name}` may be meant here. Rename one")
        return self.instance(best.function, best.types)

    def _fit(self, function: cpp.Function, given: list[Kind], arguments: list[Kind]) -> _Fit | None:
        parameters = function.parameters
        if not sum(part.initial is None for part in parameters) <= len(arguments) <= len(parameters):
            return None
        types = dict(zip(function.type_names, given, strict=False))
        for parameter, argument in zip(parameters, arguments, strict=False):
            for name, kind in _deduced(parameter.type, argument):
                if name in function.type_names[len(given) :] and types.setdefault(name, kind) != kind:
                    return None
        scope = self.scope.inner(**(types := dict.fromkeys(function.type_names, REAL) | types))
        pairs = [(scope.kind_of(x.type), y) for x, y in zip(parameters, arguments, strict=False)]
        if not all(a == b or (a.is_scalar and b.is_scalar) or (a.is_dense and b.is_dense) for a, b in pairs):
            return None
        is_exact = all(a == b or (a.is_whole and b.is_whole and len(pairs) > 1) for a, b in pairs)
        return _Fit(function, types, is_exact)


def _deduced(node: cpp.Type, kind: Kind) -> list[tuple[str, Kind]]:
    if isinstance(node, cpp.Unsupported):
        return []
    return _deduced(node.types[0], kind.item or kind.scalar) if node.types else [(node.name, kind)]
