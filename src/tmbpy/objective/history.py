"""The fits of one object, so that a point at or near one is evaluated as that fit was.

The inner problem may have several modes, and the one found depends on where its search starts. Standard
errors depend on which bounds hold. Both belong to a fit, and not to whatever was called last.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import Curvature
from tmbpy.objective.evaluator import Point

#: A point is near a fit within this many standard errors in every parameter, which covers usual intervals.
NEAR = 4.0
#: The latest fits are kept, up to this count and this many numbers. So is any whose `par` is still in use.
KEPT_FITS, KEPT_NUMBERS = 64, 2**22


@dataclass(eq=False)
class Optimum:
    """Where a fit ended."""

    point: Point
    given: Bounds
    #: Those given, except where the fit ended on one that it had to move or add.
    bounds: Bounds
    #: The standard errors, or the parameters' own sizes where those are less or there are none.
    errors: np.ndarray
    #: Dropped when memory is short, and measured again when needed.
    curvature: Curvature | None = None
    _par: weakref.ref[np.ndarray] | None = field(default=None, repr=False)

    @property
    def par(self) -> np.ndarray | None:
        """The very array that the user was given, while it lives. It tells apart fits that end alike."""
        return self._par() if self._par else None

    @par.setter
    def par(self, array: np.ndarray | None) -> None:
        self._par = None if array is None else weakref.ref(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Optimum, (self.point, self.given, self.bounds, self.errors), (None, {"par": self.par})


class History:
    """It is replaced, never changed, so that readers need no lock."""

    def __init__(self, optima: Iterable[Optimum] = ()) -> None:
        """`optima` are the newest first."""
        self.optima: list[Optimum] = []
        numbers = 0
        for age, optimum in enumerate(optima):
            effects, size = optimum.point.mode.size, optimum.point.theta.size
            numbers += effects + (0 if optimum.curvature is None else (effects + size) * size)
            if age and (age >= KEPT_FITS or numbers > KEPT_NUMBERS):
                optimum.curvature = None
                if optimum.par is None:
                    continue
            self.optima.append(optimum)
        self._thetas = np.array([optimum.point.theta for optimum in self.optima])
        self._errors = np.array([optimum.errors for optimum in self.optima])

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.optima,)

    @property
    def last(self) -> Optimum | None:
        return self.optima[0] if self.optima else None

    def near(self, x: Any, theta: np.ndarray) -> Optimum | None:
        """The fit whose mode serves for `theta`, which the user gave as `x`."""
        if len(self.optima) == 1 and theta.tobytes() == self.optima[0].point.theta.tobytes():
            return self.optima[0]
        ranked = self._ranked(x, theta, NEAR)
        return ranked[0] if ranked else None

    def bounds(self, x: Any, theta: np.ndarray) -> Bounds:
        """Those of the nearest fit that allows `theta`."""
        nearest = (each for fit in self._ranked(x, theta, np.inf) for each in (fit.bounds, fit.given))
        return next((each for each in nearest if each.contain(theta)), None) or Bounds.none(theta.size)

    def _ranked(self, x: Any, theta: np.ndarray, radius: float) -> list[Optimum]:
        """The fits within `radius`: first the one that `x` names, then by distance, freedom and age."""
        if not self.optima:
            return []
        with np.errstate(over="ignore"):
            distances = (np.abs(theta - self._thetas) / self._errors).max(axis=1, initial=0)

        def rank(k: int) -> tuple[bool, float, int]:
            optimum = self.optima[k]
            is_named = k == 0 if x is None else x is optimum.par and not distances[k]
            return not is_named, distances[k], int(optimum.bounds.reached(optimum.point.theta).sum())

        near = [k for k, distance in enumerate(distances.tolist()) if distance <= radius]
        return [self.optima[k] for k in (sorted(near, key=rank) if len(near) > 1 else near)]
