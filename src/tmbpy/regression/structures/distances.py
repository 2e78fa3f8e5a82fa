"""The structures in which the correlation of two places in a group falls with their distance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import gammaln, kve

from tmbpy.errors import model_error
from tmbpy.functions import dnorm
from tmbpy.gaussian import dgmrf, dmvnorm
from tmbpy.regression.families.links import POSITIVE
from tmbpy.regression.formula.columns import Columns, numbers_of
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import Basis, label
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import distinct, group_keys
from tmbpy.regression.structures.series import AT_LIMIT
from tmbpy.regression.structures.term import START, Correlation, RandomTerm, Supplied

#: A group's covariance is dense, and more places than this would take gigabytes.
MOST_PLACES = 4000
FEW_PLACES = 8  # up to which `dmvnorm` itself goes through the root
SOME_PLACES = 150  # up to which whitened effects take less to record than their Hessian takes to add up
#: The share of the variance that is each place's own. Smooth kernels are singular to rounding without it.
NUGGET = 1e-8
#: The greatest smoothness of `mat`, which is then all but `gau`; the first; and that of a second try.
SMOOTHEST, FIRST_SMOOTHNESS, ROUGH = 50.0, 1.0, 0.25
AT_SMOOTHEST = 1e-3  # the parameter of the smoothness below which it is at that limit
#: Bessel functions are taken at this step in the log distance, and polynomials through so many of those
#: values give the rest to 1e-12.
TABLE_STEP, TABLE_ORDER = 0.05, 8


class Distance(RandomTerm):
    """A cell is a group at one place. The parameters are the deviation and the logarithm of the range.

    The effects of new places are kriged: their `u` are the independent errors of that.
    """

    is_scanned, is_kriged = False, True

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        codes, cells = distinct(_keys(bar, frame))
        term = cls(part, bar, cells, Columns(True, []), {"fitted": len(cells)})
        if not 2 <= (most := int(np.bincount(term.groups).max())) <= MOST_PLACES:
            raise model_error(
                ValueError,
                f"{cls.name}{bar.text} needs from 2 to {MOST_PLACES} places in its largest group, but has "
                f"{most}." + " A field() takes any number." * (most > 1),
            )
        return term, codes

    def keys(self, frame: Frame) -> pd.DataFrame:
        return _keys(self.bar, frame)

    @cached_property
    def groups(self) -> np.ndarray:
        return distinct(self.cells.iloc[:, : len(self.bar.groups)], sort=False)[0]

    @cached_property
    def places(self) -> np.ndarray:
        return self.cells.iloc[:, len(self.bar.groups) :].to_numpy(dtype=float)

    @property
    def names(self) -> list[str]:
        return [f"{self.name}({', '.join(map(str, self.bar.inside.variables()))})"]

    def labels(self) -> list[str]:
        return [f"({', '.join(map(label, place))})" for place in self.places.tolist()]

    @cached_property
    def start(self) -> list[float]:
        """The range lies midway, on a logarithmic scale, from neighbours' distances to typical ones."""
        matrices = [np.append(np.inf, self.data["distances"])[each["codes"]] for each in self.data["blocks"]]
        nearest = np.median(np.concatenate([each.min(axis=1) for each in matrices if len(each) > 1]))
        return [START, float(np.log(nearest * np.median(self.data["distances"])) / 2)]

    def other_starts(self, own: np.ndarray) -> Sequence[Sequence[float]]:
        start, is_lost = self.start, bool(Distance.to_hold(self, own, is_doubtful=True))
        return [[START, start[1] + shift, *start[2:]] for shift in (-1.5, 1.5) if is_lost]

    @property
    def correlations(self) -> list[Correlation]:
        return [Correlation(self.names[0], 1, POSITIVE, 0, kind="range")]

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        near, far = _kernel(self.data, own, self.data["distances"][[0, -1]]) / (1 - NUGGET)
        is_flat = self.is_singular(own) or min(near, 1 - far) < AT_LIMIT[is_doubtful]
        return {k: own[k] for k in range(1, own.size) if is_flat}

    @cached_property
    def data(self) -> dict[str, Any]:
        """Groups with the same places form a block. Its `codes` count from 1 among the distinct distances."""
        fitted, alike, kriged = self.learnt["fitted"], dict[bytes, list[np.ndarray]](), []
        order = np.argsort(self.groups, kind="stable")
        for cells in np.split(order, np.flatnonzero(np.diff(self.groups[order])) + 1):
            old, new = cells[cells < fitted], cells[cells >= fitted]
            if old.size:
                alike.setdefault(self.places[old].tobytes(), []).append(old)
            if new.size:
                kriged.append(self._kriging(old, new))
        stacks = [np.array(each) for each in alike.values()]
        pairs = [pdist(self.places[stack[0]]) for stack in stacks]
        distances, codes = np.unique(np.concatenate(pairs), return_inverse=True)
        owned = np.split(codes + 1, np.cumsum([each.size for each in pairs])[:-1])
        blocks = [{"cells": each, "codes": squareform(own)} for each, own in zip(stacks, owned, strict=True)]
        return super().data | {"distances": distances, "blocks": blocks, "fitted": fitted, "kriged": kriged}

    def _kriging(self, old: np.ndarray, new: np.ndarray) -> dict[str, Any]:
        known, wanted, is_joint = self.places[old], self.places[new], self.learnt.get("is_joint")
        if is_joint and new.size > MOST_PLACES:
            raise model_error(
                ValueError,
                f"A total over {self.names[0]} takes at most {MOST_PLACES} new places in a group, and not "
                f"{new.size}. A field() takes any number.",
            )
        distances = {"within": pdist(known), "across": cdist(wanted, known)}
        return {"old": old, "new": new, "among": pdist(wanted) if is_joint else None} | distances

    def jointly(self) -> Self:
        return replace(self, learnt=self.learnt | {"is_joint": True})

    @staticmethod
    def log_density(given: Any, own: Any, u: Any) -> Any:
        values = np.append(1.0, _kernel(given, own, given["distances"], given.get("table")))
        total = dnorm(u[given["fitted"] :], log=True).sum()
        for block in given["blocks"]:
            rows, covariance = u[block["cells"]], values[block["codes"]]
            if given["structure"] == "exp" or len(covariance) <= FEW_PLACES:
                total += dmvnorm(rows, 0, covariance, log=True).sum()
            else:
                total += _nearly_singular_log_density(rows, covariance)
        return total

    @staticmethod
    def completed(given: Any, own: Any, u: Any) -> Any:
        whole = u.copy()
        for each in given["kriged"]:
            across, mean, errors = np.zeros((len(each["new"]), 0)), 0.0, u[each["new"]]
            weights = across
            if len(each["old"]):
                across = _kernel(given, own, each["across"])
                weights = np.linalg.solve(_correlations(given, own, each["within"]), across.T).T
                mean = (weights * u[each["old"]]).sum(axis=1)
            if each["among"] is None:
                errors = errors * np.sqrt(1 - (weights * across).sum(axis=1))
            else:
                root = np.linalg.cholesky(_correlations(given, own, each["among"]) - weights @ across.T)
                errors = (root * errors).sum(axis=1)
            whole[each["new"]] = mean + errors
        return whole

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        return _shape(given, own)

    def draw(self, own: np.ndarray, u: np.ndarray) -> None:
        values = np.append(1.0, _kernel(self.data, own, self.data["distances"]))
        for block in self.data["blocks"]:
            u[block["cells"]] = u[block["cells"]] @ np.linalg.cholesky(values[block["codes"]]).T

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        # `mat` holds the other two. At its limits each is independent effects, or an intercept.
        given, own = self.data, np.array(self.start)
        kinds = [self.name, "exp", "gau"] if self.name == "mat" else [self.name]
        kernels = [_kernel(given | {"structure": kind}, own, given["distances"]) for kind in kinds]
        for values in [*kernels, 0 * kernels[0], 1 + 0 * kernels[0]]:
            product = np.empty_like(vectors)
            for block in given["blocks"]:
                product[block["cells"], 0] = (
                    np.append(1.0, values)[block["codes"]] @ vectors[block["cells"], 0]
                )
            yield [product]


