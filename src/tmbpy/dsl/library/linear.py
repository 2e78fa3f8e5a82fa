"""Linear algebra that is built from the runtime's products, solves and factorisations."""

from typing import Any

import numpy as np

from tmbpy.dsl.library.arrays import positive_axis
from tmbpy.dsl.table import prebuilt, provides

is_sparse = prebuilt("scipy.sparse.issparse")
named_tuple = prebuilt("internal.named_tuple")
signed_logarithm = prebuilt("internal.slogdet")
sparse_array = prebuilt("scipy.sparse.csc_array")
sparse_entries = prebuilt("internal.sparse_entries")
triangular_solution = prebuilt("internal.solve_triangular")


@provides("numpy.dot", "ndarray.dot", "sparse.dot")
def dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return a * b if is_sparse(a) else np.multiply(a, b)
    if np.ndim(b) > 2:
        rows = np.moveaxis(b, -2, 0)
        return (a @ rows.reshape(len(rows), -1)).reshape(np.shape(a)[:-1] + rows.shape[1:])
    return a @ b if is_sparse(a) else np.matmul(a, b)


@provides("numpy.inner")
def inner(a: Any, b: Any, /) -> Any:
    return np.dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


@provides("numpy.vdot")
def vdot(a: Any, b: Any, /) -> Any:
    return np.ravel(a) @ np.ravel(b)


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
    a, b = np.asarray(a), np.asarray(b)
    left, right = (range(a.ndim - axes, a.ndim), range(axes)) if not isinstance(axes, (tuple, list)) else axes
    left, right = (
        [positive_axis(k, a.ndim) for k in np.ravel(left)],
        [positive_axis(k, b.ndim) for k in np.ravel(right)],
    )
    a = a.transpose([k for k in range(a.ndim) if k not in left] + left)
    b = b.transpose(right + [k for k in range(b.ndim) if k not in right])
    kept, summed = a.shape[: a.ndim - len(left)], a.shape[a.ndim - len(left) :]
    if summed != b.shape[: len(right)]:
        raise ValueError("the axes that np.tensordot sums over differ in size")
    n = np.prod(summed, dtype=int)
    return (a.reshape(-1, n) @ b.reshape(n, -1)).reshape(kept + b.shape[len(right) :])


@provides("numpy.diagonal", "ndarray.diagonal", "sparse.diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    top, left = max(-offset, 0), max(offset, 0)
    if is_sparse(a):
        return np.array([a[top + k, left + k] for k in range(min(a.shape[0] - top, a.shape[1] - left))])
    a = np.asarray(a)
    pair = [positive_axis(axis1, a.ndim), positive_axis(axis2, a.ndim)]
    a = a.transpose([k for k in range(a.ndim) if k not in pair] + pair)
    steps = np.arange(min(a.shape[-2] - top, a.shape[-1] - left))
    return a[..., top + steps, left + steps]


@provides("numpy.trace", "ndarray.trace", "sparse.trace")
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1)


@provides("numpy.diag")
def diag(v: Any, k: Any = 0) -> Any:
    v = np.asarray(v)
    if v.ndim not in (1, 2):
        raise ValueError("np.diag needs a vector or a matrix")
    steps = np.arange(len(v) if v.ndim == 1 else min(len(v) + min(k, 0), v.shape[1] - max(k, 0)))
    places = steps - min(k, 0), steps + max(k, 0)
    if v.ndim == 2:
        return v[places]
    matrix = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    matrix[places] = v
    return matrix


@provides("numpy.fill_diagonal")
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


@provides("numpy.linalg.det", "scipy.linalg.det")
def det(a: Any) -> Any:
    sign, log_abs = signed_logarithm(a)
    return sign * np.exp(log_abs)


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
    if ord is None or ord == "fro":
        return np.sqrt(np.square(x).sum(axis, keepdims=keepdims))
    if (np.ndim(x) if axis is None else np.size(axis)) != 1:
        raise ValueError("in a model, the only norm of a matrix is Frobenius's")
    sizes = np.fabs(x)
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(sizes, axis, keepdims=keepdims)
    if ord == 0:
        return (sizes != 0).sum(axis, float, keepdims=keepdims)
    return (sizes**ord).sum(axis, keepdims=keepdims) ** (1 / ord)


@provides("scipy.linalg.solve")
def solve(a: Any, b: Any, *, assume_a: Any = None, check_finite: Any = True) -> Any:
    if assume_a not in (None, "gen", "general", "sym", "symmetric", "pos", "positive definite"):
        raise ValueError(f"assume_a={assume_a!r} is not supported in a model")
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
    L = factor if lower else factor.T
    return triangular_solution(L.T, triangular_solution(L, b, True), False)


