"""The syntax tree of a template."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tmbpy.port.refusals import Refusal

if TYPE_CHECKING:
    from tmbpy.port.preprocess import Source

TYPE_NAME = re.compile(r"\b(?:class|typename|struct|using)\s+(\w+)|\btypedef\b[^;]*?(\w+)\s*;")


@dataclass(eq=False)
class Node:
    """`kind` and the names of the fields are those of tree-sitter-cpp. Rows count lines of the `Source`."""

    kind: str
    start: int
    end: int
    row: int
    last_row: int
    content: bytes = field(repr=False)
    parent: Node | None = field(repr=False)
    children: list[Node] = field(default_factory=list, repr=False)
    fields: dict[str, list[Node]] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        return self.content[self.start : self.end].decode()

    @property
    def operator(self) -> str:
        spelling = self["operator"].text
        return {"and": "&&", "or": "||", "not": "!", "not_eq": "!="}.get(spelling, spelling)

    def __getitem__(self, name: str) -> Node:
        if found := self.get(name):
            return found
        raise Refusal(f"this form of {self.kind.replace('_', ' ')} is not translated")

    def get(self, name: str) -> Node | None:
        return self.fields.get(name, [None])[0]

    def walk(self) -> Iterator[Node]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    def ancestors(self) -> Iterator[Node]:
        node = self
        while node.parent:
            yield (node := node.parent)

    def bare(self) -> Node:
        """Without the parentheses around it."""
        is_wrapped = self.kind in ("parenthesized_expression", "condition_clause") and len(self.children) == 1
        return self.children[0].bare() if is_wrapped else self

    def sequence(self) -> list[Node]:
        """The parts between its commas."""
        if self.kind != "comma_expression":
            return [self]
        return [*self["left"].sequence(), *self["right"].sequence()]

    def names(self) -> list[str]:
        return [node.text for node in self.walk() if node.kind == "identifier"]


@dataclass
class Tree:
    root: Node
    comments: list[Node]
    #: The rows that could not be parsed.
    errors: list[int]


def parse(source: Source) -> Tree:
    """The grammar cannot know which names are types. Where it guesses wrong, parentheses put it right."""
    import tree_sitter
    import tree_sitter_cpp

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))
    types = {"size_t", *(first or second for first, second in TYPE_NAME.findall(source.text))}
    content = source.text.encode()
    while True:
        comments: list[Node] = []
        errors: list[int] = []
        root = _converted(parser.parse(content).root_node, None, content, comments, errors)
        marks = [
            mark
            for node in root.walk()
            if (part := _misread(node, types))
            for mark in ((part.start, b"("), (part.end, b")"))
        ]
        if errors or not marks:
            return Tree(root, comments, errors)
        for position, mark in sorted(marks, reverse=True):
            content = content[:position] + mark + content[position:]


def _converted(
    given: Any, parent: Node | None, content: bytes, comments: list[Node], errors: list[int]
) -> Node:
    rows = given.start_point[0], given.end_point[0]
    node = Node(given.type, given.start_byte, given.end_byte, *rows, content, parent)
    if given.is_error or given.is_missing:
        errors.append(node.row)
    for position, part in enumerate(given.children):
        child = _converted(part, node, content, comments, errors)
        if child.kind == "comment":
            comments.append(child)
            continue
        if part.is_named:
            node.children.append(child)
        if name := given.field_name_for_child(position):
            node.fields.setdefault(name, []).append(child)
    return node


def _misread(node: Node, types: set[str]) -> Node | None:
    """`n` in `matrix<Type> m(n, n);` and in `(n) * x`, and the 0 of `x(i) = 0;`."""
    if node.kind == "pure_virtual_clause" and _is_in_function(node):
        position = node.start + node.text.index("0")
        return replace(node, start=position, end=position + 1)
    if node.kind == "cast_expression" and re.fullmatch(r"\w+\s*([(\[].*)?", node["type"].text, re.S):
        name = node["type"]["type"]
        return node["type"] if name.kind == "type_identifier" and name.text not in types else None
    if node.kind == "function_declarator" and node.parent and node.parent.kind == "declaration":
        return next(iter(node["parameters"].children), None) if _is_in_function(node) else None
    return None


def _is_in_function(node: Node) -> bool:
    scopes = (outer.kind for outer in node.ancestors())
    return (
        next((kind for kind in scopes if kind in ("compound_statement", "field_declaration_list")), "")
        == "compound_statement"
    )


def declared_name(declarator: Node) -> str:
    while declarator.kind.endswith("_declarator") and declarator.children:
        declarator = declarator.get("declarator") or declarator.children[-1]
    return declarator.text


def split_name(node: Node) -> tuple[str, str, list[Node]]:
    """The namespace, the name and the template arguments of `a::b<c>`."""
    if node.kind == "qualified_identifier":
        inner, name, arguments = split_name(node["name"])
        scope = node.get("scope")
        return "::".join(filter(None, [scope.text if scope else "", inner])), name, arguments
    if node.kind == "dependent_name":
        return split_name(node.children[0])
    if node.kind in ("template_type", "template_function", "template_method"):
        return "", node["name"].text, node["arguments"].children
    return "", node.text, []
