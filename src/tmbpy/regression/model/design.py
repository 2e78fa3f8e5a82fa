"""A model's formulas applied to data: the response, and the matrices of its linear predictors.

The parts of a model are "cond" for the mean, "zi" for the logit of an extra zero, and "disp" for the
logarithm of the family's dispersion, or for another link of it.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import OVERSTEPPING
from tmbpy.regression.formula.columns import Columns, numbers_of
from tmbpy.regression.formula.rank import Span
from tmbpy.regression.formula.syntax import Name
from tmbpy.regression.formula.terms import Terms
from tmbpy.regression.formula.transforms import State
from tmbpy.regression.formula.values import Table, Value
from tmbpy.regression.formula.variables import Frame, Variables
from tmbpy.regression.formula.wide import Matrices
from tmbpy.regression.model.options import Options
from tmbpy.regression.model.response import Response
from tmbpy.regression.structures.cells import Placement, side_by_side
from tmbpy.regression.structures.term import RandomTerm

PARAMETERS = {"cond": "beta", "zi": "beta_zi", "disp": "beta_disp"}


@dataclass(frozen=True, eq=False)
class Part:
    formula: str
    terms: Terms
    columns: Columns
    span: Span

    def fixed_effects(self, matrix: np.ndarray, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """The columns of its matrix that the fit keeps, and the sum of the offsets."""
        offsets = (numbers_of(f"The offset {variable}", frame[variable]) for variable in self.terms.offsets)
        kept = matrix[:, self.span.kept] if len(self.span.kept) < matrix.shape[1] else matrix
        return kept, sum(offsets, np.zeros(matrix.shape[0]))


class Slot(NamedTuple):
    """Where a term's parameters lie in `theta`, and its effects in `u`."""

    term: RandomTerm
    parameters: np.ndarray
    effects: slice


@dataclass(frozen=True, eq=False)
class Rows:
    """The linear predictors of some rows, by part. A constant zi or disp has just one row."""

    #: Their positions in the table.
    positions: np.ndarray
    X: dict[str, np.ndarray]
    offsets: dict[str, np.ndarray]
    terms: list[RandomTerm]
    #: By their positions among the `terms`, for those that act on these rows.
    placements: dict[int, Placement]
    #: If sums of their predictions are wanted, a row of weights for each sum.
    totals: sparse.csr_array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "X", Matrices(self.X.items()))

    def held(self, part: str) -> Any:
        """The design of a part, which is sparse if it is wide. `X[part]` is always an array."""
        return dict.__getitem__(self.X, part)

    @cached_property
    def slots(self) -> list[Slot]:
        found, parameter, effect = list[Slot](), 0, 0
        for k, term in enumerate(self.terms):
            other, shared = term.shared(self.terms[:k])
            parameters = np.arange(parameter, parameter := parameter + len(term.start) - shared)
            if shared:
                parameters = np.r_[parameters, found[other].parameters[-shared:]]
            found.append(Slot(term, parameters, slice(effect, effect := effect + term.effect_count)))
        return found

    @property
    def open_slots(self) -> dict[int, Slot]:
        """By position, those that a search may change. A term that `map=` binds has glmmTMB's parameters."""
        return {k: slot for k, slot in enumerate(self.slots) if not slot.term.is_logarithmic}

    @property
    def effect_count(self) -> int:
        return sum(term.effect_count for term in self.terms)

    def without_random(self) -> Self:
        """Smooths stay."""
        return replace(self, placements={k: x for k, x in self.placements.items() if self.terms[k].is_smooth})

    @cached_property
    def Z(self) -> dict[str, sparse.csr_array]:
        """For the parts that have random terms. The columns cover all the `terms`."""
        shares: dict[str, list[tuple[Placement, int]]] = {}
        for k, placement in self.placements.items():
            shares.setdefault(self.terms[k].part, []).append((placement, self.slots[k].effects.start))
        Z = {part: side_by_side(each, self.effect_count) for part, each in shares.items()}
        for each in Z.values():
            each.eliminate_zeros()
        return Z


