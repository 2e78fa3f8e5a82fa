"""The patterns in which a correlation goes by the lag between two effects."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import toeplitz

from tmbpy.regression.families.links import SIGNED, to_correlation
from tmbpy.regression.formula.values import Factor
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.clock import Clock
from tmbpy.regression.structures.patterns import MILD_ANGLE, ROOM, Patterned, scaled
from tmbpy.regression.structures.series import MILD, held_at_limit, lagged, step_correlation
from tmbpy.regression.structures.term import Correlation


class Toeplitz(Patterned):
    """A correlation for each lag, in effects. The sines of the angles are the partial autocorrelations."""

    name = "toep"

    def arranged(self, frame: Frame) -> Self:
        inside = self.bar.inside
        is_time = [len(term) for term in inside.fixed] == [1] and not inside.has_intercept
        value = frame[inside.fixed[0][0]] if is_time else None
        return self.in_time(frame) if isinstance(value, Factor | np.ndarray) else self

    @property
    def mild(self) -> list[float]:
        return [MILD_ANGLE] + [0.0] * (self.width - 2)

    @property
    def correlations(self) -> list[Correlation]:
        between, row = " + ".join(dict.fromkeys(self.columns.owners)), int(self.first > 1)
        lags = range(1, self.width)
        return [Correlation(f"{between} at lag {k}", self.first + k - 1, SIGNED, k * row) for k in lags]

    def matrices(self, shares: np.ndarray) -> np.ndarray:
        """By Durbin and Levinson's recursion."""
        lags, weights, left = np.ones((self.width, len(shares))), np.zeros((0, len(shares))), 1.0
        for k, partial in enumerate(shares.T):
            lags[k + 1] = (weights * lags[k:0:-1]).sum(axis=0) + partial * left
            weights, left = np.vstack([weights - partial * weights[::-1], partial]), left * (1 - partial**2)
        return lags.T[:, toeplitz(np.arange(self.width))]

    def converted(self, angles: np.ndarray) -> np.ndarray:
        return np.asarray(SIGNED.place(_from_partial(angles)[1:, 0] * (1 - ROOM)))

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        return scaled(given, own, _toeplitz_root(given, own[given["first_correlation"] :]))

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return _toeplitz_root(given, own[given["first_correlation"] :])[1:, 0]

    def patterns(self) -> list[list[np.ndarray]]:
        bands = [toeplitz(axis) for axis in np.eye(self.width)]
        return [bands, self._symmetric(), self._decaying(np.arange(self.width))]


def _toeplitz_root(given: Any, x: Any) -> Any:
    if given["is_logarithmic"]:
        return np.linalg.cholesky(toeplitz(np.append(1.0, to_correlation(x))))
    return _from_partial(x)


def _from_partial(angles: Any) -> Any:
    """The triangular root of the correlations, by a normalised lattice filter, which has no division.

    Row t holds the series at t in terms of the innovations. Each lag turns the errors of the forward and the
    backward prediction into those of the lag before it.
    """
    width, sines, cosines = len(angles) + 1, np.sin(angles), np.cos(angles)
    root, backward = np.zeros((width, width)), np.zeros((width, width))
    for t in range(width):
        forward = np.eye(width)[t]
        for k in range(t, 0, -1):
            behind = backward[k - 1]
            backward[k] = cosines[k - 1] * behind - sines[k - 1] * forward
            forward = cosines[k - 1] * forward + sines[k - 1] * behind
        root[t] = backward[0] = forward
    return root


class HomogeneousToeplitz(Toeplitz):
    name, is_homogeneous = "homtoep", True


class HeterogeneousAutoregressive(Patterned):
    """The correlations of `ar1`, with a deviation for each time."""

    name = "hetar1"

    def arranged(self, frame: Frame) -> Self:
        return self.in_time(frame)

    @property
    def clock(self) -> Clock:
        return Clock(**{key: value for key, value in self.learnt.items() if key != "times"})

    @property
    def mild(self) -> list[float]:
        return [MILD]

    @property
    def correlations(self) -> list[Correlation]:
        return [lagged(self.columns.owners[0], self.clock, self.first, 1)]

    @property
    def least_share(self) -> float:
        return self.correlations[0].range.lower

    def shares(self, angles: np.ndarray) -> np.ndarray:
        return np.asarray(step_correlation(self.data, angles))

    def angles(self, shares: np.ndarray) -> np.ndarray:
        return np.asarray(self.correlations[0].range.place(shares))

    def matrices(self, shares: np.ndarray) -> np.ndarray:
        times = np.r_[0, self.data["gaps"].cumsum()]
        return shares[:, None] ** np.abs(times[:, None] - times)

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        return super().to_hold(own, is_doubtful) | held_at_limit(self.clock, own, self.first, is_doubtful)

    @cached_property
    def data(self) -> dict[str, Any]:
        gaps = self.clock.steps(np.diff(self.learnt["times"]))
        return super().data | {"gaps": gaps, "is_regular": self.clock.is_regular}

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        root = np.eye(len(given["basis"]))
        for k, r in enumerate(step_correlation(given, own[-1]) ** given["gaps"]):
            root[k + 1, : k + 1], root[k + 1, k + 1] = r * root[k, : k + 1], np.sqrt(1 - r * r)
        return scaled(given, own, root)

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return [step_correlation(given, own[-1])]

    def patterns(self) -> list[list[np.ndarray]]:
        return [self._decaying(np.r_[0, self.data["gaps"].cumsum()]), [np.ones((self.width, self.width))]]
