"""The table names real functions with their real keywords, and the reference page is up to date."""

import inspect
import pkgutil
from pathlib import Path

import pytest

from tmbpy.compiler.dsl import index, reference

ROWS = [row for row in index.rows() if not (row.is_member or row.name.startswith("internal."))]


def test_every_row_is_found_by_identity():
    functions = {row.name: pkgutil.resolve_name(row.name) for row in ROWS}
    assert [name for name, function in functions.items() if index.find_row(function) is None] == []


def test_no_name_has_two_rows():
    names = [row.name for row in index.rows()]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_positional_arguments_are_in_the_real_order(row):
    try:
        real = list(inspect.signature(pkgutil.resolve_name(row.name)).parameters.values())
    except ValueError:
        return  # some built-in functions do not tell
    for position, ours in enumerate(row.signature.parameters.values()):
        places = [k for k, p in enumerate(real) if p.name == ours.name and p.kind is p.POSITIONAL_OR_KEYWORD]
        if ours.kind is ours.POSITIONAL_OR_KEYWORD:
            assert places in ([], [position]), ours.name


def test_the_reference_page_is_current():
    assert (Path(__file__).parents[2] / "docs" / "library.md").read_text() == reference.page()
