"""The syntax tree that tree-sitter-cpp gives, with its guesses put right."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from tmbpy.port.refusals import Blocked, Obstacle, Refusal
from tmbpy.port.source.tree import Span

#: A `tree_sitter.Node`. That package is optional, and only `syntax_of` needs it.
Syntax: TypeAlias = Any
TYPE_NAME = re.compile(r"\b(?:class|typename|struct|using)\s+(\w+)|\btypedef\b[^;]*?(\w+)\s*;")
ADVICE = {
    **dict.fromkeys(("struct_specifier", "class_specifier"), "define this struct at the top of the file"),
    **dict.fromkeys(("pointer_expression", "pointer_declarator"), "pointers are not translated"),
    "lambda_expression": "a lambda is translated only as the value of an `auto` variable",
    "goto_statement": "`goto` is not translated",
}


def syntax_of(text: str) -> tuple[Syntax, bytes]:
    """The grammar cannot know which names are types. Where it guesses wrong, the text gets parentheses."""
    import tree_sitter
    import tree_sitter_cpp

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))
    types = {"size_t", "Index", *(first or second for first, second in TYPE_NAME.findall(text))}
    content = text.encode()
    while True:
        root = parser.parse(content).root_node
        if rows := [span_of(node).row for node in walk(root) if node.is_error or node.is_missing]:
            raise Blocked([Obstacle(row, "this is not C++ that can be parsed") for row in rows])
        parts = filter(None, (_misread(node, types) for node in walk(root)))
        marks = [mark for start, end in parts for mark in ((start, b"("), (end, b")"))]
        if not marks:
            return root, content
        for position, mark in sorted(marks, reverse=True):
            content = content[:position] + mark + content[position:]


def _misread(node: Syntax, types: set[str]) -> tuple[int, int] | None:
    """Where `n` stands in `matrix<Type> m(n, n);` and in `(n) * x`, and the 0 of `x(i) = 0;`."""
    match node.type:
        case "pure_virtual_clause" if _is_in_function(node):
            return (zero := node.start_byte + node.text.index(b"0")), zero + 1
        case "cast_expression" if re.fullmatch(r"[\w:]+\s*([(\[].*)?", text_of(field(node, "type")), re.S):
            name = field(field(node, "type"), "type")
            is_unknown = name.type == "type_identifier" and text_of(name) not in types
            if is_unknown or optional(name.parent, "declarator"):
                return name.parent.byte_range
        case "function_declarator" if node.parent.type == "declaration" and _is_in_function(node):
            return next((part.byte_range for part in parts_of(field(node, "parameters"))), None)
    return None


def _is_in_function(node: Syntax) -> bool:
    return enclosing(node, "compound_statement", "field_declaration_list").type == "compound_statement"


def enclosing(node: Syntax, *types: str) -> Syntax:
    """The nearest of these around a node, or else the root."""
    while node.parent and (node := node.parent).type not in types:
        pass
    return node


def walk(node: Syntax) -> Iterator[Syntax]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def parts_of(node: Syntax) -> list[Syntax]:
    return [part for part in node.named_children if part.type != "comment"]


def optional(node: Syntax, name: str) -> Syntax | None:
    return node.child_by_field_name(name)


def field(node: Syntax, name: str) -> Syntax:
    if found := optional(node, name):
        return found
    raise Refusal(f"this form of {node.type.replace('_', ' ')} is not translated")


def text_of(node: Syntax) -> str:
    return node.text.decode()


def span_of(node: Syntax) -> Span:
    return Span(node.start_byte, node.end_byte, node.start_point[0], text_of(node))


def refused(node: Syntax) -> Refusal:
    what = node.type.replace("_", " ")
    return Refusal(ADVICE.get(node.type, f"this kind of C++ ({what}) is not translated"))
