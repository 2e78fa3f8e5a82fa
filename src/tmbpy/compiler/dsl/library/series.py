"""Differences, integrals, filters, polynomials and interpolation."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.arrays import along
from tmbpy.compiler.dsl.library.primitives import varies
from tmbpy.compiler.dsl.table import provides


@provides("numpy.diff")
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a = np.asarray(a)
    if prepend is not None or append is not None:
        edge = a.sum(axis, keepdims=True).shape if a.size == 0 else a[along(a, axis, slice(1))].shape
        parts = [part for part in (prepend, a, append) if part is not None]
        a = np.concatenate([part if np.ndim(part) else np.full(edge, part) for part in parts], axis)
    for _ in range(n):
        later, earlier = a[along(a, axis, slice(1, None))], a[along(a, axis, slice(-1))]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@provides("numpy.trapezoid", "scipy.integrate.trapezoid", labels="pairs")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    return strips(y, x, dx, axis).sum(-1)


@provides("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None) -> Any:
    areas = strips(y, x, dx, axis).cumsum(-1)
    if initial is not None:
        areas = np.concatenate((np.zeros((*areas.shape[:-1], 1)), areas), -1)
    return np.moveaxis(areas, -1, axis)


def strips(y: Any, x: Any, dx: Any, axis: Any) -> Any:
    """The area of each trapezium, along the last axis."""
    y = np.moveaxis(y, axis, -1)
    if x is not None:
        dx = np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    return dx * (y[..., 1:] + y[..., :-1]) / 2


@provides("numpy.polyval")
def polyval(p: Any, x: Any) -> Any:
    y = np.zeros_like(x)
    for coefficient in p:
        y = y * x + coefficient
    return y


@provides("numpy.polynomial.polynomial.polyval")
def rising_polyval(x: Any, c: Any) -> Any:
    return np.polyval(c[::-1], x) * 1.0


@provides("numpy.convolve")
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    long, short = (np.asarray(a), np.asarray(v)) if len(a) >= len(v) else (np.asarray(v), np.asarray(a))
    n, m = len(long), len(short)
    full = np.zeros(n + m - 1, (long[:1] * short[:1]).dtype)
    for k in range(m):
        full[k : k + n] += short[k] * long
    return full[
        {"full": slice(None), "same": slice((m - 1) // 2, (m - 1) // 2 + n), "valid": slice(m - 1, n)}[mode]
    ]


@provides("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1) -> Any:
    b, a, x = np.atleast_1d(b), np.atleast_1d(a), np.moveaxis(x, axis, 0)
    y = np.zeros(x.shape)
    for t in range(len(x)):
        total = b[0] * x[t]
        for k in range(1, min(t + 1, len(b))):
            total = total + b[k] * x[t - k]
        for k in range(1, min(t + 1, len(a))):
            total = total - a[k] * y[t - k]
        y[t] = total / a[0]
    return np.moveaxis(y, 0, axis)


@provides("numpy.interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp, float)
    if period is not None:
        period = abs(period)
        order = np.argsort(xp % period)
        xp, fp = (xp % period)[order], fp[order]
        return interp(x % period, np.r_[xp[-1] - period, xp, xp[0] + period], np.r_[fp[-1], fp, fp[0]])
    if xp.ndim != 1 or xp.shape != fp.shape:
        raise ValueError("xp and fp must be vectors of one length")
    slopes = np.append(np.diff(fp) / np.diff(xp), 0.0)
    piece = np.searchsorted(xp[1:], x, "right")
    y = fp[piece] + slopes[piece] * (x - xp[piece])
    if not varies(x) and not varies(xp):  # at a point, its neighbours may be missing
        y = np.where(x == xp[piece], fp[piece], y)
    y = np.where(x < xp[0], fp[0] if left is None else left, y)
    return np.where(x > xp[-1], fp[-1] if right is None else right, y)


@provides("bisect.bisect_left")
def bisect_left(a: Any, x: Any) -> Any:
    return int(np.searchsorted(a, x))


@provides("bisect.bisect_right")
def bisect_right(a: Any, x: Any) -> Any:
    return int(np.searchsorted(a, x, "right"))


@provides("numpy.correlate")
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    if len(a) < len(v):
        return correlate(v, a, mode)[::-1].conj()
    return np.convolve(a, np.conj(v[::-1]), mode)


@provides("numpy.gradient")
def gradient(f: Any, spacing: Any = 1.0, /, *, axis: Any = None) -> Any:
    if axis is None and np.ndim(f) != 1:
        raise ValueError("in a model, np.gradient takes one axis")
    rises = np.diff(np.moveaxis(f, axis or 0, -1))
    steps = np.diff(spacing) if np.ndim(spacing) else np.full(rises.shape[-1], spacing)
    slopes = rises / steps
    inner = (slopes[..., :-1] * steps[1:] + slopes[..., 1:] * steps[:-1]) / (steps[1:] + steps[:-1])
    return np.moveaxis(np.concatenate((slopes[..., :1], inner, slopes[..., -1:]), -1), -1, axis or 0)


def gauss_rule(links: Any, mass: Any) -> Any:
    """For an even weight, whose orthonormal polynomials obey x p[k] = links[k] p[k+1] + links[k-1] p[k-1].

    The nodes are the eigenvalues of the tridiagonal matrix of the links, and are found by bisection: as many
    lie below x as that matrix minus x has negative pivots.
    """
    rank = np.arange(len(links) + 1)
    radius = 2 * np.max(links, initial=0.0)
    nodes = np.zeros(len(rank))
    for halving in range(1, 60):  # a few more than a float has bits
        pivots = -nodes - 1e-300  # which keeps the first pivot from being 0
        below = 1 * (pivots < 0)
        for link in links:
            pivots = -nodes - link * link / pivots
            below += pivots < 0
        nodes += np.where(below > rank, -radius, radius) / 2.0**halving
    nodes = (nodes - nodes[::-1]) / 2
    earlier, polynomial, squares = 0.0, np.ones(len(rank)), np.ones(len(rank))
    for link in links:
        earlier, polynomial = link * polynomial, (nodes * polynomial - earlier) / link
        squares += polynomial**2
    return nodes, mass / squares


def degrees(count: Any) -> Any:
    if count < 1:
        raise ValueError("a quadrature rule needs at least one node")
    return np.array(range(1, count), float)


@provides("numpy.polynomial.hermite.hermgauss", "scipy.special.roots_hermite")
def hermgauss(deg: Any) -> Any:
    return gauss_rule(np.sqrt(degrees(deg) / 2), np.sqrt(np.pi))


@provides("numpy.polynomial.hermite_e.hermegauss", "scipy.special.roots_hermitenorm")
def hermegauss(deg: Any) -> Any:
    return gauss_rule(np.sqrt(degrees(deg)), np.sqrt(2 * np.pi))


@provides("numpy.polynomial.legendre.leggauss", "scipy.special.roots_legendre")
def leggauss(deg: Any) -> Any:
    return gauss_rule(degrees(deg) / np.sqrt(4 * degrees(deg) ** 2 - 1), 2.0)
