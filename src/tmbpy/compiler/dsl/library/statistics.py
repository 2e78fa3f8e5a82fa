"""NumPy's and SciPy's functions that compare, summarise and interpolate."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.arrays import as_vector_if
from tmbpy.compiler.dsl.library.primitives import varies
from tmbpy.compiler.dsl.table import provides


def count(a: Any, axis: Any) -> Any:
    """How many elements a reduction combines."""
    return np.size(a) if axis is None else np.prod([np.size(a, k) for k in np.ravel(axis)])


@provides("numpy.allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.isclose(a, b, rtol, atol).all()


@provides("numpy.array_equal", labels="searches")
def array_equal(a1: Any, a2: Any) -> Any:
    return np.shape(a1) == np.shape(a2) and np.equal(a1, a2).all()


@provides("numpy.count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.not_equal(a, 0).sum(axis, keepdims=keepdims)


@provides("numpy.mean", "ndarray.mean", labels="reduces")
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = None) -> Any:
    if dtype is not None and np.zeros(0, dtype).dtype != float:
        raise TypeError("in a model, a mean is a float")
    n = count(a, axis) if where is None else np.broadcast_to(where, np.shape(a)).sum(axis, keepdims=keepdims)
    return np.sum(a, axis, keepdims=keepdims, where=where) / n


@provides("numpy.var", "ndarray.var", labels="spreads")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    centred = a - np.mean(a, axis, keepdims=True)
    squares = np.square(np.abs(centred) if np.iscomplexobj(centred) else centred)
    return squares.sum(axis, keepdims=keepdims) / max(count(a, axis) - ddof, 0)


@provides("numpy.std", "ndarray.std", labels="spreads")
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


@provides("numpy.average", labels="pairs")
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


@provides("numpy.nanvar")
def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    squares = np.where(np.isnan(a), 0, np.square(a - np.nanmean(a, axis, keepdims=True)))
    return squares.sum(axis) / np.maximum((~np.isnan(a)).sum(axis) - ddof, 0)


@provides("numpy.nanstd")
def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof))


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
    a, axis = as_vector_if(np.multiply(a, 1.0), axis)
    ordered = np.moveaxis(np.sort(a, axis), axis, 0)
    middle = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return np.where(np.isnan(ordered[-1]), np.nan, middle)


@provides("numpy.cov", labels="pairs")
def cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    ddof = int(not bias) if ddof is None else ddof
    parts = [m] if y is None else [m, y]
    rows = np.vstack([part if rowvar else np.transpose(part) for part in parts])
    centred = rows - rows.mean(1, keepdims=True)
    return np.squeeze(centred @ centred.T.conj() / (rows.shape[1] - ddof))


@provides("numpy.corrcoef", labels="pairs")
def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    covariance = np.cov(x, y, rowvar)
    sd = np.sqrt(np.diag(covariance))
    return covariance / sd / sd[:, None]


@provides("numpy.bincount", labels="pairs")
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


@provides("numpy.isin", labels="searches")
def isin(element: Any, test_elements: Any) -> Any:
    ordered = np.sort(test_elements, axis=None)
    return (np.searchsorted(ordered, element, "right") > np.searchsorted(ordered, element)) & ~np.isnan(
        element
    )


@provides("numpy.setdiff1d")
def setdiff1d(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.ravel(ar1)[~np.isin(np.ravel(ar1), ar2)])


@provides("numpy.intersect1d")
def intersect1d(ar1: Any, ar2: Any) -> Any:
    both = np.union1d(ar1, ar2)
    return both[np.isin(both, ar1) & np.isin(both, ar2)]


@provides("numpy.union1d")
def union1d(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.concatenate((ar1, ar2), None))


@provides("numpy.digitize")
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    steps = np.diff(bins)
    if not varies(bins) and (steps < 0).any() and (steps > 0).any():
        raise ValueError("the bins must be in rising or in falling order")
    side: Any = "left" if right else "right"
    from_top = len(bins) - np.searchsorted(bins[::-1], x, side)
    return np.where(bins[0] > bins[-1], from_top, np.searchsorted(bins, x, side))


@provides("scipy.special.logsumexp", labels="pairs")
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: Any = False) -> Any:
    if b is None:
        return np.logaddexp.reduce(a, axis, keepdims=keepdims)
    a, b = np.broadcast_arrays(a, b)
    largest = np.max(np.where(b == 0, -np.inf, a), axis, keepdims=True)
    shift = np.where(np.isfinite(largest), largest, 0)
    # A term of weight 0 keeps its derivative by the weight, unless it would overflow.
    largest_log = 700  # exp(710) is infinite
    exponents = np.where((b == 0) & ~(a - shift < largest_log), 0, a - shift)
    total = np.log((b * np.exp(exponents)).sum(axis, keepdims=True)) + shift
    return total if keepdims else total.sum(axis)


@provides("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


@provides("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    return np.exp(log_softmax(x, axis))
