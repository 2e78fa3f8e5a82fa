"""Turns terms into the columns of a design matrix, with R's contrasts, names and order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.regression.formula.spelling import are_measurements, read_numbers
from tmbpy.regression.formula.syntax import Node
from tmbpy.regression.formula.terms import Terms, is_smooth, smooth_name
from tmbpy.regression.formula.values import Basis, Factor, Frame, Value, as_factor, numbers
from tmbpy.regression.formula.wide import MOST_FILLED, WIDE, row_products

#: The covariance of the coefficients is dense, and takes time in proportion to the cube of this.
MOST_COLUMNS = 5000


@dataclass(frozen=True, eq=False)
class Coding:
    """How one variable enters one term."""

    variable: Node
    suffixes: list[str]
    #: For a factor, its levels and a row of `matrix` for each.
    levels: list[str] | None = None
    matrix: np.ndarray | None = None
    #: For numbers that came as text, their decimal mark, by which new data are read too.
    mark: str = ""

    @property
    def name(self) -> str:
        return smooth_name(self.variable) if is_smooth(self.variable) else str(self.variable)

    def apply(self, value: Value, form: Callable[[np.ndarray], Any] = np.asarray) -> Any:
        """A row for each value, as an array or in another `form`."""
        if isinstance(value, Basis):
            return form(value.columns)
        if self.levels is None or self.matrix is None:
            return form(numbers_of(self.variable, value, self.mark)[:, None])
        given = as_factor(value)
        codes = given.with_levels(self.levels).codes
        for code in given.codes[codes < 0][:1]:
            known = ", ".join(self.levels[:10]) + ", ..." * (len(self.levels) > 10)
            raise model_error(
                ValueError,
                f"{self.variable} has the new level {given.levels[code]!r}. The fit knows {known}.",
            )
        return form(self.matrix)[codes]


def numbers_of(variable: Node | str, value: Value, mark: str = "") -> np.ndarray:
    try:
        return numbers(value, mark)
    except TypeError as error:
        raise model_error(TypeError, f"{variable} must hold numbers, but {error}") from None


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns of some terms, with the levels that the data of the fit have."""

    has_intercept: bool
    #: For each term, those of its variables.
    codings: list[list[Coding]]

    @classmethod
    def of(cls, terms: Terms, frame: Frame) -> Self:
        found, width = [], int(terms.has_intercept)
        has_constant = terms.has_intercept
        for k, term in enumerate(terms.fixed):
            codings = []
            for variable in term:
                # A factor loses a level where an earlier term already spans the rest of this one.
                # Without an intercept, the first factor keeps all its levels in place of it.
                rest = set(term) - {variable}
                is_spanned = not rest or any(rest <= set(earlier) for earlier in terms.fixed[:k])
                codings.append(_coding(variable, frame[variable], is_spanned and has_constant))
                has_constant |= codings[-1].levels is not None
            width += prod(len(coding.suffixes) for coding in codings)
            _check_width(":".join(map(str, term)), width)
            found.append(codings)
        return cls(terms.has_intercept, found)

    @cached_property
    def names(self) -> list[str]:
        found = ["(Intercept)"] * self.has_intercept
        for codings in self.codings:
            each = [[coding.name + end for end in coding.suffixes] for coding in codings]
            found += [":".join(parts[::-1]) for parts in product(*each[::-1])]  # the first varies fastest
        return found

    @cached_property
    def owners(self) -> list[str]:
        """The term of each column."""
        found = ["(Intercept)"] * self.has_intercept
        for codings in self.codings:
            owner = ":".join(str(coding.variable) for coding in codings)
            found += [owner] * prod(len(coding.suffixes) for coding in codings)
        return found

    def held_matrix(self, frame: Frame, length: int) -> Any:
        """`matrix`, but sparse if it is wide and mostly 0."""
        if len(self.names) < WIDE:
            return self.matrix(frame, length)
        blocks = [sparse.csr_array(np.ones((length, int(self.has_intercept))))]
        for codings in self.codings:
            blocks.append(
                reduce(row_products, (each.apply(frame[each.variable], sparse.csr_array) for each in codings))
            )
        matrix = sparse.hstack(blocks, format="csc")
        return matrix if matrix.nnz < MOST_FILLED * prod(matrix.shape) else matrix.toarray()

    def matrix(self, frame: Frame, length: int) -> np.ndarray:
        matrix = np.empty((length, len(self.names)), order="F")
        matrix[:, : (first := int(self.has_intercept))] = 1
        for codings in self.codings:
            block, *others = (coding.apply(frame[coding.variable]) for coding in codings)
            for factor in others:
                width = factor.shape[1] * block.shape[1]
                block = (factor[:, :, None] * block[:, None, :]).reshape(length, width)
            matrix[:, first : first + block.shape[1]] = block
            first += block.shape[1]
        return matrix


def _check_width(term: Node | str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise model_error(
            ValueError,
            f"With {term} there would be {width} columns, and the limit is {MOST_COLUMNS}. "
            "A factor with so many levels belongs after a bar, as in (1 | g).",
        )


def _coding(variable: Node, value: Value, drops_level: bool) -> Coding:
    if not isinstance(value, Factor):
        return Coding(variable, value.suffixes if isinstance(value, Basis) else [""])
    factor = value.used()
    levels = factor.levels
    try:
        if factor.is_raw and are_measurements(str(variable), levels, factor.kind, factor.has_marks):
            return Coding(variable, [""], mark=read_numbers(levels).mark)
    except TypeError as error:
        raise model_error(
            ValueError,
            f"{variable} may not be meant as a factor, since {error}. "
            f"To give each value its own coefficient, write factor({variable}).",
        ) from None
    if len(levels) < 2:
        raise model_error(
            ValueError, f"{variable} has only the level {levels[0]!r} in the rows that are used"
        )
    _check_width(variable, len(levels) - drops_level)
    if not drops_level:
        return Coding(variable, levels, levels, np.eye(len(levels)))
    from formulaic.transforms.contrasts import ContrastsRegistry

    contrast = getattr(ContrastsRegistry, factor.contrast)()
    matrix = np.asarray(contrast.get_coding_matrix(levels, reduced_rank=True), dtype=float)
    counted = [str(k) for k in range(1, len(levels))]
    degrees = [".L", ".Q", ".C", *(f"^{k}" for k in counted[3:])][: len(counted)]
    suffixes = {"treatment": levels[1:], "SAS": levels[:-1], "poly": degrees}.get(factor.contrast, counted)
    return Coding(variable, suffixes, levels, matrix)
