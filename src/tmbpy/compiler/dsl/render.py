"""Lays out a translation as C++."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tmbpy import _core
from tmbpy.compiler.cache import find_compiler
from tmbpy.compiler.cache.store import find_entry, intact, publish, scratch_folder, uses_cache
from tmbpy.compiler.dsl.code import Translation

if TYPE_CHECKING:
    from jinja2 import Template

TEMPLATES = Path(_core.__file__).parent / "templates"


def render(translation: Translation) -> str:
    return _template().render(unit=translation)


@uses_cache
def render_once(translation: Translation) -> str:
    """Through the build cache, since loading Jinja takes far longer than all else in a warm start."""
    entry = find_entry(translation.name, find_compiler(), translation, _template_texts())
    if kept := intact(entry, ".cpp"):
        return kept.read_text("utf-8")
    text = render(translation)
    with scratch_folder() as scratch:
        (scratch / "model.cpp").write_text(text, "utf-8")
        publish(scratch / "model.cpp", entry)
    return text


@cache
def _template_texts() -> list[bytes]:
    return [path.read_bytes() for path in sorted(TEMPLATES.glob("*.cpp.j2"))]


@cache
def _template() -> "Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("model.cpp.j2")
