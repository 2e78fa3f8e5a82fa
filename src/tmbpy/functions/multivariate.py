"""Distributions of a vector. The last axis holds the vector, and the others broadcast.

These functions run as plain Python, and are translated with the models that use them.
"""

from __future__ import annotations

from numpy.typing import ArrayLike

from tmbpy.functions.prebuilt import Prebuilt
from tmbpy.functions.table import Seed, Size, Values

_dmultinom, _rmultinom = Prebuilt("internal.dmultinom"), Prebuilt("internal.rmultinom")
_ddirichlet, _rdirichlet = Prebuilt("internal.ddirichlet"), Prebuilt("internal.rdirichlet")
_ddirmult, _rdirmult = Prebuilt("internal.ddirmult"), Prebuilt("internal.rdirmult")


def dmultinom(x: ArrayLike, prob: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the counts `x` in the multinomial distribution; `prob` must sum to 1."""
    return _dmultinom(x, prob, log)


def rmultinom(size: ArrayLike, prob: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the multinomial distribution of `size` trials."""
    return _rmultinom(size, prob, n, seed=seed)


def ddirichlet(x: ArrayLike, alpha: ArrayLike, log: bool = False) -> Values:
    """The density of the Dirichlet distribution; `x` must sum to 1."""
    return _ddirichlet(x, alpha, log)


def rdirichlet(alpha: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Dirichlet distribution."""
    return _rdirichlet(1, alpha, n, seed=seed)


def ddirmult(x: ArrayLike, alpha: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the counts `x` in the Dirichlet-multinomial distribution."""
    return _ddirmult(x, alpha, log)


def rdirmult(size: ArrayLike, alpha: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Dirichlet-multinomial distribution of `size` trials."""
    return _rdirmult(size, alpha, n, seed=seed)
