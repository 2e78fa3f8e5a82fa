"""Writes out a translated model, with its imports, comments and layout."""

import ast
import copy
import inspect
import re
import subprocess
import sys
from textwrap import fill

from tmbpy.port import support
from tmbpy.port.code import LIBRARY, Comment, names_in, note, without_comments
from tmbpy.port.frame import free_name

# In the order of the lines. Each has its usual import, and the one for a model that uses the name itself.
IMPORTS = {
    "builtins": ("import builtins", "import builtins as {}"),
    "math": ("import math", "import math as {}"),
    "np": ("import numpy as np", "import numpy as {}"),
    "linalg": ("from scipy import linalg", "from scipy import linalg as {}"),
    "sparse": ("from scipy import sparse", "from scipy import sparse as {}"),
    "tmb": ("import tmbpy as tmb", "import tmbpy as {}"),
}
LINE_LENGTH = 100


def block_lines(block: list[ast.stmt]) -> list[str]:
    lines: list[str] = []
    for line in block:
        if not isinstance(line, Comment):
            lines += _statement_lines(line)
        elif line.text is not None:
            lines.append(f"#{line.text}")
        elif lines:
            lines.append("")
    return lines


def _indented(block: list[ast.stmt]) -> list[str]:
    return [f"    {line}" for line in block_lines(block) + ["pass"] * (not without_comments(block))]


def _statement_lines(line: ast.stmt, prefix: str = "") -> list[str]:
    remarks, rest = note(line).trailing, []
    if isinstance(line, ast.If | ast.For | ast.While | ast.FunctionDef):
        header = copy.copy(line)
        vars(header).update(body=[ast.Pass()], orelse=[])
        *above, first, _ = ast.unparse(ast.fix_missing_locations(header)).strip().split("\n")
        rest, otherwise = _indented(line.body), getattr(line, "orelse", [])
        code = [part for part in otherwise if not isinstance(part, Comment) or part.text is not None]
        if isinstance(line, ast.If) and len(code) == 1 and isinstance(code[0], ast.If):
            rest += _statement_lines(code[0], "el")
        elif code:
            rest += ["else:", *_indented(otherwise)]
    else:
        above, first = [], ast.unparse(ast.fix_missing_locations(line))
        if isinstance(line, ast.Return) and isinstance(line.value, ast.Tuple):
            first = f"return {first.removeprefix('return ')[1:-1]}"
    # A comment that would push the code onto several lines goes above it.
    if len(remarks) == 1 and len(first) + len(remarks[0]) < LINE_LENGTH - 16:
        return [*above, f"{prefix}{first}  # {remarks[0].strip()}", *rest]
    return [*(f"#{remark}" for remark in remarks), *above, prefix + first, *rest]


def module_text(opening: list[str], body: list[ast.stmt]) -> str:
    imports, definitions = _spell_library(body)
    summary = (
        inspect.cleandoc(
            "\n".join(["", *(fill(line, LINE_LENGTH - 6, break_long_words=False) for line in opening)])
        )
        .replace("\\", "\\\\")
        .replace('"""', '\\"\\"\\"')
    )
    ending = "\n" if "\n" in summary else " " * summary.endswith('"')
    return _formatted(
        "\n".join([f'"""{summary}{ending}"""', "", imports, "", "", *definitions, *block_lines(body), ""])
    )


def _spell_library(body: list[ast.stmt]) -> tuple[str, list[str]]:
    """Names each module, builtin and supporting function so that no variable hides it."""
    nodes = [node for line in body for node in ast.walk(line)]
    own = names_in(*body) | {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    definitions: dict[str, str] = {}
    for node in nodes:
        if (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and ast.unparse(node.func.value) == f"{LIBRARY}support"
        ):
            name = node.func.attr
            node.func = ast.Name(free_name(name, own), ast.Load())
            definitions[name] = inspect.getsource(getattr(support, name)).replace(name, node.func.id, 1)
    imports = {
        name: {name}
        for name in IMPORTS
        if any(re.search(rf"\b{name}\.", text) for text in definitions.values())
    }
    for node in [node for line in body for node in ast.walk(line)]:
        if isinstance(node, ast.Name) and node.id.startswith(LIBRARY):
            node.id = name = node.id.removeprefix(LIBRARY)
            module = name if name in IMPORTS else "builtins" if name in own else None
            if module:
                spelling = free_name(module, own) if module in own else module
                imports.setdefault(module, set()).add(spelling)
                node.id = spelling if module == name else f"{spelling}.{name}"
    lines = []
    for module, (usual, renamed) in IMPORTS.items():
        lines += [""] * (module in ("np", "tmb"))
        lines += [
            usual if name == module else renamed.format(name) for name in sorted(imports.get(module, ()))
        ]
    merged = "\n".join(lines).replace("linalg\nfrom scipy import", "linalg,")
    return merged, list(definitions.values())


def _formatted(text: str) -> str:
    command = [
        sys.executable,
        "-P",  # a model in the working folder may have the name of a module
        "-m",
        "ruff",
        "format",
        "--isolated",
        "--no-cache",
        f"--line-length={LINE_LENGTH}",
        "-",
    ]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True).stdout
