"""From formulas and a table to a design, with the reasons why there may be none."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import PROBABILITIES
from tmbpy.regression.families.ordinal import Ordinal
from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.rank import Span
from tmbpy.regression.formula.syntax import Name, Node, names_in
from tmbpy.regression.formula.terms import Bar, Terms, expand, is_smooth, sides
from tmbpy.regression.formula.transforms import State
from tmbpy.regression.formula.values import Table, is_missing
from tmbpy.regression.formula.variables import Frame, Variables
from tmbpy.regression.model.design import Design, Part, Rows, is_constant
from tmbpy.regression.model.fingerprints import fingerprints
from tmbpy.regression.model.response import has_no_trials, read_categories, read_response, read_weights
from tmbpy.regression.structures import STRUCTURES
from tmbpy.regression.structures.cells import Placement
from tmbpy.regression.structures.term import RandomTerm, Supplied


class GlmmWarning(UserWarning):
    """A fit has left out a column, or has not converged."""


def read_design(
    formulas: dict[str, str],
    data: Any,
    family: Family,
    link: str,
    weighting: dict[str, Any],
    supplied: Supplied,
) -> Design:
    if family.mean_form == "predictor" and link not in PROBABILITIES:
        raise model_error(ValueError, f"The links of the {family.name} family are {listed(PROBABILITIES)}")
    table, states = Table(data), dict[str, State]()
    left, expanded = read_formulas(formulas, table.names)
    _drop_absent_parts(expanded, family)
    bars = [(structure_of(bar), name, bar) for name, terms in expanded.items() for bar in terms.bars]
    weights = read_weights(weighting, table, family)
    variables = [left, *(variable for terms in expanded.values() for variable in terms.variables())]
    least = np.min([np.ones(table.length), *weights.values()], axis=0)
    frame, positions = Variables(table, states).complete(variables, least > 0)
    if np.any(is_empty := has_no_trials(frame[left], family)):
        least[positions[is_empty]] = 0
        frame, positions = {node: value[~is_empty] for node, value in frame.items()}, positions[~is_empty]
    weightless = int((least == 0).sum())
    if not positions.size:
        weighted = ", and a weight above 0" * bool(weightless)
        needed = [name for name in table.names if name in names_in(variables)]
        empty = listed([name for name in needed if table.length and is_missing(table.column(name)).all()])
        cause = f": no value at all is given for {empty}" * bool(empty)
        raise model_error(
            ValueError, f"No row has values for all of {listed([*map(str, variables)])}{weighted}{cause}"
        )
    weights = {name: each[positions] for name, each in weights.items()}
    if isinstance(family, Ordinal):
        levels, categories = read_categories(str(left), frame[left])
        family, frame = family.of(levels), {**frame, left: categories}
    response = read_response(str(left), frame[left], weights, family, "zi" in expanded, positions)

    parts, X, offsets = {}, {}, {}
    for name, terms in expanded.items():
        columns = Columns.of(terms, frame)
        matrix = columns.held_matrix(frame, 1 if is_constant(name, terms) else positions.size)
        span = _span(formulas[name], columns, matrix)
        parts[name] = Part(
            formulas[name], terms, columns, span.without_intercept() if family.levels else span
        )
        X[name], offsets[name] = parts[name].fixed_effects(matrix, frame)
    has_spread = "disp" in parts and parts["disp"].span.kept and not family.domain.is_discrete
    if has_spread and len(parts["cond"].span.kept) == positions.size:
        raise model_error(
            ValueError,
            f"There are as many coefficients as rows, so none is left for the dispersion of {left}",
        )
    random, placements = [], {}
    for k, (structure, name, bar) in enumerate(bars):
        term, placements[k] = _placed(*structure.read(name, bar, frame, supplied), frame)
        random.append(term)

    used = names_in(variables)
    given = {name: table.column(name) for name in table.names if name in used}
    kept: Any = slice(None) if positions.size == table.length else positions
    return Design(
        family,
        link,
        str(left),
        response,
        parts,
        states,
        Rows(positions, X, offsets, random, placements),
        pd.Index(positions) if table.index is None else table.index[positions],
        table.length - positions.size - weightless,
        weightless,
        *fingerprints(given, kept, response.y),
        {name: column[kept] for name, column in given.items()},
    )


def read_formulas(formulas: Mapping[str, str], columns: Sequence[str]) -> tuple[Node, dict[str, Terms]]:
    """The response, and the terms of each part. A dot stands for the other `columns`."""
    response, right = sides(formulas["cond"], "formula")
    if response is None:
        raise model_error(ValueError, f"The formula {formulas['cond']!r} needs a response before its ~")
    taken = names_in([response])
    others = [Name(name) for name in columns if name not in taken]
    cond = expand(right, others)
    cond.fixed = [term for term in cond.fixed if term != (response,)]
    parts = {"cond": cond}
    for part in list(formulas)[1:]:
        left, right = sides(formulas[part], part)
        if left is not None:
            raise model_error(ValueError, f"{part} takes no response: write {part}='~ {right}'")
        # As in glmmTMB, a dot alone repeats the terms of the mean.
        parts[part] = replace(cond, offsets=[]) if right == Name(".") else expand(right, others)
    return response, parts


def structure_of(bar: Bar) -> type[RandomTerm]:
    for structure in STRUCTURES.values():
        if bar.structure in (structure.name, structure.shorthand) and structure.has_bar == bar.is_written:
            bar.bound(structure.options)
            return structure
    known = ", ".join(name for name, structure in STRUCTURES.items() if structure.has_bar)
    raise model_error(ValueError, f"{bar.structure}{bar.text}: the covariance structures are {known}")


def _drop_absent_parts(parts: dict[str, Terms], family: Family) -> None:
    if parts["zi"] == Terms(has_intercept=False):
        del parts["zi"]
    if isinstance(family, Ordinal) and ("zi" in parts or not parts["cond"].has_intercept):
        why = "takes no zi=" if "zi" in parts else "has thresholds for an intercept, so write no 0 or -1"
        raise model_error(ValueError, f"The ordinal family {why}")
    if not family.dispersion:
        if parts.pop("disp").variables():
            raise model_error(ValueError, f"The {family.name} family has no dispersion for disp= to model")
    elif parts["disp"] == Terms(has_intercept=False) and not (family.is_normal and parts["cond"].bars):
        raise model_error(
            ValueError, "disp='~0' is for a gaussian model whose random terms replace the residual"
        )


def _span(formula: str, columns: Columns, X: np.ndarray) -> Span:
    span = Span.of(X, columns.has_intercept)
    # A smooth's straight line may be there already, as in x + s(x).
    smooths = {str(each.variable) for term in columns.codings for each in term if is_smooth(each.variable)}
    if dropped := [k for k in span.dropped if columns.owners[k] not in smooths]:
        estimable = {columns.owners[k] for k in span.kept}
        hopeless = [k for k in dropped if columns.owners[k] not in estimable]
        reasons = listed([span.explain(k, columns.names) for k in hopeless or dropped], 5)
        message = f"The design of {formula!r} is rank-deficient: {reasons}."
        if hopeless:
            raise model_error(ValueError, f"{message} Leave out {columns.owners[hopeless[0]]}.")
        # No formula can leave out just one column of a term, such as an empty cell of an interaction.
        warnings.warn(f"{message} The fit leaves out these columns.", GlmmWarning, stacklevel=4)
    return span


def _placed(term: RandomTerm, cells: np.ndarray, frame: Frame) -> tuple[RandomTerm, Placement]:
    values = (placement := term.placement(frame, cells)).values
    if not term.has_bar:
        if not values.any():
            raise model_error(ValueError, f"{term.group} is 0 in every row")
        return term, placement
    if (basis := term.find_basis(values)) is None:
        span = Span.of(values, term.columns.has_intercept)
        reason = span.explain(min(span.dropped, key=lambda k: values[:, k].any()), term.names)
        raise model_error(ValueError, f"The random term for {term.group} is rank-deficient: {reason}")
    if len(term.cells) < 2:
        raise model_error(ValueError, f"{term.group} has only one level in the rows that are used")
    return replace(term, basis=basis), placement
