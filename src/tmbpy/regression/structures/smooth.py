"""The penalised part of a smooth, as a random term with one cell."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tmbpy.regression.families.links import POSITIVE
from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.smooths import Penalised
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import Placement
from tmbpy.regression.structures.term import (
    FLOOR,
    SINGULAR,
    START,
    Correlation,
    RandomTerm,
    Spread,
    Supplied,
)

#: What keeps an effect's deviation defined where those of two of its penalties are 0.
TINY = 1e-60
#: The deviations among which a fit's first is chosen.
STARTS = np.geomspace(0.05, 500, 50)


class Smooth(RandomTerm):
    """Each curve has a deviation σ for each penalty, and an effect's precision is the sum of penalty / σ².

    A penalty is scaled so that σ is the root mean square of the curves that it alone expects.
    """

    name, is_smooth, is_diagonal, has_bar = "smooth", True, True, False

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        value = frame[bar.inside.fixed[0][0]]
        assert isinstance(value, Penalised)
        squares = np.square(value.columns).mean(axis=0).reshape(len(value.curves), -1).sum(axis=0)
        penalties = value.penalties * (squares @ (1 / np.where(value.penalties, value.penalties, np.inf)))
        learnt = {"curves": value.curves, "penalties": penalties}
        term = cls(
            part,
            bar,
            pd.DataFrame([[""]]),
            Columns.of(bar.inside, frame),
            learnt,
            np.eye(len(value.suffixes)),
        )
        return term.extended(frame)

    def extended(self, frame: Frame) -> tuple[Self, np.ndarray]:
        value = frame[self.bar.inside.fixed[0][0]]
        assert isinstance(value, Penalised)
        return self, np.zeros(len(value.columns), dtype=int)

    def placement(self, frame: Frame, cells: np.ndarray) -> Placement:
        return Placement(cells, self.columns.codings[0][0].apply(frame[self.bar.inside.fixed[0][0]]))

    @cached_property
    def curves(self) -> list[str]:
        return [each if self.part == "cond" else f"{self.part}: {each}" for each in self.learnt["curves"]]

    @property
    def group(self) -> str:
        return self.bar.text if self.part == "cond" else f"{self.part}: {self.bar.text}"

    @cached_property
    def names(self) -> list[str]:
        return [f"{curve}.{k + 1}" for curve in self.curves for k in range(len(self.learnt["penalties"]))]

    def title(self, name: str) -> str:
        return name

    @property
    def spreads(self) -> list[Spread]:
        return []

    @property
    def correlations(self) -> list[Correlation]:
        count = self.learnt["penalties"].shape[1]
        names = [curve + f"{j + 1}" * (count > 1) for curve in self.curves for j in range(count)]
        return [Correlation(name, k, POSITIVE, 0, kind="sd") for k, name in enumerate(names)]

    @property
    def start(self) -> list[float]:
        return list(self.learnt.get("start", [START] * len(self.correlations)))

    @cached_property
    def _shape(self) -> np.ndarray:
        """The deviations of one curve's effects where all σ are 1."""
        return self.learnt["penalties"].sum(axis=1) ** -0.5

    def started(self, placement: Placement, residuals: np.ndarray) -> Self:
        """At the best of the `STARTS` for a linear model of the residuals with each curve alone."""
        best = []
        for columns in np.split(placement.values, len(self.curves), axis=1):
            sizes, shape = residuals[columns.any(axis=1)], self._shape * self.basis[0, 0]
            precisions, axes = np.linalg.eigh(columns.T @ columns * np.outer(shape, shape))
            shown, total = np.square(residuals @ columns * shape @ axes), max(sizes @ sizes, TINY)
            ratios = STARTS[:, None] ** 2 / (total / max(sizes.size, 1))
            growth = 1 + ratios * precisions.clip(0)
            left = (1 - (shown * ratios / growth).sum(axis=1) / total).clip(FLOOR**2)
            k = np.argmin(sizes.size * np.log(left) + np.log(growth).sum(axis=1))
            best.append(STARTS[k] * np.sqrt(left[k]))
        return replace(
            self, learnt=self.learnt | {"start": np.repeat(best, self.learnt["penalties"].shape[1])}
        )

    def directions(self, root: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        for effects in np.split(np.arange(self.width), len(self.curves)):
            rest, now = root.copy(), np.linalg.norm(root[effects]) / np.linalg.norm(self._shape)
            rest[effects] = 0
            yield rest, np.eye(self.width)[:, effects] * self._shape, float(now)

    def near(self, root: np.ndarray, correlation: float) -> np.ndarray:
        sizes = np.linalg.norm(root.reshape(len(self.curves), -1), axis=1) / np.linalg.norm(self._shape)
        return np.repeat(sizes, self.learnt["penalties"].shape[1])

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        u *= np.where(self.root(self.data, own).diagonal() < 0, -1, 1)
        own[:] = np.log(np.abs(own).clip(FLOOR) * self.basis[0, 0])
        return replace(self, basis=np.eye(self.width), is_logarithmic=True)

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        """In a tensor product, where one σ of 0 may leave another no effect."""
        if not is_doubtful or self.learnt["penalties"].shape[1] == 1:
            return {}
        here = np.abs(self.root(self.data, own).diagonal())
        ahead = (self.root(self.data, own * (1 + step)).diagonal() for step in np.eye(own.size))
        return {k: own[k] for k, each in enumerate(ahead) if np.abs(np.abs(each) - here).max() < SINGULAR}

    def is_singular(self, own: np.ndarray) -> bool:
        return False  # a straight line is a smooth like any other

    @cached_property
    def data(self) -> dict[str, Any]:
        return super().data | {"penalties": self.learnt["penalties"]}

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        return np.diag(
            deviations(given["penalties"], np.exp(own) if given["is_logarithmic"] else own).ravel()
        )

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return np.exp(own) if given["is_logarithmic"] else np.sqrt(own * own + TINY) * given["basis"][0, 0]

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        yield [np.outer(curve, self._shape**2).reshape(-1, 1) * vectors for curve in np.eye(len(self.curves))]


def deviations(penalties: Any, own: Any) -> Any:
    """Of the effects, with a row for each curve."""
    sizes = own.reshape(-1, 1, penalties.shape[1])
    if penalties.shape[1] == 1:
        return (sizes / np.sqrt(penalties))[:, :, 0]
    # 1 / √Σ(penalty / σ²) without a division by σ, so that 0 is an ordinary point.
    factors, total = np.where(penalties > 0, sizes, 1.0), TINY
    for j in range(penalties.shape[1]):
        total = total + penalties[:, j] * np.delete(factors, j, axis=2).prod(axis=2) ** 2
    return factors.prod(axis=2) / np.sqrt(total)
