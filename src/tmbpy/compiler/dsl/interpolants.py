"""Stands in for SciPy's interpolants that were made outside a model, with those of the library."""

import sys
from functools import cache, partial
from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library import bsplines, grids, piecewise


def methods_of(item: Any) -> dict[str, partial[Any]]:
    """The methods that a model can use, if it is such an interpolant."""
    if not type(item).__module__.startswith("scipy.interpolate."):
        return {}
    make, state, names = _recipe(item, sys.modules["scipy.interpolate"])
    # It is made at its first use, since the functions that this needs come after a model's constants.
    made = make and cache(partial(make, *state))
    return {name: partial(_call, made, name) for name in names}


def _recipe(item: Any, scipy: Any) -> tuple[Any, tuple[Any, ...], tuple[str, ...]]:
    if isinstance(item, scipy.PPoly) and item.x[0] < item.x[-1]:
        return (
            piecewise.polynomials,
            (item.c, item.x, item.extrapolate, int(item.axis)),
            piecewise.POLYNOMIAL_METHODS,
        )
    if isinstance(item, scipy.BSpline):
        return (
            bsplines.spline,
            (*item.tck[:2], int(item.k), item.extrapolate, int(item.axis)),
            piecewise.METHODS,
        )
    if isinstance(item, scipy.UnivariateSpline):
        return bsplines.univariate_of, (item._eval_args, int(item.ext)), bsplines.UNIVARIATE
    if isinstance(item, scipy.BivariateSpline):
        knots, degrees = item.get_knots(), tuple(map(int, item.degrees))
        c = item.get_coeffs().reshape([len(t) - k - 1 for t, k in zip(knots, degrees, strict=True)])
        return grids.surface, (knots, c, degrees), ("__call__", "ev")
    if isinstance(item, scipy.RegularGridInterpolator):
        settings = item.method, item.bounds_error, item.fill_value
        return grids.regular_grid, (item.grid, np.asarray(item.values), *settings), ("__call__",)
    if isinstance(item, scipy.interp1d):
        kind = int(item._spline.k) if item._kind == "spline" else item._kind
        return (
            _along_axis,
            (item.x, item.y, kind, item.axis, item.bounds_error, item.fill_value),
            ("__call__",),
        )
    return None, (), ()


def _along_axis(x: Any, y: Any, kind: Any, axis: Any, bounds_error: Any, fill_value: Any) -> Any:
    return bsplines.interp1d(
        x, y, kind, axis, bounds_error=bounds_error, fill_value=fill_value, assume_sorted=True
    )


def _call(made: Any, name: Any, /, *args: Any, **keywords: Any) -> Any:
    return (made() if name == "__call__" else made()._asdict()[name])(*args, **keywords)
