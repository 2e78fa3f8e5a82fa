"""Writes out a translated model, with its imports, comments and layout."""

import ast
import copy
import inspect
import re
import subprocess
from textwrap import fill

from tmbpy.port import code, support
from tmbpy.port.code import Blank, Comment, Library, free_name, name, names_in, note, without_comments

LINE_LENGTH = 100
#: What a line keeps free, beside its code and its comment, for three levels of indentation and the `  # `.
MARGIN = 16
_NAMES = (key for key, item in vars(support).items() if getattr(item, "__module__", "") == support.__name__)
SUPPORTING = re.compile(rf"(?<![\w.])(?:{'|'.join(_NAMES)})(?=\()")


def module_text(opening: list[str], body: list[ast.stmt]) -> str:
    module = ast.Module(body, [])
    library = _Library(names_in(module) | {line.name for line in body if isinstance(line, ast.FunctionDef)})
    library.visit(module)
    lines = _block_lines(module.body)
    # Every import is written, and ruff keeps those in use.
    imports = [
        line if line.endswith(f" {spelling}") else f"{line} as {spelling}"
        for key, line in code.IMPORTS.items()
        for spelling in {key, library.spelling(key)}
    ]
    text = "\n".join([_docstring(opening), "", *imports, *library.definitions.values(), *lines, ""])
    sorting = "--config=lint.isort.known-first-party=['tmbpy']"
    return _ruff(_ruff(text, "check", "--fix-only", "--select=F401,I001", sorting), "format")


def _docstring(lines: list[str]) -> str:
    wrapped = (fill(line, LINE_LENGTH - len('""""""'), break_long_words=False) for line in lines)
    text = inspect.cleandoc("\n".join(["", *wrapped])).replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    ending = "\n" if "\n" in text else " " * text.endswith('"')
    return f'"""{text}{ending}"""'


class _Library(ast.NodeTransformer):
    """Names each module, builtin and supporting function so that no variable hides it."""

    def __init__(self, own: set[str]) -> None:
        self._own = own
        self.definitions: dict[str, str] = {}

    def spelling(self, key: str) -> str:
        if key not in self._own:
            return key
        return free_name(key, self._own) if key in code.IMPORTS else f"{self.spelling('builtins')}.{key}"

    def _defined(self, key: str) -> str:
        """The name of a supporting function, whose text is added after that of those it calls."""
        if key not in self.definitions:
            text = inspect.getsource(getattr(support, key))
            self.definitions[key] = ""
            text = SUPPORTING.sub(lambda found: self._defined(found[0]), text)
            del self.definitions[key]
            self.definitions[key] = text
        return free_name(key, self._own)

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Attribute(ast.Constant(Library("support")), key):
                return name(self._defined(key))
            case ast.Constant(Library(key)):
                return name(self.spelling(key))
        return self.generic_visit(node)


def _block_lines(block: list[ast.stmt]) -> list[str]:
    lines: list[str] = []
    for line in block:
        if isinstance(line, Blank):
            lines += [""] if lines else []
        else:
            lines += [f"#{line.text}"] if isinstance(line, Comment) else _statement_lines(line)
    return lines


def _indented(block: list[ast.stmt]) -> list[str]:
    return [f"    {line}" for line in _block_lines(block) + ["pass"] * (not without_comments(block))]


def _statement_lines(line: ast.stmt, prefix: str = "") -> list[str]:
    remarks, rest = note(line).trailing, []
    if isinstance(line, ast.If | ast.For | ast.While | ast.FunctionDef):
        header = copy.copy(line)
        vars(header).update(body=[ast.Pass()], orelse=[])
        *above, first, _ = ast.unparse(header).strip().split("\n")
        rest, otherwise = _indented(line.body), getattr(line, "orelse", [])
        written = [part for part in otherwise if not isinstance(part, Blank)]
        if isinstance(line, ast.If) and len(written) == 1 and isinstance(written[0], ast.If):
            rest += _statement_lines(written[0], "el")
        elif written:
            rest += ["else:", *_indented(otherwise)]
    else:
        above, first = [], ast.unparse(line)
        if isinstance(line, ast.Return) and isinstance(line.value, ast.Tuple):
            first = f"return {first.removeprefix('return ')[1:-1]}"
    # A comment that would push the code onto several lines goes above it.
    if len(remarks) == 1 and len(first) + len(remarks[0]) < LINE_LENGTH - MARGIN:
        return [*above, f"{prefix}{first}  # {remarks[0].strip()}", *rest]
    return [*(f"#{remark}" for remark in remarks), *above, prefix + first, *rest]


def _ruff(text: str, *arguments: str) -> str:
    from ruff.__main__ import find_ruff_bin  # it is optional

    command = [find_ruff_bin(), *arguments, "--isolated", "--no-cache", f"--line-length={LINE_LENGTH}", "-"]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True).stdout
