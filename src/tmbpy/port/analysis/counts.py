"""Which loops only count, so that their bounds can be computed once."""

from dataclasses import dataclass

from tmbpy.port.analysis.effects import Effects, root_name
from tmbpy.port.library.functions import SAMPLERS
from tmbpy.port.library.methods import SIZES
from tmbpy.port.source import tree as cpp

OF_SIZE = {"dim", *(row.name for row in SIZES)}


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