class Exponential(Distance):
    """exp(-distance / range)"""

    name = "exp"


class Gaussian(Distance):
    """exp(-(distance / range)²)"""

    name = "gau"


class Matern(Distance):
    """The Matérn function of distance / range, with a smoothness ν.

    A fit works with range × √(2ν), which varies little with ν, and with x for which 1 / ν = 1 / 50 + x².
    """

    name = "mat"

    @cached_property
    def start(self) -> list[float]:
        return [*super().start, (1 / FIRST_SMOOTHNESS - 1 / SMOOTHEST) ** 0.5]

    @property
    def correlations(self) -> list[Correlation]:
        return [*super().correlations, Correlation(self.names[0], 2, POSITIVE, 0, kind="smoothness")]

    @cached_property
    def data(self) -> dict[str, Any]:
        return (given := super().data) | {"table": _table(given["distances"])}

    def other_starts(self, own: np.ndarray) -> Sequence[Sequence[float]]:
        # A smooth surface with much noise may be a rough one with little.
        rough = [1.5 * START, self.start[1], (1 / ROUGH - 1 / SMOOTHEST) ** 0.5]
        return [*super().other_starts(own), *[rough] * bool(abs(own[2]) < AT_SMOOTHEST)]

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        own[1:] = np.log(_shape(self.data, own))
        return super().logarithmic(own, u, leading)

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        return super().to_hold(own, is_doubtful) or ({2: 0.0} if abs(own[2]) < AT_SMOOTHEST else {})


