"""Translates expressions, and finds the type of each."""

import ast
import math
import re
from abc import ABC, abstractmethod

from tmbpy.port import members, operators
from tmbpy.port.code import constant, py
from tmbpy.port.conversions import converted, integer, real, truth
from tmbpy.port.frame import Frame
from tmbpy.port.kinds import BOOL, REAL, TEXT, Kind, Value, computed, literal
from tmbpy.port.library import CONSTANTS
from tmbpy.port.refusals import Refusal, refused_syntax
from tmbpy.port.syntax import Node, split_name


class Expressions(Frame, ABC):
    @abstractmethod
    def call(self, node: Node) -> Value: ...

    @abstractmethod
    def assignment(self, node: Node) -> list[ast.stmt]: ...

    def value(self, node: Node) -> Value:
        return members.extents(self.expression(node))

    def expression(self, node: Node) -> Value:
        node = node.bare()
        match node.kind:
            case "number_literal":
                return _number(node.text)
            case "true" | "false":
                return literal(node.kind == "true")
            case "string_literal" | "concatenated_string":
                return Value(ast.Constant(text_of(node)), TEXT)
            case "identifier" | "qualified_identifier":
                return self._named(node)
            case "unary_expression":
                return operators.unary(node.operator, self.value(node["argument"]))
            case "binary_expression":
                return self._binary(node)
            case "conditional_expression":
                return self._choice(node)
            case "cast_expression":
                return cast(self.value(node["value"]), self.type_of(node["type"]))
            case "subscript_expression":
                indices = [self.value(part) for part in node["indices"].children]
                return members.element(self.expression(node["argument"]), indices)
            case "field_expression" if re.sub(r"\s", "", node.text) == "this->do_simulate":
                return computed("tmb.simulating()", BOOL)
            case "field_expression":
                return self.find(node.text) or members.attribute(
                    self.expression(node["argument"]), node["field"].text
                )
            case "call_expression":
                return self.call(node)
            case "assignment_expression" | "update_expression":
                return self._with_effect(node)
        raise refused_syntax(node.kind)

    def condition(self, node: Node) -> ast.expr:
        value = self.value(node)
        return value.code if value.kind.is_whole else truth(value).code

    def _named(self, node: Node) -> Value:
        space, spelling, _ = split_name(node)
        scopes = self.module.scope.variables if space in ("", *self.module.namespaces) else {}
        if found := (self.find(spelling) if node.kind == "identifier" else scopes.get(spelling)):
            return found
        if spelling in ("SIMULATE", "do_simulate"):
            return computed("tmb.simulating()", BOOL)
        if spelling in CONSTANTS:
            return computed(*CONSTANTS[spelling])
        if space.startswith("isDouble"):
            raise Refusal("`isDouble` is not translated. Remove the test, or use SIMULATE")
        raise Refusal(f"`{node.text}` is not a variable or a constant that is translated")

    def _binary(self, node: Node) -> Value:
        if re.fullmatch(
            r"isDouble<\w+>::value\s*&&\s*(this->)?do_simulate", node.text
        ):  # SIMULATE, spelled out
            return self.value(node["right"])
        left = self.value(node["left"])
        if node.operator not in ("&&", "||"):
            return operators.binary(node.operator, left, self.value(node["right"]))
        with self.conditionally():
            return operators.binary(node.operator, left, self.value(node["right"]))

    def _choice(self, node: Node) -> Value:
        test = self.condition(node["condition"])
        with self.conditionally():
            first, second = self.value(node["consequence"]), self.value(node["alternative"])
        if first.kind.is_scalar and second.kind.is_scalar:
            if first.kind.is_unsigned != second.kind.is_unsigned:
                raise Refusal("an unsigned integer may wrap around here. Use `int`")
            if first.kind != second.kind or first.kind == REAL:
                convert = real if REAL in (first.kind, second.kind) else integer
                first, second = convert(first), convert(second)
            is_natural = first.is_natural and second.is_natural
            return computed("{1} if {0} else {2}", first.kind, test, first, second, is_natural=is_natural)
        raise Refusal("`?:` is translated only between numbers. Use `if`")

    def _with_effect(self, node: Node) -> Value:
        target = node.get("left") or node["argument"]
        self.require_single_effect(target)
        if any(self.effects.within(part) for part in target.children):
            raise Refusal("this changes two things at once. Give each change its own statement")
        is_postfix = node.kind == "update_expression" and node["operator"].start > target.start
        lines = self.assignment(node)
        (self.after if is_postfix else self.before).extend(lines)
        return self.value(target).but(is_assignable=False)


def cast(value: Value, kind: Kind) -> Value:
    if kind == REAL and value.kind.is_scalar and value.kind != BOOL and constant(value.code) is not None:
        return Value(value.code, REAL)  # Python's arithmetic needs no 2.0
    return converted(value, kind).but(kind=kind, is_assignable=False)


def _number(text: str) -> Value:
    sign, digits = (text[0], text[1:]) if text[0] in "+-" else ("+", text)
    digits = digits.replace("'", "").lower()
    if re.fullmatch(r"(0|[1-9]\d*|0x[\da-f]+)l*", digits):
        value = literal(int(digits.rstrip("l"), 0))
    elif re.fullmatch(r"0[0-7]+", digits):
        value = literal(int(digits, 8))
    elif re.fullmatch(r"(\d+\.\d*|\.\d+|\d+(?=e))(e[+-]?\d+)?l?", digits):
        digits = digits.rstrip("l")
        value = literal(float(digits)) if math.isfinite(float(digits)) else Value(py("np.inf"), REAL)
    else:
        raise Refusal(f"the number {text} is not a plain `int` or `double`")
    return operators.unary(sign, value)


def text_of(node: Node) -> str:
    if node.kind == "concatenated_string":
        return "".join(map(text_of, node.children))
    if node.kind != "string_literal" or not node.text.startswith('"'):
        raise Refusal("only plain text in quotes is translated here")
    escapes = {"n": "\n", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
    if unknown := set(re.findall(r"\\(.)", node.text)) - set(escapes):
        raise Refusal(f"the escape \\{min(unknown)} is not translated")
    return re.sub(r"\\(.)", lambda match: escapes[match[1]], node.text[1:-1])
