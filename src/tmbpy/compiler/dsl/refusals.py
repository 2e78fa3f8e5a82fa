"""What to tell a user whose model cannot be translated."""

import ast
import difflib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, UnionType

import numpy as np

from tmbpy.compiler.dsl import index
from tmbpy.compiler.dsl.source import Source
from tmbpy.errors import UnsupportedError


class Refusal(Exception):
    """Becomes an `UnsupportedError` where the line at fault is known."""


@contextmanager
def blaming(source: Source, node: ast.AST) -> Iterator[None]:
    """Adds the file, the line and its text. A node that the translator made leaves that to its parent."""
    try:
        yield
    except Refusal as refusal:
        if not hasattr(node, "lineno"):
            raise
        text = source.lines[node.lineno - 1].strip()
        raise UnsupportedError(f'{refusal}\n  File "{source.file}", line {node.lineno}\n    {text}') from None


SYNTAX: dict[type | UnionType, str] = {
    ast.Try | ast.TryStar: "`try` is not supported. Test the data with `if`",
    ast.ClassDef: "a class cannot be defined inside a model. Use functions and dicts",
    ast.Global: "`global` is not supported. Pass the value as an argument, or use tmbpy.report",
    ast.Yield | ast.YieldFrom: "`yield` is not supported. Return a list, or a generator expression",
    ast.Set: "sets are not supported. Use a tuple, a list or np.unique",
    ast.pattern: "`case` is supported only with constants, | and _. Use `if` for other patterns",
}

# By the start of a function's dotted name.
FUNCTIONS = {
    "numpy.random": "Pass draws as data, or simulate with tmbpy.rnorm and its like",
    "random": "Draw outside the model and pass the draws as data",
    "numpy.float32": "Models compute in float64",
    "scipy.integrate": "Use solve_ivp, odeint, quad, quad_vec, dblquad, simpson or trapezoid",
    "scipy.optimize": "Use brentq, newton, root, fsolve, fixed_point, minimize_scalar or minimize",
    "scipy.sparse.linalg": "Use spsolve, splu or expm_multiply, or np.linalg on .toarray()",
    "scipy.sparse": "Collect the entries in lists, and write csr_array((values, (rows, columns)), shape)",
    "scipy.stats": "Use tmbpy's distributions, such as tmbpy.dnorm and tmbpy.dmultinom",
    "builtins.setattr": "Assign to the attribute by its name",
    "builtins.set": "Use np.unique",
    "builtins.object": "Arrays of floats can hold parameters, so leave dtype out",
    "builtins.type": "Use isinstance",
    "builtins.getattr": "Use a dict",
}
LIBRARIES = ("numpy", "scipy", "pandas", "polars", "matplotlib", "jax", "torch", "sklearn", "statsmodels")
ELSEWHERE = "If it depends on data alone, compute it outside the model and pass it as data"
OTHERWISE = "Write it with the functions of the language reference, or give its derivative to tmbpy.external"
MISSPELT = 0.75  # a name is suggested if it is this alike: one wrong letter in four


def of_syntax(node: ast.AST) -> Refusal:
    advice = (text for kinds, text in SYNTAX.items() if isinstance(node, kinds))
    return Refusal(next(advice, f"this kind of syntax ({type(node).__name__}) is not supported"))


def of_object(item: object, spelling: str) -> Refusal:
    if not callable(item):
        return Refusal(
            f"`{spelling}` is a {type(item).__name__}, which a model cannot hold. Use numbers, arrays, "
            "strings, functions, and lists, tuples and dicts of them"
        )
    name = f"{_home(item)}.{getattr(item, '__name__', '')}"
    advice = next((text for start, text in FUNCTIONS.items() if name.startswith(start)), None)
    advice = advice or f"{OTHERWISE}. {ELSEWHERE}"
    return Refusal(f"`{spelling}` is not supported in a model. {advice}")


def of_member(name: str, is_called: bool) -> Refusal:
    if name == "format":
        return Refusal("text can be formatted only by an f-string")
    if name in index.members():
        return Refusal(f"`.{name}` is not a method" if is_called else f"the method `.{name}` must be called")
    close = difflib.get_close_matches(name, index.members(), n=1, cutoff=MISSPELT)
    advice = f"Is `.{close[0]}` meant?" if close else ELSEWHERE
    return Refusal(
        f"the {'method' if is_called else 'attribute'} `.{name}` is not supported in a model. {advice}"
    )


def is_doubtful(name: str, is_called: bool) -> bool:
    """Whether only a named tuple's field could have that name. An unknown attribute may be a column too."""
    if is_called or name in index.members():
        return all(row.is_attribute == is_called for row in index.members().get(name, ()))
    others = ("A", "A1", "cat", "columns", "iat", "iloc", "index", "indices", "indptr", "loc", "nnz")
    return hasattr(np.ndarray, name) or name in others


def _home(item: object) -> str:
    """The module that a function, a method or an object comes from."""
    owner = getattr(item, "__self__", item)
    return getattr(item, "__module__", None) or type(owner).__module__


def is_library(item: object) -> bool:
    """Whether it belongs to a package whose own source no model could use."""
    root = _home(item).partition(".")[0]
    if root in sys.stdlib_module_names:  # unless the user's own module shadows one
        return not isinstance(item, FunctionType) or Path(item.__code__.co_filename).is_relative_to(
            Path(ast.__file__).parent
        )
    return root in LIBRARIES
