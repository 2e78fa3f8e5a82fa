"""Writes what the table says into the manual, and into the stub that editors and type checkers read.

Run `python -m tmbpy.functions.reference` at the top of the repository.
"""

import inspect
import re
from pathlib import Path

from tmbpy import functions
from tmbpy.functions.table import ENTRIES, IN_TMB, ROWS, Entry, Kind, Support, numbers

STUB_OPENING = """\
# `python -m tmbpy.functions.reference` writes this file from the table.
# ruff: noqa
# fmt: off
from numpy.typing import ArrayLike
from tmbpy.functions.table import Seed, Size, Values
"""


def stub() -> str:
    lines = [STUB_OPENING, f"__all__ = {functions.__all__}"]
    for name in functions.__all__:
        function = getattr(functions, name)
        signature = str(inspect.signature(function)).replace("'", "")
        lines.append(f'def {name}{signature}: "{function.__doc__}"')
    return "\n".join(lines) + "\n"


def _distribution(density: Entry) -> list[str]:
    family, description = density.family, density.description
    parameters = [p.name if p.default is p.empty else f"{p.name}={p.default:g}" for p in numbers(density)[1:]]
    if density.takes_rate:
        parameters[-1:] = ["scale=", "rate="]
    ours, tmbs = (" ".join(prefix for prefix in "dpqr" if prefix + family in has) for has in (ROWS, IN_TMB))
    scipy = density.scipy_name and f"`{density.scipy_name}`"
    return [
        f"`{family}`",
        ours,
        f"`{', '.join(parameters)}`",
        tmbs,
        scipy,
        description[0].upper() + description[1:],
    ]


def manual(page: str) -> str:
    """The page with new rows in three of its tables, which are known by their first heading."""
    tables: dict[str, list[list[str]]] = {"Continuous": [], "Discrete": [], "Function": []}
    for name in ROWS:
        entry = ENTRIES[name]
        if entry.kind is Kind.density:
            tables["Discrete" if entry.support is Support.counts else "Continuous"].append(
                _distribution(entry)
            )
        elif entry.kind is Kind.special:
            tables["Function"].append(
                [f"`{name}{entry.parameters}`", "yes" * (name in IN_TMB), entry.description]
            )
    for heading, rows in tables.items():
        [old] = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
        page = page.replace(old, "".join(f"| {' | '.join(cells)} |\n" for cells in rows))
    return page


def files(root: Path) -> dict[Path, str]:
    page = root / "docs/distributions.md"
    return {page: manual(page.read_text("utf-8")), root / "src/tmbpy/functions/__init__.pyi": stub()}


if __name__ == "__main__":
    for path, text in files(Path()).items():
        path.write_text(text, "utf-8")
