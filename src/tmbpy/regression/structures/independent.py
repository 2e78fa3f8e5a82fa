"""The structures in which groups are independent, and each has one vector of effects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from tmbpy.regression.families.links import SIGNED
from tmbpy.regression.formula.rank import Span
from tmbpy.regression.structures.term import FLOOR, Correlation, RandomTerm


class Unstructured(RandomTerm):
    """Any covariance. The parameters are the diagonal of a triangular root, and then its rows.

    In the logarithmic form the diagonal is 1, and they begin with the logarithms of the rows' lengths.
    """

    name, shorthand = "us", "|"

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(j, k) for j in range(self.width) for k in range(j)]

    def find_basis(self, values: np.ndarray) -> np.ndarray | None:
        span = Span.of(values, self.columns.has_intercept)
        return None if span.dropped else span.basis

    @property
    def start(self) -> list[float]:
        return super().start + [0.0] * len(self.pairs)

    @property
    def correlations(self) -> list[Correlation]:
        # The first parameter after the deviations gives the correlation of the first two effects.
        return [
            Correlation(f"{self.names[k]}, {self.names[j]}", self.width, SIGNED, j, leading=(k, j) * (j > 1))
            for j, k in self.pairs
        ]

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        order = list(dict.fromkeys([*leading, *range(self.width)]))
        rotation, upper = np.linalg.qr((self.basis @ self.root(self.data, own))[order].T)
        signs = np.where(upper.diagonal() < 0, -1, 1)
        triangle, u[:] = upper.T * signs, u @ rotation * signs
        floor = FLOOR / np.linalg.norm(np.linalg.inv(self.basis), axis=0)[order]
        np.fill_diagonal(triangle, np.maximum(triangle.diagonal(), floor))
        below = [triangle[j, k] / triangle[j, j] for j, k in self.pairs]
        own[:] = [*np.log(np.linalg.norm(triangle, axis=1)), *below]
        return replace(self, basis=np.eye(self.width)[:, order], is_logarithmic=True)

    def near(self, root: np.ndarray, correlation: float) -> np.ndarray:
        return np.array([*root.diagonal(), *(root[pair] for pair in self.pairs)])

    @property
    def data(self) -> dict[str, Any]:
        return super().data | {"pairs": np.array(self.pairs, dtype=int).reshape(-1, 2)}

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        width, pairs = len(given["basis"]), given["pairs"]
        triangle = np.eye(width) if given["is_logarithmic"] else np.diag(own[:width])
        triangle[pairs[:, 0], pairs[:, 1]] = own[width:]
        if given["is_logarithmic"]:
            return triangle * (np.exp(own[:width]) / np.sqrt((triangle * triangle).sum(axis=1)))[:, None]
        return triangle

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return [(root[j] * root[k]).sum() / sd[j] / sd[k] for j, k in given["pairs"]]

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        axes = np.eye(self.width)
        halves = [np.outer(axes[j], axes[k]) for j in range(self.width) for k in range(j + 1)]
        yield [(half + half.T) @ vectors for half in halves]


class Diagonal(RandomTerm):
    """Independent effects, each with its own deviation."""

    name, shorthand, is_diagonal = "diag", "||", True


class HomogeneousDiagonal(RandomTerm):
    """Independent effects with one deviation."""

    name, is_diagonal = "homdiag", True

    @property
    def deviations(self) -> np.ndarray:
        return np.zeros(self.width, dtype=int)
