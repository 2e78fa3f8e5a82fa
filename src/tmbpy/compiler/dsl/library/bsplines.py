"""SciPy's B-splines, and the interpolants along one axis or on a grid that are made of them."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.piecewise import METHODS, area, extended, samples, trailing
from tmbpy.compiler.dsl.library.primitives import named_tuple, nan_where, sparse_solution, varies
from tmbpy.compiler.dsl.library.sparse import sparse_array, sparse_vstack
from tmbpy.compiler.dsl.table import provides

FIELDS = (*METHODS, "t", "c", "k", "tck")
UNIVARIATE = (*METHODS[:3], "integral")
DEGREES = {"linear": 1, "slinear": 1, "quadratic": 2, "cubic": 3, "quintic": 5}
OUTSIDE = "an interpolant outside its bounds"


def basis(t: Any, k: Any, x: Any, nu: Any = 0) -> Any:
    """The number of the first B-spline that is not 0 at x, and derivative nu of the k + 1 from it on."""
    first = np.searchsorted(t[k + 1 : len(t) - k - 1], x, "right")
    knots = [t[j + 1 :][first] for j in range(2 * k)]
    values: list[Any] = [np.full(np.shape(x), float(nu <= k))]
    for degree in range(1, k + 1):  # Cox and de Boor's recursion
        raised, is_slope = [0.0], degree > k - nu
        for value, left, right in zip(values, knots[k - degree :], knots[k:], strict=False):
            share = value / (right - left)
            raised[-1] = raised[-1] + share * (-degree if is_slope else right - x)
            raised.append(share * (degree if is_slope else x - left))
        values = raised
    return first, values


def combined(knots: Any, degrees: Any, c: Any, point: Any, orders: Any) -> Any:
    """The tensor product of B-splines with the coefficients c, at a point with one array for each axis."""
    bases = [basis(*axis) for axis in zip(knots, degrees, point, orders, strict=True)]

    def over(axis: Any, index: Any) -> Any:
        if axis == len(bases):
            return c[index]
        first, values = bases[axis]
        terms = enumerate(values)
        return sum(trailing(b, c.ndim - len(bases)) * over(axis + 1, (*index, first + j)) for j, b in terms)

    return over(0, ())


def collocation(t: Any, k: Any, x: Any, nu: Any = 0) -> Any:
    first, values = basis(t, k, x, nu)
    shape = len(x), len(t) - k - 1
    if varies(first):
        offsets = np.arange(shape[1]) - first[:, None]
        return sparse_array(sum(np.where(offsets == j, b[:, None], 0) for j, b in enumerate(values)))
    places = np.tile(np.arange(len(x)), k + 1), np.add.outer(np.arange(k + 1), first).ravel()
    return sparse_array((np.concatenate(values), places), shape)


def spline(t: Any, c: Any, k: Any, beyond: Any, axis: Any) -> Any:
    """c has its coefficients along its first axis."""
    count = len(t) - k - 1
    ends = t[k], t[count]

    def evaluate(x: Any, nu: Any = 0, extrapolate: Any = None) -> Any:
        extrapolate = beyond if extrapolate is None else extrapolate
        return extended(lambda x: combined([t], [k], c, [x], [nu]), x, ends, extrapolate, axis)

    def spans(degree: Any) -> Any:
        return trailing(t[degree : count + degree] - t[:count], c.ndim - 1) / degree

    def derivative(nu: Any = 1) -> Any:
        if nu <= 0:
            return antiderivative(-nu) if nu else spline(t, c, k, beyond, axis)
        if nu > k:
            raise ValueError("a spline has no derivative beyond its degree")
        return spline(t[1:-1], (c[1:count] - c[: count - 1]) / spans(k)[1:], k - 1, beyond, axis).derivative(
            nu - 1
        )

    def antiderivative(nu: Any = 1) -> Any:
        if nu <= 0:
            return derivative(-nu)
        sums = np.concatenate((np.zeros_like(c[:1]), (c[:count] * spans(k + 1)).cumsum(0)))
        raised = spline(np.r_[t[0], t, t[-1]], sums, k + 1, beyond != "periodic" and beyond, axis)
        return raised.antiderivative(nu - 1)

    def integrate(a: Any, b: Any, extrapolate: Any = None) -> Any:
        extrapolate = beyond if extrapolate is None else extrapolate
        a, b = (a, b) if extrapolate else np.clip([a, b], *ends)
        return area(antiderivative(), a, b, ends, extrapolate)

    return named_tuple(FIELDS, (evaluate, derivative, antiderivative, integrate, t, c, k, (t, c, k)))


@provides("scipy.interpolate.BSpline", fields=FIELDS)
def bspline(t: Any, c: Any, k: Any, extrapolate: Any = True, axis: Any = 0) -> Any:
    t, c = np.asarray(t, float), np.moveaxis(np.asarray(c, float), axis, 0)
    if t.ndim != 1 or not 0 <= k < len(t) - k - 1 <= len(c):
        raise ValueError(f"a spline of degree {k} cannot have {len(t)} knots and {len(c)} coefficients")
    if not varies(t) and not (np.diff(t) >= 0).all():
        raise ValueError("the knots of a spline must not decrease")
    t = nan_where((np.diff(t) < 0).any(), t, "a spline whose knots decrease")
    return spline(t, c, k, extrapolate, axis % c.ndim)


@provides("scipy.interpolate.BSpline.design_matrix")
def design_matrix(x: Any, t: Any, k: Any, extrapolate: Any = False) -> Any:
    t = np.asarray(t, float)
    return collocation(t, k, extended(lambda x: x, x, (t[k], t[len(t) - k - 1]), extrapolate, 0))


@provides("scipy.interpolate.splev")
def splev(x: Any, tck: Any, der: Any = 0, ext: Any = 0) -> Any:
    curve = tck if callable(tck[0]) else bspline(*tck)
    inside = np.clip(x, curve.t[curve.k], curve.t[-curve.k - 1])
    y = curve(inside if ext in (3, "const") else x, der, False if ext in (2, "raise") else None)
    return np.where(inside == x, y, 0) if ext in (1, "zeros") else y


@provides("scipy.interpolate.splint")
def splint(a: Any, b: Any, tck: Any) -> Any:
    return (tck if callable(tck[0]) else bspline(*tck)).integrate(a, b, False)[()]


@provides("scipy.interpolate.BSpline.basis_element", fields=FIELDS)
def basis_element(t: Any, extrapolate: Any = True) -> Any:
    k = len(t) - 2
    knots = np.r_[np.full(k, t[0] - 1), t, np.full(k, t[-1] + 1)]
    return bspline(knots, np.arange(len(knots)) == k, k, extrapolate)


@provides("scipy.interpolate.make_lsq_spline", fields=FIELDS)
def make_lsq_spline(x: Any, y: Any, t: Any, k: Any = 3, w: Any = None) -> Any:
    weights = np.ones(len(x)) if w is None else np.asarray(w)
    return bspline(t, np.linalg.pinv(design_matrix(x, t, k).toarray() * weights[:, None]) * weights @ y, k)


def interpolating(x: Any, y: Any, k: Any, t: Any = None, left: Any = (), right: Any = ()) -> Any:
    """The knots and the coefficients. `left` and `right` hold the orders and values of derivatives there."""
    if len(x) + len(left) + len(right) <= k:
        raise ValueError(f"a spline of degree {k} cannot go through {len(x)} points")
    if t is None:
        sites, skipped = (x if k % 2 else (x[1:] + x[:-1]) / 2), (k + 1) // 2
        inner = x[1:-1] if left or right else x[1:] if k == 0 else sites[skipped : len(sites) - skipped]
        t = np.concatenate(([x[0]] * (k + 1), inner, [x[-1]] * (k + 1)))
        if k <= 1 and not (left or right):
            return t, y
    ends = [(end, nu, value) for end, given in ((x[:1], left), (x[-1:], right)) for nu, value in given]
    system = sparse_vstack([collocation(t, k, x), *[collocation(t, k, end, nu) for end, nu, _ in ends]])
    if system.shape[0] != system.shape[1]:
        raise ValueError(
            f"a spline of {system.shape[1]} coefficients cannot meet {system.shape[0]} conditions"
        )
    # The conditions at the left end come first, which keeps the matrix a band.
    order = np.r_[len(x) : len(x) + len(left), : len(x), len(x) + len(left) : system.shape[0]]
    targets = np.concatenate((y, *[np.broadcast_to(value, y[:1].shape) for _, _, value in ends]))[order]
    return t, sparse_solution(system[order], targets.reshape(len(order), -1)).reshape(targets.shape)


@provides("scipy.interpolate.make_interp_spline", fields=FIELDS)
def make_interp_spline(x: Any, y: Any, k: Any = 3, t: Any = None, bc_type: Any = None, axis: Any = 0) -> Any:
    named: Any = {"not-a-knot": (), "clamped": [(1, 0.0)], "natural": [(2, 0.0)]}
    if bc_type == "periodic":
        raise ValueError("in a model, a periodic spline is made by CubicSpline")
    kinds = (bc_type, bc_type) if bc_type is None or isinstance(bc_type, str) else bc_type
    ends = [named[kind] if isinstance(kind, str) else kind or () for kind in kinds]
    x, y = samples(x, y, axis)
    t, c = interpolating(x, y, k, t if t is None else np.asarray(t, float), *ends)
    return spline(t, c, k, True, axis % c.ndim)


def refuse_smoothing(s: Any) -> None:
    if s != 0:
        raise ValueError("a smoothing spline must be made outside the model. Inside, give s=0")


def univariate_of(tck: Any, ext: Any) -> Any:
    """The older interface to a spline."""
    curve = bspline(*tck)
    return named_tuple(
        UNIVARIATE,
        (
            lambda x, nu=0: splev(x, curve, nu, ext),
            lambda n=1: univariate_of(curve.derivative(n).tck, 1 if ext in (3, "const") else ext),
            lambda n=1: univariate_of(curve.antiderivative(n).tck, ext),
            lambda a, b: splint(a, b, curve),
        ),
    )


@provides("scipy.interpolate.InterpolatedUnivariateSpline", fields=UNIVARIATE)
def through_points(x: Any, y: Any, *, k: Any = 3, ext: Any = 0) -> Any:
    return univariate_of(make_interp_spline(x, y, k).tck, ext)


@provides("scipy.interpolate.UnivariateSpline", fields=UNIVARIATE)
def univariate(x: Any, y: Any, *, k: Any = 3, s: Any = None, ext: Any = 0) -> Any:
    refuse_smoothing(s)
    return through_points(x, y, k=k, ext=ext)


@provides("scipy.interpolate.splrep")
def splrep(x: Any, y: Any, *, k: Any = 3, s: Any = 0) -> Any:
    refuse_smoothing(s)
    t, c, k = make_interp_spline(x, y, k).tck
    return t, np.r_[c, np.zeros(k + 1)], k


@provides("scipy.interpolate.interp1d")
def interp1d(
    x: Any,
    y: Any,
    kind: Any = "linear",
    axis: Any = -1,
    *,
    bounds_error: Any = None,
    fill_value: Any = np.nan,
    assume_sorted: Any = False,
) -> Any:
    order = np.arange(len(x)) if assume_sorted else np.argsort(x)
    x, y = samples(np.take(x, order), np.take(y, order, axis), axis)
    steps = {"nearest": (x[1:] + x[:-1]) / 2, "next": x[:-1], "previous": x[1:], "zero": x[1:]}
    k = 0 if kind in steps else DEGREES[kind] if isinstance(kind, str) else kind
    t, c = interpolating(x, y, k)
    extrapolates = isinstance(fill_value, str)

    def inside(at: Any) -> Any:
        if k == 0:
            side: Any = "left" if kind in ("nearest", "next") else "right"
            found = y[np.searchsorted(steps.get(kind, x[1:]), at, side)]
        else:
            found = combined([t], [k], c, [at], [0])
        below, above = trailing(at < x[0], y.ndim - 1), trailing(at > x[-1], y.ndim - 1)
        if extrapolates:
            return nan_where(below & (kind == "previous") | above & (kind == "next"), found, OUTSIDE)
        if bounds_error in (None, True):
            return nan_where(below | above, found, OUTSIDE)
        fills = fill_value if isinstance(fill_value, tuple) else (fill_value, fill_value)
        return np.where(below, fills[0], np.where(above, fills[1], found))

    return lambda x: extended(inside, x, (0, 0), True, axis % y.ndim)
