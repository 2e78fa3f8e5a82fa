"""A template's own functions. As in C++, each is translated for the types that it is called with."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass, field

from tmbpy.port.effects import function_declarator
from tmbpy.port.frame import Frame
from tmbpy.port.kinds import REAL, Kind, Value
from tmbpy.port.library import OF_LANGUAGE
from tmbpy.port.refusals import Refusal
from tmbpy.port.syntax import Node, split_name


@dataclass(frozen=True)
class Definition:
    node: Node
    name: str
    namespace: str
    type_names: tuple[str, ...]

    @property
    def parameters(self) -> list[Node]:
        return [part for part in function_declarator(self.node)["parameters"].children if part.text != "void"]


@dataclass
class Helper:
    """A function in Python."""

    tree: ast.FunctionDef
    result: Kind
    parameters: list[Kind] = field(default_factory=list)
    #: The positions of the reference parameters that it changes.
    references: set[int] = field(default_factory=set)
    #: Those of them whose new values it returns. The others are arrays that it changes in place.
    outputs: list[int] = field(default_factory=list)
    #: The positions of the parameters that it takes by value, and changes.
    changed_copies: set[int] = field(default_factory=set)
    #: Those of them whose whole type is deduced, so that a part of a matrix stays a view.
    deduced: set[int] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.tree.name

    @property
    def names(self) -> list[str]:
        return [argument.arg for argument in self.tree.args.args]


class Helpers:
    def __init__(
        self,
        frame: Callable[[Node, dict[str, Kind]], Frame],
        translate: Callable[[Definition, dict[str, Kind]], Helper],
    ) -> None:
        self._frame, self._translate = frame, translate
        self.by_name: dict[str, list[Definition]] = defaultdict(list)
        self.vectorized: set[str] = set()
        self._instances: dict[object, Helper | None] = {}

    def definitions(self, space: str, name: str) -> list[Definition]:
        return [found for found in self.by_name.get(name, ()) if space in ("", found.namespace)]

    def instance(self, definition: Definition, types: dict[str, Kind]) -> Helper:
        key = (definition, *((name, astuple(kind)) for name, kind in sorted(types.items())))
        if key not in self._instances:
            self._instances[key] = None
            try:
                self._instances[key] = self._translate(definition, types)
            except Refusal:
                del self._instances[key]
                raise
        if (helper := self._instances[key]) is None:
            raise Refusal(f"`{definition.name}` calls itself, which is not translated. Write a loop")
        return helper

    def forget(self) -> None:
        self._instances.clear()

    def resolve(
        self,
        candidates: list[Definition],
        call: Node,
        given: list[Kind],
        arguments: list[Value],
        is_shared: bool,
    ) -> Helper | None:
        """The overload that C++ is sure to choose. `is_shared` says that TMB has a function of this name."""
        fitting = [(found, *fit) for found in candidates if (fit := self._fit(found, given, arguments))]
        exact = [entry for entry in fitting if entry[2]]
        if not fitting:
            return None
        definition, types, is_exact = (best := exact or fitting)[0]
        is_plainly_visible = definition.node.start < call.start and (
            not definition.namespace or split_name(call["function"].bare())[0]
        )
        # C++'s own functions come before any template. A `double` and a Type are alike here, so it is unknown
        # whether a plain function fits better than TMB's.
        is_general = bool(definition.type_names) and definition.name not in OF_LANGUAGE
        is_early = all(found.node.start < call.start for found, _, _ in fitting) or len(fitting) == 1
        if (
            len(best) > 1
            or len({found.namespace for found, _, _ in fitting}) > 1  # one may hide the other
            or not is_early
            or (is_shared and not (is_exact and is_plainly_visible and is_general))
        ):
            raise Refusal(f"several functions named `{definition.name}` may be meant here. Rename one")
        return self.instance(definition, types)

    def _fit(
        self, definition: Definition, given: list[Kind], arguments: list[Value]
    ) -> tuple[dict[str, Kind], bool] | None:
        """The template's types, and whether no argument needs converting."""
        parameters = definition.parameters
        if not sum(not part.get("default_value") for part in parameters) <= len(arguments) <= len(parameters):
            return None
        types = dict(zip(definition.type_names, given, strict=False))
        for parameter, argument in zip(parameters, arguments, strict=False):
            for name, kind in _deduced(parameter["type"], argument.kind):
                if name in definition.type_names[len(given) :] and types.setdefault(name, kind) != kind:
                    return None
        frame = self._frame(definition.node, types := dict.fromkeys(definition.type_names, REAL) | types)
        pairs = [(frame.type_of(x["type"]), y.kind) for x, y in zip(parameters, arguments, strict=False)]
        if not all(_converts(*pair) for pair in pairs):
            return None
        return types, all(a == b or (a.is_whole and b.is_whole and len(pairs) > 1) for a, b in pairs)


def _deduced(node: Node, kind: Kind) -> list[tuple[str, Kind]]:
    node = node["type"] if node.kind == "type_descriptor" else node
    _, name, arguments = split_name(node)
    return _deduced(arguments[0], kind.item or kind.scalar) if arguments else [(name, kind)]


def _converts(wanted: Kind, given: Kind) -> bool:
    return wanted == given or (wanted.is_scalar and given.is_scalar) or (wanted.is_dense and given.is_dense)
