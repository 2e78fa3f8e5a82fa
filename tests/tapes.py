"""Builds tapes from Python expressions, with only one compilation, and gives CppAD's answers for them."""

from functools import cache, partialmethod
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from tmbpy import _core
from tmbpy.compiler.cache.store import compile_source


@cache
def _library():
    return str(
        compile_source((Path(__file__).parent / "engine" / "interpreter.cpp").read_text(), "interpreter")
    )


class Node:
    __array_ufunc__ = None

    def __init__(self, name, *operands):
        self.name, self.operands = name, operands

    def _binary(self, name, reflected, other):
        return Node(name, other, self) if reflected else Node(name, self, other)

    __add__, __radd__ = partialmethod(_binary, "add", False), partialmethod(_binary, "add", True)
    __sub__, __rsub__ = partialmethod(_binary, "subtract", False), partialmethod(_binary, "subtract", True)
    __mul__, __rmul__ = partialmethod(_binary, "multiply", False), partialmethod(_binary, "multiply", True)
    __truediv__ = partialmethod(_binary, "divide", False)
    __rtruediv__ = partialmethod(_binary, "divide", True)
    __pow__, __rpow__ = partialmethod(_binary, "power", False), partialmethod(_binary, "power", True)
    __lt__, __gt__ = partialmethod(_binary, "less", False), partialmethod(_binary, "less", True)

    def __neg__(self):
        return Node("negative", self)


class _Functions:
    def __getattr__(self, name):
        return lambda *operands: Node(name, *operands)


f = _Functions()


def on_matrices(name, *arrays, shape=()):
    """A matrix operation of interpreter.cpp on arrays of nodes, whose result has this shape."""
    result = Node(name, *(f.matrix(*array.shape, *array.ravel("F").tolist()) for array in arrays))
    entries = [f.entry(result, *place) for place in np.ndindex(shape)] if shape else [result]
    return np.array(entries).reshape(shape)


def build(objective, size, random=(), reports=lambda x: ()):
    """The model of `objective(x)`, for a list x of `size` parameters. `random` lists positions in it."""
    x = [Node("parameter") for _ in range(size)]
    outputs = [objective(x), *reports(x)]

    steps, constants, seen = [], {}, set(x)
    waiting = [(node, False) for node in outputs]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            steps.append(node)
        elif not isinstance(node, Node):
            constants[node] = None
        elif node not in seen:
            seen.add(node)
            waiting += [(node, True), *((operand, False) for operand in reversed(node.operands))]

    numbers = {item: k for k, item in enumerate([*x, *constants, *steps])}
    names = sorted({step.name for step in steps})
    program = [
        number
        for step in steps
        for number in (names.index(step.name), len(step.operands), *map(numbers.get, step.operands))
    ]
    arrays = {
        "constants": list(constants),
        "program": program,
        "objective": numbers[outputs[0]],
        "reports": [numbers[node] for node in outputs[1:]],
    }
    data = {name: _core.Input.array(name, np.array(values, float)) for name, values in arrays.items()}
    data["names"] = _core.Input.list("names", [_core.Input.text("name", name) for name in names])
    parameter = _core.Parameter("x", np.zeros(size), np.arange(size))
    return _core.Model(_library(), data, [parameter], np.isin(np.arange(size), random))


def workspace(model, x, batch=True, **settings):
    return _core.Workspace(_core.Plan(model.record(x), batch), **settings)


def to_dense(triangle):
    size = len(triangle[2]) - 1
    lower = sparse.csc_array(triangle, shape=(size, size)).toarray()
    return lower + np.tril(lower, -1).T


def laplace_by_cppad(model, recorded_at, x, random):
    """The Laplace approximation, its gradient and the joint Hessian, where `x` holds the mode."""
    fixed = np.setdiff1d(np.arange(len(x)), random)
    joint, gradient, hessian, _ = model.cppad_derivatives(recorded_at, x)
    assert_allclose(gradient[random], 0, atol=1e-9)
    inner = hessian[np.ix_(random, random)]
    weights = np.zeros_like(hessian)
    weights[np.ix_(random, random)] = np.linalg.inv(inner) / 2
    total = gradient + model.cppad_derivatives(recorded_at, x, weights)[3]
    mode_slopes = -np.linalg.solve(inner, hessian[np.ix_(random, fixed)])
    value = joint + np.linalg.slogdet(inner / (2 * np.pi))[1] / 2
    return value, total[fixed] + total[random] @ mode_slopes, hessian
