"""Lays out a unit as C++."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from tmbpy import _core
from tmbpy.compiler.cache.store import built, find_entry, uses_cache
from tmbpy.compiler.cache.toolchain import find_compiler
from tmbpy.compiler.dsl.code import Unit

TEMPLATE = Path(_core.__file__).parent / "templates" / "model.cpp.j2"
#: Enough for the models that one program goes back and forth between.
UNITS_KEPT = 32


def render(unit: Unit) -> str:
    return _template().render(unit=unit)


@lru_cache(UNITS_KEPT)
@uses_cache
def render_once(unit: Unit) -> str:
    """Through the build cache, since loading Jinja takes far longer than all else in a warm start."""
    entry = find_entry(unit.name, find_compiler(), unit, TEMPLATE.read_bytes())
    return built(entry, ".cpp", lambda file: file.write_text(render(unit), "utf-8")).read_text("utf-8")


@cache
def _template() -> Any:
    from jinja2 import StrictUndefined, Template

    text = TEMPLATE.read_text("utf-8")
    return Template(text, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
