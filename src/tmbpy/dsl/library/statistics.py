"""NumPy's and SciPy's functions that compare, summarise and interpolate."""

from typing import Any

import numpy as np

from tmbpy.dsl.library.arrays import along, as_vector_if
from tmbpy.dsl.table import prebuilt, provides

varies = prebuilt("internal.varies")


def count(a: Any, axis: Any) -> Any:
    """How many elements a reduction combines."""
    return np.size(a) if axis is None else np.prod([np.size(a, k) for k in np.ravel(axis)])


@provides("numpy.negative")
def negative(x: Any, /) -> Any:
    return -np.asarray(x)


@provides("numpy.invert")
def invert(x: Any, /) -> Any:
    return ~np.asarray(x)


@provides("numpy.reciprocal")
def reciprocal(x: Any, /) -> Any:
    return np.divide(1, x).astype(np.asarray(x).dtype)


@provides("numpy.hypot")
def hypot(x1: Any, x2: Any, /) -> Any:
    return np.sqrt(np.square(x1) + np.square(x2))


@provides("numpy.copysign")
def copysign(x1: Any, x2: Any, /) -> Any:
    return np.where(np.less(x2, 0) | (np.divide(1, x2) < 0), -np.fabs(x1), np.fabs(x1))


@provides("numpy.heaviside")
def heaviside(x1: Any, x2: Any, /) -> Any:
    return np.where(np.equal(x1, 0), x2, (np.sign(x1) + 1) / 2)


@provides("numpy.fmax")
def fmax(x1: Any, x2: Any, /) -> Any:
    return np.where(np.isnan(x1) | np.less(x1, x2), x2, x1)


@provides("numpy.fmin")
def fmin(x1: Any, x2: Any, /) -> Any:
    return np.where(np.isnan(x1) | np.less(x2, x1), x2, x1)


