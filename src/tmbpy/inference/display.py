"""Results as a heading, some sentences and a table, for the terminal and for notebooks."""

from __future__ import annotations

from html import escape
from importlib import import_module
from textwrap import fill
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
else:

    class _Pandas:
        """pandas is slow to import, and a fit needs it only to make a table."""

        def __getattr__(self, name: str) -> object:
            return getattr(import_module("pandas"), name)

    pd = _Pandas()

MOST_ROWS, WIDTH = 60, 100  # about a screenful


class Displayed:
    def _display(self) -> tuple[list[str], pd.DataFrame]:
        """Paragraphs, of which the first is the heading, and a table."""
        raise NotImplementedError

    def __repr__(self) -> str:
        paragraphs, table = self._display()
        lines = "\n".join(paragraphs).splitlines()
        lines = [line if line.startswith(" ") else fill(line, WIDTH) for line in lines]
        if len(table):
            lines += ["", table.to_string(float_format="{:.6g}".format, max_rows=MOST_ROWS)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        (heading, *paragraphs), table = self._display()
        body = "".join(f'<p style="white-space: pre-wrap">{escape(text)}</p>' for text in paragraphs)
        rows = table.to_html(float_format="{:.6g}".format, max_rows=MOST_ROWS) if len(table) else ""
        return f"<div><p><b>{escape(heading)}</b></p>{body}{rows}</div>"
