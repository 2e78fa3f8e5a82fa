"""Lower and upper limits of the fixed effects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

#: An estimate that would lie this many errors beyond its bound would lie on it in other samples too.
HELD_FAST = 2


@dataclass(frozen=True)
class Bounds:
    lower: np.ndarray
    upper: np.ndarray
    #: The parameters with a bound that nobody gave: the fit found the model undefined beyond 0.
    found: frozenset[int] = field(default=frozenset(), kw_only=True)

    @classmethod
    def none(cls, size: int) -> Bounds:
        return cls(np.full(size, -np.inf), np.full(size, np.inf))

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.lower, self.upper))

    @property
    def pinned(self) -> np.ndarray:
        """The parameters that equal bounds fix."""
        return self.lower == self.upper

    def moved(self, k: int, inwards: float, value: float) -> Bounds:
        """With a new lower bound for parameter k if `inwards` is positive, or else a new upper one."""
        lower, upper = self.lower.copy(), self.upper.copy()
        (lower if inwards > 0 else upper)[k] = value
        return Bounds(lower, upper, found=self.found)

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(theta, self.lower), self.upper)

    def contain(self, theta: np.ndarray) -> bool:
        return bool(((self.lower <= theta) & (theta <= self.upper)).all())

    def reached(self, theta: np.ndarray) -> np.ndarray:
        """The parameters that are on a bound."""
        return (theta == self.lower) | (theta == self.upper)

    def can_vary(self, theta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        """The parameters that have standard errors: all but those pinned, or held fast by a bound."""
        is_pressed = np.abs(gradient) >= HELD_FAST * np.sqrt(np.abs(hessian.diagonal()))
        return ~(self.pinned | self.at_edge(theta) | (self.reached(theta) & is_pressed))

    def at_edge(self, theta: np.ndarray) -> np.ndarray:
        """The parameters that are on a bound that was found."""
        is_found = np.zeros(theta.size, bool)
        is_found[list(self.found)] = True
        return is_found & self.reached(theta)

    def free(self, theta: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The parameters that no bound is holding back."""
        return ((theta > self.lower) | (gradient < 0)) & ((theta < self.upper) | (gradient > 0))
