"""SciPy's adaptive integrals. Each is exact to 10 digits, and gives 0 as its estimate of the error."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.callbacks import as_tuple, record, record_values
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

integrate = Prebuilt("internal.integrate")


def integral(name: str, function: Any, a: Any, b: Any, points: Any, epsrel: Any) -> Any:
    recording = record_values(name, lambda x: function(x[0]), [0.5], 1)
    return integrate(recording, a, b, [] if points is None else points, epsrel or 1)[0]


def weight_of(weight: Any, wvar: Any, x: Any, a: Any, b: Any) -> Any:
    if weight in ("cos", "sin"):
        return np.cos(wvar * x) if weight == "cos" else np.sin(wvar * x)
    if weight != "alg":
        raise ValueError(f"in a model, quad has the weights 'cos', 'sin' and 'alg', but not {weight!r}")
    return (x - a) ** wvar[0] * (b - x) ** wvar[1]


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
) -> Any:
    def integrand(x: Any) -> Any:
        value = func(x, *as_tuple(args))
        return value if weight is None else value * weight_of(weight, wvar, x, a, b)

    value = integral("quad", integrand, a, b, points, epsrel)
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
    *,
    args: Any = (),
) -> Any:
    recording, shape = record("quad_vec", lambda x: f(x[0], *as_tuple(args)), [0.5])
    return integrate(recording, a, b, [] if points is None else points, epsrel or 1).reshape(shape)[()], 0.0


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
def nquad(func: Any, ranges: Any, args: Any = None) -> Any:
    return iterated("nquad", func, list(ranges), () if args is None else tuple(args), None), 0.0
