"""From the preprocessed text to the typed tree of the whole template."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tmbpy.port.refusals import Blocked, Obstacle
from tmbpy.port.source import tree as cpp
from tmbpy.port.source.comments import Comments
from tmbpy.port.source.expressions import name_of
from tmbpy.port.source.grammar import Syntax, field, optional, parts_of, span_of, syntax_of, text_of, walk
from tmbpy.port.source.statements import block, line, variable

OBJECTIVE = "objective_function"


def parse(text: str) -> cpp.Template:
    """Raises `Blocked` if the text is not C++, or has no objective function."""
    root, content = syntax_of(text)
    comments = Comments(root, content)
    opening, vectorized = comments.opening(), set()
    items: list[cpp.Item] = []
    for node, namespace in _definitions(root, ""):
        items += comments.before(node.start_byte)
        if text_of(node).startswith("using VECTORIZE::"):
            vectorized.add(name_of(parts_of(node)[0]).name)
        elif node.type == "function_definition":
            items.append(replace(_function(node, namespace, comments), span=span_of(node)))
            comments.beside(node)  # such as "end of f"
        elif node.type in ("struct_specifier", "class_specifier") and (name := optional(node, "name")):
            uses = (part for part in walk(root) if not part.children and part.text == name.text)
            is_needed = any(not node.start_byte <= use.start_byte < node.end_byte for use in uses)
            items.append(cpp.Omitted(text_of(name), is_needed, span=span_of(node)))
            comments.beside(node)
        else:
            items += [*comments.above(node), replace(line(node), remarks=comments.beside(node))]
    items += comments.before(len(content))
    objectives = [item for item in items if isinstance(item, cpp.Function) and item.name == OBJECTIVE]
    if not objectives:
        raise Blocked([Obstacle(0, "there is no objective_function<Type>::operator()")])
    scopes = (node for node in walk(root) if node.type in ("namespace_definition", "enum_specifier"))
    namespaces = {text_of(name) for scope in scopes if (name := optional(scope, "name"))}
    return cpp.Template(opening, items, objectives[-1], namespaces, vectorized)


def _definitions(parent: Syntax, namespace: str) -> Iterator[tuple[Syntax, str]]:
    for node in parts_of(parent):
        if node.type == "namespace_definition":
            inner = f"{namespace}::{text_of(name)}" if (name := optional(node, "name")) else namespace
            yield from _definitions(field(node, "body"), inner.removeprefix("::"))
        elif node.type == "template_declaration":
            yield from _definitions(node, namespace)
        elif node.type != "template_parameter_list" and not _is_prototype(node):
            yield node, namespace


def _is_prototype(node: Syntax) -> bool:
    return node.type == "declaration" and field(node, "declarator").type == "function_declarator"


def _function(node: Syntax, namespace: str, comments: Comments) -> cpp.Item:
    declarator = next(part for part in walk(field(node, "declarator")) if part.type == "function_declarator")
    name, is_template = name_of(field(declarator, "declarator")), node.parent.type == "template_declaration"
    given = parts_of(field(node.parent, "parameters")) if is_template else []
    type_names = [text_of(x) for part in given if "type_parameter" in part.type for x in parts_of(part)[:1]]
    is_operator = name.name.startswith("operator") and not name.name.isidentifier()
    if is_operator and (owner := re.fullmatch(rf"{OBJECTIVE}\s*<\s*(\w+)\s*>", name.space)):
        real = owner[1]
        return cpp.Function(OBJECTIVE, "", [real], cpp.Name(real), [], block(field(node, "body"), comments))
    if is_operator or name.types or (is_template and not type_names):
        what = "an overloaded operator" if is_operator else "a specialised template"
        return cpp.Line([cpp.Unsupported(f"{what} is not translated")])
    if name.space or not (optional(node, "type") and optional(node, "body")):
        return cpp.Omitted(" ".join(name.span.text.split()), is_needed=False)
    result: cpp.Type = name_of(field(node, "type"))
    if declarator != field(node, "declarator"):
        result = cpp.Unsupported(f"`{name.name}` returns a pointer or a reference, which is not translated")
    declared = [part for part in parts_of(field(declarator, "parameters")) if text_of(part) != "void"]
    parameters = [variable(part, optional(part, "declarator")) for part in declared]
    body = block(field(node, "body"), comments)
    return cpp.Function(name.name, namespace, type_names, result, parameters, body)
