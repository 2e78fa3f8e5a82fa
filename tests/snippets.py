"""Holds pieces of Python, compiled together as one model, against the same pieces run as plain Python.

A snippet is the body of a function of the inputs below, or one expression. Its result is compared in
structure, shape, dtype and value. The recording is then evaluated at other parameters, and must still hold.
"""

import ast
import copy
import textwrap
import warnings

import numpy as np
import pytest
from scipy import sparse

import tmbpy as tmb
from tmbpy.compiler.dsl.model import compile_model, load_model

_rng = np.random.default_rng(7)
DATA = {
    "v": _rng.uniform(0.2, 2, 5),
    "m": _rng.normal(size=(3, 4)),
    "t": _rng.normal(size=(2, 3, 4)),
    "i": np.array([2, 0, 2, 1, 4]),
    "b": np.array([True, False, True, True, False]),
    "gaps": np.array([1.5, np.nan, -2.0, np.inf, 0.0]),
    "S": sparse.csc_array([[2.0, 0, 0.5], [0, 3, 0], [-1, 0, 4]]),
    "n": 3,
    "x": 0.75,
    "word": "poisson",
}
START, ELSEWHERE = (
    {"p": _rng.normal(size=5), "P": _rng.normal(size=(3, 3)), "s": np.float64(sign * _rng.uniform(0.3, 0.9))}
    for sign in (1, -1)
)
NAMES = ", ".join([*DATA, *START])

HEADER = """
import copy, functools, itertools, math, operator
import numpy as np
import scipy.linalg, scipy.special
from scipy import sparse
import tmbpy as tmb
"""

MODEL = f"""
def numbers(result):
    if result is None:
        return [-1]
    if isinstance(result, dict):
        return [-2, *numbers(list(result.items()))]
    if isinstance(result, str):
        return [-3, len(result)]
    if isinstance(result, (tuple, list)):
        return [-4 - isinstance(result, list), len(result), *[x for item in result for x in numbers(item)]]
    if sparse.issparse(result):
        return [-6, *numbers(result.toarray())]
    array = np.asarray(result)
    dtype = 0 if array.dtype == bool else 1 if array.dtype == float else 2
    return [dtype, array.ndim, *array.shape, *array.ravel()]

@tmb.model
def model(which, {NAMES}):
    found = np.array(numbers(SNIPPETS[which]({NAMES})), float)
    tmb.report(found=found)
    return np.where(np.isfinite(found), found, 0) @ np.cos(np.arange(found.size))
"""

KINDS = (IndexError, KeyError, ZeroDivisionError, OverflowError, NameError, AttributeError, AssertionError)


def _function(name, snippet):
    body = textwrap.dedent(snippet).strip("\n")
    tree = ast.parse(f"def f():\n{textwrap.indent(body, '    ')}").body[0].body
    body = f"return ({body})" if len(tree) == 1 and isinstance(tree[0], ast.Expr) else body
    return f"def {name}({NAMES}):\n{textwrap.indent(body, '    ')}\n"


class Snippets:
    def __init__(self, folder, snippets, preamble=""):
        self.snippets = list(snippets)
        names = [f"snippet{k}" for k in range(len(self.snippets))]
        functions = "\n".join(map(_function, names, self.snippets))
        self.path = folder / "model.py"
        source = f"{HEADER}\n{preamble}\n{functions}\nSNIPPETS = [{', '.join(names)}]\n{MODEL}"
        self.path.write_text(source, "utf-8")
        self.model = load_model(self.path)
        self.program = compile_model(self.model)

    def objective(self, snippet):
        return tmb.make_adfun(self.program, DATA | {"which": self.snippets.index(snippet)}, START)

    def plain(self, snippet, parameters=START):
        scope = self.model.__globals__
        with warnings.catch_warnings(action="ignore"):
            result = scope["SNIPPETS"][self.snippets.index(snippet)](**copy.deepcopy(DATA | parameters))
        return np.array(scope["numbers"](result), float)

    def agree(self, snippet):
        obj = self.objective(snippet)
        np.testing.assert_allclose(obj.report()["found"], self.plain(snippet), rtol=1e-9, atol=1e-11)
        expected = self.plain(snippet, ELSEWHERE)
        terms = np.where(np.isfinite(expected), expected, 0) * np.cos(np.arange(expected.size))
        point = np.concatenate([np.ravel(value, order="F") for value in ELSEWHERE.values()])
        assert obj.fn(point) == pytest.approx(terms.sum(), abs=1e-9 * np.abs(terms).sum())

    def agree_or_fail_alike(self, snippet):
        """Returns whether it failed."""
        try:
            self.plain(snippet)
        except Exception as error:
            kind = next(
                kind for kind in (ValueError, TypeError, *KINDS, RuntimeError) if isinstance(error, kind)
            )
        else:
            self.agree(snippet)
            return False
        with pytest.raises(kind, match=r'model.py", line \d+') as caught:
            self.objective(snippet)
        assert isinstance(caught.value, tmb.ModelError)
        return True


def lines(text):
    """One snippet for each line."""
    return [line.strip() for line in text.splitlines() if line.strip()]


def blocks(text):
    """Snippets with blank lines between them."""
    return [block.strip("\n") for block in text.split("\n\n") if block.strip()]
