"""Reduced rank: a group's many effects are multiples of a few independent factors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import qr

from tmbpy.errors import model_error
from tmbpy.regression.formula.syntax import Constant
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import Placement
from tmbpy.regression.structures.pooled import Pooled
from tmbpy.regression.structures.term import FLOOR, START, RandomTerm, Spread, Supplied

#: The least length with which a factor's loadings start, since 0 is a stationary point.
LEAST_START = 0.1
#: So many further components are tried in place of a factor, if they have this share of the last's variance.
SPARES, NOTABLE, MOST_STARTS = 2, 0.2, 5
#: None is tried unless, after a fit, one would gain this share of the log-likelihood that the last does.
CONTENDING = 0.1


class ReducedRank(RandomTerm):
    """The parameters are the diagonal of a lower trapezium of loadings, and then the rest by columns.

    The deviation of the first effect is its one loading, which for a profile is given as a logarithm.
    """

    name, options, is_scanned, has_shapes = "rr", ("d",), False, True

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        term, codes = super().read(part, bar, frame, supplied)
        given = bar.bound(cls.options).get("d", Constant(2.0))
        rank = given.value if isinstance(given, Constant) else None
        if not isinstance(rank, float) or rank not in range(1, term.width + 1):
            raise model_error(
                ValueError,
                f"rr{bar.text} has {term.width} effect{'s' * (term.width > 1)} in a group, so its rank d "
                f"must be a whole number from 1 to {term.width}, and not {given}",
            )
        return replace(term, learnt={"rank": int(rank)}), codes

    @cached_property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each loading."""
        rank = self.learnt["rank"]
        columns, rows = np.triu_indices(rank, 1, self.width)
        return np.r_[np.arange(rank), rows], np.r_[np.arange(rank), columns]

    @property
    def spreads(self) -> list[Spread]:
        return [Spread(name, k, 0, (k,)) for k, name in enumerate(self.names)]

    @property
    def start(self) -> list[float]:
        return list(self.learnt.get("start", START * np.equal(*self.places)))

    def started(self, placement: Placement, residuals: np.ndarray) -> Self:
        """At the principal components of the groups' own estimates, with the best-shown effects first."""
        Z = placement.along(self.basis).matrix(self.effect_count)
        sizes = Z.power(2).sum(axis=0)
        effects = (Z.T @ residuals / np.where(sizes, sizes, 1)).reshape(-1, self.width)
        variances, axes = np.linalg.eigh(effects.T @ effects / len(effects))
        components, rank = (axes * np.sqrt(variances.clip(LEAST_START**2))).T[::-1], self.learnt["rank"]
        order = qr(components[:rank], mode="r", pivoting=True)[1]
        # Where the factors leave much unexplained, there may be a maximum for each choice of them.
        spare = range(rank, min(rank + SPARES, int((variances > NOTABLE * variances[-rank]).sum())))
        choices = [
            [*range(rank)],
            *([*range(k), *range(k + 1, rank), j] for j in spare for k in range(rank)[::-1]),
        ]
        starts = [
            qr(components[each][:, order], mode="r")[0].T[self.places] for each in choices[:MOST_STARTS]
        ]
        return replace(
            self, basis=self.basis[:, order], learnt=self.learnt | {"start": starts[0], "others": starts[1:]}
        )

    def other_shapes(self, own: np.ndarray, pooled: Pooled) -> Sequence[Sequence[float]]:
        last, *left = pooled.factor_gains()[self.learnt["rank"] - 1 :]
        return list(self.learnt.get("others", [])) if left and left[0] > CONTENDING * last else ()

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        order, rank = list(dict.fromkeys([*leading, *range(self.width)])), self.learnt["rank"]
        rotation, upper = np.linalg.qr((self.basis @ self.root(self.data, own))[order].T)
        signs = np.where(upper.diagonal() < 0, -1, 1)
        own[:], u[:, :rank] = (upper.T * signs)[self.places], u[:, :rank] @ rotation * signs
        if leading:
            own[0] = np.log(max(own[0], FLOOR * np.abs(self.basis[order[0]]).max()))
        learnt = self.learnt | {"is_led": bool(leading)}
        return replace(self, basis=np.eye(self.width)[:, order], learnt=learnt, is_logarithmic=True)

    @cached_property
    def data(self) -> dict[str, Any]:
        places = {"rank": self.learnt["rank"], "rows": self.places[0], "columns": self.places[1]}
        return super().data | places | {"is_led": self.learnt.get("is_led", False)}

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        loadings = np.zeros((len(given["basis"]), given["rank"]))
        loadings[given["rows"], given["columns"]] = own
        if given["is_led"]:
            loadings[0, 0] = np.exp(own[0])
        return loadings

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        # Arbitrary loadings stand for all. Equal ones give an intercept.
        loadings = np.sin(np.outer(np.arange(self.width) + 1, np.arange(rank := self.learnt["rank"]) + 1))
        for each in [*(loadings[:, :k] for k in range(rank, 0, -1)), np.ones((self.width, 1))]:
            factors = np.linalg.solve(self.basis, each)
            yield [factors @ (factors.T @ vectors)]
