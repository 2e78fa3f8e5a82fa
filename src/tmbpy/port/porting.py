"""The stages from a template to the text of its Python model."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from tmbpy.port.analysis import find_effects
from tmbpy.port.code import Module
from tmbpy.port.printing import module_text
from tmbpy.port.refusals import Blocked, Obstacle, Obstacles, PortError, Refusal
from tmbpy.port.rewriting.branches import flatten_branches
from tmbpy.port.rewriting.tidying import drop_unread, tidy
from tmbpy.port.source.parsing import parse
from tmbpy.port.source.preprocess import Source, preprocess
from tmbpy.port.source.tree import Template
from tmbpy.port.translation.module import translate


def port_template(template: str | os.PathLike[str]) -> str:
    """The text of a Python model that means what a TMB template means.

    Raises:
        PortError: Parts of the template cannot be translated. It lists each with its file and line.
    """
    if not all(map(find_spec, ("tree_sitter", "tree_sitter_cpp", "ruff"))):
        raise ImportError("Porting needs more packages: pip install 'tmbpy[port]'")
    path = Path(template).expanduser()
    source = preprocess(path)
    try:
        tree = parse(source.text)
        module = _module(tree, re.sub(r"\W|^(?=\d)", "_", path.stem, flags=re.ASCII))
        opening = tree.opening if any(tree.opening) else [f"Ported from {path.name!r}.".replace("'", "")]
        return module_text(opening, module.body)
    except Blocked as blocked:
        raise PortError(_listing(path, source, blocked.obstacles)) from None
    except Refusal as refusal:
        raise PortError(f"{path} cannot be ported: {refusal}") from None
    except RecursionError:
        raise PortError(f"{path} is nested too deeply. Split its longest expression.") from None


def _module(tree: Template, name: str) -> Module:
    effects = find_effects(tree)
    # Templates put parameters in the place of missing data, and then the whole array seems to vary. If need
    # be, a test for NaN stays an `if`, since the language raises an error if it does meet a parameter.
    for nan_is_data in (False, True):
        obstacles = Obstacles()
        module = translate(tree, effects, name, obstacles)
        drop_unread(module, declarations=False)
        flatten_branches(module, obstacles, nan_is_data)
        if not obstacles:
            tidy(module)
            return module
    raise Blocked(obstacles)


def _listing(path: Path, source: Source, obstacles: list[Obstacle]) -> str:
    lines, folder = [f"{path} cannot be ported:"], path.absolute().parent
    for obstacle in sorted({found for found in obstacles if not found.is_consequence} or set(obstacles)):
        place = source.places[min(obstacle.row, len(source.places) - 1)]
        file = Path(place.file)
        shown = path.parent / file.relative_to(folder) if file.is_relative_to(folder) else file
        lines += [f"{shown}:{place.line}: {obstacle.reason or 'this is not translated'}", f"    {place.text}"]
    return "\n".join(filter(str.strip, lines))
