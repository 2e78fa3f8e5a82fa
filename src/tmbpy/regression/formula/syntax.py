"""Reads the expressions of R's formulas into trees, and writes them as R does. Nothing here runs any text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tmbpy.errors import model_error
from tmbpy.rds.numerals import as_character

# From the loosest to the tightest. "%" stands for every %operator%.
_LEVELS = ["~", "| ||", "& &&", "!", "== != < <= > >=", "+ -", "* /", "%", ":", "sign", "^"]
_STRENGTH = {operator: strength for strength, level in enumerate(_LEVELS) for operator in level.split()}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_WORDS = {"TRUE": True, "FALSE": False, "True": True, "False": False, "NA": None}

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?|(?P<name>{_NAME}(?:::{_NAME})?)
    |`(?P<quoted>[^`]+)`|(?P<text>"[^"]*"|'[^']*')|(?P<symbol>%[^%]*%|\*\*|\|\||&&|[=!<>]=|\S))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Name:
    text: str

    def __str__(self) -> str:
        return self.text if re.fullmatch(_NAME, self.text) else f"`{self.text}`"


@dataclass(frozen=True)
class Constant:
    #: None is R's NA.
    value: float | bool | str | None

    def __str__(self) -> str:
        if isinstance(self.value, float):
            return as_character(self.value)
        if isinstance(self.value, str):
            return f'"{self.value}"'
        return "NA" if self.value is None else str(self.value).upper()


@dataclass(frozen=True)
class Operation:
    """An operator with one or two operands. Parentheses are the operator "("."""

    operator: str
    operands: tuple[Node, ...]

    def __str__(self) -> str:
        if len(self.operands) == 1:
            return f"{self.operator}{self.operands[0]}{')' * (self.operator == '(')}"
        between = self.operator if self.operator in _UNSPACED else f" {self.operator} "
        return between.join(map(str, self.operands))


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()

    def __str__(self) -> str:
        given = [*map(str, self.arguments), *(f"{name} = {value}" for name, value in self.keywords)]
        return f"{self.function}({', '.join(given)})"


Node = Name | Constant | Operation | Call


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Operation):
            pending += reversed(node.operands)
        elif isinstance(node, Call):
            pending += reversed([*node.arguments, *(value for _, value in node.keywords)])


def names_in(nodes: Iterable[Node]) -> set[str]:
    return {part.text for node in nodes for part in walk(node) if isinstance(part, Name)}


def parse(text: str) -> Node:
    parser = _Parser(unicodedata.normalize("NFC", text))
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self.tokens = list(_TOKEN.finditer(text))

    def symbol(self, ahead: int = 0) -> str | None:
        """The operator or bracket that comes next, "" at the end, and otherwise None."""
        if self.position + ahead >= len(self.tokens):
            return ""
        symbol = self.tokens[self.position + ahead]["symbol"]
        return "^" if symbol == "**" else symbol

    def accept(self, symbol: str) -> bool:
        found = self.symbol() == symbol
        self.position += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected()

    def unexpected(self) -> Exception:
        if self.symbol() == "":
            return model_error(ValueError, f"The formula ends too soon: {self.text}")
        rest = self.text[self.tokens[self.position].start() :].strip()
        hint = " Put a name with spaces or symbols in `backticks`." * (self.symbol() not in {*_STRENGTH, ")"})
        return model_error(ValueError, f"The formula {self.text!r} cannot be read from {rest!r} on.{hint}")

    def expression(self, weakest: int = 0) -> Node:
        left = self.operand()
        while (operator := self.symbol()) and operator != "!":
            strength = _STRENGTH.get("%" if operator[0] == "%" else operator, -1)
            if strength < weakest:
                break
            self.position += 1
            left = Operation(operator, (left, self.expression(strength + (operator != "^"))))
        return left

    def operand(self) -> Node:
        for prefix, level in (("-", "sign"), ("+", "sign"), ("!", "!"), ("~", "|")):
            if self.accept(prefix):
                return Operation(prefix, (self.expression(_STRENGTH[level]),))
        if self.accept("("):
            inside = self.expression()
            self.expect(")")
            return Operation("(", (inside,))
        if self.symbol() is not None:
            raise self.unexpected()
        token = self.tokens[self.position]
        self.position += 1
        if token["number"]:
            return Constant(float(token["number"]))
        if token["text"]:
            return Constant(token["text"][1:-1])
        if token["name"] in _WORDS:
            return Constant(_WORDS[token["name"]])
        if token["name"] and self.accept("("):
            return self.call(token["name"])
        return Name(token["name"] or token["quoted"])

    def call(self, function: str) -> Call:
        arguments: list[Node] = []
        keywords: list[tuple[str, Node]] = []
        while not self.accept(")"):
            if arguments or keywords:
                self.expect(",")
            if self.symbol(1) == "=" and (name := self.tokens[self.position]["name"]):
                self.position += 2
                keywords.append((name, self.expression()))
            else:
                arguments.append(self.expression())
        return Call(function, tuple(arguments), tuple(keywords))
