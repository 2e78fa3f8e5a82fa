"""Tables that say how they were made."""

from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

MOST_ROWS = 200


class Noted(pd.DataFrame):
    """Shows `attrs["notes"]` below it, and all its columns, which pandas would hide beside long labels."""

    def __repr__(self) -> str:
        return "\n".join([self.to_string(max_rows=MOST_ROWS), *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.attrs.get("notes", ()))
        return f"<div>{self.to_html(max_rows=MOST_ROWS)}{notes}</div>"


def noted(table: Any, notes: Iterable[str]) -> pd.DataFrame:
    result = Noted(table)
    result.attrs["notes"] = [note for note in notes if note]
    return result
