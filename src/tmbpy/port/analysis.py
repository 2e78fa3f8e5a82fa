"""Which variables each function may change, and so which loops only count.

This goes by names alone, and errs on the safe side. It decides where a copy is needed, and whether a loop
is a `range`, whose bounds are computed once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tmbpy.port.library.assignments import CHANGES, RESIZINGS
from tmbpy.port.library.functions import SAMPLERS
from tmbpy.port.library.methods import SIZES
from tmbpy.port.source import tree as cpp

OF_SIZE = {"dim", *(row.name for row in SIZES)}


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
    #: The positions of the reference parameters that it changes.
    references: list[int] = field(default_factory=list)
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
        known, outputs = outputs, {(f.name, k) for f in functions for k in found[f].references}
        if known == outputs:
            return found


def _effects(function: cpp.Function, outputs: set[tuple[str, int]], is_objective: bool) -> Effects:
    nodes = list(dict.fromkeys(function.walk()))
    writes = [write for node in nodes for write in _writes(node, outputs)]
    shared = {x.name for x in function.parameters if x.is_reference and not x.is_constant}
    shared &= {write.name for write in writes}
    references = [k for k, x in enumerate(function.parameters) if x.name in shared]
    escaping = {root_name(node.value) for node in nodes if isinstance(node, cpp.Return) and node.value}
    loops = [node.span for node in nodes if isinstance(node, cpp.Loop)]
    return Effects(writes, loops, references, set() if is_objective else escaping | shared)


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


@dataclass(frozen=True)
class Count:
    counter: cpp.Name
    initial: cpp.Expression
    limit: cpp.Expression
    #: Whether the counter may equal the limit.
    is_inclusive: bool
    step: int
    #: The loop declares its counter.
    is_own: bool


def find_count(loop: cpp.Loop, effects: Effects) -> Count | None:
    match loop.test, loop.step:
        case (
            cpp.Operation("<" | "<=" | ">" | ">=" as sign, [cpp.Name(name) as counter, limit]),
            cpp.Line([cpp.Assignment(cpp.Name(changed)) as update]),
        ) if changed == name and (step := _step(update, name)) and (step > 0) == sign.startswith("<"):
            starts = loop.start.actions
        case _:
            return None
    declared = {part.name: part.initial for part in starts if isinstance(part, cpp.Variable)}
    match starts, declared.get(name):
        case [cpp.Assignment(cpp.Name(assigned), None, initial)], _ if assigned == name:
            is_steady = _is_steady(initial, loop, effects) and not effects.within(initial)
        case _, cpp.Node() as initial:
            is_steady = not effects.within(loop.start) and not set(declared) & set(initial.names())
        case _:
            return None
    is_disturbed = loop.start.names().count(name) > 1 or name in {x.name for x in effects.within(loop.body)}
    if is_disturbed or not (is_steady and _is_steady(limit, loop, effects)):
        return None
    return Count(counter, initial, limit, sign.endswith("="), step, name in declared)


def _step(update: cpp.Assignment, counter: str) -> int | None:
    match update.operator, update.value:
        case None, cpp.Operation(sign, [cpp.Name(name), amount]) if name == counter:
            return _step(cpp.Assignment(update.target, sign, amount), counter)
        case "+" | "-" as sign, cpp.Literal(int(size)):
            return size if sign == "+" else -size
    return None


def _is_steady(bound: cpp.Expression, loop: cpp.Loop, effects: Effects) -> bool:
    """Whether an expression keeps its value throughout a loop."""
    writes, nodes = effects.between(loop.test.span.start, loop.span.end), list(bound.walk())
    measured = {node.owner for node in nodes if isinstance(node, cpp.Member) and node.member in OF_SIZE}
    if any(isinstance(node, cpp.Call) and root_name(node) in SAMPLERS for node in nodes):
        return False
    names = (node for node in nodes if isinstance(node, cpp.Name))
    return not any(x.name == y.name and (y.replaces or x not in measured) for x in names for y in writes)