@dataclass(frozen=True, eq=False)
class Design:
    family: Family
    link: str
    response_name: str
    response: Response
    parts: dict[str, Part]
    #: What each transform has learnt, by its text.
    states: dict[str, State]
    rows: Rows
    #: The labels of the rows, or their positions where the data have none.
    index: pd.Index
    #: How many rows were left out for a missing value, and for a weight of 0.
    missing_rows: int
    weightless_rows: int
    #: By column: of all that was given; and of its pairs with the response in the fit, in whatever order.
    checksums: Mapping[str, np.ndarray]
    #: By column, a hash of its value in each row.
    hashes: Mapping[str, np.ndarray]
    #: The columns of the table that the formulas use, on the rows of the fit.
    columns: dict[str, Value] = field(default_factory=dict)
    options: Options = field(default_factory=Options)

    @property
    def terms(self) -> list[RandomTerm]:
        return self.rows.terms

    def with_terms(self, terms: list[RandomTerm]) -> Self:
        return replace(self, rows=replace(self.rows, terms=terms))

    def starting_values(self) -> dict[str, np.ndarray]:
        theta = {k: x for term, own, _ in self.rows.slots for k, x in zip(own, term.start, strict=True)}
        return {name: np.zeros(len(self.names(part))) for part, name in PARAMETERS.items()} | {
            "theta": np.array([theta[k] for k in sorted(theta)]),
            "psi": self.shape_start(),
            "u": np.zeros(self.rows.effect_count),
        }

    def shape_start(self) -> np.ndarray:
        start = self.family.shape_start(self.response.y, self.response.weights, self.link)
        return self.options.start.get("psi", start)

    def names(self, part: str) -> list[str]:
        """Of the coefficients. One that is the dispersion itself has betareg's name."""
        if part == "disp" and self.options.disp_link == "identity" and self.is_constant(part):
            return ["(phi)"]
        own = self.parts.get(part)
        return [own.columns.names[k] for k in own.span.kept] if own else []

    def is_constant(self, part: str) -> bool:
        return is_constant(part, self.parts[part].terms)

    @property
    def notable_formulas(self) -> dict[str, str]:
        """By part, but for a dispersion that is one number."""
        parts = self.parts.items()
        return {name: part.formula for name, part in parts if name != "disp" or not self.is_constant(name)}

    @property
    def may_overstep(self) -> bool:
        """Whether the link lets the mean leave its range."""
        return self.link in OVERSTEPPING.get(self.family.link, ())

    @property
    def has_one_dispersion(self) -> bool:
        return bool(self.names("disp")) and self.is_constant("disp")

    @property
    def has_no_residual(self) -> bool:
        """Whether disp="~0" leaves the random terms to give the covariance of the residuals."""
        return "disp" in self.parts and self.is_constant("disp") and not self.names("disp")

    @property
    def has_gaussian_residual(self) -> bool:
        """Whether this is a linear mixed model, in which a residual is like one more random effect."""
        is_linear = self.family.is_normal and self.link == "identity" and "zi" not in self.parts
        return is_linear and not self.has_no_residual

    @property
    def has_plain_residual(self) -> bool:
        """Whether that residual has one variance, and no weights."""
        return self.has_gaussian_residual and self.is_constant("disp") and not self.response.is_weighted

    def new_rows(self, table: Table, names: Collection[str], random: bool) -> Rows:
        """The complete rows of new data, for some parts. Cells that the fit has not seen join the terms."""
        parts = {name: self.parts[name] for name in names}
        acting = [k for k, term in enumerate(self.terms) if (random or term.is_smooth) and term.part in parts]
        for group in (each for k in acting for each in self.terms[k].bar.groups):
            if isinstance(group, Name) and group.text not in table.names:
                advice = "To predict without the random effects, give random=False."
                raise model_error(KeyError, f"newdata has no column {group}. {advice}")
        variables = [variable for part in parts.values() for variable in part.terms.variables(random)]
        frame, positions = Variables(table, self.states).complete(variables)
        X, offsets = {}, {}
        for name, part in parts.items():
            matrix = part.columns.held_matrix(frame, 1 if self.is_constant(name) else positions.size)
            if lost := listed([part.columns.names[k] for k in part.span.beyond(matrix)]):
                raise model_error(ValueError, f"newdata needs {lost}, which the fit could not estimate")
            X[name], offsets[name] = part.fixed_effects(matrix, frame)
        terms, placements = list(self.terms), {}
        for k in acting:
            terms[k], cells = terms[k].extended(frame)
            placements[k] = terms[k].placement(frame, cells)
        return Rows(positions, X, offsets, terms, placements)


def is_constant(part: str, terms: Terms) -> bool:
    """Whether this is a zi or disp that is one number for all rows."""
    return part != "cond" and not terms.variables()
