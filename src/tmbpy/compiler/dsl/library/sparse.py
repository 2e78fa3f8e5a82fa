"""Building sparse matrices."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

sparse_array = Prebuilt("scipy.sparse.csc_array")
sparse_kron = Prebuilt("scipy.sparse.kron")
sparse_entries, set_entries = Prebuilt("internal.sparse_entries"), Prebuilt("internal.set_entries")


@provides("scipy.sparse.eye_array", "scipy.sparse.eye")
def sparse_eye(m: Any, n: Any = None, k: Any = 0, dtype: Any = None, format: Any = None) -> Any:
    return diags([1.0], [k], (m, m if n is None else n))


@provides("scipy.sparse.identity")
def sparse_identity(n: Any, dtype: Any = None, format: Any = None) -> Any:
    return sparse_eye(n)


@provides("scipy.sparse.diags_array", "scipy.sparse.diags")
def diags(diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = None) -> Any:
    if np.isscalar(offsets):
        diagonals, offsets = [np.ravel(diagonals)], [offsets]
    if shape is None:
        shape = (np.size(diagonals[0]) + abs(offsets[0]),) * 2
    matrix = sparse_array(tuple(shape))
    for values, k in zip(diagonals, offsets, strict=True):
        steps = np.arange(min(shape[0] + min(k, 0), shape[1] - max(k, 0)))
        values = np.broadcast_to(np.asarray(values, dtype).ravel()[: len(steps)], len(steps))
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


@provides("sparse.power")
def power(a: Any, n: Any) -> Any:
    rows, columns, values = sparse_entries(a)
    return sparse_array((values**n, (rows, columns)), a.shape)


@provides("scipy.sparse.kronsum")
def kronsum(A: Any, B: Any, format: Any = None) -> Any:
    return sparse_kron(sparse_eye(np.shape(B)[0]), A) + sparse_kron(B, sparse_eye(np.shape(A)[0]))


@provides("scipy.sparse.tril")
def tril(A: Any, k: Any = 0, format: Any = None) -> Any:
    rows, columns, values = sparse_entries(A)
    kept = columns - rows <= k
    return sparse_array((values[kept], (rows[kept], columns[kept])), np.shape(A))


@provides("scipy.sparse.triu")
def triu(A: Any, k: Any = 0, format: Any = None) -> Any:
    return tril(A.T, -k).T


@provides("scipy.sparse.dia_array", "scipy.sparse.dia_matrix")
def from_bands(arg1: Any, shape: Any = None, dtype: Any = None) -> Any:
    """Each band has its entries by their columns."""
    if not isinstance(arg1, tuple) or shape is None:
        return sparse_array(arg1)
    bands, offsets = np.atleast_2d(arg1[0]), np.ravel(arg1[1])
    columns = np.broadcast_to(np.arange(bands.shape[1]), bands.shape)
    rows = columns - offsets[:, None]
    kept = (rows >= 0) & (rows < shape[0]) & (columns < shape[1])
    return sparse_array((bands[kept], (rows[kept], columns[kept])), shape)


@provides("scipy.sparse.spdiags")
def spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Any:
    return from_bands((data, diags), (np.shape(data)[-1],) * 2 if m is None else m if n is None else (m, n))


@provides("sparse.asformat")
def asformat(a: Any, format: Any) -> Any:
    return a.toarray() if format in ("array", "dense") else a.copy()


@provides("sparse.setdiag", changes=True)
def setdiag(a: Any, values: Any, k: Any = 0) -> None:
    steps = np.arange(min(a.shape[0] + min(k, 0), a.shape[1] - max(k, 0)))
    if np.ndim(values):
        steps, values = steps[: len(values)], values[: len(steps)]
    set_entries(a, (steps - min(k, 0), steps + max(k, 0)), values)
