"""What the names of a template mean at one place, and which Python names are free there."""

import ast
from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from tmbpy.port.code import free_name, name
from tmbpy.port.library import densities
from tmbpy.port.library.constructors import CONTAINERS, MESHES, PLAIN_TYPES, container_of
from tmbpy.port.library.kinds import Form, Kind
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
