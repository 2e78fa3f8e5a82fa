"""SciPy's integrals. Each that adapts is exact to 10 digits, and gives 0 as its estimate of the error."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.callbacks import as_tuple, record, record_values
from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

integrate = Prebuilt("internal.integrate")


def integral(name: str, function: Any, a: Any, b: Any, points: Any, epsrel: Any) -> Any:
    recording = record_values(name, lambda x: function(x[0]), [0.5], 1)
    return integrate(recording, a, b, [] if points is None else points, epsrel or 1)[0]


def weight_of(weight: Any, wvar: Any, x: Any, a: Any, b: Any) -> Any:
    if weight in ("cos", "sin"):
        return np.cos(wvar * x) if weight == "cos" else np.sin(wvar * x)
    logarithms = {"alg": [], "alg-loga": [x - a], "alg-logb": [b - x], "alg-log": [x - a, b - x]}
    if weight not in logarithms:
        raise ValueError(f"in a model, quad has no weight {weight!r}")
    return (x - a) ** wvar[0] * (b - x) ** wvar[1] * np.prod(np.log(logarithms[weight]))


@provides("scipy.integrate.quad")
def quad(
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    full_output: Any = 0,
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
    limit: Any = 50,
    points: Any = None,
    weight: Any = None,
    wvar: Any = None,
    wopts: Any = None,
    maxp1: Any = 50,
    limlst: Any = 50,
    complex_func: Any = False,
) -> Any:
    def integrand(x: Any) -> Any:
        value = func(x, *as_tuple(args))
        return value if weight is None else value * weight_of(weight, wvar, x, a, b)

    value = integral(
        "quad", lambda x: np.real(integrand(x)) if complex_func else integrand(x), a, b, points, epsrel
    )
    if complex_func:
        value = value + 1j * integral("quad", lambda x: np.imag(integrand(x)), a, b, points, epsrel)
    return (value, 0.0, {}) if full_output else (value, 0.0)


@provides("scipy.integrate.quad_vec")
def quad_vec(
    f: Any,
    a: Any,
    b: Any,
    epsabs: Any = 1e-200,
    epsrel: Any = 1e-8,
    norm: Any = "2",
    cache_size: Any = 100e6,
    limit: Any = 10000,
    workers: Any = 1,
    points: Any = None,
    quadrature: Any = None,
    full_output: Any = False,
    *,
    args: Any = (),
) -> Any:
    recording, shape = record("quad_vec", lambda x: f(x[0], *as_tuple(args)), [0.5])
    value = integrate(recording, a, b, [] if points is None else points, epsrel or 1).reshape(shape)[()]
    return (value, 0.0, named_tuple(("success", "status"), (True, 0))) if full_output else (value, 0.0)


def iterated(name: str, func: Any, ranges: Any, outer: Any, epsrel: Any) -> Any:
    """The first variable is the innermost, and `outer` has those that are given."""
    if not ranges:
        return func(*outer)
    a, b = ranges[-1](*outer) if callable(ranges[-1]) else ranges[-1]
    return integral(
        name, lambda x: iterated(name, func, ranges[:-1], (x, *outer), epsrel), a, b, None, epsrel
    )


def between(lower: Any, upper: Any, count: Any) -> Any:
    """A range for `iterated`, from limits that may take the `count` outer variables, outermost first."""
    return lambda *outer: [f(*outer[:count][::-1]) if callable(f) else f for f in (lower, upper)]


@provides("scipy.integrate.dblquad")
def dblquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    args: Any = (),
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
) -> Any:
    return iterated("dblquad", func, [between(gfun, hfun, 1), (a, b)], tuple(args), epsrel), 0.0


@provides("scipy.integrate.tplquad")
def tplquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    qfun: Any,
    rfun: Any,
    args: Any = (),
    epsabs: Any = 1.49e-8,
    epsrel: Any = 1.49e-8,
) -> Any:
    ranges = [between(qfun, rfun, 2), between(gfun, hfun, 1), (a, b)]
    return iterated("tplquad", func, ranges, tuple(args), epsrel), 0.0


@provides("scipy.integrate.nquad")
def nquad(func: Any, ranges: Any, args: Any = None, opts: Any = None) -> Any:
    return iterated("nquad", func, list(ranges), () if args is None else tuple(args), None), 0.0


@provides("scipy.integrate.fixed_quad")
def fixed_quad(func: Any, a: Any, b: Any, args: Any = (), n: Any = 5) -> Any:
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (b - a) / 2 * np.sum(weights * func((b - a) * (nodes + 1) / 2 + a, *args), -1), None


def parabolic_strips(y: Any, x: Any, dx: Any, axis: Any) -> Any:
    """The area of each interval along the last axis, under the parabola through its pair of intervals."""
    y = np.moveaxis(y, axis, -1)
    h = (
        np.full(y.shape[-1] - 1, dx)
        if x is None
        else np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    )
    areas = h * (y[..., 1:] + y[..., :-1]) / 2
    if y.shape[-1] < 3:
        return areas
    bends = np.diff(np.diff(y) / h) / (h[..., 1:] + h[..., :-1])
    pairs = np.minimum(np.arange(y.shape[-1] - 1) // 2 * 2, y.shape[-1] - 3)  # an odd one looks back
    return areas - bends[..., pairs] * h**3 / 6


@provides("scipy.integrate.simpson", labels="pairs")
def simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: Any = -1) -> Any:
    return parabolic_strips(y, x, dx, axis).sum(-1)


@provides("scipy.integrate.cumulative_simpson", labels="pairs")
def cumulative_simpson(y: Any, *, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None) -> Any:
    areas = np.moveaxis(parabolic_strips(y, x, dx, axis).cumsum(-1), -1, axis)
    return areas if initial is None else np.insert(areas, 0, 0, axis) + initial
