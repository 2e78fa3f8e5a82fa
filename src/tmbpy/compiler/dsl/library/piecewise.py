"""SciPy's piecewise polynomials. In a model each is a named tuple of its methods and attributes."""

from functools import partial
from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.callbacks import settle_count
from tmbpy.compiler.dsl.library.primitives import named_tuple, nan_where, sparse_solution, varies
from tmbpy.compiler.dsl.library.roots import root_between
from tmbpy.compiler.dsl.library.sparse import sparse_array
from tmbpy.compiler.dsl.table import provides

METHODS = ("__call__", "derivative", "antiderivative", "integrate")
POLYNOMIAL_METHODS = (*METHODS, "solve", "roots")
FIELDS = (*POLYNOMIAL_METHODS, "x", "c")


def increasing(x: Any) -> Any:
    x = np.asarray(x, float)
    if x.ndim != 1 or len(x) < 2:
        raise ValueError("an interpolant needs a vector of at least two points")
    is_bad = ~(np.diff(x) > 0).all()
    if not varies(x) and is_bad:
        raise ValueError("the points of an interpolant must increase strictly")
    return nan_where(is_bad, x, "an interpolant whose points do not increase")


def samples(x: Any, y: Any, axis: Any) -> Any:
    """The points, and the values with that axis first."""
    x, y = increasing(x), np.moveaxis(np.asarray(y, float), axis, 0)
    if len(x) != len(y):
        raise ValueError(f"an interpolant has {len(x)} points, but {len(y)} values")
    return x, y


def trailing(a: Any, count: Any) -> Any:
    return np.reshape(a, np.shape(a) + (1,) * count)


def extended(inside: Any, x: Any, ends: Any, extrapolate: Any, axis: Any) -> Any:
    """inside(x), beyond the ends as `extrapolate` says, with the axes of x put in the place of `axis`."""
    x, (low, high) = np.asarray(x, float), ends
    y = np.asarray(inside(low + (x - low) % (high - low) if extrapolate == "periodic" else x))
    if not extrapolate:
        y = nan_where(trailing((x < low) | (x > high), y.ndim - x.ndim), y, "a spline beyond its ends")
    own = list(range(x.ndim, y.ndim))
    return np.transpose(y, [*own[:axis], *range(x.ndim), *own[axis:]])


def area(primitive: Any, a: Any, b: Any, ends: Any, extrapolate: Any) -> Any:
    """Between a and b, from an antiderivative."""
    low, high = ends

    def up_to(x: Any) -> Any:
        if extrapolate != "periodic":
            return primitive(x, 0, extrapolate)
        turns = np.floor((x - low) / (high - low))
        return primitive(x - turns * (high - low), 0, True) + turns * (primitive(high) - primitive(low))

    return np.asarray(up_to(b) - up_to(a))


def differentiated(c: Any, nu: Any) -> Any:
    for _ in range(nu):
        c = c[:-1] * trailing(np.arange(len(c) - 1, 0, -1), c.ndim - 1) if len(c) > 1 else np.zeros(c.shape)
    return c


def crossings(c: Any, breaks: Any, level: Any, extrapolates: Any) -> Any:
    """Where a curve of cubics passes a level. Their count is a branch, and their places follow."""
    if c.ndim != 2 or len(c) > 4:
        raise ValueError("in a model, roots are found only of a single curve, of degree 3 at most")
    c = np.concatenate((np.zeros((4 - len(c), c.shape[1])), c[:-1], [c[-1] - level]))
    low, high = np.zeros(c.shape[1]), np.diff(breaks)
    if extrapolates:
        far = 1e4 * (breaks[-1] - breaks[0])  # beyond it, a root would be one of rounding errors
        low[0], high[-1] = -far, far
    # The roots of the slope cut each piece into three that are monotone.
    q = -c[1] - np.where(c[1] < 0, -1, 1) * np.sqrt(c[1] ** 2 - 3 * c[0] * c[2])
    turns = np.array([q / (3 * c[0]), c[2] / q])
    turns = np.where((turns > low) & (turns < high), turns, low)
    edges = np.array([low, np.minimum(*turns), np.maximum(*turns), high])
    is_above = np.append((np.polyval(c, edges[:3]) > 0).T, np.polyval(c[:, -1], high[-1]) > 0)
    passed = np.cumsum(is_above[1:] != is_above[:-1])
    found = []
    for k in range(settle_count(passed[-1], len(passed))):
        part = (passed <= k).sum()
        piece, own = part // 3, c[:, part // 3]
        a, b = edges.T[:, :3].ravel()[part], edges.T[:, 1:].ravel()[part]
        # Rounding may put a root that is at a break just outside its piece.
        slack = 1e-12 * np.diff(breaks)[piece]
        found.append(breaks[piece] + root_between("roots", partial(np.polyval, own), a, b + slack))
    return np.array(found)


