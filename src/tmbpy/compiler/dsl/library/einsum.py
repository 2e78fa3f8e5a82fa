"""np.einsum, by products that sum over each axis as soon as no later operand needs it."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import strided_view
from tmbpy.compiler.dsl.table import provides


def labels_of(term: Any, dots: Any) -> Any:
    """One label for each axis. The `dots` axes under an ellipsis are numbered from its end."""
    before, *after = term.split("...")
    return [*before, *range(-dots, 0), *after[0]] if after else list(before)


def arranged(a: Any, own: Any, labels: Any) -> Any:
    """A view with an axis for each of `labels`, of size 1 where `a` has none. A repeat takes a diagonal."""
    sizes = dict(zip(own, a.shape, strict=True))
    if tuple([sizes[label] for label in own]) != a.shape:
        raise ValueError("axes of one operand of np.einsum share a letter, but differ in size")
    axes = [[k for k, other in enumerate(own) if other == label] for label in labels]
    return strided_view(a, [sizes.get(label, 1) for label in labels], axes, True)


def multiplied(a: Any, b: Any, done: Any) -> Any:
    """a * b. Where its sum over some of the axes `done` is a matrix product, that sum is taken."""
    tiny = 16 * 16  # two matrices of four rows, whose product linalg too would record number by number
    inner = [k for k in done if a.shape[k] == b.shape[k] > 1] if a.size * b.size > tiny else []
    if not inner or a.shape == b.shape:
        return a * b
    shape = np.array(np.broadcast_shapes(a.shape, b.shape))
    rows, columns = np.flatnonzero(shape > b.shape), np.flatnonzero(shape > a.shape)
    moved = [*rows, *inner, *columns]
    order = [k for k in range(a.ndim) if k not in moved] + moved
    depth = shape[inner].prod()
    left = a.transpose(order).reshape(-1, shape[rows].prod(), depth)
    right = b.transpose(order).reshape(-1, depth, shape[columns].prod())
    shape[inner] = 1
    return (left @ right).reshape(shape[order]).transpose(np.argsort(order))


@provides("numpy.einsum", labels="pairs")
def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    left, *right = "".join(subscripts.split(" ")).split("->")
    terms, arrays = left.split(","), [np.asarray(a) for a in operands]
    if len(terms) != len(arrays):
        raise ValueError("np.einsum needs one term for each operand")
    dots = [a.ndim - len(term) + 3 if "..." in term else 0 for term, a in zip(terms, arrays, strict=True)]
    inputs = [labels_of(term, count) for term, count in zip(terms, dots, strict=True)]
    once = sorted([letter for letter in left if letter not in ".," and list(left).count(letter) == 1])
    output = labels_of(right[0] if right else "..." + "".join(once), max(dots))
    labels = list({label: None for own in [output, *inputs] for label in own})
    if any([all([label not in own for own in inputs]) for label in output]):
        raise ValueError("a letter of np.einsum's output is in none of its operands")
    result: Any = None
    for k, a in enumerate(arrays):
        if len(inputs[k]) != a.ndim:
            raise ValueError(f"the term '{terms[k]}' does not fit an operand of shape {a.shape}")
        if len(arrays) == 1 and len(labels) == len(output) > 0:
            return arranged(a, inputs[k], labels)
        needed = [label for own in [output, *inputs[k + 1 :]] for label in own]
        done = tuple([axis for axis, label in enumerate(labels) if label not in needed])
        factor = arranged(a, inputs[k], labels)
        product = multiplied(result, factor, done) if k else factor
        result = product.sum(done, product.dtype, keepdims=True)
    return np.reshape(result, np.shape(result)[: len(output)])[()]
