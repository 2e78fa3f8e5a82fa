"""The structures in which a group's effects have correlations of a pattern, with few parameters.

A fit works with angles where it can, so that a correlation at its limit is an ordinary point. Unequal
deviations are the squares of their parameters, since a negative one would turn its effect's correlations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from tmbpy.errors import model_error
from tmbpy.functions import invlogit, logit
from tmbpy.regression.families.links import Range
from tmbpy.regression.formula.columns import Coding, Columns
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import Factor, as_factor
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import only_variable
from tmbpy.regression.structures.clock import find_clock, read_times, step_levels
from tmbpy.regression.structures.pooled import Pooled
from tmbpy.regression.structures.series import SOME_CORRELATION
from tmbpy.regression.structures.term import FLOOR, Correlation, RandomTerm, Supplied, all_together

#: More effects than this in a group are most likely times or places, which a series or a field serves.
MOST_EFFECTS = 200
#: A parameter has no part in the covariance if a step of `PROBE` changes that by less than `UNFELT`.
PROBE, UNFELT = 0.3, 1e-6
#: How near its limit a correlation may be in glmmTMB's parameters, where the limit is at infinity.
ROOM = 1e-9
#: An angle that gives a moderate positive correlation.
MILD_ANGLE = 0.3
#: Other maxima are looked for if a deviation gains less log-likelihood than this multiple of the pattern's
#: misfit and so much more, or if the misfit is more than this for each group.
WEAK, MISFIT = (1.5, 5.0), 0.25
#: The starts of that search, the numbers that it may hold, and the share of the deviations that start small.
MOST_STARTS, MOST_NUMBERS, VANISHING, LEAST_START = 48, 2_000_000, 0.25, 0.1
#: So many of the maxima that it finds are tried, if it puts them within this log-likelihood of the fit.
MOST_TRIED, NEAR = 4, 2.0
INSIDE = 0.01  # how far within their limits those start, since a limit is a stationary point


class Patterned(RandomTerm):
    """The deviations are followed by the parameters of the correlations, which begin at `first`."""

    is_homogeneous: ClassVar[bool] = False
    has_shapes = True

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        # A variable that stands alone gives the effects by its values, whatever its texts spell.
        if len(variables := bar.inside.variables()) == 1 and isinstance(value := frame[variables[0]], Factor):
            frame = {**frame, variables[0]: replace(value, is_raw=value.is_raw and bar.inside.has_intercept)}
        term, codes = super().read(part, bar, frame, supplied)
        term = term.arranged(frame)
        if not 2 <= term.width <= MOST_EFFECTS:
            raise model_error(
                ValueError,
                f"{cls.name}{bar.text} needs from 2 to {MOST_EFFECTS} effects in a group, but has "
                f"{term.width}. It takes a factor, as in {cls.name}(factor(visit) + 0 | id). "
                "For many times, use ar1 or ou.",
            )
        return term, codes

    def arranged(self, frame: Frame) -> Self:
        """With the effects in the order that the pattern needs."""
        return self

    def in_time(self, frame: Frame) -> Self:
        """With an effect for each value of a time, in their order."""
        value = frame[variable := only_variable(self.bar, "time")]
        steps, factor = step_levels(variable, value), as_factor(value).used()
        times = np.empty(len(factor.levels))
        times[factor.codes] = read_times(variable, value, steps)
        levels, times = [factor.levels[k] for k in np.argsort(times)], np.sort(times)
        if not 2 <= times.size <= MOST_EFFECTS:
            return replace(self, columns=Columns(False, [[Coding(variable, levels)]]))  # which `read` refuses
        if not (gaps := np.diff(times)).all():
            first, second = levels[gaps.argmin() :][:2]
            raise model_error(ValueError, f"{variable} has both {first!r} and {second!r} for one time")
        columns = Columns(False, [[Coding(variable, levels, levels, np.eye(times.size))]])
        return replace(
            self, columns=columns, learnt=asdict(find_clock(value, steps, gaps)) | {"times": times}
        )

    @property
    def deviations(self) -> np.ndarray:
        return np.arange(self.width) * (not self.is_homogeneous)

    @property
    def first(self) -> int:
        return 1 if self.is_homogeneous else self.width

    @property
    def start(self) -> list[float]:
        return [self.first_deviation ** (1 if self.is_homogeneous else 0.5)] * self.first + self.mild

    @property
    def mild(self) -> list[float]:
        """The parameters of moderate correlations."""
        raise NotImplementedError

    @property
    def least_share(self) -> float:
        return -1.0

    def shares(self, angles: np.ndarray) -> np.ndarray:
        """From the parameters of the correlations to numbers from `least_share` to 1."""
        return np.sin(angles)

    def angles(self, shares: np.ndarray) -> np.ndarray:
        return np.arcsin(shares)

    def matrices(self, shares: np.ndarray) -> np.ndarray:
        """The correlations, for each row of `shares`."""
        raise NotImplementedError

    def converted(self, angles: np.ndarray) -> np.ndarray:
        """From the parameters of the correlations to glmmTMB's."""
        return angles

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        before, first = self.basis @ self.root(self.data, own), self.first
        own[:first] = np.log(np.maximum(np.linalg.norm(before, axis=1), FLOOR * self.basis.diagonal()))[
            :first
        ]
        own[first:] = self.converted(own[first:])
        term = replace(self, basis=np.eye(self.width), is_logarithmic=True)
        u[:] = u @ np.linalg.lstsq(term.root(term.data, own), before)[0].T
        return term

    def other_shapes(self, own: np.ndarray, pooled: Pooled) -> Sequence[Sequence[float]]:
        """An effect that disagrees with the pattern may vanish, and leave the correlations to the others."""
        gains = np.bincount(self.deviations, pooled.effect_gains())
        is_weak = gains.min() < WEAK[0] * pooled.misfit + WEAK[1]
        count, first = min(MOST_STARTS, MOST_NUMBERS // (own.size * self.width**2)), self.first
        if not (is_weak or pooled.misfit > MISFIT * pooled.count) or count < 2:
            return ()

        def covariances(x: np.ndarray) -> np.ndarray:
            sd = x[:, self.deviations]
            return sd[:, :, None] * self.matrices(x[:, first:]) * sd[:, None]

        rng, least = np.random.default_rng(0), self.least_share
        variances = np.maximum(pooled.totals - pooled.noises, LEAST_START * pooled.noises)
        sd = np.sqrt(np.bincount(self.deviations, variances) / np.bincount(self.deviations))
        shrunk = sd * np.where(rng.random((count, first)) < VANISHING, LEAST_START, 1)
        starts = np.c_[shrunk, rng.uniform(least, 1, (count, own.size - first)) * (1 - LEAST_START)]
        starts[0] = np.r_[np.abs(own[:first]) ** (1 if first == 1 else 2), self.shares(own[first:])]
        lower, upper = (
            np.r_[np.full(first, a), np.full(own.size - first, b)] for a, b in ((0, least), (np.inf, 1))
        )
        found = pooled.others(covariances, starts, lower, upper)
        nearby = [x for loss, x in found[:MOST_TRIED] if loss < NEAR]
        if (is_gone := starts[0, :first] < UNFELT**0.5).any():  # the pooled groups may not show the way back
            nearby.append(np.r_[np.where(is_gone, sd, starts[0, :first]), starts[0, first:]])
        nearby = [x.clip(lower + INSIDE, upper - INSIDE) for x in nearby]
        return [[*x[:first] ** (1 if first == 1 else 0.5), *self.angles(x[first:])] for x in nearby]

    def directions(self, root: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        yield all_together(root)

    def near(self, root: np.ndarray, correlation: float) -> np.ndarray:
        sd = np.linalg.norm(root, axis=1)
        return np.array([*([sd.mean()] if self.is_homogeneous else np.sqrt(sd)), *self.mild])

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        def covariance(own: np.ndarray) -> np.ndarray:
            return (root := self.root(self.data, own)) @ root.T

        here, steps = covariance(own), PROBE * np.eye(own.size)
        idle = [
            k for k in range(self.first, own.size) if np.abs(covariance(own + steps[k]) - here).max() < UNFELT
        ]
        # Where no effect is left to be correlated with, a squared deviation has no curvature at 0.
        gone = [k for k in range(self.first) if here[k, k] < UNFELT and not self.is_homogeneous]
        return {k: own[k] for k in idle} | dict.fromkeys(gone if idle or is_doubtful else [], 0.0)

    @cached_property
    def data(self) -> dict[str, Any]:
        return super().data | {"first_correlation": self.first}

    def patterns(self) -> list[list[np.ndarray]]:
        """For each pattern that this one holds, from its own on, correlations whose sums have that."""
        raise NotImplementedError

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        # Unequal deviations give no linear family, so arbitrary ones stand for all.
        sizes = np.outer(self.basis.diagonal(), self.basis.diagonal())
        for pattern in self.patterns():
            matrices = [each / sizes for each in pattern]
            if not self.is_homogeneous:
                sd, some = (
                    1.5 + np.sin(np.arange(self.width)),
                    sum(x / (k + 1) for k, x in enumerate(matrices)),
                )
                yield [np.outer(sd, sd) * some @ vectors]
            yield [each @ vectors for each in matrices]
        if not self.is_homogeneous:
            yield from super().covariances(vectors)

    def _symmetric(self) -> list[np.ndarray]:
        return [np.eye(self.width), 1 - np.eye(self.width)]

    def _decaying(self, times: np.ndarray) -> list[np.ndarray]:
        return [SOME_CORRELATION ** np.abs(times[:, None] - times)]


def scaled(given: Any, own: Any, root: Any) -> Any:
    """From the root of the correlations to that of the covariance."""
    sizes = own[given["deviations"]]
    if given["is_logarithmic"]:
        return np.exp(sizes)[:, None] * root
    return (sizes if given["first_correlation"] == 1 else sizes * sizes)[:, None] * root


class CompoundSymmetric(Patterned):
    """One correlation. The sine of its angle is the deviation of a group's mean, if each effect's is 1."""

    name = "cs"

    @property
    def mild(self) -> list[float]:
        return [float(np.arcsin(np.sqrt(MILD_ANGLE + (1 - MILD_ANGLE) / self.width)))]

    @property
    def correlations(self) -> list[Correlation]:
        between = " + ".join(dict.fromkeys(self.columns.owners))
        return [Correlation(between, self.first, Range(-1 / (self.width - 1), 1), int(self.first > 1))]

    def shares(self, angles: np.ndarray) -> np.ndarray:
        return -np.cos(2 * angles)

    def angles(self, shares: np.ndarray) -> np.ndarray:
        return np.arccos(-shares) / 2

    def matrices(self, shares: np.ndarray) -> np.ndarray:
        return 1 - (1 - shares[:, None]) / (2 - 2 / self.width) * (1 - np.eye(self.width))

    def converted(self, angles: np.ndarray) -> np.ndarray:
        return np.asarray(logit(np.square(np.sin(angles)).clip(ROOM, 1 - ROOM)))

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        width, (along, across) = len(given["basis"]), _mean_and_rest(given, own[-1])
        mean = np.full((width, width), 1 / width)
        return scaled(
            given, own, along * width**0.5 * mean + across * (np.eye(width) - mean) / (1 - 1 / width) ** 0.5
        )

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return [1 - _mean_and_rest(given, own[-1])[1] ** 2 / (1 - 1 / len(sd))]

    def patterns(self) -> list[list[np.ndarray]]:
        return [self._symmetric()]


def _mean_and_rest(given: Any, x: Any) -> Any:
    return (
        (np.sqrt(invlogit(x)), np.sqrt(invlogit(-x))) if given["is_logarithmic"] else (np.sin(x), np.cos(x))
    )


class HomogeneousCompoundSymmetric(CompoundSymmetric):
    """It is two variances, of a group's mean and of the rest, so it has no other shapes."""

    name, is_homogeneous, has_shapes = "homcs", True, False
