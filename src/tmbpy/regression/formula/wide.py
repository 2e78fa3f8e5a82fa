"""Wide designs, as of a factor with thousands of levels, which are held as sparse matrices."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

#: A design is held sparse from this many columns on, if at most this share of it is filled.
WIDE, MOST_FILLED = 400, 0.1
#: Cross-products keep half of the digits, so a column must have this share of its size new.
LEAST_NEW = 1e-5
BLOCK = 64  # columns are eliminated so many at a time, so that matrix products do most of the work


class Matrices(dict[str, Any]):
    """Designs by part. Indexing gives an array, while `items` gives them as they are held."""

    def __getitem__(self, part: str) -> np.ndarray:
        return X.toarray() if sparse.issparse(X := super().__getitem__(part)) else X


def row_products(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """Each column of `left` times each of `right`. The first varies fastest."""
    entries = right.tocoo()
    picked = left[entries.row].tocoo()  # a row of `left` for each entry of `right`
    places = entries.row[picked.row], entries.col[picked.row] * left.shape[1] + picked.col
    shape = left.shape[0], left.shape[1] * right.shape[1]
    return sparse.csr_array((picked.data * entries.data[picked.row], places), shape)


def full_columns(X: sparse.csc_array) -> np.ndarray:
    """The positions of those that are not sparse, such as the intercept and covariates."""
    return np.flatnonzero(np.diff(X.indptr) > MOST_FILLED * X.shape[0])


def sparse_basis(X: sparse.csc_array) -> sparse.csc_array:
    """Upper triangular. It makes the full columns orthonormal, and only scales the others."""
    sizes, full = np.sqrt(X.multiply(X).sum(axis=0) / X.shape[0]), full_columns(X)
    basis = sparse.diags_array(1 / np.where(sizes, sizes, 1), format="lil")
    R = np.linalg.qr(X[:, full].toarray(), mode="r") / np.sqrt(X.shape[0])
    # Those that follow from others, but for rounding, stay as they are.
    if (full := full[np.flatnonzero(np.abs(R.diagonal()) > LEAST_NEW**2 * sizes[full[: len(R)]])]).size:
        R = np.linalg.qr(X[:, full].toarray(), mode="r") / np.sqrt(X.shape[0])
        basis[np.ix_(full, full)] = solve_triangular(R, np.eye(full.size))
    return basis.tocsc()


def triangle(X: sparse.csc_array) -> np.ndarray:
    """R of X = QR, where Q has mean square 1. The row of a column that adds nothing is 0."""
    scaled = X @ (basis := sparse_basis(X))
    R = (scaled.T @ scaled).toarray() / X.shape[0]
    for first in range(0, len(R), BLOCK):
        rows = R[first : first + BLOCK, first:]
        rows -= R[:first, first : first + BLOCK].T @ R[:first, first:]
        for k, row in enumerate(rows):
            row -= rows[:k, k] @ rows[:k]
            row *= row[k] ** -0.5 if row[k] > LEAST_NEW**2 else 0
    R, full = np.triu(R), full_columns(X)
    ends = solve_triangular(basis[np.ix_(full, full)].toarray(), R[:, full].T, trans="T").T
    R /= basis.diagonal()
    R[:, full] = ends
    return R
