"""Carries a template's comments and blank lines over to the statements that they stand beside."""

import ast
import re
from textwrap import dedent

from tmbpy.port.code import comment
from tmbpy.port.syntax import Node


def lines_of(node: Node) -> list[str]:
    """The text of a comment, without its marks."""
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in node.text.expandtabs(4))
    if text.startswith("//"):
        lines = text.lstrip("/").removeprefix("!").split("\n")
    else:
        first, *rest = re.sub(r"^/\*+!?|\*+/$", "", text).split("\n")
        if all(line.lstrip().startswith("*") for line in rest if line.strip()):
            rest = [line.lstrip()[1:] for line in rest]
        lines = "\n".join([first.strip(), dedent("\n".join(rest))]).strip("\n").split("\n")
    return [line.rstrip() if line.startswith(" ") or not line else f" {line.rstrip()}" for line in lines]


class Commentary:
    """The comments within a node, each handed out once."""

    def __init__(self, comments: list[Node], within: Node) -> None:
        self._waiting = [node for node in comments if within.start <= node.start < within.end]

    def take(self, position: int) -> list[Node]:
        count = sum(node.start < position for node in self._waiting)
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    def before(self, position: int) -> list[ast.stmt]:
        return [
            line
            for node in self.take(position)
            for line in (*blank_before(node), *map(comment, lines_of(node)))
        ]

    def beside(self, node: Node) -> list[str]:
        """Those inside a node, and at the end of its line."""
        taken, end = self.take(node.end), node.end
        while self._waiting and not node.content[end : self._waiting[0].start].strip(b" \t;{})"):
            taken.append(self._waiting.pop(0))
            end = taken[-1].end
        return [line for part in taken for line in lines_of(part) if line]


def blank_before(node: Node) -> list[ast.stmt]:
    preceding = node.content[max(node.start - 400, 0) : node.start]
    return [comment(None)] if preceding[len(preceding.rstrip()) :].count(b"\n") > 1 else []
