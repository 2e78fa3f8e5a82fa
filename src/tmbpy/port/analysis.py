"""Which variables each function may change, and so which loops only count.

This goes by names alone, and errs on the safe side. It decides where a copy is needed, and whether a loop
is a `range`, whose bounds are computed once.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from tmbpy.port.library.assignments import CHANGES, FILLS, GROWTH, RESIZINGS
from tmbpy.port.library.functions import SAMPLERS
from tmbpy.port.library.parts import SIZES
from tmbpy.port.source import tree as cpp

OF_SIZE = {"dim", *(row.name for row in SIZES)}
#: The arguments that the library's own functions and methods change. A method's owner is its argument 0.
LIBRARY_OUTPUTS = {("matinvpd", 1), ("Laplace", 1), ("sort", 0), ("swap", 0), ("swap", 1)}
LIBRARY_OUTPUTS |= {(key, position) for key in ("maxCoeff", "minCoeff") for position in (1, 2)}


@dataclass(frozen=True)
class Write:
    name: str
    node: cpp.Node
    #: It may change the array that the name holds, which an alias would see.
    in_place: bool
    #: It may give the name another array, of another size.
    replaces: bool
    #: The one field that it changes, if the name holds a struct, and the same two facts for that.
    part: "Write | None" = None


@dataclass(frozen=True)
class Objects:
    """What may hold a struct, since its type is not plainly something else."""

    variables: set[str] = field(default_factory=set)
    #: The fields of any struct, and those of them that may hold one in turn.
    fields: set[str] = field(default_factory=set)
    nested: set[str] = field(default_factory=set)

    def field_in(self, node: cpp.Node) -> cpp.Member | None:
        """`s.x` in `s.x.col(j)`."""
        match node:
            case cpp.Member(cpp.Name(name), key) if name in self.variables and key in self.fields:
                return node
            case cpp.Call(inner) | cpp.Member(inner):
                return self.field_in(inner)
        return None


@dataclass(frozen=True)
class Effects:
    """Those of one function."""

    writes: list[Write] = field(default_factory=list)
    loops: list[cpp.Span] = field(default_factory=list)
    #: The positions of the reference parameters that it changes.
    references: list[int] = field(default_factory=list)
    #: The variables that a caller gets hold of.
    escaping: set[str] = field(default_factory=set)
    objects: Objects = Objects()
    nodes: list[cpp.Node] = field(default_factory=list)
    #: The fields whose arrays any function of the template may change.
    changed_fields: set[str] = field(default_factory=set)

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
        case cpp.Call(inner) | cpp.Member(inner) | cpp.Operation("pointer&" | "pointer*", [inner]):
            return root_name(inner)
    return node.name if isinstance(node, cpp.Name) else node.span.text


def find_effects(template: cpp.Template) -> dict[cpp.Function, Effects]:
    functions = [item for item in template.items if isinstance(item, cpp.Function)]
    objects = {node: _objects(node, template) for node in functions}
    outputs = LIBRARY_OUTPUTS  # each is a function's name, and the position of a parameter
    while True:  # until the outputs of functions that call each other have settled
        found = {x: _effects(x, outputs, objects[x], x is template.objective) for x in functions}
        known, outputs = (
            outputs,
            outputs | {(key, k) for f in functions for key in _keys(f) for k in found[f].references},
        )
        if known == outputs:
            break
    writes = [
        write for effects in found.values() for write in effects.writes if (write.part or write).in_place
    ]
    targets = (x.node.target if isinstance(x.node, cpp.Assignment) else x.node for x in writes)
    changed = {node.member for target in targets for node in target.walk() if isinstance(node, cpp.Member)}
    return {node: replace(effects, changed_fields=changed) for node, effects in found.items()}


def _keys(function: cpp.Function) -> list[str]:
    """Any index may be a call of a functor, so those are told apart by their numbers of arguments."""
    fewest = sum(x.initial is None for x in function.parameters)
    counts = range(fewest, len(function.parameters) + 1)
    return [f"{cpp.CALL}{count}" for count in counts] if function.name == cpp.CALL else [function.name]


def _objects(function: cpp.Function, template: cpp.Template) -> Objects:
    structs = [item for item in template.items if isinstance(item, cpp.Struct)]
    if not structs:
        return Objects()
    fields, nodes = [x for struct in structs for x in struct.fields], list(function.walk())
    types = {"auto", *function.type_names, *(name for x in structs for name in (x.name, *x.type_names))}
    types |= {node.name for node in template.walk() if isinstance(node, cpp.Alias)}

    def of_struct(variables: Iterable[cpp.Node]) -> set[str]:
        return {
            x.name for x in variables if isinstance(x, cpp.Variable) and getattr(x.type, "name", "") in types
        }

    reads = (x for x in nodes if isinstance(x, cpp.Call) and x.function.span.text == "DATA_STRUCT")
    names = of_struct(nodes) | {part.span.text for read in reads for part in read.arguments[:1]}
    return Objects(names, {x.name for x in fields}, of_struct(fields))


def _effects(
    function: cpp.Function, outputs: set[tuple[str, int]], objects: Objects, is_objective: bool
) -> Effects:
    nodes = list(dict.fromkeys(function.walk()))
    writes = [write for node in nodes for write in _writes(node, outputs, objects)]
    shared = {x.name for x in function.parameters if x.is_output}
    shared &= {write.name for write in writes}
    references = [k for k, x in enumerate(function.parameters) if x.name in shared]
    escaping = {root_name(node.value) for node in nodes if isinstance(node, cpp.Return) and node.value}
    loops = [node.span for node in nodes if isinstance(node, cpp.Loop | cpp.Each)]
    return Effects(writes, loops, references, set() if is_objective else escaping | shared, objects, nodes)


def _writes(node: cpp.Node, outputs: set[tuple[str, int]], objects: Objects) -> Iterator[Write]:
    def write(target: cpp.Expression, in_place: bool, replaces: bool) -> Write:
        def facts(is_whole: bool) -> tuple[cpp.Node, bool, bool]:
            return node, in_place or not is_whole, replaces and is_whole

        found = objects.field_in(target)
        part = Write(found.member, *facts(found is target)) if found else None
        return Write(root_name(target), *facts(isinstance(target, cpp.Name)), part)

    def passed(key: str, arguments: list[cpp.Expression]) -> Iterator[Write]:
        return (write(x, True, True) for k, x in enumerate(arguments) if (key, k) in outputs)

    match node:
        case cpp.Assignment(target, operator):
            yield from [write(node.value, True, False)] if node.binds else []
            yield write(target, operator is not None, operator in (None, "*"))
        case cpp.Operation("<<", [target, *_]) | cpp.Call(cpp.Member(_, "simulate"), [target]):
            yield write(target, True, False)
        case cpp.Call(cpp.Member(owner, method), arguments) if method in CHANGES:
            fills, resizes = (
                any(row.name == method and len(row.takes) == len(arguments) + 1 for row in rows)
                for rows in (FILLS, RESIZINGS)
            )
            yield write(owner, fills or not resizes or method in GROWTH, resizes)
    match node:
        case cpp.Call(cpp.Name(name) as function, arguments):
            yield from passed(name, arguments)
            is_functor = name in objects.variables
        case cpp.Call(cpp.Member(owner, method) as function, arguments):
            yield from passed(method, [owner, *arguments])
            is_functor = method in objects.nested
        case cpp.Call(cpp.Call() as function, arguments):  # an item of a list
            is_functor = True
        case _:
            return
    if is_functor:
        yield from passed(f"{cpp.CALL}{len(arguments) + 1}", [function, *arguments])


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
    fields = {x.owner: x for x in nodes if isinstance(x, cpp.Member) and effects.objects.field_in(x) is x}

    def disturbs(write: Write, name: cpp.Name) -> bool:
        if name not in fields:
            return write.replaces or name not in measured or name.name in effects.objects.variables
        part, member = write.part, fields[name]
        is_size = member in measured and member.member not in effects.objects.nested
        return not part or (part.name == member.member and (part.replaces or not is_size))

    names = (node for node in nodes if isinstance(node, cpp.Name))
    return not any(x.name == write.name and disturbs(write, x) for x in names for write in writes)
