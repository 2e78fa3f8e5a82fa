"""Finds rows of the table, by name or by the identity of a function, so that any style of import will do."""

import sys
from collections import defaultdict
from collections.abc import Hashable
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tmbpy import _core
from tmbpy.compiler.dsl import library
from tmbpy.compiler.dsl.table import WRITTEN, Row
from tmbpy.functions.prebuilt import Prebuilt


@cache
def rows() -> list[Row]:
    """All of them. The library is loaded here, so that `import tmbpy` need not wait for it."""
    for file in sorted(Path(library.__file__).parent.glob("[!_.]*.py")):
        import_module(f"{library.__name__}.{file.stem}")
    return [*(Row(*row) for row in _core.language_rows()), *WRITTEN]


@cache
def row(name: str) -> Row:
    return next(row for row in rows() if row.name == name)


@cache
def members() -> dict[str, list[Row]]:
    """The methods and attributes of every owner, by their own name."""
    found = defaultdict(list)
    for row in rows():
        if row.is_member:
            found[row.name.partition(".")[2]].append(row)
    return dict(found)


def find_row(function: object) -> Row | None:
    if isinstance(function, Prebuilt):
        return row(function.name)
    if not callable(function) or not isinstance(function, Hashable):
        return None
    return _rows_by_function(len(sys.modules), next(reversed(sys.modules))).get(function)


@lru_cache(maxsize=1)
def _rows_by_function(modules: int, last_module: str) -> dict[object, Row]:
    """A module that nobody has imported cannot have supplied a function, so this imports none.

    The arguments only tell when to look again.
    """
    found: dict[object, Row] = {}
    for row in rows():
        root, *path = row.name.split(".")
        item: object = None if row.is_member else sys.modules.get(root)
        for name in path:
            is_lazy = isinstance(item, ModuleType) and root != "tmbpy"
            item = vars(item).get(name) if is_lazy else getattr(item, name, None)
        if item is not None:
            found.setdefault(item, row)
    return found
