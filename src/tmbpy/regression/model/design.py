"""A model's formulas applied to data: the response, and the matrices of its linear predictors.

The predictors are "cond" for the mean, "zi" for the logit of an extra zero, and "disp" for the logarithm of
the family's dispersion.
"""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.families.family import Family
from tmbpy.regression.formula.columns import Columns, numbers_of
from tmbpy.regression.formula.rank import Span
from tmbpy.regression.formula.syntax import Name, Node, walk
from tmbpy.regression.formula.terms import Terms, expand, sides
from tmbpy.regression.formula.transforms import State
from tmbpy.regression.formula.values import Factor, Table, level_numbers
from tmbpy.regression.formula.variables import Frame, Variables
from tmbpy.regression.model.response import has_no_trials, read_response
from tmbpy.regression.model.weights import read_weights
from tmbpy.regression.structures.term import RandomTerm, effect_matrix, random_term


class GlmmWarning(UserWarning):
    """A fit has left out a column, or has not converged."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The linear predictors of some rows, by name. A constant zi or disp has just one row."""

    #: Their positions in the table.
    positions: np.ndarray
    X: dict[str, np.ndarray]
    offsets: dict[str, np.ndarray]
    #: For the predictors that have random terms. The columns cover all the `terms`.
    Z: dict[str, sparse.csr_array]
    terms: list[RandomTerm]