@provides("scipy.linalg.solve_discrete_lyapunov")
def solve_discrete_lyapunov(a: Any, q: Any) -> Any:
    return np.linalg.solve(np.eye(np.size(q)) - np.kron(a, a), np.ravel(q)).reshape(np.shape(q))


@provides("scipy.linalg.toeplitz")
def toeplitz(c: Any, r: Any = None) -> Any:
    r = c if r is None else r
    return np.concatenate((np.asarray(r)[:0:-1], c))[
        np.subtract.outer(np.arange(len(c)), np.arange(len(r))) + len(r) - 1
    ]


@provides("scipy.linalg.block_diag")
def block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(a) for a in arrs]
    matrix = np.zeros(np.sum([a.shape for a in blocks], 0), np.concatenate(blocks, None).dtype)
    i = j = 0
    for a in blocks:
        matrix[i : i + a.shape[0], j : j + a.shape[1]] = a
        i, j = i + a.shape[0], j + a.shape[1]
    return matrix


@provides("scipy.spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    if metric not in ("euclidean", "sqeuclidean"):
        raise ValueError("in a model, cdist has the metrics 'euclidean' and 'sqeuclidean'")
    squares = np.square(np.asarray(XA, float)[:, None] - XB).sum(-1)
    # The root has no derivative at 0, where a point meets itself.
    return squares if metric == "sqeuclidean" else np.where(squares == 0, 0.0, np.sqrt(squares))


@provides("scipy.sparse.eye_array", "scipy.sparse.eye")
def sparse_eye(m: Any, n: Any = None, k: Any = 0, *, format: Any = None) -> Any:
    return diags([1.0], [k], (m, m if n is None else n))


@provides("scipy.sparse.identity")
def sparse_identity(n: Any, *, format: Any = None) -> Any:
    return sparse_eye(n)


@provides("scipy.sparse.diags_array", "scipy.sparse.diags")
def diags(diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None) -> Any:
    if np.isscalar(offsets):
        diagonals, offsets = [np.ravel(diagonals)], [offsets]
    if shape is None:
        shape = (np.size(diagonals[0]) + abs(offsets[0]),) * 2
    matrix = sparse_array(tuple(shape))
    for values, k in zip(diagonals, offsets, strict=True):
        steps = np.arange(min(shape[0] + min(k, 0), shape[1] - max(k, 0)))
        values = np.broadcast_to(np.ravel(values)[: len(steps)], len(steps))
        matrix = matrix + sparse_array((values, (steps - min(k, 0), steps + max(k, 0))), shape)
    return matrix


@provides("scipy.sparse.block_array", "scipy.sparse.bmat")
def sparse_blocks(blocks: Any, format: Any = None) -> Any:
    placed = [(i, j, a) for i, row in enumerate(blocks) for j, a in enumerate(row) if a is not None]
    return assemble(placed, len(blocks), len(blocks[0]))


@provides("scipy.sparse.block_diag")
def sparse_block_diag(mats: Any, format: Any = None) -> Any:
    return assemble([(k, k, a) for k, a in enumerate(mats)], len(mats), len(mats))


@provides("scipy.sparse.hstack")
def sparse_hstack(blocks: Any, format: Any = None) -> Any:
    return sparse_blocks([blocks])


@provides("scipy.sparse.vstack")
def sparse_vstack(blocks: Any, format: Any = None) -> Any:
    return sparse_blocks([[a] for a in blocks])


def assemble(placed: Any, block_rows: Any, block_columns: Any) -> Any:
    """A sparse matrix from blocks, each with its row and column among them."""
    heights, widths = np.zeros(block_rows + 1, int), np.zeros(block_columns + 1, int)
    for i, j, a in placed:
        heights[i + 1], widths[j + 1] = np.shape(a)
    tops, lefts = heights.cumsum(), widths.cumsum()
    parts = []
    for i, j, a in placed:
        if np.shape(a) != (heights[i + 1], widths[j + 1]):
            raise ValueError("the blocks of a sparse matrix do not line up")
        rows, columns, values = sparse_entries(a)
        parts.append((rows + tops[i], columns + lefts[j], values))
    rows, columns, values = [np.concatenate(part) for part in zip(*parts, strict=True)]
    return sparse_array((values, (rows, columns)), (tops[-1], lefts[-1]))
