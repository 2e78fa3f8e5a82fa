"""From the preprocessed text to the typed tree of the whole template."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tmbpy.port.refusals import Blocked, Obstacle, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.source.comments import Comments
from tmbpy.port.source.definitions import Definitions
from tmbpy.port.source.expressions import name_of
from tmbpy.port.source.grammar import Syntax, field, optional, parts_of, syntax_of, text_of, walk
from tmbpy.port.source.lambdas import lift_lambdas
from tmbpy.port.source.statements import OBJECTIVE, line

#: `T<X>* T<X>::instance = new T<X>();`
SINGLETON = re.compile(
    r"(\w+\s*(?:<[^>]*>)?)\s*\*\s*\1::\w+\s*=\s*(new\s+\1\s*(\(\s*\))?|NULL|__null|nullptr|0)\s*;"
)


def parse(text: str, model: str | None = None) -> cpp.Template:
    """Raises `Blocked` if the text is not C++, or has no objective function. `model` takes its place."""
    root, content = syntax_of(text)
    comments = Comments(root, content)
    opening, vectorized, definitions = comments.opening(), set(), Definitions(comments)
    items: list[cpp.Item] = []
    for node, namespace in _definitions(root, ""):
        items += comments.before(node.start_byte)
        if text_of(node).startswith("using VECTORIZE::"):
            vectorized.add(name_of(parts_of(node)[0]).name)
        elif SINGLETON.fullmatch(text_of(node)):
            pass  # it is made where the objective asks for it
        elif node.type == "function_definition":
            items.append(definitions.function(node, namespace))
            comments.beside(node)  # such as "end of f"
        elif node.type in ("struct_specifier", "class_specifier") and optional(node, "name"):
            items += definitions.struct(node) if optional(node, "body") else []
            comments.beside(node)
        else:
            items += [*comments.above(node), replace(line(node), remarks=comments.beside(node))]
    items += comments.before(len(content))
    objectives = [item for item in items if isinstance(item, cpp.Function) and item.name == OBJECTIVE]
    if not objectives:
        raise Blocked([Obstacle(0, "there is no objective_function<Type>::operator()")])
    _drop_objective_pointers(items)
    items = [
        x for item in items for x in (*(lift_lambdas(item) if isinstance(item, cpp.Function) else ()), item)
    ]
    scopes = (node for node in walk(root) if node.type in ("namespace_definition", "enum_specifier"))
    namespaces = {text_of(name) for scope in scopes if (name := optional(scope, "name"))}
    if model:
        items.remove(objectives.pop())
        objectives = [
            x for x in items if isinstance(x, cpp.Function) and x.name == model and not x.parameters
        ]
        if len(objectives) != 1:
            raise Refusal(f"it must have one function `{model}` that takes only the objective_function")
    usings = (node for node in walk(root) if node.type == "using_declaration")
    opened = {text_of(parts_of(node)[-1]).split("::")[0].strip() for node in usings}
    return cpp.Template(opening, items, objectives[-1], namespaces, vectorized, opened)


def _drop_objective_pointers(items: list[cpp.Item]) -> None:
    """A function is given `this` only so that it can use TMB's macros, which need nothing in a port."""
    for function in (item for item in items if isinstance(item, cpp.Function)):
        lent = {
            x.name for x in function.parameters if isinstance(x.type, cpp.Name) and x.type.name == OBJECTIVE
        }
        function.parameters = [x for x in function.parameters if x.name not in lent]
        for node in function.walk():
            if isinstance(node, cpp.Call):
                node.arguments = [
                    x for x in node.arguments if not (isinstance(x, cpp.Name) and x.name in {"this", *lent})
                ]


def _definitions(parent: Syntax, namespace: str) -> Iterator[tuple[Syntax, str]]:
    for node in parts_of(parent):
        if node.type == "namespace_definition":
            inner = f"{namespace}::{text_of(name)}" if (name := optional(node, "name")) else namespace
            yield from _definitions(field(node, "body"), inner.removeprefix("::"))
        elif node.type in ("template_declaration", "linkage_specification", "declaration_list"):
            yield from _definitions(node, namespace)
        elif node.type not in ("template_parameter_list", "string_literal") and not _is_prototype(node):
            yield node, namespace


def _is_prototype(node: Syntax) -> bool:
    return node.type == "declaration" and field(node, "declarator").type == "function_declarator"
