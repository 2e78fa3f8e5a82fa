"""From the syntax of functions and structs to the typed tree. A method becomes a function of its object."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tmbpy.port.refusals import Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.source.comments import Comments
from tmbpy.port.source.expressions import expressions, name_of
from tmbpy.port.source.grammar import Syntax, field, optional, parts_of, span_of, text_of, walk
from tmbpy.port.source.statements import OBJECTIVE, block, line, variable


class Definitions:
    def __init__(self, comments: Comments) -> None:
        self._comments = comments
        #: Each struct so far, with the names of its methods.
        self._structs: dict[str, tuple[cpp.Struct, set[str]]] = {}

    def function(self, node: Syntax, namespace: str, owner: str = "") -> cpp.Item:
        declarator = _declarator(node)
        name, type_names = name_of(field(declarator, "declarator")), _type_names(node)
        key = re.sub(r"^operator\W*\(\s*\)$", cpp.CALL, name.name)
        if key == cpp.CALL and (real := re.fullmatch(rf"{OBJECTIVE}\s*<\s*(\w+)\s*>", name.space)):
            body = block(field(node, "body"), self._comments)
            return cpp.Function(OBJECTIVE, "", [real[1]], cpp.Name(real[1]), [], body, span=span_of(node))
        if owner:
            type_names = [*self._structs[owner][0].type_names, *type_names]
        elif name.owner and name.owner.name in self._structs:  # a method that is defined outside its struct
            owner = name.owner.name
        is_operator = key.startswith("operator") and not key.isidentifier() and key != cpp.CALL
        if is_operator or (name.types and key != owner) or (_is_template(node) and not type_names):
            what = "an overloaded operator" if is_operator else "a specialised template"
            return cpp.Line([cpp.Unsupported(f"{what} is not translated")], span=span_of(node))
        is_whole = optional(node, "body") and (optional(node, "type") or key == owner)
        if not is_whole or (name.space and not owner):
            return cpp.Omitted(" ".join(name.span.text.split()), "", span=span_of(node))
        result: cpp.Type = name_of(optional(node, "type") or field(declarator, "declarator"))
        if declarator != field(node, "declarator"):
            result = cpp.Unsupported(f"`{key}` returns a pointer or a reference, which is not translated")
        declared = [part for part in parts_of(field(declarator, "parameters")) if text_of(part) != "void"]
        parameters = [variable(part, optional(part, "declarator")) for part in declared]
        for parameter in parameters:
            parameter.scope_end = node.end_byte
        body = block(field(node, "body"), self._comments)
        function = cpp.Function(
            key, namespace, type_names, result, parameters, body, owner, span=span_of(node)
        )
        return self._with_object(function, node) if owner else function

    def struct(self, node: Syntax) -> list[cpp.Item]:
        name = name_of(field(node, "name"))
        try:
            if name.name in self._structs:
                raise Refusal(f"there are two structs named `{name.name}`. Rename one")
            members = list(_members(field(node, "body")))
            struct = _struct(node, name, members)
        except Refusal as refusal:
            return [cpp.Omitted(name.name, str(refusal), span=span_of(node))]
        methods = [member for member in members if _is_method(member)]
        self._structs[name.name] = struct, {text_of(field(_declarator(x), "declarator")) for x in methods}
        items: list[cpp.Item] = []
        for member in members:
            remarks = self._comments.before(member.start_byte)
            if optional(member, "body") and _is_method(member) and not _is_singletons(member, name.name):
                items += [*remarks, self.function(member, "", name.name)]
            self._comments.beside(member)
        return [struct, *items]

    def _with_object(self, function: cpp.Function, node: Syntax) -> cpp.Function:
        struct, methods = self._structs[function.owner]
        types: list[cpp.Type] = [*map(cpp.Name, function.type_names[: len(struct.type_names)])]
        kind, start, end = cpp.Name(struct.name, types), span_of(_declarator(node)), node.end_byte
        itself = cpp.Variable(kind, cpp.SELF, None, end, is_reference=True, span=start)
        if not function.is_constructor:
            _name_object(function, methods | {x.name for x in struct.fields})
            return replace(function, parameters=[itself, *function.parameters])
        function.body.statements[:0] = _initializers(node, struct)
        _name_object(function, methods - {struct.name} | {x.name for x in struct.fields})
        itself.is_reference, itself.initial = False, cpp.Call(cpp.Name(cpp.BLANK, [kind]), [])
        last = cpp.Span(end - 1, end, node.end_point[0])
        statements = function.body.statements
        statements[:] = [cpp.Line([itself], span=start), *statements, cpp.Line([cpp.Return(None)], span=last)]
        for part in function.walk():
            if isinstance(part, cpp.Return):
                part.value = _self(last)
        return replace(function, result=kind)


def _is_template(node: Syntax) -> bool:
    return node.parent.type == "template_declaration"


def _type_names(node: Syntax) -> list[str]:
    names: list[str] = []
    while _is_template(node):
        node = node.parent
        given = [
            part
            for part in parts_of(field(node, "parameters"))
            if "type_parameter" in part.type or "template_template" in part.type
        ]
        given = [parts_of(part)[-1] if "template_template" in part.type else part for part in given]
        names[:0] = [text_of(x) for part in given for x in parts_of(part)[:1]]
    return names


def _declarator(node: Syntax) -> Syntax:
    found = (part for part in walk(field(node, "declarator")) if part.type == "function_declarator")
    return next(found, None)


def _is_method(node: Syntax) -> bool:
    return bool(optional(node, "declarator") and node.type != "type_definition" and _declarator(node))


def _members(parent: Syntax) -> Iterator[Syntax]:
    for node in parts_of(parent):
        if node.type == "template_declaration":
            yield from _members(node)
        elif node.type not in ("template_parameter_list", "access_specifier"):
            yield node


def _is_singletons(member: Syntax, struct: str) -> bool:
    """A static pointer to an object of the struct itself, or the method that gives that."""
    return bool(re.match(rf"static\s+{struct}\s*(<[^>]*>)?\s*\*\s*\w+\s*(;|\(\s*\))", text_of(member)))


def _struct(node: Syntax, name: cpp.Name, members: list[Syntax]) -> cpp.Struct:
    clauses = [part for part in parts_of(node) if part.type == "base_class_clause"]
    bases = [name_of(x) for part in clauses for x in parts_of(part) if x.type != "access_specifier"]
    struct = cpp.Struct(name.name, _type_names(node), bases[0] if bases else None, [], [], span=span_of(node))
    for member in members:
        words = {text_of(part) for part in member.children}
        if _is_singletons(member, name.name):
            struct.accessor = (
                text_of(field(_declarator(member), "declarator")) if _is_method(member) else struct.accessor
            )
            continue
        if words & {"static", "virtual"}:
            raise Refusal(f"`{name.name}` has a static or virtual member, which is not translated")
        if member.type in ("type_definition", "alias_declaration"):
            struct.aliases += [x for x in line(member).actions if isinstance(x, cpp.Alias)]
        elif member.type == "field_declaration" and not _is_method(member):
            struct.fields += [variable(member, x) for x in member.children_by_field_name("declarator")]
        elif (body := optional(member, "body")) and parts_of(body) and text_of(member).startswith("~"):
            raise Refusal(f"the destructor of `{name.name}` is not translated")
    if name.types or len(bases) > 1 or (bases and struct.fields):
        raise Refusal(f"`{name.name}` is specialised or inherits, which is not translated")
    return struct


def _self(span: cpp.Span) -> cpp.Name:
    return cpp.Name(cpp.SELF, span=span._replace(text=cpp.SELF))


def _initializers(node: Syntax, struct: cpp.Struct) -> list[cpp.Statement]:
    """`: x(a), y(b)` as assignments."""
    lists = [part for part in parts_of(node) if part.type == "field_initializer_list"]
    fields, lines = {x.name: x for x in struct.fields}, []
    for part in (x for each in lists for x in parts_of(each)):
        key, span, given = text_of(parts_of(part)[0]), span_of(part), parts_of(part)[-1]
        action: cpp.Action = cpp.Unsupported(f"`{key}` is not a field, so this is not translated")
        if key in fields:
            arguments = expressions(given)
            if given.type == "initializer_list":
                arguments = [cpp.Operation("{}", arguments)]
            made = cpp.Call(fields[key].type, arguments, span=span)
            target, binds = cpp.Member(_self(span), key, [], span=span), fields[key].is_output
            action = cpp.Assignment(target, None, arguments[0] if binds else made, binds=binds, span=span)
        lines.append((key, cpp.Line([action], span=span)))
    # They run in the order of the fields, which matters only if one reads another.
    given_names = {text_of(x) for x in walk(_declarator(node)) if x.type == "identifier"}
    is_linked = any((set(fields) - given_names) & set(x.names()) for _, x in lines)
    if is_linked and [key for key, _ in lines] != [key for key in fields if key in dict(lines)]:
        return [cpp.Line([cpp.Unsupported("list these in the order of the fields")], span=span_of(lists[0]))]
    return [x for _, x in lines]


def _name_object(function: cpp.Function, members: set[str]) -> None:
    """Writes `self.x` for each member `x` that no variable hides, and `self` for `this`."""
    variables = [node for node in function.walk() if isinstance(node, cpp.Variable)]

    def named(part: object) -> object:
        if isinstance(part, list):
            return [*map(named, part)]
        if not isinstance(part, cpp.Name) or part.is_qualified:
            return part
        if any(x.name == part.name and x.span.start <= part.span.start < x.scope_end for x in variables):
            return part
        if part.name in members:
            return cpp.Member(_self(part.span), part.name, part.types, span=part.span)
        return _self(part.span) if part.name == "this" else part

    for node in list(function.body.walk()):
        if not isinstance(node, cpp.Name):
            vars(node).update(
                {key: named(x) for key, x in vars(node).items() if key not in ("type", "types")}
            )
