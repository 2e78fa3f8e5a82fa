"""TMB's derivatives and integral of a model's own function, as plain Python. `library` compiles them."""

from collections.abc import Callable
from typing import Any

import numpy as np

__all__ = ["gauss_kronrod", "hessian", "jacobian"]

#: A share of each variable, or of 1. It balances the fourth power of a step against rounding, for two orders.
STEP = 2.0**-9


def jacobian(function: Callable[[Any], Any], x: Any) -> Any:
    """The derivatives of a function of a vector at `x`, along a last axis. So a number gives its gradient.

    In a compiled model they are exact, and have derivatives in turn. Plain Python takes differences.
    """
    x = np.array(x, dtype=float).ravel()
    steps = STEP * np.maximum(np.abs(x), 1)

    def rise(move: np.ndarray) -> np.ndarray:
        return np.asarray(function(x + move)) - np.asarray(function(x - move))

    return np.stack([8 * rise(move) - rise(2 * move) for move in np.diag(steps)], -1) / (12 * steps)


def hessian(function: Callable[[Any], Any], x: Any) -> Any:
    """The matrix of second derivatives of a function of a vector at `x`. See `jacobian`."""
    return jacobian(lambda at: jacobian(function, at), x)


def gauss_kronrod(
    function: Callable[[Any], Any], a: Any, b: Any, limit: int = 100, rtol: float = 1e-4, atol: float = 1e-4
) -> Any:
    """The integral from `a` to `b` as TMB computes it, with at most `limit` intervals.

    It stops once either tolerance is met, which is coarse for a small probability. Prefer SciPy's `quad`,
    unless the numbers must be TMB's.
    """
    from scipy.integrate import quad

    return quad(function, a, b, limit=limit, epsrel=rtol, epsabs=atol)[0]
