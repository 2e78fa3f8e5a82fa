"""The steps from a template to the text of its Python model."""

import ast
import os
import re
from importlib.util import find_spec
from pathlib import Path

from tmbpy.port.branches import Branches
from tmbpy.port.code import called
from tmbpy.port.dependence import Dependence
from tmbpy.port.masks import Masks
from tmbpy.port.module import Module
from tmbpy.port.preprocess import Source, preprocess
from tmbpy.port.printing import module_text
from tmbpy.port.refusals import PortError, Refusal
from tmbpy.port.syntax import Tree, parse
from tmbpy.port.tidying import drop_unread, simplify, unshare_numbers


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
        tree = parse(source)
        if tree.errors:
            raise _error(path, source, [(row, "this is not C++ that can be parsed") for row in tree.errors])
        name = re.sub(r"\W|^(?=\d)", "_", path.stem, flags=re.ASCII)
        module = _translated(tree, name, nan_is_data=False)
        if module.refusals:
            # Templates put parameters in the place of missing data, and then the whole array seems to vary.
            # Such a test can stay an `if`, since the language raises an error if it does meet a parameter.
            module = _translated(tree, name, nan_is_data=True)
        if module.refusals:
            raise _error(path, source, module.refusals)
        opening, body = module.body()
        return module_text(
            opening if any(opening) else [f"Ported from {path.name!r}.".replace("'", "")], body
        )
    except RecursionError:
        raise PortError(f"{path} is nested too deeply. Split its longest expression.") from None
    except Refusal as refusal:
        raise PortError(f"{path} cannot be ported: {refusal}") from None


def _translated(tree: Tree, name: str, nan_is_data: bool) -> Module:
    module = Module(tree)
    if (model := module.translate(name)) is None:
        return module
    functions = [function for found in module.functions.values() for function in found]
    for function in functions:
        drop_unread(function.tree.body, declarations=False)
    parameters = {item.argument for item in module.inputs.values() if item.macro.startswith("PARAMETER")}
    Dependence(functions, module.refuse, nan_is_data).follow(model, parameters)
    for function in functions:
        Masks().visit(function.tree)
        function.tree.body = Branches(function, functions, module.refuse).rewrite(function.tree.body)
        simplify(function.tree.body)
        drop_unread(function.tree.body, declarations=True)
    if any(called(node) == "np.where" for function in functions for node in ast.walk(function.tree)):
        for function in functions:
            unshare_numbers(function.tree)
    return module


def _error(path: Path, source: Source, refusals: list[tuple[int, str]]) -> PortError:
    lines = [f"{path} cannot be ported:"]
    for row, reason in sorted({entry for entry in refusals if entry[1]} or set(refusals)):
        place = source.places[min(row, len(source.places) - 1)]
        file = Path(place.file)
        shown = (
            path.parent / file.relative_to(folder)
            if file.is_relative_to(folder := path.absolute().parent)
            else file
        )
        lines.append(f"{shown}:{place.line}: {reason or 'this is not translated'}")
        lines.append(f"    {place.text}".rstrip())
    return PortError("\n".join(filter(None, lines)))
