"""TMB's derivatives and integral of a model's own function."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import varies
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

derivatives, integrate_unit = Prebuilt("internal.jacobian"), Prebuilt("internal.integrate_unit")


@provides("tmbpy.jacobian")
def jacobian(function: Any, x: Any) -> Any:
    rows, shape = derivatives(function, np.ravel(x))
    return rows.reshape(*shape, np.size(x))


@provides("tmbpy.hessian")
def hessian(function: Any, x: Any) -> Any:
    return jacobian(lambda at: jacobian(function, at), x)


@provides("tmbpy.gauss_kronrod")
def gauss_kronrod(function: Any, a: Any, b: Any, limit: Any = 100, rtol: Any = 1e-4, atol: Any = 1e-4) -> Any:
    """As in QUADPACK's QAGI, x = (1 - t) / t maps an infinite range onto (0, 1]."""
    below, above = [0 if varies(end) or np.isfinite(end) else np.sign(end) for end in (a, b)]
    if below > 0 or above < 0:
        return 0.0 if below == above else -gauss_kronrod(function, b, a, limit, rtol, atol)

    def on_unit_interval(t: Any) -> Any:
        if not below and not above:
            return function(a + t * (b - a)) * (b - a)
        x = (1 - t) / t
        return (function(x) + function(-x) if below and above else function(a + x if above else b - x)) / t**2

    return integrate_unit(on_unit_interval, limit, rtol, atol)
