"""Finds the syntax tree of a function, and makes sure that it is the function in memory.

A file may have been edited since its import, so a text counts only if it compiles to the function's code.
"""

import __future__

import ast
import dis
import hashlib
import inspect
import linecache
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import zip_longest
from pathlib import Path
from types import CodeType, FunctionType

from tmbpy.errors import UnsupportedError

#: How many results each stage remembers: those of a few dozen large models.
FUNCTIONS_KEPT = 1024
#: Their trees are large, and a model's helpers come from few.
FILES_KEPT = 32

Definition = ast.FunctionDef | ast.Lambda
#: By the fingerprint of a function's code, its file and its own text.
Excerpts = dict[str, tuple[str, str]]

#: By file, the texts in which a model was defined, oldest first.
_remembered: dict[str, dict[str, None]] = {}
_received: Excerpts = {}
#: By file, the lines that have been received, for messages to quote.
_quoted: dict[str, list[str]] = {}


@dataclass(frozen=True, eq=False)
class Source:
    node: Definition
    lines: list[str]
    #: Empty for a text that the translator has written.
    file: str

    @cached_property
    def is_users(self) -> bool:
        return bool(self.file) and not Path(self.file).is_relative_to(Path(__file__).parents[2])

    @cached_property
    def place(self) -> str:
        return f"{Path(self.file).name}, line {self.node.lineno}" if self.is_users else "provided by tmbpy"

    @cached_property
    def own_lines(self) -> list[str]:
        """With all before the function blank and all after it gone, since the rest may be private."""
        node = self.node
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        if isinstance(node, ast.Lambda):
            lines[-1] = lines[-1][: node.end_col_offset]
            lines[0] = b" " * node.col_offset + lines[0][node.col_offset :]
        return [""] * (node.lineno - 1) + [line.decode() for line in lines]


def remember_source(function: FunctionType) -> None:
    """Keeps the function's file as it is now, so that later edits on disk do no harm."""
    with suppress(OSError):
        _remembered.setdefault(function.__code__.co_filename, {})[_current_text(function)] = None


def fingerprint(code: CodeType) -> str:
    """The same in every process, whatever name its file has there."""

    def spell(constant: object) -> object:
        if isinstance(constant, CodeType):
            names = constant.co_name, constant.co_names, constant.co_varnames, constant.co_freevars
            places = constant.co_firstlineno, list(constant.co_positions())
            return names, places, constant.co_code, [spell(part) for part in constant.co_consts]
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant

    return hashlib.sha256(ascii(spell(code)).encode()).hexdigest()


def receive_excerpts(excerpts: Excerpts) -> None:
    _received.update(excerpts)
    for file, text in excerpts.values():
        known = _quoted.setdefault(file, [])
        pairs = zip_longest(text.split("\n"), known, fillvalue="\n")
        known[:] = [f"{new}\n" if new.strip() else old for new, old in pairs]
        if not linecache.getlines(file):
            linecache.cache[file] = len(text), None, known, file


@lru_cache(FUNCTIONS_KEPT)
def parse_excerpt(file: str, text: str) -> Source:
    """A line put before it lets it keep its indentation."""
    start = text.lstrip("\n")
    if start.lstrip().startswith("lambda"):
        whole = f"(\n{text})"
    else:
        whole = f"if True:\n{text}" if start[0] in " \t" else f"\n{text}"
    with warnings.catch_warnings(action="ignore"):
        tree = ast.increment_lineno(ast.parse(whole), -1)
    return Source(
        next(node for node in ast.walk(tree) if isinstance(node, Definition)), text.split("\n"), file
    )


def find_source(function: FunctionType) -> Source:
    code = function.__code__
    own = code.co_filename
    texts = [*reversed(_remembered.get(own, {})), "".join(linecache.getlines(own))]
    for text in texts:
        if source := _match(code, own, text):
            return source
    if excerpt := _received.get(fingerprint(code)):
        return parse_excerpt(*excerpt)
    with suppress(OSError):
        texts.append(_current_text(function))
    if source := _match(code, own, texts[-1]):
        return source
    # A function that cloudpickle has sent may have lost the name of its file.
    script = function.__globals__.get("__file__")
    if isinstance(script, str) and (source := _match(code, script, "".join(linecache.getlines(script)))):
        return source
    if any(texts) and own != "<string>":  # the name that eval shares with python -c
        raise UnsupportedError(
            f"{own} has changed since {code.co_name} was loaded from it, so the source of that "
            "function is lost. Reload the module, or restart Python."
        )
    raise UnsupportedError(
        f"The source of {code.co_name} cannot be found. Define it in a file, a notebook or IPython, "
        "or at the prompt of Python 3.13 or later. "
        "To send it from a notebook to a worker, first mark it with @tmbpy.model."
    )


