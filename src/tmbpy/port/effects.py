"""Which variables a piece of C++ may change.

This goes by names alone, and errs on the safe side. It decides where a copy is needed, and whether a loop
is a `range`.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tmbpy.port.syntax import Node, declared_name, split_name

FILLING = {"setZero", "setOnes", "setConstant", "fill", "setIdentity"}
RESHAPING = {"resize", "conservativeResize", "setSigma", "setQ"}


@dataclass(frozen=True)
class Write:
    name: str
    node: Node
    #: It may change the array that the name holds, which an alias would see.
    in_place: bool
    #: It may give the name another array, of another size.
    replaces: bool


def root_name(node: Node) -> str:
    """`x` in `x.col(j)(i)`."""
    node = node.bare()
    inner = node.get("function") or node.get("argument")
    is_part = node.kind in ("call_expression", "subscript_expression", "field_expression")
    return root_name(inner) if is_part and inner else node.text


def is_writable_reference(parameter: Node) -> bool:
    declarator = parameter.get("declarator")
    is_constant = any(part.text == "const" for part in parameter.children)
    return declarator is not None and declarator.kind == "reference_declarator" and not is_constant


def function_declarator(definition: Node) -> Node:
    return next(node for node in definition["declarator"].walk() if node.kind == "function_declarator")


class Effects:
    def __init__(self, root: Node) -> None:
        self._root = root
        # By function, the positions of the arguments that it writes to.
        self._outputs: dict[str, set[int]] = defaultdict(set, matinvpd={1})

    @cached_property
    def _writes(self) -> list[Write]:
        definitions = [node for node in self._root.walk() if node.kind == "function_definition"]
        while True:  # until the outputs of functions that call each other have settled
            writes = [write for node in self._root.walk() for write in self._writes_of(node)]
            known = sum(map(len, self._outputs.values()))
            for definition in definitions:
                self._find_outputs(definition, writes)
            if known == sum(map(len, self._outputs.values())):
                return writes

    def between(self, start: int, end: int) -> list[Write]:
        return [write for write in self._writes if start <= write.node.start < end]

    def within(self, node: Node) -> list[Write]:
        return [write for write in self.between(node.start, node.end) if write.node.end <= node.end]

    def written(self, node: Node) -> set[str]:
        return {write.name for write in self.within(node)}

    def _find_outputs(self, definition: Node, writes: list[Write]) -> None:
        names = {write.name for write in writes if definition.start <= write.node.start < definition.end}
        for declarator in definition["declarator"].walk():
            if declarator.kind == "function_declarator":
                for position, parameter in enumerate(declarator["parameters"].children):
                    if is_writable_reference(parameter) and declared_name(parameter["declarator"]) in names:
                        self._outputs[split_name(declarator["declarator"])[1]].add(position)

    def _writes_of(self, node: Node) -> Iterator[Write]:
        def write(target: Node, in_place: bool, replaces: bool) -> Write:
            is_whole = target.bare().kind == "identifier"
            return Write(root_name(target), node, in_place or not is_whole, replaces and is_whole)

        if node.kind == "assignment_expression":
            yield write(node["left"], node.operator != "=", node.operator in ("=", "*="))
        elif node.kind == "update_expression":
            yield write(node["argument"], True, False)
        elif node.kind == "binary_expression" and node.operator == "<<":
            if node["left"].kind != "binary_expression" and not is_stream(node["left"]):
                yield write(node["left"], True, False)
        elif node.kind == "call_expression":
            function, arguments = node["function"].bare(), node["arguments"].children
            if function.kind != "field_expression":
                outputs = self._outputs.get(split_name(function)[1], ())
                yield from (write(part, True, True) for k, part in enumerate(arguments) if k in outputs)
            elif (method := split_name(function["field"])[1]) in FILLING | RESHAPING:
                resizes = method in RESHAPING or len(arguments) > (method in ("fill", "setConstant"))
                yield write(function["argument"], method in FILLING, resizes)
            elif method == "simulate" and arguments:
                yield write(arguments[0], True, False)


def is_stream(node: Node) -> bool:
    """Whether it is `std::cout << ...` or the like."""
    while node.kind == "binary_expression" and node.operator == "<<":
        node = node["left"]
    return split_name(node)[1] in ("cout", "cerr", "Rcout", "Rcerr")
