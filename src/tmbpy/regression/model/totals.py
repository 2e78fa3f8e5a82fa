"""Totals of the predicted response over a grid, such as a survey's index of abundance."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.families.ordinal import Ordinal
from tmbpy.regression.formula.columns import numbers_of
from tmbpy.regression.formula.values import Days, Factor, Table, is_missing
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.prediction import parts_for


def index(
    coordinates: Coordinates, grid: Any, by: Any, area: Any, level: float, bias_correct: bool
) -> pd.DataFrame:
    """The bias is found by the epsilon method. A corrected total keeps its relative error."""
    design, table = coordinates.design, Table(grid, "grid")
    if not 0 < level < 1:
        raise model_error(ValueError, f"level must lie between 0 and 1, not {level}")
    if isinstance(design.family, Ordinal):
        raise model_error(ValueError, "An ordinal response has no total")
    names = [] if by is None else [by] if isinstance(by, str) else list(by)
    (codes, labels), areas = _groups(table, names), _areas(table, area)
    rows = design.new_rows(table, parts_for(design, "response"), random=True)
    if rows.positions.size < table.length or not table.length:
        used = [name for name in table.names if name in design.checksums.keys() - {design.response_name}]
        gaps = listed([name for name in used if is_missing(table.column(name)).any()])
        raise model_error(
            ValueError, f"grid has missing values in {gaps}" if gaps else "grid has no complete row"
        )
    totals = sparse.csr_array((areas, (codes, rows.positions)), shape=(len(labels), table.length))
    rows = replace(rows, terms=[term.jointly() for term in rows.terms], totals=totals)
    for term, own, _ in rows.slots:
        term.check_cells(coordinates.parameters["theta"][own])
    is_corrected = bool(bias_correct and rows.placements)
    found = coordinates.extended(rows).report("response", rows, bias_correct=is_corrected).summary("report")

    plain, errors = found["estimate"].to_numpy(), found["std_error"].to_numpy()
    estimates, z = found["bias_corrected"].to_numpy() if is_corrected else plain, ndtri((1 + level) / 2)
    if design.link == "identity" or (plain < 0).any():
        ends = estimates - z * errors, estimates + z * errors
    else:
        relative = errors / np.where(plain, plain, 1)
        errors, ends = (
            relative * estimates,
            (estimates * np.exp(-z * relative), estimates * np.exp(z * relative)),
        )
    columns = {"estimate": estimates, "std_error": errors, "lower": ends[0], "upper": ends[1]}
    return pd.DataFrame(columns | {"uncorrected": plain}, labels)


def _groups(table: Table, names: list[str]) -> tuple[np.ndarray, pd.Index]:
    """Each row's total, and the labels of the totals."""
    keys: dict[str, Any] = {}
    for name in names:
        if is_missing(value := table.column(name, "by")).any():
            raise model_error(ValueError, f"grid has missing values in {name}")
        if isinstance(value, Factor):
            keys[name] = pd.Categorical.from_codes(value.codes, value.levels)
        elif isinstance(value, Days):
            keys[name] = pd.to_datetime(np.asarray(value), unit="D").round("ms")
        else:
            keys[name] = pd.Series(value).convert_dtypes().to_numpy()
    if not names:
        return np.zeros(table.length, dtype=int), pd.Index(["total"])
    groups = pd.DataFrame(keys).groupby(names, observed=True)
    return groups.ngroup().to_numpy(), groups.size().index


def _areas(table: Table, area: Any) -> np.ndarray:
    if isinstance(area, Real):
        areas = np.full(table.length, float(area))
    else:
        areas = numbers_of(
            "area", table.column(area, "area") if isinstance(area, str) else table.read(area, "area")
        )
    for row in np.flatnonzero(~(np.isfinite(areas) & (areas >= 0)))[:1]:
        raise model_error(
            ValueError, f"area must be finite and at least 0, but it is {areas[row]} in row {row}"
        )
    return areas