def polynomials(c: Any, breaks: Any, beyond: Any, axis: Any) -> Any:
    """c[k, i] belongs to piece i, with the highest power first."""
    ends = breaks[0], breaks[-1]

    def evaluate(x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
        def inside(x: Any) -> Any:
            piece = np.searchsorted(breaks[1:-1], x, "right")
            offset, (first, *rest) = trailing(x - breaks[piece], c.ndim - 2), differentiated(c, nu)
            y = first[piece]
            for row in rest:
                y = y * offset + row[piece]
            return y

        return extended(inside, x, ends, beyond if extrapolate is None else extrapolate, axis)

    def derivative(nu: Any = 1) -> Any:
        return antiderivative(-nu) if nu < 0 else polynomials(differentiated(c, nu), breaks, beyond, axis)

    def antiderivative(nu: Any = 1) -> Any:
        if nu <= 0:
            return derivative(-nu)
        powers = trailing(np.arange(len(c), 0, -1), c.ndim - 1)
        areas = (c / powers * trailing(np.diff(breaks), c.ndim - 2) ** powers).sum(0)
        raised = np.concatenate(
            (c / powers, [np.concatenate((np.zeros_like(areas[:1]), areas[:-1].cumsum(0)))])
        )
        return polynomials(raised, breaks, beyond != "periodic" and beyond, axis).antiderivative(nu - 1)

    def integrate(a: Any, b: Any, extrapolate: Any = None) -> Any:
        return area(antiderivative(), a, b, ends, beyond if extrapolate is None else extrapolate)

    def solve(y: Any = 0.0, discontinuity: Any = True, extrapolate: Any = None) -> Any:
        return crossings(c, breaks, y, beyond if extrapolate is None else extrapolate)

    def roots(discontinuity: Any = True, extrapolate: Any = None) -> Any:
        return solve(0.0, discontinuity, extrapolate)

    return named_tuple(FIELDS, (evaluate, derivative, antiderivative, integrate, solve, roots, breaks, c))


@provides("scipy.interpolate.PPoly", fields=FIELDS)
def ppoly(c: Any, x: Any, extrapolate: Any = None) -> Any:
    if np.shape(c)[1:2] != (len(x) - 1,):
        raise ValueError("c must have one column for each interval of x")
    return polynomials(np.asarray(c, float), increasing(x), extrapolate is None or extrapolate, 0)


def hermite(x: Any, y: Any, slopes: Any, axis: Any, extrapolate: Any) -> Any:
    width = trailing(np.diff(x), y.ndim - 1)
    chord = (y[1:] - y[:-1]) / width
    bend = (slopes[:-1] + slopes[1:] - 2 * chord) / width
    c = np.array([bend / width, (chord - slopes[:-1]) / width - bend, slopes[:-1], y[:-1]])
    return polynomials(c, x, extrapolate is None or extrapolate, axis % y.ndim)


@provides("scipy.interpolate.CubicHermiteSpline", fields=FIELDS)
def cubic_hermite(x: Any, y: Any, dydx: Any, axis: Any = 0, extrapolate: Any = None) -> Any:
    x, y = samples(x, y, axis)
    return hermite(x, y, samples(x, dydx, axis)[1], axis, extrapolate)


@provides("scipy.interpolate.PchipInterpolator", fields=FIELDS)
def pchip(x: Any, y: Any, axis: Any = 0, extrapolate: Any = None) -> Any:
    """Fritsch and Butland's harmonic means, and Moler's ends."""
    x, y = samples(x, y, axis)
    h = trailing(np.diff(x), y.ndim - 1)
    m = (y[1:] - y[:-1]) / h
    if len(x) == 2:
        return hermite(x, y, np.concatenate((m, m)), axis, extrapolate)

    def at_end(h: Any, m: Any) -> Any:
        slope = ((2 * h[0] + h[1]) * m[0] - h[0] * m[1]) / (h[0] + h[1])
        overshoots = (m[0] * m[1] <= 0) & (np.abs(slope) > 3 * np.abs(m[0]))
        return [np.where(slope * m[0] <= 0, 0, np.where(overshoots, 3 * m[0], slope))]

    left, right = 2 * h[1:] + h[:-1], h[1:] + 2 * h[:-1]
    inner = np.where(
        m[:-1] * m[1:] <= 0, 0, (left + right) * m[:-1] * m[1:] / (left * m[1:] + right * m[:-1])
    )
    return hermite(x, y, np.concatenate((at_end(h, m), inner, at_end(h[::-1], m[::-1]))), axis, extrapolate)


@provides("scipy.interpolate.Akima1DInterpolator", fields=FIELDS)
def akima(x: Any, y: Any, axis: Any = 0, *, method: Any = "akima", extrapolate: Any = None) -> Any:
    """Each slope is a mean of the two chords beside it, weighted by how the chords turn on the other side."""
    x, y = samples(x, y, axis)
    m = (y[1:] - y[:-1]) / trailing(np.diff(x), y.ndim - 1)
    for _ in range(2):
        m = np.concatenate(([2 * m[0] - m[:2][-1]], m, [2 * m[-1] - m[-2:][0]]))
    turns = np.abs(m[1:] - m[:-1]) + {"akima": 0, "makima": 0.5}[method] * np.abs(m[1:] + m[:-1])
    total = turns[2:] + turns[:-2]
    weighted = (turns[2:] * m[1:-2] + turns[:-2] * m[2:-1]) / total
    slopes = np.where(total > 1e-9 * total.max(), weighted, (m[3:] + m[:-3]) / 2)
    return hermite(x, y, slopes, axis, extrapolate or False)


@provides("scipy.interpolate.pchip_interpolate")
def pchip_interpolate(xi: Any, yi: Any, x: Any, der: Any = 0, axis: Any = 0) -> Any:
    return pchip(xi, yi, axis)(x, der)


def end_equation(kind: Any, h: Any, m: Any, side: Any) -> Any:
    """The factors of the slopes at an end and next to it, and the right-hand side. h and m begin there."""
    if kind == "not-a-knot":
        if len(h) == 1:
            return 1, 0, m[0]
        span = h[0] + h[1]
        return h[1], span, ((h[0] + 2 * span) * h[1] * m[0] + h[0] ** 2 * m[1]) / span
    if isinstance(kind, str) and kind not in ("clamped", "natural"):
        raise ValueError(f"bc_type={kind!r} is not allowed")
    order, value = (1, 0) if kind == "clamped" else (2, 0) if kind == "natural" else kind
    if order not in (1, 2):
        raise ValueError("the derivative at an end of a cubic spline must be the first or the second")
    return (
        (1, 0, value + np.zeros(np.shape(m[0]))) if order == 1 else (2, 1, 3 * m[0] + side * value * h[0] / 2)
    )


@provides("scipy.interpolate.CubicSpline", fields=FIELDS)
def cubic_spline(x: Any, y: Any, axis: Any = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None) -> Any:
    """Its slopes make the second derivative continuous at each inner point."""
    x, y = samples(x, y, axis)
    h, last, is_periodic = np.diff(x), len(x) - 1, bc_type == "periodic"
    m = (y[1:] - y[:-1]) / trailing(h, y.ndim - 1)
    points = np.arange(0 if is_periodic else 1, last)
    before, after = (points - 1) % last, points
    rows: list[Any] = [points] * 3
    columns: list[Any] = [before, points, points + 1]
    values = [h[after], 2 * (h[before] + h[after]), h[before]]
    right = np.zeros(y.shape)
    right[points] = 3 * (m[before].T * h[after] + m[after].T * h[before]).T
    kinds = (bc_type, bc_type) if isinstance(bc_type, str) else bc_type
    if is_periodic:
        if not varies(y) and not np.allclose(y[0], y[-1], 1e-15, 1e-15):
            raise ValueError("a periodic spline must have the same value at both ends")
        ends = [(last, 0, (1, -1, 0))]
    elif last == 2 and kinds[0] == kinds[1] == "not-a-knot":  # one parabola
        ends = [(0, 1, (1, 1, 2 * m[0])), (2, 1, (1, 1, 2 * m[1]))]
    else:
        ends = [(0, 1, end_equation(kinds[0], h, m, -1))]
        ends.append((last, last - 1, end_equation(kinds[1], h[::-1], m[::-1], 1)))
    for end, neighbour, (own, other, total) in ends:
        rows.append([end, end])
        columns.append([end, neighbour])
        values.append([own, other])
        right[end] = total
    system = sparse_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))))
    slopes = sparse_solution(system, right.reshape(len(x), -1)).reshape(y.shape)
    return hermite(x, y, slopes, axis, "periodic" if is_periodic and extrapolate is None else extrapolate)
