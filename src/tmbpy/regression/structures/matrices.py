"""Known covariances and precisions: reading them with their labels, and algebra that keeps them sparse."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from tmbpy.errors import model_error
from tmbpy.regression.formula.values import label

#: As shares of the diagonal: how far a matrix that was written to a file may be from symmetric; an entry of
#: an inverse that is only rounding; and a pivot that is.
ASYMMETRY, ROUNDING, NO_PIVOT = 1e-6, 1e-13, 1e-12
#: The most levels that a covariance may connect, since their inverse is dense.
MOST_CONNECTED = 5000


def read_matrix(name: str, given: Any) -> tuple[sparse.csc_array, list[str] | None]:
    """From a frame, an array, a sparse matrix, a vector for its diagonal, or a pair of one and its labels."""
    what, labels = f"matrices[{name!r}]", None
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) == 1 and np.ndim(given[0]):
        given, labels = given[0], [label(each) for each in given[1]]
    elif isinstance(given, pd.DataFrame | pd.Series):
        given, labels = _from_pandas(what, given)
    try:
        if not sparse.issparse(given):
            given = np.asarray(given, dtype=float)
        matrix = sparse.csc_array(sparse.diags_array(given) if given.ndim == 1 else given, dtype=float)
    except (TypeError, ValueError):
        raise model_error(TypeError, f"{what} must be a matrix of numbers") from None
    size = matrix.shape[0] if labels is None else len(labels)
    if matrix.shape != (size, size):
        wanted = "square" if labels is None else f"{size} by {size}, as it has {size} labels"
        raise model_error(ValueError, f"{what} must be {wanted}, but its shape is {matrix.shape}")
    for each, count in Counter(labels or ()).most_common(1):
        if count > 1:
            raise model_error(ValueError, f"{what} has the label {each!r} {count} times")
    _check_entries(what, matrix, labels or [str(k) for k in range(size)])
    return sparse.csc_array((matrix + matrix.T) / 2), labels


def _from_pandas(what: str, given: Any) -> tuple[Any, list[str] | None]:
    rows = [label(each) for each in given.index]
    if isinstance(given, pd.Series):
        return given.to_numpy(), rows
    columns = [label(each) for each in given.columns]
    is_sparse = all(isinstance(kind, pd.SparseDtype) for kind in given.dtypes)
    values = sparse.csc_array(given.sparse.to_coo()) if is_sparse else given.to_numpy()
    is_counted = [each.equals(pd.RangeIndex(len(each))) for each in given.axes]
    if len(rows) != len(columns) or all(is_counted):
        return values, None
    if any(is_counted) or rows == columns:
        return values, columns if is_counted[0] else rows
    places = {each: k for k, each in enumerate(columns)}
    for each in rows:
        if each not in places:
            raise model_error(ValueError, f"{what} has a row {each!r}, but no such column")
    return values[:, [places[each] for each in rows]], rows


def _check_entries(what: str, matrix: sparse.csc_array, labels: list[str]) -> None:
    def entry(i: int, j: int) -> str:
        return f"its entry for {labels[i]!r} and {labels[j]!r} is {matrix[i, j]:g}"

    entries, diagonal = matrix.tocoo(), matrix.diagonal()
    for k in np.flatnonzero(~np.isfinite(entries.data))[:1]:
        raise model_error(ValueError, f"{what} must be finite, but {entry(entries.row[k], entries.col[k])}")
    for k in np.flatnonzero(diagonal <= 0)[:1]:
        raise model_error(ValueError, f"{what} is not positive definite: {entry(k, k)}")
    gaps = (matrix - matrix.T).tocoo()
    for k in np.flatnonzero(np.abs(gaps.data) > ASYMMETRY * np.sqrt(diagonal[gaps.row] * diagonal[gaps.col]))[
        :1
    ]:
        i, j = gaps.row[k], gaps.col[k]
        raise model_error(ValueError, f"{what} is not symmetric: {entry(i, j)}, and {entry(j, i)}")


def pivots(matrix: sparse.csc_array) -> tuple[Any, np.ndarray]:
    """The factorisation L D Lᵀ of the reordered matrix, and D."""
    factor = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factor, factor.U.diagonal()


def first_dependent(matrix: sparse.csc_array) -> int | None:
    """A row that shows that the matrix is not positive definite."""
    from scipy.linalg.lapack import dpotrf

    # With this much less on the diagonal, a matrix that is singular to rounding has a negative pivot.
    lowered = sparse.csc_array(matrix - NO_PIVOT * sparse.diags_array(matrix.diagonal()))
    if 4 * matrix.nnz > matrix.shape[0] ** 2:
        return row - 1 if (row := dpotrf(lowered.toarray())[1]) else None
    factor, diagonal = pivots(lowered)
    return next(iter(np.argsort(factor.perm_c)[~(diagonal > 0)].tolist()), None)


def inverse(what: str, covariance: sparse.csc_array) -> sparse.csc_array:
    """Block by block, without the entries that are 0 but for rounding."""
    blocks = connected_components(covariance, directed=False)[1]
    sizes, entries, parts = np.bincount(blocks)[blocks], covariance.tocoo(), []
    if sizes.max() > MOST_CONNECTED:
        raise model_error(
            ValueError,
            f"{what} connects {sizes.max()} levels, and the limit for a covariance is {MOST_CONNECTED}. "
            "Give its sparse inverse, as in propto(animal + 0 | 1, precision = inverse).",
        )
    order, places = np.argsort(blocks, kind="stable"), np.empty(blocks.size, dtype=int)
    for size in np.unique(sizes):
        members, is_own = order[sizes[order] == size], sizes[entries.row] == size
        places[members], stack = np.arange(members.size), np.zeros((members.size, size))
        stack[places[entries.row[is_own]], places[entries.col[is_own]] % size] = entries.data[is_own]
        stack = np.linalg.inv(stack.reshape(-1, size, size))
        stack, roots = (stack + stack.mT) / 2, np.sqrt(stack.diagonal(0, 1, 2))
        k, i, j = np.nonzero(np.abs(stack) > ROUNDING * roots[:, :, None] * roots[:, None])
        parts.append((stack[k, i, j], members[k * size + i], members[k * size + j]))
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csc_array((values, (rows, columns)), shape=covariance.shape)
