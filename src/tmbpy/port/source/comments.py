"""Hands out a template's comments and blank lines to the statements that they stand beside."""

import re
from bisect import bisect_left
from collections import deque
from textwrap import dedent

from tmbpy.port.source.grammar import Syntax, text_of, walk
from tmbpy.port.source.tree import Remarks


class Comments:
    """Each is handed out once, in the order of the text."""

    def __init__(self, root: Syntax, content: bytes) -> None:
        self._content = content
        self._waiting = deque(node for node in walk(root) if node.type == "comment")

    def opening(self) -> list[str]:
        """Those at the very top, up to a blank line."""
        lines, end = [], 0
        while self._waiting and not (gap := self._gap(end)).strip() and not (end and gap.count(b"\n") > 1):
            end = self._waiting[0].end_byte
            lines += _lines_of(self._waiting.popleft())
        return lines

    def before(self, position: int) -> list[Remarks]:
        return [Remarks(_lines_of(node), self._follows_blank(node)) for node in self._take(position)]

    def above(self, node: Syntax) -> list[Remarks]:
        return [*self.before(node.start_byte), Remarks([], self._follows_blank(node))]

    def beside(self, node: Syntax) -> list[str]:
        """Those inside a node, and at the end of its line."""
        taken, end = self._take(node.end_byte), node.end_byte
        while self._waiting and not self._gap(end).strip(b" \t;{})"):
            taken.append(self._waiting.popleft())
            end = taken[-1].end_byte
        return [line for part in taken for line in _lines_of(part) if line]

    def _take(self, position: int) -> list[Syntax]:
        count = bisect_left(self._waiting, position, key=lambda node: node.start_byte)
        return [self._waiting.popleft() for _ in range(count)]

    def _gap(self, start: int) -> bytes:
        return self._content[start : self._waiting[0].start_byte]

    def _follows_blank(self, node: Syntax) -> bool:
        preceding = self._content[: node.start_byte]
        return preceding.count(b"\n", len(preceding.rstrip())) > 1


def _lines_of(node: Syntax) -> list[str]:
    """The text of a comment, without its marks."""
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in text_of(node).expandtabs(4))
    if text.startswith("//"):
        lines = text.lstrip("/").removeprefix("!").split("\n")
    else:
        first, *rest = re.sub(r"^/\*+!?|\*+/$", "", text).split("\n")
        if all(line.lstrip().startswith("*") for line in rest if line.strip()):
            rest = [line.lstrip()[1:] for line in rest]
        lines = "\n".join([first.strip(), dedent("\n".join(rest))]).strip("\n").split("\n")
    return [line.rstrip() if line.startswith(" ") or not line else f" {line.rstrip()}" for line in lines]
