"""All that `glmm` asks of a covariance structure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from tmbpy.functions import dnorm
from tmbpy.regression.families.links import Range
from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import Placement, distinct, distinct_groups, group_keys, refuse_respelt
from tmbpy.regression.structures.pooled import Pooled

#: Deviations as shares of the spread of the data: where they start, below which they count as 0, and the
#: least that is given a logarithm.
START, SINGULAR, FLOOR = 0.6, 1e-4, 1e-5
#: The share of its diagonal that keeps definite the covariance along which all effects grow together.
SHAPE_RIDGE = 0.01


def all_together(root: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The one of a term's `directions` that keeps the shape of its covariance."""
    size = float(np.linalg.norm(root))
    shape = root @ root.T / (size**2 or 1) + SHAPE_RIDGE * np.eye(len(root))
    return 0 * root, np.linalg.cholesky(shape), size


class Supplied(NamedTuple):
    """What `glmm` was given for its terms to refer to."""

    matrices: Mapping[str, Any] = {}
    mesh: Any = None


class Spread(NamedTuple):
    """A deviation that a term reports: that of one `effect`, under a `name`."""

    name: str
    effect: int
    #: Which of the term's parameters gives it, once `logarithmic` has put the `leading` effects first.
    parameter: int
    leading: tuple[int, ...] = ()