def _nearly_singular_log_density(rows: Any, covariance: Any) -> Any:
    """Through the root, the gradient keeps five digits that it loses through a smooth kernel's inverse."""
    root = np.linalg.cholesky(covariance)
    whitening = solve_triangular(root, np.eye(len(root)), lower=True)
    log_determinants = len(rows) * np.log(root.diagonal()).sum()
    if len(root) <= SOME_PLACES:
        return dnorm(sparse.csr_array(np.tril(whitening)) @ rows.T, log=True).sum() - log_determinants
    precision = sparse.csc_array(whitening.T @ whitening)
    return dgmrf(rows, 0, precision, log=True, normalize=False).sum() - log_determinants


def _shape(given: Any, own: Any) -> Any:
    """The range, and any smoothness."""
    if given["structure"] != "mat" or given["is_logarithmic"]:
        return np.exp(own[1:])
    smoothness = 1 / (1 / SMOOTHEST + own[2] * own[2])
    return np.array([np.exp(own[1]) / np.sqrt(2 * smoothness), smoothness])


def _kernel(given: Any, own: Any, distances: Any, table: Any = None) -> Any:
    """The correlations of distinct places."""
    shape = _shape(given, own)
    x = distances * (1 / shape[0])
    if given["structure"] != "mat":
        return (1 - NUGGET) * np.exp(-x if given["structure"] == "exp" else -x * x)
    nu, at = shape[1], x if table is None else table["distances"] * (1 / shape[0])
    smooth = np.log(1 - NUGGET) + (1 - nu) * np.log(2) - gammaln(nu) + nu * np.log(at) + np.log(kve(nu, at))
    return np.exp((smooth if table is None else table["weights"] @ smooth) - x)


def _table(distances: np.ndarray) -> dict[str, Any] | None:
    """Fewer distances, and the weights that interpolate a smooth function of the logarithm between those."""
    places = np.log(distances / distances[0]) / TABLE_STEP
    firsts, around = places.astype(int), np.arange(TABLE_ORDER) - (TABLE_ORDER // 2 - 1)
    if 2 * (count := firsts[-1] + TABLE_ORDER) > distances.size:
        return None
    weights = np.vander(places - firsts, TABLE_ORDER) @ np.linalg.inv(np.vander(around))
    columns, starts = firsts[:, None] + np.arange(TABLE_ORDER), np.arange(distances.size + 1) * TABLE_ORDER
    return {
        "distances": distances[0] * np.exp((np.arange(count) + around[0]) * TABLE_STEP),
        "weights": sparse.csr_array(
            (weights.ravel(), columns.ravel(), starts), shape=(distances.size, count)
        ),
    }


def _correlations(given: Any, own: Any, pairs: Any) -> Any:
    matrix = squareform(_kernel(given, own, pairs))
    return matrix + np.eye(len(matrix))


def _keys(bar: Bar, frame: Frame) -> pd.DataFrame:
    coordinates: list[np.ndarray] = []
    if {len(term) for term in bar.inside.fixed} != {1}:
        name = bar.structure
        raise model_error(
            ValueError, f"{name}{bar.text} needs places, as in {name}(pos(east, north) + 0 | g)"
        )
    for variable in bar.inside.variables():
        value = frame[variable]
        coordinates += list(value.columns.T) if isinstance(value, Basis) else [numbers_of(variable, value)]
    return group_keys(bar, frame, *coordinates)
