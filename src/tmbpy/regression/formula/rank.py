"""Which columns of a design are independent, and coordinates in which they are orthonormal."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from tmbpy.objective.layout import listed


class Span:
    """Columns are taken from left to right, and one that adds nothing to those before it is dropped."""

    def __init__(self, X: np.ndarray, has_intercept: bool) -> None:
        # X = QR, so the columns of R have the same lengths and angles, and are short.
        R = np.linalg.qr(X, mode="r") / np.sqrt(len(X))
        self._sizes = np.linalg.norm(R, axis=0)
        # Apart from rounding, what counts is a column's spread, and not its distance from 0.
        tolerances = 1e-7 * np.linalg.norm(R[int(has_intercept) :], axis=0) + 1e-13 * self._sizes
        self.kept: list[int] = []
        self.dropped: list[int] = []
        axes = np.zeros(R.shape[::-1])
        for k, rest in enumerate(R.T):
            for _ in range(2):
                rest = rest - (axes[:k] @ rest) @ axes[:k]
            if (length := np.linalg.norm(rest)) > tolerances[k]:
                axes[k] = rest / length
            (self.kept if length > tolerances[k] else self.dropped).append(k)
        coordinates = axes[self.kept] @ R
        #: Upper triangular. The columns of X[:, kept] @ basis are orthogonal, with mean square 1.
        self.basis = solve_triangular(coordinates[:, self.kept], np.eye(len(self.kept)))
        #: X[:, dropped] = X[:, kept] @ _recipes
        self._recipes = self.basis @ coordinates[:, self.dropped]

    def explain(self, k: int, names: Sequence[str]) -> str:
        if not self._sizes[k]:
            return f"{names[k]} is 0 in every row"
        shares = np.abs(self._recipes[:, self.dropped.index(k)]) * self._sizes[self.kept] / self._sizes[k]
        sources = [names[self.kept[j]] for j in np.flatnonzero(shares > 1e-6)]
        return f"{names[k]} follows from {listed(sources, 6)}"

    def beyond(self, X: np.ndarray) -> list[int]:
        """The dropped columns that in these rows do not follow from the others."""
        if not self.dropped:
            return []
        given, kept = X[:, self.dropped], X[:, self.kept]
        sizes = np.abs(given) + np.abs(kept) @ np.abs(self._recipes) + self._sizes[self.dropped]
        is_off = (np.abs(given - kept @ self._recipes) > 1e-6 * sizes).any(axis=0)
        return [self.dropped[k] for k in np.flatnonzero(is_off)]
