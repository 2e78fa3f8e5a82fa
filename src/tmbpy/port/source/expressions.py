"""From the syntax of an expression, or of a type, to the typed tree."""

import math
import re
from dataclasses import replace

from tmbpy.port.refusals import Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.source.grammar import Syntax, field, optional, parts_of, refused, span_of, text_of

WORDS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!="}
ESCAPES = {"n": "\n", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
SIMULATING = re.compile(r"(isDouble\s*<\s*\w+\s*>::value\s*&&\s*)?(\(?\s*\w+\s*\)?\s*->\s*)?do_simulate")


def expression(node: Syntax) -> cpp.Expression:
    while node.type in ("parenthesized_expression", "condition_clause") and len(parts_of(node)) == 1:
        node = parts_of(node)[0]
    try:
        result = _expression(node)
    except Refusal as refusal:
        result = cpp.Unsupported(str(refusal), expressions(node))
    return replace(result, span=span_of(node))


def expressions(node: Syntax) -> list[cpp.Expression]:
    return [expression(part) for part in parts_of(node)]


def _expression(node: Syntax) -> cpp.Expression:
    def part(name: str) -> cpp.Expression:
        return expression(field(node, name))

    text = text_of(node)
    operator = text_of(found) if (found := optional(node, "operator")) else ""
    if SIMULATING.fullmatch(text):
        return cpp.Name("do_simulate")
    match node.type:
        case "number_literal":
            return _number(text)
        case "true" | "false":
            return cpp.Literal(node.type == "true")
        case "string_literal" | "concatenated_string":
            return cpp.Literal(_string(node))
        case "qualified_identifier" if text.startswith("isDouble"):
            return cpp.Name("isDouble")
        case "this":
            return cpp.Name("this")
        case "pointer_expression" if text_of(field(node, "argument")) == "this":
            return cpp.Name("this")
        case "pointer_expression":
            return cpp.Operation(f"pointer{operator}", [part("argument")])
        case "compound_literal_expression":
            return cpp.Call(name_of(field(node, "type")), [part("value")])
        case "initializer_list":
            return cpp.Operation("{}", expressions(node))
        case "identifier" | "qualified_identifier" | "template_function" | "template_type" | "primitive_type":
            return name_of(node)
        case "unary_expression" | "binary_expression":
            return cpp.Operation(WORDS.get(operator, operator), expressions(node))
        case "conditional_expression":
            return cpp.Operation("?:", [part("condition"), part("consequence"), part("alternative")])
        case "cast_expression":
            return cpp.Call(cpp.Name("static_cast", [name_of(field(node, "type"))]), [part("value")])
        case "subscript_expression":
            return cpp.Call(part("argument"), expressions(field(node, "indices")))
        case "call_expression":
            return cpp.Call(part("function"), expressions(field(node, "arguments")))
        case "field_expression":
            member = name_of(field(node, "field"))
            if member.name.startswith("operator"):
                raise Refusal(f"`.{member.name}` is not translated. Write the operator itself")
            return cpp.Member(part("argument"), member.name, member.types)
        case "assignment_expression" if re.fullmatch(r"(\w+)\s*=\s*\1", text):  # as R names an argument
            return part("left")
        case "assignment_expression":
            return cpp.Assignment(part("left"), operator[:-1] or None, part("right"))
        case "update_expression":
            return cpp.Assignment(part("argument"), operator[0], cpp.Literal(1), text.endswith(operator))
    raise refused(node)


def name_of(node: Syntax) -> cpp.Name:
    """A type that is more than a name, such as `int*`, has its text for one, and so is unknown."""
    match node.type:
        case "qualified_identifier":
            inner, scope = name_of(field(node, "name")), optional(node, "scope")
            space = "::".join(filter(None, [scope and text_of(scope), inner.space]))
            owner = inner.owner or (scope and name_of(scope))
            name = replace(inner, space=space, is_qualified=True, owner=owner)
        case "dependent_name" | "dependent_type":
            name = name_of(parts_of(node)[0])
        case "type_descriptor" if not optional(node, "declarator"):
            name = name_of(field(node, "type"))
        case "template_type" | "template_function" | "template_method":
            name = cpp.Name(text_of(field(node, "name")), [*map(name_of, parts_of(field(node, "arguments")))])
        case _:
            name = cpp.Name(" ".join(text_of(node).split()))
    return replace(name, span=span_of(node))


def _number(text: str) -> cpp.Expression:
    digits = text.replace("'", "").lower().rstrip("l")
    if digits.endswith("f") and "x" not in digits:
        return cpp.Call(cpp.Name("float"), [_number(digits[:-1])])
    if re.fullmatch(r"[+-]?(0[0-7]+|0|[1-9]\d*|0x[\da-f]+)", digits):
        return cpp.Literal(int(digits, 8 if re.match(r"[+-]?0\d", digits) else 0))
    if not re.fullmatch(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=e))(e[+-]?\d+)?", digits):
        raise Refusal(f"the number {text} is not a plain `int` or `double`")
    if math.isinf(value := float(digits)):
        return cpp.Name("R_PosInf" if value > 0 else "R_NegInf")
    return cpp.Literal(value)


def _string(node: Syntax) -> str:
    if node.type == "concatenated_string":
        return "".join(map(_string, parts_of(node)))
    if not (text := text_of(node)).startswith('"'):
        raise Refusal("only plain text in quotes is translated here")
    if unknown := set(re.findall(r"\\(.)", text)) - set(ESCAPES):
        raise Refusal(f"the escape \\{min(unknown)} is not translated")
    return re.sub(r"\\(.)", lambda match: ESCAPES[match[1]], text[1:-1])