class Correlation(NamedTuple):
    """It is called cor(`between` | group), and the summary shows it with its `remark` beside one `effect`.

    A term's other parameters, such as a range, are of another `kind`.
    """

    between: str
    #: Which of the term's parameters gives it, once `logarithmic` has put the `leading` effects first.
    parameter: int
    range: Range
    effect: int
    remark: str = ""
    leading: tuple[int, ...] = ()
    kind: str = "cor"

    def shown(self, value: float) -> str:
        return f"{value:5.2f}{self.remark}" if self.kind == "cor" else f" {self.kind} {value:.4g}"


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """A structure is a subclass, which overrides what sets it apart from independent effects.

    A term's parameters, `own`, begin with its deviations. Its standardised effects `u` have the density
    `log_density`, and those of each cell are multiplied by `basis` @ `root`.
    """

    #: What a formula calls the structure, and any bar that stands for it alone.
    name: ClassVar[str]
    shorthand: ClassVar[str] = ""
    #: Whether a formula writes it with a bar.
    has_bar: ClassVar[bool] = True
    #: The arguments that may follow its bar, in their order.
    options: ClassVar[Sequence[str]] = ()
    #: Whether `basis` and `root` are diagonal.
    is_diagonal: ClassVar[bool] = False
    #: Whether `completed` gives the effects of new cells, so that the mode of their `u` is 0.
    is_kriged: ClassVar[bool] = False
    #: Whether it has many groups, over which its variance can be searched for a second maximum.
    is_scanned: ClassVar[bool] = True
    #: Whether its covariances are a curved family, in which the same data may be fitted in several ways.
    has_shapes: ClassVar[bool] = False
    #: A smooth's effects belong to the mean, so they stay where random effects are left out or drawn anew.
    is_smooth: ClassVar[bool] = False
    #: Whether it is a surface, over the first two variables before its bar.
    is_spatial: ClassVar[bool] = False

    part: str
    bar: Bar
    #: The distinct rows of `keys`.
    cells: pd.DataFrame
    columns: Columns
    #: Whatever else the structure has learnt from the data, in plain values that are saved with the fit.
    learnt: dict[str, Any] = field(default_factory=dict)
    #: It makes an effect of 1 change the predictor by about `unit`, whatever the units of the columns.
    basis: np.ndarray = field(default_factory=lambda: np.eye(1))
    unit: float = 1.0
    #: Whether the parameters are glmmTMB's, in which a deviation is a logarithm in the units of the data.
    is_logarithmic: bool = False

    # Cells and effects.

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        """The term on the data of the fit, and the cell of each row."""
        codes, cells = distinct_groups(bar, frame)
        return cls(part, bar, cells, Columns.of(bar.inside, frame)), codes

    def keys(self, frame: Frame) -> pd.DataFrame:
        """What tells the cell of each row of new data."""
        return group_keys(self.bar, frame)

    def placement(self, frame: Frame, cells: np.ndarray) -> Placement:
        """Of the rows that are in these cells."""
        return Placement(cells, self.columns.matrix(frame, cells.size))

    @property
    def groups(self) -> np.ndarray:
        """The group of each cell. Only the cells of one group depend on each other."""
        return np.arange(len(self.cells))

    @property
    def names(self) -> list[str]:
        """Of the effects of a cell."""
        return self.columns.names

    def labels(self) -> list[str]:
        """What `ranef` calls each effect of each cell."""
        return self.names * len(self.cells)

    def title(self, name: str) -> str:
        """What stands within sd() or cor() for one of its parameters."""
        return f"{name} | {self.group}"

    def find_basis(self, values: np.ndarray) -> np.ndarray | None:
        """None if the effects of these columns cannot be estimated. To mix them would change the model."""
        squares = np.bincount(self.deviations, np.square(values).mean(axis=0)) / np.bincount(self.deviations)
        return np.diag(squares[self.deviations] ** -0.5) if squares.all() else None

    # Parameters.

    @property
    def deviations(self) -> np.ndarray:
        """For each effect, which parameter is its deviation."""
        return np.arange(self.width)

    @cached_property
    def spreads(self) -> list[Spread]:
        if self.width > 1 and not self.deviations.any():
            return [Spread(" + ".join(dict.fromkeys(self.columns.owners)), 0, 0)]
        return [Spread(name, k, self.deviations[k]) for k, name in enumerate(self.names)]

    def marginal_deviations(self, estimates: Sequence[float]) -> dict[str, float]:
        """By their titles, from the estimates of the `spreads`."""
        return {self.title(each.name): x for each, x in zip(self.spreads, estimates, strict=True)}

    @property
    def first_deviation(self) -> float:
        """Where no intercept stands out among a cell's effects, they share the spread of the data."""
        return START if self.columns.has_intercept else float(START / np.sqrt(self.width))

    @property
    def start(self) -> list[float]:
        return [self.first_deviation] * (self.deviations.max() + 1)

    def started(self, placement: Placement, residuals: np.ndarray) -> Self:
        """With a better `start`, given what the fixed effects leave of the predictor."""
        return self

    def other_starts(self, own: np.ndarray) -> Sequence[Sequence[float]]:
        """From which to fit again after a fit has ended at `own`, as when the term has vanished."""
        return ()

    def other_shapes(self, own: np.ndarray, pooled: Pooled) -> Sequence[Sequence[float]]:
        """For a term that `has_shapes`: parameters near other maxima, given what its groups say."""
        return ()

    def directions(self, root: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Ways along which to look for another maximum: a root that stays, one that grows, and its size now.

        They are the variance of each effect, and of all together.
        """
        for axis, row in zip(np.eye(len(root)), root, strict=True):
            if len(root) == 1 or len(self.spreads) > 1:
                yield root * (1 - axis)[:, None], axis[:, None], float(np.linalg.norm(row))
        if len(root) > 1:
            yield all_together(root)

    def shared(self, earlier: Sequence["RandomTerm"]) -> tuple[int, int]:
        """One of the `earlier` terms, and how many parameters at its end are the last of this one too."""
        return 0, 0

    @property
    def correlations(self) -> list[Correlation]:
        return []

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        """The term with glmmTMB's parameters, to which `own` and the rows of `u` are changed in place."""
        sizes = own[self.deviations]
        u *= np.where(sizes < 0, -1, 1)
        own[self.deviations] = np.log(np.abs(sizes).clip(FLOOR) * self.basis.diagonal())
        return replace(self, basis=np.eye(self.width), is_logarithmic=True)

    def near(self, root: np.ndarray, correlation: float) -> np.ndarray:
        """Parameters that give about this triangular `root`, and `correlation` between a group's cells."""
        own = np.array(self.start)
        own[self.deviations] = root.diagonal()
        return own

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        """The parameters that have no curvature at the end of a fit, and the values at which to hold them."""
        return {}

    # The model. The static methods are in the modelling language, where `given` is the term's `data`.

    @property
    def data(self) -> dict[str, Any]:
        names = {"structure": self.name, "is_logarithmic": self.is_logarithmic}
        reported = np.array([each.effect for each in self.spreads], dtype=int)
        layout = {"is_diagonal": self.is_diagonal, "deviations": self.deviations, "reported": reported}
        return names | layout | {"basis": self.basis}

    @staticmethod
    def root(given: Any, own: Any) -> Any:
        """A matrix R for which the effects of a cell, before `basis`, have the covariance R Rᵀ.

        If it has fewer columns than rows, the last of each cell's `u` are idle.
        """
        sizes = own[given["deviations"]]
        return np.diag(np.exp(sizes) if given["is_logarithmic"] else sizes)

    @staticmethod
    def completed(given: Any, own: Any, u: Any) -> Any:
        """The standardised effects, where `u` holds for new cells only what the others leave open."""
        return u

    @staticmethod
    def log_density(given: Any, own: Any, u: Any) -> Any:
        return dnorm(u, log=True).sum()

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        """Those of the `correlations`. `root` and the deviations `sd` are in the units of the data."""
        return []

    def draw(self, own: np.ndarray, u: np.ndarray) -> None:
        """Changes independent normal draws in place into draws from `log_density`."""

    def jointly(self) -> Self:
        """With new cells that also have their true covariances with each other, as a sum over them needs."""
        return self

    def check_cells(self, own: np.ndarray) -> None:
        """Refuses cells of new data for which these parameters give no distribution."""

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Lists of matrices whose sums are covariances of the term: first in general, then at its limits.

        Each is given as its product with the `vectors`, whose axes are the cell, the effect and the vector.
        """
        yield [(self.deviations == k)[:, None] * vectors for k in np.unique(self.deviations)]

    # What follows from the above.

    @property
    def group(self) -> str:
        name = ":".join(map(str, self.bar.groups))
        return name if self.part == "cond" else f"{self.part}: {name}"

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def effect_count(self) -> int:
        return len(self.cells) * self.width

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def has_linked_cells(self) -> bool:
        return self.group_count < len(self.cells)

    def is_singular(self, own: np.ndarray) -> bool:
        return bool(np.linalg.norm(self.root(self.data, own), -2) < SINGULAR)

    def variances(self, own: np.ndarray, placement: Placement) -> np.ndarray:
        """Of what the term adds to each row."""
        return np.square(placement.values @ self.basis @ self.root(self.data, own)).sum(axis=1)

    def extended(self, frame: Frame) -> tuple[Self, np.ndarray]:
        """The term with the new cells of these rows at its end, and the cell of each row."""
        keys = self.keys(frame)
        for k, variable in enumerate(self.bar.groups):
            refuse_respelt(variable, self.cells[k], keys[k])
        codes, cells = distinct(pd.concat([self.cells.astype(object), keys.astype(object)]), sort=False)
        return replace(self, cells=cells), codes[len(self.cells) :]
