"""Predictions, residuals and simulations, from the model's own functions run as plain Python."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.functions import invlogit
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families.family import SUPPORTS
from tmbpy.regression.formula.syntax import names_in
from tmbpy.regression.formula.values import Table
from tmbpy.regression.model import likelihood
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design, Rows

#: The predictor without which each type of prediction has no meaning.
TYPES = {
    "response": "cond",
    "conditional": "cond",
    "link": "cond",
    "zprob": "zi",
    "zlink": "zi",
    "disp": "disp",
    "probs": "cond",
}
EXACT_FIT = 1e-150  # with a smaller residual, the variance may have underflowed to 0
ROUNDED_MEAN = 1e-15  # how far rounding alone may put a mean outside its range


def predict(coordinates: Coordinates, newdata: Any, kind: str, random: bool | None, se: bool) -> Any:
    design = coordinates.design
    parts, is_random = parts_for(design, kind), not design.has_no_residual if random is None else random
    if newdata is None:
        rows, index = replace(design.rows, X={part: design.rows.held(part) for part in parts}), design.index
        results = _predicted(coordinates, rows if is_random else rows.without_random(), kind, se)
    else:
        table = Table(newdata, "newdata")
        rows = design.new_rows(table, parts, is_random)
        results = np.full(_shape(design, kind, table.length), np.nan)
        results[:, rows.positions], index = _predicted(coordinates, rows, kind, se), table.index
        if random is None and design.has_no_residual and "cond" in parts and _places_linked(design, table):
            # A series is the residual of the rows of the fit, but at any other time it is a forecast.
            rows = design.new_rows(table, parts, True)
            if (is_new := _in_new_linked_cells(design, rows)).any():
                results[:, rows.positions[is_new]] = _predicted(coordinates, rows, kind, se)[:, is_new]
    if kind == "probs":
        tables = [pd.DataFrame(each, index, list(design.family.levels)) for each in results]
        return pd.concat(tables, axis=1, keys=["estimate", "std_error"]) if se else tables[0]
    return pd.DataFrame(results.T, index=index, columns=["estimate", "std_error"]) if se else results[0]


def _shape(design: Design, kind: str, rows: int) -> tuple[int, ...]:
    return (2, rows, len(design.family.levels)) if kind == "probs" else (2, rows)


def parts_for(design: Design, kind: str) -> list[str]:
    if kind not in TYPES:
        raise unknown_name(kind, TYPES, "type", "a type of prediction")
    if TYPES[kind] not in design.parts:
        raise model_error(ValueError, f"type={kind!r} needs a model with {TYPES[kind]}=, and this has none")
    if kind == "probs" and not design.family.levels:
        raise model_error(ValueError, "type='probs' is for the ordinal family")
    needed = {TYPES[kind], "zi" if kind == "response" else None}
    if design.family.mean and kind in ("response", "conditional"):
        needed.add("disp")
    return [part for part in design.parts if part in needed]


def _predicted(coordinates: Coordinates, rows: Rows, kind: str, se: bool) -> np.ndarray:
    """A row of estimates, and one that with `se` holds their errors."""
    results = np.empty(_shape(coordinates.design, kind, rows.positions.size))
    extended, is_linked = coordinates.extended(rows), _in_new_linked_cells(coordinates.design, rows).any()
    options = {}
    if is_linked and coordinates.quadrature > 1:
        # New cells make a cluster deeper, and change nothing in the likelihood.
        extended = replace(extended, quadrature=1)
        options = {"hessian": (obj := coordinates.objective()).he(obj.par)} if se else {}
    for term, own, _ in rows.slots:
        term.check_cells(coordinates.parameters["theta"][own])
    if rows.positions.size and se:
        report = extended.report(kind, rows, **options)
        results[0] = report.estimates("report")["prediction"]
        results[1] = report.std_errors("report")["prediction"]
    elif rows.positions.size:
        # A new group's effects are 0, but those of a linked cell follow from its neighbours.
        unsolved = {k: each for k, each in rows.placements.items() if not rows.terms[k].is_kriged}
        if _in_new_linked_cells(coordinates.design, replace(rows, placements=unsolved)).any():
            extended = extended.at({"u": extended.objective().unpack()["u"]})
        results[0] = extended.predicted(kind, extended.predictors(rows))
    return results


def _places_linked(design: Design, table: Table) -> bool:
    """Whether some term has linked cells, and the table has the columns that tell those."""
    bars = [term.bar for term in design.terms if term.has_linked_cells]
    needed = names_in(variable for bar in bars for variable in (*bar.groups, *bar.inside.variables()))
    return bool(needed) and needed & design.checksums.keys() <= set(table.names)


def _in_new_linked_cells(design: Design, rows: Rows) -> np.ndarray:
    """For each row, whether it is in a cell that the fit has not seen, of a term with linked cells."""
    is_new = np.zeros(rows.positions.size, dtype=bool)
    for k, placement in rows.placements.items():
        if (known := design.terms[k]).has_linked_cells:
            is_new |= np.c_[placement.cells][:, 0] >= len(known.cells)
    return is_new


def residuals(coordinates: Coordinates, kind: str) -> np.ndarray:
    design, rows, response = coordinates.design, coordinates.design.rows, coordinates.design.response
    if kind == "pearson" and design.has_no_residual:
        theta, placed = coordinates.parameters["theta"], enumerate(rows.slots)
        variance = sum(
            t.variances(theta[own], rows.placements[k]) for k, (t, own, _) in placed if not t.is_smooth
        )
        return residuals(coordinates, "response") / np.sqrt(variance)
    eta = coordinates.predictors(rows.without_random() if design.has_no_residual else rows)
    mean = coordinates.predicted("conditional", eta)
    zero, trials = (
        invlogit(eta["zi"]) if "zi" in eta else 0,
        1 if response.trials is None else response.trials,
    )
    if kind == "response":
        return response.y / np.maximum(trials, 1) - (1 - zero) * mean
    if not design.family.variance:
        raise design.family.lacks("variance", "Pearson residuals")
    variance = design.family.variance(*_arguments(coordinates, eta))
    variance = (1 - zero) * (variance + zero * (mean * trials) ** 2)
    difference = (response.y - (1 - zero) * (mean * trials)) * np.sqrt(response.weights)
    return difference / np.sqrt(np.where(np.abs(difference) < EXACT_FIT, 1, variance))


def simulate(coordinates: Coordinates, rng: np.random.Generator, conditional: bool) -> np.ndarray:
    design, u = coordinates.design, coordinates.parameters["u"]
    if design.has_no_residual or not conditional:
        u = rng.standard_normal(u.size)
        for term, own, effects in design.rows.slots:
            term.draw(coordinates.parameters["theta"][own], u[effects])
            if term.is_smooth:
                u[effects] = coordinates.parameters["u"][effects]
    eta = coordinates.at({"u": u}).predictors()
    mean, *others = _arguments(coordinates, eta)
    y = design.family.draws(rng, mean if isinstance(mean, tuple) else _in_range(design, mean), *others)
    return np.where(rng.random(y.size) < invlogit(eta["zi"]), 0, y) if "zi" in eta else y


def probability_limits(coordinates: Coordinates, eta: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """P(Y < y) and P(Y ≤ y) for the responses of the fit, at these predictors and with any extra zeros."""
    family, y, given = coordinates.design.family, coordinates.design.response.y, _arguments(coordinates, eta)
    before = y - 1 if family.domain.is_discrete else np.nextafter(y, -np.inf)
    zero = invlogit(eta["zi"]) if "zi" in eta else 0
    below, up_to = (zero * (x >= 0) + (1 - zero) * family.probability_up_to(x, *given) for x in (before, y))
    return below, up_to


def _in_range(design: Design, mean: np.ndarray) -> np.ndarray:
    """A mean may round to an end of its range."""
    support = "unit" if design.family.has_trials else design.family.support.removeprefix("closed ")
    inside = mean.clip(*SUPPORTS[support if support in ("real", "unit") else "positive"].ends)
    if not np.allclose(inside, mean, rtol=0, atol=ROUNDED_MEAN):
        raise model_error(
            ValueError,
            f"Under the {design.link} link, new random effects take the mean of {design.response_name} "
            f"out of its range. Give conditional=True, or fit with the {design.family.link} link.",
        )
    return inside


def _arguments(coordinates: Coordinates, eta: dict[str, np.ndarray]) -> list[Any]:
    design, shapes = coordinates.design, coordinates.shapes()
    others = likelihood.other_arguments(eta, design.response.trials, design.response.scales, shapes)
    return [likelihood.plain_mean(design.family.mean_form, design.link, eta["cond"]), *others]
