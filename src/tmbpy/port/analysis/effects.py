"""Which variables each function may change.

This goes by names alone, and errs on the safe side. It decides where a copy is needed, and whether a loop
is a `range`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tmbpy.port.library.assignments import CHANGES, RESIZINGS
from tmbpy.port.source import tree as cpp


@dataclass(frozen=True)
class Write:
    name: str
    node: cpp.Node
    #: It may change the array that the name holds, which an alias would see.
    in_place: bool
    #: It may give the name another array, of another size.
    replaces: bool


@dataclass(frozen=True)
class Effects:
    """Those of one function."""

    writes: list[Write] = field(default_factory=list)
    loops: list[cpp.Span] = field(default_factory=list)
    #: The variables that a caller gets hold of.
    escaping: set[str] = field(default_factory=set)

    def between(self, start: int, end: float) -> list[Write]:
        return [write for write in self.writes if start <= write.node.span.start < end]

    def within(self, node: cpp.Node) -> list[Write]:
        return [write for write in self.writes if node.span.holds(write.node)]

    def of(self, name: str) -> list[Write]:
        return [write for write in self.writes if write.name == name]

    def changed_after(self, node: cpp.Node) -> set[str]:
        """The variables whose arrays may change after a node has run."""
        start = min((loop.start for loop in self.loops if loop.holds(node)), default=node.span.end)
        return {write.name for write in self.writes if write.in_place and write.node.span.start >= start}


def root_name(node: cpp.Expression) -> str:
    """`x` in `x.col(j)(i)`."""
    match node:
        case cpp.Call(inner) | cpp.Member(inner):
            return root_name(inner)
    return node.span.text


def find_effects(template: cpp.Template) -> dict[cpp.Function, Effects]:
    functions = [item for item in template.items if isinstance(item, cpp.Function)]
    outputs: set[tuple[str, int]] = set()  # each is a function's name, and the position of a parameter
    while True:  # until the outputs of functions that call each other have settled
        found = {node: _effects(node, outputs, node is template.objective) for node in functions}
        known, outputs = outputs, {(f.name, k) for f in functions for k in references(f, found[f].writes)}
        if known == outputs:
            return found


def references(function: cpp.Function, writes: list[Write]) -> list[int]:
    """The positions of the reference parameters that a function changes."""
    changed = {write.name for write in writes}
    parameters = enumerate(function.parameters)
    return [k for k, x in parameters if x.is_reference and not x.is_constant and x.name in changed]


def _effects(function: cpp.Function, outputs: set[tuple[str, int]], is_objective: bool) -> Effects:
    nodes = list(dict.fromkeys(function.walk()))
    writes = [write for node in nodes for write in _writes(node, outputs)]
    escaping = {root_name(node.value) for node in nodes if isinstance(node, cpp.Return) and node.value}
    escaping |= {function.parameters[position].name for position in references(function, writes)}
    loops = [node.span for node in nodes if isinstance(node, cpp.Loop)]
    return Effects(writes, loops, set() if is_objective else escaping)


def _writes(node: cpp.Node, outputs: set[tuple[str, int]]) -> Iterator[Write]:
    def write(target: cpp.Expression, in_place: bool, replaces: bool) -> Write:
        is_whole = isinstance(target, cpp.Name)
        return Write(root_name(target), node, in_place or not is_whole, replaces and is_whole)

    match node:
        case cpp.Assignment(target, operator):
            yield write(target, operator is not None, operator in (None, "*"))
        case cpp.Operation("<<", [target, *_]) | cpp.Call(cpp.Member(_, "simulate"), [target]):
            yield write(target, True, False)
        case cpp.Call(cpp.Member(owner, method), arguments) if method in CHANGES:
            resizes = any(row.name == method and len(row.takes) == len(arguments) + 1 for row in RESIZINGS)
            yield write(owner, not resizes, resizes)
        case cpp.Call(cpp.Name(function), arguments):
            yield from (write(x, True, True) for k, x in enumerate(arguments) if (function, k) in outputs)
