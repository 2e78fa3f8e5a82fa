"""SciPy's interpolants on a grid, as tensor products of B-splines."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.bsplines import DEGREES, OUTSIDE, combined, interpolating, refuse_smoothing
from tmbpy.compiler.dsl.library.piecewise import increasing, pchip, samples, trailing
from tmbpy.compiler.dsl.library.primitives import named_tuple, nan_where, varies
from tmbpy.compiler.dsl.table import provides


def on_grid(grid: Any, values: Any, degrees: Any) -> Any:
    """The knots along each axis, and the coefficients."""
    knots = []
    for axis, k in enumerate(degrees):
        x, y = samples(grid[axis], values, axis)
        t, c = interpolating(x, y, k)
        knots.append(t)
        values = np.moveaxis(c, 0, axis)
    return knots, values.copy()


def monotone(grid: Any, values: Any, point: Any) -> Any:
    """It is not linear in the values, so each point takes its own curves, from the last axis on."""
    for axis in reversed(range(len(grid))):
        values = pchip(grid[axis], values, axis)(point[axis])
    return values


@provides("scipy.interpolate.RegularGridInterpolator")
def regular_grid(
    points: Any,
    values: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = np.nan,
    *,
    solver: Any = None,
    solver_args: Any = None,
) -> Any:
    grid, values, usual, fitted = [], np.array(values, float), method, {}
    for axis, given in enumerate(points):
        if not varies(given) and np.take(given, 0) > np.take(given, -1):
            given, values = np.flip(given), np.flip(values, axis)
        grid.append(increasing(given))
    if values.shape[: len(grid)] != tuple([len(x) for x in grid]):
        raise ValueError(f"values of shape {values.shape} do not fit the points of the grid")

    def evaluate(xi: Any, method: Any = None, *, nu: Any = None) -> Any:
        method = method or usual
        if isinstance(xi, tuple) and len(xi) > 1:
            point = list(np.broadcast_arrays(*xi))
        else:
            xi = np.asarray(xi[0] if isinstance(xi, tuple) else xi)
            point = list(np.moveaxis(xi if xi.ndim > 1 else xi.reshape(-1, len(grid)), -1, 0))
        if len(point) != len(grid):
            raise ValueError(f"the grid has {len(grid)} axes, but the points have {len(point)} coordinates")
        pairs = list(zip(grid, point, strict=True))
        if method == "nearest":
            y = values[tuple([np.searchsorted((x[1:] + x[:-1]) / 2, at) for x, at in pairs])]
        elif method == "pchip":
            each = [monotone(grid, values, at) for at in np.reshape(point, (len(grid), -1)).T]
            y = np.reshape(each, point[0].shape + values.shape[len(grid) :])
        elif method in DEGREES:
            degrees = [DEGREES[method]] * len(grid)
            if method not in fitted:
                fitted[method] = on_grid(grid, values, degrees)
            knots, c = fitted[method]
            y = combined(knots, degrees, c, point, [0] * len(grid) if nu is None else nu)
        else:
            raise ValueError(f"in a model, a grid is not interpolated by the method {method!r}")
        outside = np.any([(at < x[0]) | (at > x[-1]) for x, at in pairs], 0)
        outside = trailing(outside, values.ndim - len(grid))
        if bounds_error:
            return np.asarray(nan_where(outside, y, OUTSIDE))
        return np.asarray(y if fill_value is None else np.where(outside, fill_value, y))

    return evaluate


@provides("scipy.interpolate.interpn")
def interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = np.nan,
) -> Any:
    return np.atleast_1d(regular_grid(points, values, method, bounds_error, fill_value)(xi))


def surface(knots: Any, c: Any, degrees: Any) -> Any:
    def ev(xi: Any, yi: Any, dx: Any = 0, dy: Any = 0) -> Any:
        point = [np.clip(at, t[0], t[-1]) for t, at in zip(knots, np.broadcast_arrays(xi, yi), strict=True)]
        return np.asarray(combined(knots, degrees, c, point, (dx, dy)))

    def evaluate(x: Any, y: Any, dx: Any = 0, dy: Any = 0, grid: Any = True) -> Any:
        return ev(np.ravel(x)[:, None], np.ravel(y), dx, dy) if grid else ev(x, y, dx, dy)

    return named_tuple(("__call__", "ev"), (evaluate, ev))


@provides("scipy.interpolate.RectBivariateSpline", fields=("__call__", "ev"))
def rectangular(x: Any, y: Any, z: Any, *, kx: Any = 3, ky: Any = 3, s: Any = 0) -> Any:
    refuse_smoothing(s)
    knots, c = on_grid((x, y), z, (kx, ky))
    return surface(knots, c, (kx, ky))