class Design:
    #: The labels of the rows of the fit, where the data have any.
    index: pd.Index | None = None
    #: By column, a hash of its value in each row of the fit.
    hashes: Mapping[str, np.ndarray] = MappingProxyType({})
    #: The number of rows that were left out for a weight of 0.
    weightless_rows = 0

    def __init__(
        self, formulas: dict[str, str], data: Any, family: Family, link: str, weighting: dict[str, Any]
    ) -> None:
        self.formulas, self.family, self.link = formulas, family, link
        table = Table(data)
        response, self.parts = _read_formulas(formulas, table, family)
        self.response_name, self.given_rows = str(response), table.length
        self._states: dict[Node, State] = {}
        index = index_of(data)
        weights = read_weights(weighting, table, index, family)
        variables = [response, *(variable for terms in self.parts.values() for variable in terms.variables())]
        least = np.min([np.ones(table.length), *weights.values()], axis=0)
        frame, positions = Variables(table, self._states).complete(variables, least > 0)
        if np.any(is_empty := has_no_trials(frame[response], family)):
            least[positions[is_empty]] = 0
            frame, positions = {node: value[~is_empty] for node, value in frame.items()}, positions[~is_empty]
        self.weightless_rows = int((least == 0).sum())
        if not positions.size:
            weighted = ", and a weight above 0" * bool(self.weightless_rows)
            raise model_error(
                ValueError, f"No row has values for all of {listed([*map(str, variables)])}{weighted}"
            )
        self.index = None if index is None else index[positions]
        weights = {name: each[positions] for name, each in weights.items()}
        has_zi = "zi" in self.parts
        self.response = read_response(str(response), frame[response], weights, family, has_zi, positions)

        used = {node.text for variable in variables for node in walk(variable) if isinstance(node, Name)}
        hashes = {name: _hashes(table.column(name)) for name in table.names if name in used}
        places, responses = hash_array(np.arange(table.length)), hash_array(self.response.y) | np.uint64(1)
        #: Of each column as it was given; and of its pairs with the response in the fit, in whatever order.
        self.checksums = {name: (each @ places, each[positions] @ responses) for name, each in hashes.items()}
        self.hashes = {name: each[positions] for name, each in hashes.items()}

        self.columns = {part: Columns(terms, frame) for part, terms in self.parts.items()}
        X = {part: self._matrix(part, frame, positions.size) for part in self.parts}
        self.spans = {part: self._span(part, X[part]) for part in self.parts}
        is_continuous = "counts" not in family.support
        if is_continuous and self.names("disp") and len(self.names("cond")) == positions.size:
            raise model_error(
                ValueError,
                f"There are as many coefficients as rows, so none is left for the dispersion of {response}",
            )
        placed = [random_term(part, bar, frame) for part, terms in self.parts.items() for bar in terms.bars]
        self.terms = [term for term, _ in placed]
        values = [term.values(frame, positions.size) for term in self.terms]
        #: For each term, the map to its effects from effects on orthonormal columns.
        self.term_bases = [_term_basis(*pair) for pair in zip(self.terms, values, strict=True)]
        self.rows = self._rows(frame, positions, X, self.terms, [codes for _, codes in placed], values)

    def names(self, part: str) -> list[str]:
        """Of the coefficients."""
        return [self.columns[part].names[k] for k in self.spans[part].kept] if part in self.parts else []

    def is_constant(self, part: str) -> bool:
        """Whether this is a zi or disp that is one number for all rows."""
        return part != "cond" and not self.parts[part].variables()

    @property
    def has_no_residual(self) -> bool:
        """Whether disp="~0" leaves the random terms to give the covariance of the residuals."""
        return "disp" in self.parts and self.is_constant("disp") and not self.names("disp")

    @property
    def has_gaussian_residual(self) -> bool:
        """Whether this is a linear mixed model, in which a residual is like one more random effect."""
        is_linear = (self.family.name, self.link) == ("gaussian", "identity") and "zi" not in self.parts
        return is_linear and not self.has_no_residual

    @property
    def has_plain_residual(self) -> bool:
        """Whether that residual has one variance, and no weights."""
        is_unweighted = self.response.scales is None and (self.response.weights == 1).all()
        return self.has_gaussian_residual and self.is_constant("disp") and bool(is_unweighted)

    def new_rows(self, table: Table, parts: Collection[str], random: bool) -> Rows:
        """The complete rows of new data. Cells that the fit has not seen are added to the terms."""
        variables = [variable for part in parts for variable in self.parts[part].variables(random)]
        for term in self.terms:
            absent = [
                each for each in term.bar.groups if isinstance(each, Name) and each.text not in table.names
            ]
            if absent and random and term.part in parts:
                advice = "To predict without the random effects, give random=False."
                raise model_error(KeyError, f"newdata has no column {absent[0]}. {advice}")
        frame, positions = Variables(table, self._states).complete(variables)
        X = {part: self._matrix(part, frame, positions.size) for part in parts}
        for part, matrix in X.items():
            if lost := self.spans[part].beyond(matrix):
                names = listed([self.columns[part].names[k] for k in lost])
                raise model_error(ValueError, f"newdata needs {names}, which the fit could not estimate")
        terms, cells, values = list(self.terms), [], []
        for k, term in enumerate(self.terms):
            terms[k], codes = (
                term.extended(frame, positions.size) if random and term.part in parts else (term, None)
            )
            cells.append(codes)
            values.append(None if codes is None else term.values(frame, positions.size))
        return self._rows(frame, positions, X, terms, cells, values)

    def _matrix(self, part: str, frame: Frame, length: int) -> np.ndarray:
        return self.columns[part].matrix(frame, 1 if self.is_constant(part) else length)

    def _span(self, part: str, X: np.ndarray) -> Span:
        columns = self.columns[part]
        span = Span(X, columns.has_intercept)
        if span.dropped:
            estimable = {columns.owners[k] for k in span.kept}
            hopeless = [k for k in span.dropped if columns.owners[k] not in estimable]
            reasons = listed([span.explain(k, columns.names) for k in hopeless or span.dropped], 5)
            message = f"The design of {self.formulas[part]!r} is rank-deficient: {reasons}."
            if hopeless:
                raise model_error(ValueError, f"{message} Leave out {columns.owners[hopeless[0]]}.")
            # No formula can leave out just one column of a term, such as an empty cell of an interaction.
            warnings.warn(f"{message} The fit leaves out these columns.", GlmmWarning, stacklevel=5)
        return span

    def _rows(
        self,
        frame: Frame,
        positions: np.ndarray,
        X: dict[str, np.ndarray],
        terms: list[RandomTerm],
        cells: list[Any],
        values: list[Any],
    ) -> Rows:
        offsets = {part: np.zeros(len(matrix)) for part, matrix in X.items()}
        for part, total in offsets.items():
            for variable in self.parts[part].offsets:
                total += numbers_of(f"The offset {variable}", frame[variable])
        Z: dict[str, sparse.csr_array] = {}
        firsts = np.cumsum([0, *(term.size for term in terms)])
        for k, term in enumerate(terms):
            if cells[k] is not None:
                share = effect_matrix(cells[k], values[k], firsts[k], firsts[-1])
                share.eliminate_zeros()
                Z[term.part] = Z[term.part] + share if term.part in Z else share
        kept = {part: m[:, self.spans[part].kept] if self.spans[part].dropped else m for part, m in X.items()}
        return Rows(positions, kept, offsets, Z, terms)


