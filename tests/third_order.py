"""Holds pieces of Python, compiled together as one model, against NumPy and SciPy, to third order.

The inputs of a snippet move along two directions: with a fixed effect, and with a random one. The Laplace
approximation then takes second derivatives of its results, and its gradient third ones. The oracle has them
from a polynomial through the values that plain Python gives.
"""

import ast
import re
import textwrap
import warnings
from functools import partial

import numpy as np
import pytest
from numpy.polynomial import chebyshev
from scipy import sparse

import tmbpy as tmb
from tmbpy.compiler.dsl.model import compile_model, load_model

_rng = np.random.default_rng(4)
SHAPES = {"s": (), "p": (6,), "A": (3, 3), "B": (5, 5), "T": (6, 3), "w": (12,)}
#: For each input, its value and its two directions.
MOVING = {name: _rng.normal(size=(3, *shape)) for name, shape in SHAPES.items()}
MOVING["s"] = np.array([0.4, 0.3, -0.5])
DATA = {
    "x": np.array([-3.3, -1.4, -0.45, 0.5, 1.9, 3.1]),
    "y": _rng.normal(size=6),
    "Z": _rng.normal(size=(6, 6)),
    "L": sparse.csc_array(sparse.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(12, 12))),
}
NAMES = ", ".join([*MOVING, *DATA])

HEADER = """
import bisect, cmath
import numpy as np
import scipy.fft, scipy.fftpack
from scipy import interpolate, linalg, signal, sparse, special, stats
from scipy.sparse import linalg as sla
import tmbpy as tmb
"""
MODEL = """
def numbers(result):
    if isinstance(result, (tuple, list)):
        return np.concatenate([numbers(item) for item in result])
    array = np.asarray(result.toarray() if sparse.issparse(result) else result)
    return np.concatenate(([array.ndim], array.shape, array.real.ravel(), array.imag.ravel()))

def results(which, moving, data, theta, u):
    inputs = [value[0] + theta * value[1] + u * value[2] for value in moving.values()]
    return numbers(SNIPPETS[which](*inputs, *data.values()))

def total(found):
    return found @ np.cos(np.arange(len(found)))

@tmb.model
def model(which, moving, data, slope, precision, theta, u):
    found = results(which, moving, data, theta, u)
    tmb.report(found=found)
    return total(found) - slope * u + precision * u**2 / 2
"""


def _function(name, snippet):
    """A snippet ends in the expressions that are its results."""
    steps = ast.parse(textwrap.dedent(snippet)).body
    results = ast.Return(ast.Tuple([step.value for step in steps if isinstance(step, ast.Expr)]))
    body = "\n".join(map(ast.unparse, [*(step for step in steps if not isinstance(step, ast.Expr)), results]))
    return f"def {name}({NAMES}):\n{textwrap.indent(body, '    ')}\n"


def partials_of(function, reach=0.004):
    """Entry (i, j) is its derivative at 0, by theta i times and by u j times."""
    nodes = chebyshev.chebpts1(7)
    values = [[function(theta, u) for u in reach * nodes] for theta in reach * nodes]
    basis = np.linalg.inv(chebyshev.chebvander(nodes, 6))
    at_zero = np.array([chebyshev.chebval(0, chebyshev.chebder(basis, k)) / reach**k for k in range(4)])
    return at_zero @ values @ at_zero.T


def check_laplace(g, objective):
    """objective(slope, precision) adds a parabola in u to a function with the partials g."""
    precision = 3 * max(1, *np.abs([g[0, 2], g[1, 1], g[0, 3], g[1, 2]]))
    obj, curvature = objective(g[0, 1], precision), g[0, 2] + precision
    value = g[0, 0] + np.log(curvature / (2 * np.pi)) / 2
    gradient = g[1, 0] + (g[1, 2] - g[0, 3] * g[1, 1] / curvature) / curvature / 2
    np.testing.assert_allclose(obj.fn([0]), value, rtol=1e-8, atol=1e-7)
    np.testing.assert_allclose(obj.gr([0]), [gradient], rtol=1e-8, atol=2e-6)
    return precision


class Cases:
    def __init__(self, folder, snippets, preamble=""):
        self.snippets = list(snippets)
        names = [f"snippet{k}" for k in range(len(self.snippets))]
        functions = "\n".join(map(_function, names, self.snippets))
        path = folder / "model.py"
        path.write_text(f"{HEADER}\n{preamble}\n{functions}\nSNIPPETS = [{', '.join(names)}]\n{MODEL}")
        model = load_model(path)
        self.scope, self.program = model.__globals__, compile_model(model)

    def objective(self, snippet, theta=0.0, slope=0.0, precision=1e3, random=("u",)):
        data = {"which": self.snippets.index(snippet), "moving": MOVING, "data": DATA}
        data |= {"slope": slope, "precision": precision}
        return tmb.make_adfun(self.program, data, {"theta": theta, "u": 0.0}, random=list(random))

    def plain(self, snippet, theta=0.0, u=0.0):
        with warnings.catch_warnings(action="ignore"):
            return self.scope["results"](self.snippets.index(snippet), MOVING, DATA, theta, u)

    def partials(self, snippet):
        return partials_of(lambda theta, u: self.scope["total"](self.plain(snippet, theta, u)))

    def agree(self, snippet, recorded_at=0.37):
        """It is recorded elsewhere, so that whatever a recording has wrongly fixed shows."""
        g = self.partials(snippet)
        precision = check_laplace(g, partial(self.objective, snippet, recorded_at))
        joint = self.objective(snippet, random=())
        np.testing.assert_allclose(joint.report()["found"], self.plain(snippet), rtol=1e-9, atol=1e-11)
        assert joint.he([0, 0])[0] == pytest.approx([g[2, 0], g[1, 1]], rel=1e-6, abs=1e-6 * precision)

    def fails(self, snippet, reason):
        """Where theta is 0, and without harm to the next call."""
        obj = self.objective(snippet, 0.37, random=())
        before = obj.fn(obj.par)
        assert np.isfinite(before)
        assert np.isnan(obj.fn([0, 0]))
        assert reason in obj.failure
        assert re.search(r'model.py", line \d+', obj.failure)
        assert obj.fn(obj.par) == before
