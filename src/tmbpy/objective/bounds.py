"""Lower and upper limits of the fixed effects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Bounds(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def none(cls, size: int) -> Bounds:
        return cls(np.full(size, -np.inf), np.full(size, np.inf))

    @property
    def pinned(self) -> np.ndarray:
        """The parameters that equal bounds fix."""
        return self.lower == self.upper

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(theta, self.lower), self.upper)

    def contain(self, theta: np.ndarray) -> bool:
        return bool(((self.lower <= theta) & (theta <= self.upper)).all())

    def reached(self, theta: np.ndarray) -> np.ndarray:
        """The parameters that are on a bound."""
        return (theta == self.lower) | (theta == self.upper)

    def free(self, theta: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The parameters that no bound is holding back."""
        return ((theta > self.lower) | (gradient < 0)) & ((theta < self.upper) | (gradient > 0))
