"""Linear algebra that is built from the runtime's products, solves and factorisations."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import (
    axes_last,
    is_sparse,
    named_tuple,
    strided_view,
    triangular_solution,
)
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

signed_logarithm = Prebuilt("internal.slogdet")


@provides("numpy.dot", "ndarray.dot", "sparse.dot", labels="dots")
def dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return a * b if is_sparse(a) else np.multiply(a, b)
    if np.ndim(b) > 2:
        rows = np.moveaxis(b, -2, 0)
        return (a @ rows.reshape(len(rows), -1)).reshape(np.shape(a)[:-1] + rows.shape[1:])
    return a @ b if is_sparse(a) else np.matmul(a, b)


@provides("numpy.inner", labels="pairs")
def inner(a: Any, b: Any, /) -> Any:
    return np.dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


@provides("numpy.vecdot", "numpy.linalg.vecdot", labels="aligns")
def vecdot(x1: Any, x2: Any, /) -> Any:
    return (np.expand_dims(np.conj(x1), -2) @ np.expand_dims(x2, -1))[..., 0, 0][()]


@provides("numpy.vdot", labels="pairs")
def vdot(a: Any, b: Any, /) -> Any:
    return np.conj(np.ravel(a)) @ np.ravel(b)


@provides("numpy.outer", "numpy.linalg.outer")
def outer(a: Any, b: Any) -> Any:
    return np.multiply.outer(np.ravel(a), np.ravel(b))


@provides("numpy.kron")
def kron(a: Any, b: Any) -> Any:
    rank = max(np.ndim(a), np.ndim(b))
    a, b = np.array(a, ndmin=rank), np.array(b, ndmin=rank)
    interleaved = np.multiply.outer(a, b).transpose(np.arange(2 * rank).reshape(2, rank).T.ravel())
    return interleaved.reshape(np.array(a.shape, int) * np.array(b.shape, int))


@provides("numpy.tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    left, right = axes if isinstance(axes, (tuple, list)) else (range(-axes, 0), range(axes))
    a, b, count = axes_last(a, left), axes_last(b, right), np.size(left)
    rows, summed, columns = a.shape[: a.ndim - count], a.shape[a.ndim - count :], b.shape[: b.ndim - count]
    if np.size(right) != count or b.shape != columns + summed:
        raise ValueError("the axes that np.tensordot sums over differ in size")
    n = np.prod(summed, dtype=int)
    return (a.reshape(-1, n) @ b.reshape(-1, n).T).reshape(rows + columns)


@provides("numpy.diagonal", "ndarray.diagonal", "sparse.diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    if isinstance(a, tuple) and a and callable(a[0]):  # a factor from splu
        return a[0]()
    top, left = max(-offset, 0), max(offset, 0)
    if is_sparse(a):
        return np.array([a[top + k, left + k] for k in range(min(a.shape[0] - top, a.shape[1] - left))])
    a = axes_last(a, (axis1, axis2))[..., top:, left:]
    return strided_view(a, (*a.shape[:-2], min(a.shape[-2:])), [*range(a.ndim - 2), (-2, -1)], False)


@provides("numpy.trace", "ndarray.trace", "sparse.trace")
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1)


@provides("numpy.diag")
def diag(v: Any, k: Any = 0) -> Any:
    v = np.asarray(v)
    if v.ndim not in (1, 2):
        raise ValueError("np.diag needs a vector or a matrix")
    if v.ndim == 2:
        return np.diagonal(v, k)
    steps = np.arange(len(v))
    matrix = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    matrix[steps - min(k, 0), steps + max(k, 0)] = v
    return matrix


@provides("numpy.diagflat")
def diagflat(v: Any, k: Any = 0) -> Any:
    return np.diag(np.ravel(v), k)


@provides("numpy.fill_diagonal", changes=True)
def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim < 2:
        raise ValueError("np.fill_diagonal needs at least two dimensions")
    steps = np.arange(min(a.shape))
    a[(steps,) * a.ndim] = np.ravel(val)[steps % np.size(val)]


@provides("numpy.diag_indices")
def diag_indices(n: Any, ndim: Any = 2) -> Any:
    return (np.arange(n),) * ndim


@provides("numpy.diag_indices_from")
def diag_indices_from(arr: Any) -> Any:
    return np.diag_indices(len(arr), arr.ndim)


@provides("numpy.tri")
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return np.greater_equal.outer(np.arange(N) + k, np.arange(N if M is None else M)).astype(dtype)


@provides("numpy.tril")
def tril(m: Any, k: Any = 0) -> Any:
    return np.where(tri(np.shape(m)[-2:][0], np.shape(m)[-1], k), m, False)


@provides("numpy.triu")
def triu(m: Any, k: Any = 0) -> Any:
    return np.where(tri(np.shape(m)[-2:][0], np.shape(m)[-1], k - 1), False, m)


@provides("numpy.tril_indices")
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(np.tri(n, m, k))


@provides("numpy.triu_indices")
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(1 - np.tri(n, m, k - 1))


@provides("numpy.tril_indices_from")
def tril_indices_from(arr: Any, k: Any = 0) -> Any:
    return np.tril_indices(arr.shape[0], k, arr.shape[1])


@provides("numpy.triu_indices_from")
def triu_indices_from(arr: Any, k: Any = 0) -> Any:
    return np.triu_indices(arr.shape[0], k, arr.shape[1])


@provides("numpy.vander")
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    powers = np.arange(len(x) if N is None else N)
    return np.power.outer(x, powers if increasing else powers[::-1])


@provides("numpy.linalg.slogdet", fields=("sign", "logabsdet"))
def slogdet(a: Any) -> Any:
    return named_tuple(("sign", "logabsdet"), signed_logarithm(a))


@provides("numpy.linalg.matrix_power")
def matrix_power(a: Any, n: Any) -> Any:
    a = np.linalg.inv(a) if n < 0 else np.asarray(a)
    result = np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape).copy()
    n = abs(n)
    while n:
        if n & 1:
            result = result @ a
        n >>= 1
        if n:
            a = a @ a
    return result


@provides("numpy.linalg.multi_dot")
def multi_dot(arrays: Any) -> Any:
    product = arrays[-1]
    for factor in arrays[-2::-1]:
        product = np.matmul(factor, product)
    return product


@provides("numpy.linalg.norm", "scipy.linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = np.abs(x) if np.iscomplexobj(x) and ord in (None, "fro") else x
    if ord is None or ord == "fro":
        return np.sqrt(np.square(x).sum(axis, keepdims=keepdims))
    if (np.ndim(x) if axis is None else np.size(axis)) != 1:
        axes = (0, 1) if axis is None else axis
        if np.ndim(x) != 2 and axis is None:
            raise ValueError("a norm of that order needs a vector or a matrix, or an axis")
        sizes = matrix_norm(axes_last(x, axes), ord)
        return np.expand_dims(sizes, axes) if keepdims else sizes
    sizes = np.abs(x) * 1.0
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(sizes, axis, keepdims=keepdims)
    if ord == 0:
        return (sizes != 0).sum(axis, float, keepdims=keepdims)
    return (sizes**ord).sum(axis, keepdims=keepdims) ** (1 / ord)


def matrix_norm(x: Any, ord: Any) -> Any:
    if ord not in ("nuc", 1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError(f"a matrix has no norm of the order {ord}")
    sizes = (
        np.linalg.svdvals(x) if ord in ("nuc", 2, -2) else np.abs(x).sum(-2 if abs(ord) == 1 else -1) * 1.0
    )
    return sizes.sum(-1) if ord == "nuc" else sizes.max(-1) if ord > 0 else sizes.min(-1)


@provides("scipy.linalg.solve", labels="pairs")
def solve(a: Any, b: Any, lower: Any = False, *, assume_a: Any = None, check_finite: Any = True) -> Any:
    if assume_a not in (None, "gen", "general", "sym", "symmetric", "pos", "positive definite"):
        raise ValueError(f"assume_a={assume_a!r} is not supported in a model")
    if assume_a not in (None, "gen", "general"):  # then only one triangle is read
        a = np.where(np.tri(np.shape(a)[-1], dtype=bool) == bool(lower), a, np.swapaxes(a, -1, -2))
    return np.linalg.solve(a, b)


@provides("scipy.linalg.solve_triangular")
def solve_triangular(a: Any, b: Any, trans: Any = 0, lower: Any = False, *, check_finite: Any = True) -> Any:
    if trans in (0, "N"):
        return triangular_solution(a, b, lower)
    return triangular_solution(np.swapaxes(a, -1, -2), b, not lower)


@provides("scipy.linalg.cholesky")
def cholesky(a: Any, lower: Any = False, *, check_finite: Any = True) -> Any:
    return np.linalg.cholesky(a) if lower else np.linalg.cholesky(np.swapaxes(a, -1, -2)).swapaxes(-1, -2)


@provides("scipy.linalg.cho_factor")
def cho_factor(a: Any, lower: Any = False, *, check_finite: Any = True) -> Any:
    return cholesky(a, lower), lower


@provides("scipy.linalg.cho_solve")
def cho_solve(c_and_lower: Any, b: Any, *, check_finite: Any = True) -> Any:
    factor, lower = c_and_lower
    L = np.asarray(factor) if lower else np.asarray(factor).mT
    if L.ndim > 2 and np.ndim(b) == 1:  # or the first solution would be taken for one matrix
        return cho_solve(c_and_lower, np.asarray(b)[:, None])[..., 0]
    return triangular_solution(L.mT, triangular_solution(L, b, True), False)


@provides("scipy.linalg.toeplitz")
def toeplitz(c: Any, r: Any = None) -> Any:
    r = np.conj(c) if r is None else r
    return np.concatenate((np.asarray(r)[:0:-1], c))[
        np.subtract.outer(np.arange(len(c)), np.arange(len(r))) + len(r) - 1
    ]


@provides("scipy.linalg.circulant")
def circulant(c: Any) -> Any:
    return toeplitz(c, np.roll(c[::-1], 1))


@provides("scipy.linalg.block_diag")
def block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(a) for a in arrs]
    matrix = np.zeros(np.sum([a.shape for a in blocks], 0), np.concatenate(blocks, None).dtype)
    i = j = 0
    for a in blocks:
        matrix[i : i + a.shape[0], j : j + a.shape[1]] = a
        i, j = i + a.shape[0], j + a.shape[1]
    return matrix


@provides("scipy.linalg.leslie")
def leslie(f: Any, s: Any) -> Any:
    matrix = np.diag(np.asarray(s, float), -1)
    matrix[0] = np.reshape(f, len(matrix))
    return matrix


@provides("scipy.linalg.companion")
def companion(a: Any) -> Any:
    return leslie(-np.asarray(a)[1:] / a[0], np.ones(len(a) - 2))


@provides("scipy.linalg.solve_toeplitz")
def solve_toeplitz(c_or_cr: Any, b: Any) -> Any:
    return np.linalg.solve(toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr), b)