@provides("numpy.clip", "ndarray.clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.copy(a) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@provides("numpy.nan_to_num")
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if np.asarray(x).dtype != float:
        return np.copy(x)
    largest = 1.7976931348623157e308
    bounded = np.where(np.equal(x, np.inf), largest if posinf is None else posinf, x)
    bounded = np.where(np.equal(x, -np.inf), -largest if neginf is None else neginf, bounded)
    return np.where(np.isnan(x), nan, bounded)


@provides("pandas.isna")
def isna(obj: Any) -> Any:
    return obj is None or np.isnan(obj)


@provides("pandas.notna")
def notna(obj: Any) -> Any:
    return obj is not None and ~np.isnan(obj)


@provides("numpy.select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = np.where(condition, choice, default)
    return default


@provides("numpy.isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.equal(a, b) | ((np.abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b))


@provides("numpy.allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.isclose(a, b, rtol, atol).all()


@provides("numpy.array_equal")
def array_equal(a1: Any, a2: Any) -> Any:
    return np.shape(a1) == np.shape(a2) and np.equal(a1, a2).all()


@provides("numpy.count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.not_equal(a, 0).sum(axis, keepdims=keepdims)


@provides("numpy.mean", "ndarray.mean")
def mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(a, axis, keepdims=keepdims) / count(a, axis)


@provides("numpy.var", "ndarray.var")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    squares = np.square(a - np.mean(a, axis, keepdims=True))
    return squares.sum(axis, keepdims=keepdims) / max(count(a, axis) - ddof, 0)


@provides("numpy.std", "ndarray.std")
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


@provides("numpy.average")
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    if np.shape(weights) != np.shape(a):
        a, axis = np.moveaxis(a, axis, -1), -1
    return np.multiply(a, weights).sum(axis) / np.sum(weights, axis)


@provides("numpy.nansum")
def nansum(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.where(np.isnan(a), 0, a).sum(axis, keepdims=keepdims)


@provides("numpy.nanmean")
def nanmean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.nansum(a, axis, keepdims=keepdims) / (~np.isnan(a)).sum(axis, keepdims=keepdims)


@provides("numpy.nanmax")
def nanmax(a: Any, axis: Any = None) -> Any:
    return -np.nanmin(np.negative(a), axis)


@provides("numpy.nanmin")
def nanmin(a: Any, axis: Any = None) -> Any:
    return np.take(np.sort(a, axis), 0, axis)  # NaN sorts last


@provides("numpy.ptp")
def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


@provides("numpy.quantile")
def quantile(a: Any, q: Any, axis: Any = None) -> Any:
    a, axis = as_vector_if(a, axis)
    ordered = np.moveaxis(np.sort(a, axis), axis, 0)
    if np.any(np.less(q, 0) | np.greater(q, 1)):
        raise ValueError("quantiles must be between 0 and 1")
    place = np.multiply(q, len(ordered) - 1)
    low, high = ordered[np.floor(place).astype(int)], ordered[np.ceil(place).astype(int)]
    share = np.reshape(place % 1, np.shape(q) + (1,) * (a.ndim - 1))
    return np.where(np.isnan(ordered[-1]), np.nan, low + (high - low) * share * 1.0)


@provides("numpy.percentile")
def percentile(a: Any, q: Any, axis: Any = None) -> Any:
    return np.quantile(a, np.divide(q, 100), axis)


@provides("numpy.median")
def median(a: Any, axis: Any = None) -> Any:
    return np.quantile(a, 0.5, axis)


@provides("numpy.cov")
def cov(m: Any, y: Any = None, rowvar: Any = True, *, ddof: Any = 1) -> Any:
    parts = [m] if y is None else [m, y]
    rows = np.vstack([part if rowvar else np.transpose(part) for part in parts])
    centred = rows - rows.mean(1, keepdims=True)
    return np.squeeze(centred @ centred.T / (rows.shape[1] - ddof))


@provides("numpy.corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    covariance = np.cov(x, y, rowvar)
    sd = np.sqrt(np.diag(covariance))
    return covariance / sd / sd[:, None]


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


@provides("numpy.trapezoid", "scipy.integrate.trapezoid")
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


@provides("numpy.bincount")
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    if (
        np.ndim(x) != 1
        or np.min(x, initial=0) < 0
        or (weights is not None and np.shape(weights) != np.shape(x))
    ):
        raise ValueError("np.bincount needs a vector without negative values, and weights of the same length")
    totals = np.zeros(max(np.max(x, initial=-1) + 1, minlength), int if weights is None else float)
    np.add.at(totals, np.add(x, 0), 1 if weights is None else weights)
    return totals


@provides("numpy.add.reduceat")
def reduceat(array: Any, indices: Any, axis: Any = 0) -> Any:
    a = np.moveaxis(array, axis, 0)
    ends = [*indices[1:], len(a)]
    totals = [
        a[start:end].sum(0) if start < end else a[start] for start, end in zip(indices, ends, strict=True)
    ]
    return np.moveaxis(np.array(totals), 0, axis)


@provides("numpy.unique")
def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    order = np.argsort(ar, axis=None)
    ordered = np.ravel(ar)[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    codes = np.zeros(len(order), int)
    codes[order] = is_first.cumsum() - 1
    results = [ordered[is_first]]
    if return_index:
        results.append(order[is_first])
    if return_inverse:
        results.append(codes.reshape(np.shape(ar)))
    if return_counts:
        results.append(np.bincount(codes))
    return tuple(results) if len(results) > 1 else results[0]


@provides("numpy.isin")
def isin(element: Any, test_elements: Any) -> Any:
    ordered = np.sort(test_elements, axis=None)
    return (np.searchsorted(ordered, element, "right") > np.searchsorted(ordered, element)) & ~np.isnan(
        element
    )


@provides("numpy.digitize")
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    if bins[0] > bins[-1]:
        return len(bins) - np.digitize(x, bins[::-1], right)
    return np.searchsorted(bins, x, "left" if right else "right")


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


@provides("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: Any = False) -> Any:
    if b is None:
        return np.logaddexp.reduce(a, axis, keepdims=keepdims)
    a, b = np.broadcast_arrays(a, b)
    largest = np.max(a, axis, keepdims=True)
    shift = np.where(np.isfinite(largest), largest, 0)
    total = np.log((b * np.exp(a - shift)).sum(axis, keepdims=True)) + shift
    return total if keepdims else total.sum(axis)


@provides("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


@provides("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    return np.exp(log_softmax(x, axis))


@provides("numpy.interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp, float)
    if xp.ndim != 1 or xp.shape != fp.shape:
        raise ValueError("xp and fp must be vectors of one length")
    slopes = np.append(np.diff(fp) / np.diff(xp), 0.0)
    if varies(x) or varies(xp):  # then so does the piece that holds x
        y = fp[0] + 0.0 * x
        for k in range(len(xp)):
            y = np.where(x < xp[k], y, fp[k] + slopes[k] * (x - xp[k]))
    else:
        piece = np.maximum(np.searchsorted(xp, x, "right") - 1, 0)
        y = np.where(x == xp[piece], fp[piece], fp[piece] + slopes[piece] * (x - xp[piece]))
    y = np.where(x < xp[0], fp[0] if left is None else left, y)
    return np.where(x > xp[-1], fp[-1] if right is None else right, y)
