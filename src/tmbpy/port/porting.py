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
from tmbpy.port.rewriting.dependence import LENIENCIES
from tmbpy.port.rewriting.tidying import drop_unread, tidy
from tmbpy.port.source.parsing import parse
from tmbpy.port.source.preprocess import Source, preprocess
from tmbpy.port.source.tree import Template
from tmbpy.port.translation.module import translate


def port_template(template: str | os.PathLike[str], function: str | None = None) -> str:
    """The text of a Python model that means what a TMB template means.

    Args:
        template: Its path.
        function: Where the template holds several models as functions that take `this`, the one to port.

    Raises:
        PortError: Parts of the template cannot be translated. It lists each with its file and line.
    """
    if not all(map(find_spec, ("tree_sitter", "tree_sitter_cpp", "ruff"))):
        raise ImportError("Porting needs more packages: pip install 'tmbpy[port]'")
    path = Path(template).expanduser()
    source = preprocess(path)
    try:
        tree = parse(source.text, function)
        module = _module(tree, re.sub(r"\W|^(?=\d)", "_", function or path.stem, flags=re.ASCII))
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
    for leniency in LENIENCIES:
        obstacles = Obstacles()
        module = translate(tree, effects, name, obstacles)
        is_hopeless = bool(obstacles)
        drop_unread(module, declarations=False)
        flatten_branches(module, obstacles, LENIENCIES[-1] if is_hopeless else leniency)
        if not obstacles:
            tidy(module)
            return module
        if is_hopeless:
            break
    raise Blocked(obstacles)


def _listing(path: Path, source: Source, obstacles: list[Obstacle]) -> str:
    lines, folder = [f"{path} cannot be ported:"], path.absolute().parent
    for obstacle in sorted({found for found in obstacles if not found.is_consequence} or set(obstacles)):
        place = source.places[min(obstacle.row, len(source.places) - 1)]
        file = Path(place.file)
        shown = path.parent / file.relative_to(folder) if file.is_relative_to(folder) else file
        lines += [f"{shown}:{place.line}: {obstacle.reason or 'this is not translated'}", f"    {place.text}"]
    return "\n".join(filter(str.strip, lines))
