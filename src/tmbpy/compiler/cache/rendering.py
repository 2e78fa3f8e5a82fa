"""Lays out C++ through the files in `templates`, each of which shows one `unit`."""

from collections.abc import Hashable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from tmbpy import _core
from tmbpy.compiler.cache.store import built, find_entry, uses_cache

TEMPLATES = Path(_core.__file__).parent / "templates"
#: Enough for the models that one program goes back and forth between.
UNITS_KEPT = 32


def render(template: str, unit: object) -> str:
    return _template(template).render(unit=unit)


@lru_cache(UNITS_KEPT)
@uses_cache
def render_once(template: str, unit: Hashable, name: str) -> str:
    """Through the build cache, since loading Jinja takes far longer than all else in a warm start."""
    entry = find_entry(name, unit, (TEMPLATES / template).read_bytes())
    return built(entry, ".cpp", lambda file: file.write_text(render(template, unit), "utf-8")).read_text(
        "utf-8"
    )


@cache
def _template(template: str) -> Any:
    from jinja2 import StrictUndefined, Template

    text = (TEMPLATES / template).read_text("utf-8")
    return Template(text, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
