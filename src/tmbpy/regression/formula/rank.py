"""Which columns of a design are independent, and coordinates in which they are orthonormal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from tmbpy.objective.layout import listed
from tmbpy.regression.formula.wide import triangle

#: A column adds nothing if what is new in it is within these shares of its spread and of its size.
OF_SPREAD, OF_SIZE = 1e-7, 1e-13
#: The share of a dropped column above which a difference from its recipe, or a part of that, counts.
NOTABLE = 1e-6
#: So many rows of a design stay in the cache.
BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Span:
    """Columns are taken from left to right, and one that adds nothing to those before it is dropped."""

    kept: list[int]
    dropped: list[int]
    #: Upper triangular. The columns of X[:, kept] @ basis are orthogonal, with mean square 1.
    basis: np.ndarray
    #: X[:, dropped] = X[:, sources] @ recipes
    recipes: np.ndarray
    #: The root mean square of each column.
    sizes: np.ndarray

    @classmethod
    def of(cls, X: Any, has_intercept: bool) -> Self:
        if sparse.issparse(X):
            R = triangle(X)
            is_kept = R.diagonal() != 0
            return cls._from(
                R[is_kept],
                np.flatnonzero(is_kept).tolist(),
                np.flatnonzero(~is_kept).tolist(),
                np.linalg.norm(R, axis=0),
            )
        # X = QR, so the columns of R have the same lengths and angles, and are short.
        R = _upper(X) / np.sqrt(len(X))
        sizes, kept, dropped = np.linalg.norm(R, axis=0), list[int](), list[int]()
        tolerances = OF_SPREAD * np.linalg.norm(R[int(has_intercept) :], axis=0) + OF_SIZE * sizes
        axes = np.zeros(R.shape[::-1])
        for k, rest in enumerate(R.T):
            for _ in range(2):
                rest = rest - (axes[:k] @ rest) @ axes[:k]
            if (length := np.linalg.norm(rest)) > tolerances[k]:
                axes[k] = rest / length
            (kept if length > tolerances[k] else dropped).append(k)
        return cls._from(axes[kept] @ R, kept, dropped, sizes)

    @classmethod
    def _from(cls, coordinates: np.ndarray, kept: list[int], dropped: list[int], sizes: np.ndarray) -> Self:
        basis = np.triu(lapack.dtrtri(coordinates[:, kept])[0]) if kept else np.eye(0)
        return cls(kept, dropped, basis, basis @ coordinates[:, dropped], sizes)

    def without_intercept(self) -> Self:
        """Where other parameters stand in for it. The rest are then orthogonal about their means."""
        return replace(self, kept=self.kept[1:], basis=self.basis[1:, 1:])

    @property
    def sources(self) -> list[int]:
        """The kept columns, after any intercept that has been taken out."""
        return [0] * (len(self.recipes) - len(self.kept)) + self.kept

    def explain(self, k: int, names: Sequence[str]) -> str:
        if not self.sizes[k]:
            return f"{names[k]} is 0 in every row"
        shares = np.abs(self.recipes[:, self.dropped.index(k)]) * self.sizes[self.sources] / self.sizes[k]
        sources = [names[self.sources[j]] for j in np.flatnonzero(shares > NOTABLE)]
        return f"{names[k]} follows from {listed(sources, 6)}"

    def beyond(self, X: Any) -> list[int]:
        """The dropped columns that in these rows do not follow from the others."""
        if not self.dropped:
            return []
        given, kept = X[:, self.dropped], X[:, self.sources]
        given = given.toarray() if sparse.issparse(given) else given
        sizes = np.abs(given) + np.abs(kept) @ np.abs(self.recipes) + self.sizes[self.dropped]
        is_off = (np.abs(given - kept @ self.recipes) > NOTABLE * sizes).any(axis=0)
        return [self.dropped[k] for k in np.flatnonzero(is_off)]


def _upper(X: np.ndarray) -> np.ndarray:
    """R of X = QR. That of a tall X comes from blocks which fit in the cache."""
    if len(X) > 2 * (step := max(4 * BLOCK_ROWS, 20 * X.shape[1])):
        X = np.vstack([np.linalg.qr(X[first : first + step], mode="r") for first in range(0, len(X), step)])
    return np.asarray(np.linalg.qr(X, mode="r"))


def relations(X: np.ndarray, rounding: float) -> np.ndarray:
    """As orthonormal rows, the multiples of the columns that sum to 0."""
    _, lengths, axes = np.linalg.svd(_upper(X))
    return axes[(lengths > rounding).sum() :]