def _current_text(function: FunctionType) -> str:
    file = function.__code__.co_filename
    if file == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    # From 3.13.3, Python keeps what is typed at its prompt by the code, and not by a file's name.
    if file.startswith("<") and hasattr(linecache, "_getlines_from_code"):
        typed = linecache._getlines_from_code(function.__code__)
        if typed:
            return "".join(typed)
    linecache.checkcache(file)
    # inspect is slow at first, and is needed only for Python's own prompt.
    return "".join(linecache.getlines(file, function.__globals__) or inspect.findsource(function.__code__)[0])


@lru_cache(FILES_KEPT)
def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Python gave them when it first read the text
        return ast.parse(text)


@lru_cache(FUNCTIONS_KEPT)
def _match(code: CodeType, file: str, text: str) -> Source | None:
    try:
        statements = _parse(text).body
    except (SyntaxError, ValueError):
        return None
    for statement in statements:
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            node = _find_node(statement, code)
            # Calls compile differently beside an import, and IPython compiles each statement alone.
            imports = [other for other in statements if isinstance(other, ast.Import | ast.ImportFrom)]
            settings = ([*imports, statement], [statement], statements)
            if node and any(_compiles_to(body, node, code) for body in settings):
                return Source(node, text.split("\n"), file)
    return None


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def _find_node(statement: ast.stmt, code: CodeType) -> Definition | None:
    """Of several lambdas on a line, it is the innermost one whose body holds all the instructions."""
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    wanted, found = (code.co_name, code.co_firstlineno), None
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef) and (node.name, _first_line(node)) == wanted:
            return node
        if isinstance(node, ast.Lambda) and ("<lambda>", node.lineno) == wanted:
            first = (node.body.lineno, node.body.col_offset)
            last = (node.body.end_lineno or 0, node.body.end_col_offset or 0)
            holds_all = all(first <= start and end <= last for start, end in spans)
            if holds_all and (spans or _is_same_constant(node, code)):
                found = node
    return found


def _is_same_constant(node: ast.Lambda, code: CodeType) -> bool:
    """The code of a lambda that returns a constant may hold no positions."""
    alone = compile(ast.Expression(node), code.co_filename, "eval")
    return any(
        (other.co_code, repr(other.co_consts)) == (code.co_code, repr(code.co_consts))
        for other in _nested(alone)
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _compiles_to(body: list[ast.stmt], node: Definition, code: CodeType) -> bool:
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            module = compile(ast.Module(body, []), code.co_filename, "exec", flags, dont_inherit=True)
    except SyntaxError:
        return False
    candidates = [other for other in _nested(module) if other.co_firstlineno == code.co_firstlineno]
    if not any("@pytest_ar" in part.co_names for part in _nested(code)):
        return code in candidates
    # pytest rewrites the asserts of a test module, so only the rest can be compared.
    asserts = [part for part in ast.walk(node) if isinstance(part, ast.Assert)]
    skipped = {line for part in asserts for line in range(part.lineno, (part.end_lineno or 0) + 1)}
    return any(_operands(other, skipped) == _operands(code, skipped) for other in candidates)


def _operands(code: CodeType, skipped: set[int]) -> set[tuple[object, str]]:
    """The names, constants and operators of the code, with their places."""
    return {
        (instruction.positions, repr(instruction.argval))
        for part in _nested(code)
        for instruction in dis.get_instructions(part)
        if instruction.positions and instruction.positions.lineno not in skipped
        if instruction.opname.startswith(("LOAD", "STORE", "BINARY", "COMPARE"))
        if instruction.argval is not None and not isinstance(instruction.argval, CodeType)
    }
