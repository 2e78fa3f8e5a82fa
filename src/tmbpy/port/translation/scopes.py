"""What the names of a template mean at one place, and which Python names are free there."""

import ast
from collections import ChainMap
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from tmbpy.port.code import free_name, name
from tmbpy.port.library import densities, objects
from tmbpy.port.library.constructors import CONTAINERS, MESHES, PLAIN_TYPES, container_of, eigen_type
from tmbpy.port.library.kinds import COMPLEX, REAL, Form, Kind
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
    structs: dict[str, cpp.Struct | cpp.Omitted]
    #: It lies in the objective function, which has the model's arguments.
    has_inputs: bool = False
    variables: ChainMap[str, Value | Consequence] = field(default_factory=ChainMap)
    types: ChainMap[str, Kind | Consequence] = field(default_factory=lambda: ChainMap({}, {**PLAIN_TYPES}))

    def inner(self, **types: Kind) -> Self:
        variables, taken = self.variables.new_child(), set(self.taken)
        return replace(self, taken=taken, variables=variables, types=self.types.new_child({**types}))

    def within(self, struct: str, types: dict[str, Kind]) -> Self:
        """An inner scope with these types, and with those that a struct defines."""
        scope = self.inner(**types)
        for alias in getattr(self.structs.get(struct), "aliases", ()):
            with suppress(Refusal):  # it is refused again where it is used
                scope.types[alias.name] = scope.kind_of(alias.type)
        return scope

    def definition(self, kind: Kind) -> tuple[cpp.Struct, Self] | None:
        """The struct of this type, with the scope of its members."""
        kind = kind.subclass or kind
        if kind.form is not Form.STRUCT or not isinstance(struct := self.structs.get(kind.name), cpp.Struct):
            return None
        outermost = replace(
            self, variables=ChainMap(self.variables.maps[-1]), types=ChainMap(*self.types.maps[-2:])
        )
        return struct, outermost.within(
            struct.name, dict(zip(struct.type_names, kind.arguments, strict=True))
        )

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
        shared = frozenset([spelling] if kind.is_mutable or kind.form is Form.DENSITY else [])
        pending = frozenset(Part(alias, code) for alias in shared)
        self.variables[spelling] = value = Value(code, kind, shared, pending, is_assignable=True).but(**facts)
        return value

    def find_kind(self, node: cpp.Name) -> Kind | None:
        if node.owner and (owner := self.find_kind(node.owner)):
            if found := self.definition(owner):
                return _accepted(found[1].types.maps[0].get(node.name))
            return owner.item or owner.scalar if node.name in ("Scalar", "value_type") else None
        if known := _accepted(self.types.get(node.name)):
            return known
        if node.name in self.structs:
            return self._struct(self.structs[node.name], node)
        if node.name in objects.CLASSES:
            is_upper = any(part.span.text.endswith("Upper") for part in node.types)
            return None if is_upper else objects.CLASSES[node.name]
        return self._template(node) if node.types else None

    def _struct(self, struct: cpp.Struct | cpp.Omitted, node: cpp.Name) -> Kind:
        if isinstance(struct, cpp.Omitted):
            raise Refusal(struct.reason)
        given, count = [self.kind_of(part) for part in node.types], len(struct.type_names)
        kind = Kind(Form.STRUCT, name=struct.name, arguments=(*given, *[REAL] * count)[:count])
        if not struct.base or not (found := self.definition(kind)):
            return kind
        if (base := found[1].kind_of(struct.base)).form is Form.STRUCT or not base.is_mutable:
            raise Refusal(f"`{struct.name}` inherits from what is not a container, which is not translated")
        return replace(base, subclass=kind)

    def _template(self, node: cpp.Name) -> Kind | None:
        """One of the library's, with its arguments."""
        match node.name, node.types:
            case "vector", [item] if node.space == "std":
                return Kind(Form.LIST, item=self.kind_of(item), is_standard=True)
            case "SparseMatrix", [item, cpp.Name("0" | "ColMajor"), *_]:
                return container_of(CONTAINERS[node.name], self.kind_of(item))
            case key, [item] if key in CONTAINERS:
                return container_of(CONTAINERS[key], self.kind_of(item))
            case "Matrix" | "Array" as key, [item, cpp.Name(rows), cpp.Name(columns)]:
                return eigen_type(key == "Matrix", self.kind_of(item), rows, columns)
            case "complex", [item]:
                return COMPLEX if self.kind_of(item) == REAL else None
            case "data_indicator", [values, *_]:
                return replace(self.kind_of(values), is_indicator=True)
        return (densities.TYPES | MESHES).get(node.name)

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