def _read_formulas(formulas: dict[str, str], table: Table, family: Family) -> tuple[Node, dict[str, Terms]]:
    response, right = sides(formulas["cond"], "formula")
    if response is None:
        raise model_error(ValueError, f"The formula {formulas['cond']!r} needs a response before its ~")
    others = [name for name in map(Name, table.names) if name not in walk(response)]
    cond = expand(right, others)
    cond.fixed = [term for term in cond.fixed if term != (response,)]
    parts = {"cond": cond}
    for part in ("zi", "disp"):
        left, right = sides(formulas[part], part)
        if left is not None:
            raise model_error(ValueError, f"{part} takes no response: write {part}='~ {right}'")
        # As in glmmTMB, a dot alone repeats the terms of the mean.
        parts[part] = (
            Terms(cond.has_intercept, cond.fixed, [], cond.bars)
            if right == Name(".")
            else expand(right, others)
        )
    if not (parts["zi"].has_intercept or parts["zi"].variables()):
        del parts["zi"]
    if not family.dispersion:
        if parts.pop("disp").variables():
            raise model_error(ValueError, f"The {family.name} family has no dispersion for disp= to model")
    elif not (
        parts["disp"].has_intercept or parts["disp"].variables() or (family.name == "gaussian" and cond.bars)
    ):
        raise model_error(
            ValueError, "disp='~0' is for a gaussian model whose random terms replace the residual"
        )
    return response, parts


def index_of(data: Any) -> pd.Index | None:
    """The labels of a pandas frame's rows, or those that the Series in a dict share."""
    columns = data.values() if isinstance(data, Mapping) else [data]
    indexes = [each.index for each in columns if isinstance(each, pd.Series | pd.DataFrame)]
    return indexes[0] if indexes and all(each.equals(indexes[0]) for each in indexes) else None


def _hashes(column: Any) -> np.ndarray:
    if isinstance(column, Factor):
        # Numbers are the same data when they are made into a factor.
        factor = column if column.kind == "logical" else column.used()
        read = np.arange(2.0) if factor.kind == "logical" else level_numbers(factor)
        levels = np.array(factor.levels, dtype=object) if np.isnan(read).any() else read
        return factor.lookup(hash_array(levels), np.uint64(0))
    return hash_array(np.asarray(column))


def _term_basis(term: RandomTerm, values: np.ndarray) -> np.ndarray:
    span = Span(values, bool(term.columns and term.columns.has_intercept))
    is_correlated = bool(term.pairs)
    for k in span.dropped:
        if is_correlated or not values[:, k].any():
            reason = span.explain(k, term.names)
            raise model_error(ValueError, f"The random term for {term.group} is rank-deficient: {reason}")
    if term.group_count < 2 and not term.clock:
        raise model_error(ValueError, f"{term.group} has only one level in the rows that are used")
    # Mixing columns would change a model whose effects are independent.
    return span.basis if is_correlated else np.diag(np.square(values).mean(axis=0) ** -0.5)
