"""Distributions of a vector. The last axis holds the vector, and the others broadcast."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from tmbpy import _core
from tmbpy.errors import model_error
from tmbpy.functions.plain import as_floats, common_shape, draws_shape, stream_seed
from tmbpy.functions.table import Seed, Size, Values


def _vectors(name: str, value: ArrayLike) -> Values:
    array = as_floats(name, value)
    if array.ndim == 0:
        raise model_error(ValueError, f"{name}() takes vectors, but was given a single number")
    return array


def _rows(array: Values, shape: tuple[int, ...]) -> Values:
    length = array.shape[-1]
    return np.broadcast_to(array, (*shape, length)).reshape(int(np.prod(shape)), length)


def _density(name: str, x: ArrayLike, parameter: ArrayLike, log: bool) -> Values:
    arrays = [_vectors(name, x), _vectors(name, parameter)]
    shape = common_shape(name, [array.shape for array in arrays], strict=True)[:-1]
    return _core.vector_density(name, _rows(arrays[0], shape), _rows(arrays[1], shape), bool(log)).reshape(
        shape
    )[()]


def _draws(name: str, size: ArrayLike, parameter: ArrayLike, n: Size, seed: Seed) -> Values:
    sizes, vectors = as_floats(name, size), _vectors(name, parameter)
    shape = draws_shape(name, common_shape(name, [sizes.shape, vectors.shape[:-1]], strict=False), n)
    draws = _core.vector_draws(
        name, np.broadcast_to(sizes, shape).ravel(), _rows(vectors, shape), stream_seed(seed)
    )
    return draws.reshape(*shape, vectors.shape[-1])


def dmultinom(x: ArrayLike, prob: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the counts `x` in the multinomial distribution; `prob` must sum to 1."""
    return _density("dmultinom", x, prob, log)


def rmultinom(size: ArrayLike, prob: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the multinomial distribution of `size` trials."""
    return _draws("rmultinom", size, prob, n, seed)


def ddirichlet(x: ArrayLike, alpha: ArrayLike, log: bool = False) -> Values:
    """The density of the Dirichlet distribution; `x` must sum to 1."""
    return _density("ddirichlet", x, alpha, log)


def rdirichlet(alpha: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Dirichlet distribution."""
    return _draws("rdirichlet", 1, alpha, n, seed)
