"""Predictions, residuals and simulations, from the model's own functions run as plain Python."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.functions import invlogit
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families.family import SUPPORTS
from tmbpy.regression.families.links import mean_of
from tmbpy.regression.formula.syntax import Name, walk
from tmbpy.regression.formula.values import Table
from tmbpy.regression.model import likelihood
from tmbpy.regression.model.coordinates import PARAMETERS, Coordinates, Parameters
from tmbpy.regression.model.covariances import term_rows
from tmbpy.regression.model.design import Rows, index_of

#: The predictor without which each type of prediction has no meaning.
TYPES = {
    "response": "cond",
    "conditional": "cond",
    "link": "cond",
    "zprob": "zi",
    "zlink": "zi",
    "disp": "disp",
}


@dataclass(frozen=True, eq=False)
class Predictor:
    coordinates: Coordinates
    parameters: Parameters

    def predict(self, newdata: Any, kind: str, random: bool | None, se: bool) -> np.ndarray | pd.DataFrame:
        design, parts = self.coordinates.design, self._parts_for(kind)
        is_random = not design.has_no_residual if random is None else random
        if newdata is None:
            rows = replace(design.rows, X={part: design.rows.X[part] for part in parts})
            results = self._predicted(rows if is_random else replace(rows, Z={}), kind, se)
            index = pd.Index(rows.positions) if design.index is None else design.index
        else:
            table, index = Table(newdata, "newdata"), index_of(newdata)
            rows, results = design.new_rows(table, parts, is_random), np.full((2, table.length), np.nan)
            results[:, rows.positions] = self._predicted(rows, kind, se)
            if random is None and design.has_no_residual and "cond" in parts and self._names_series(table):
                # A series is the residual of the rows of the fit, but at any other time it is a forecast.
                rows = design.new_rows(table, parts, True)
                if (is_new := self._are_new_times(rows)).any():
                    results[:, rows.positions[is_new]] = self._predicted(rows, kind, se)[:, is_new]
        if not se:
            return results[0]
        return pd.DataFrame(results.T, index=index, columns=["estimate", "std_error"])

    def _predicted(self, rows: Rows, kind: str, se: bool) -> np.ndarray:
        """A row of estimates, and one that with `se` holds their errors."""
        design, results = self.coordinates.design, np.empty((2, rows.positions.size))
        if rows.positions.size and se:
            self._check_times(rows)
            report = self.coordinates.report(self.parameters, kind, rows)
            results[0] = report.estimates("report")["prediction"]
            results[1] = report.std_errors("report")["prediction"]
        elif rows.positions.size:
            eta = self._predictors(rows, self._modes(rows, kind))
            results[0] = likelihood.prediction(kind, design.link, design.family.mean, eta, self.shapes)
        return results

    def _names_series(self, table: Table) -> bool:
        """Whether there is a series, and the table has the columns of its times and groups."""
        series = (term.bar for term in self.coordinates.design.terms if term.clock)
        variables = [variable for bar in series for variable in (*bar.groups, *bar.inside.variables())]
        needed = {node.text for variable in variables for node in walk(variable) if isinstance(node, Name)}
        return bool(needed) and needed & self.coordinates.design.hashes.keys() <= set(table.names)

    def _are_new_times(self, rows: Rows) -> np.ndarray:
        """For each row, whether the fit has not seen its series at its time."""
        pairs = zip(rows.terms, self.coordinates.design.terms, strict=True)
        is_added = [(np.arange(term.size) >= old.size) & bool(term.clock) for term, old in pairs]
        return rows.Z["cond"] @ np.concatenate(is_added) != 0

    def residuals(self, kind: str) -> np.ndarray:
        design = self.coordinates.design
        if kind not in ("response", "pearson"):
            raise unknown_name(kind, ("response", "pearson"), "type", "a type of residual")
        if kind == "pearson" and design.has_no_residual:
            return self._standardised_effects()
        response, eta = design.response, self.predictors(random=not design.has_no_residual)
        mean = likelihood.prediction("conditional", design.link, design.family.mean, eta, self.shapes)
        zero = invlogit(eta["zi"]) if "zi" in eta else 0
        if kind == "response":
            return response.shares(response.y) - (1 - zero) * mean
        mean = mean if response.trials is None else mean * response.trials
        variance = self._function("variance", "Pearson residuals")(*self._arguments(eta))
        variance = (1 - zero) * (variance + zero * mean**2)
        difference = (response.y - (1 - zero) * mean) * np.sqrt(response.weights)
        return difference / np.sqrt(np.where(np.abs(difference) < 1e-150, 1, variance))

    def simulate(self, rng: np.random.Generator, conditional: bool) -> np.ndarray:
        draw = self._function("draw", "Simulations")
        design = self.coordinates.design
        is_held = conditional and not design.has_no_residual
        eta = self._predictors(design.rows, self.parameters["u"] if is_held else self._draw_effects(rng))
        mean, *others = self._arguments(eta)
        y = np.asarray(draw(rng, self._inside(mean), *others), dtype=float)
        # A draw may round to an end that the support leaves out.
        y = y.clip(*SUPPORTS[design.family.support].ends)
        return np.where(rng.random(y.size) < invlogit(eta["zi"]), 0, y) if "zi" in eta else y

    def predictors(self, random: bool = True) -> dict[str, np.ndarray]:
        """Of the rows of the fit."""
        return self._predictors(self.coordinates.design.rows, self.parameters["u"] * random)

    def effects(self) -> np.ndarray:
        terms = self.coordinates.terms_data(self.coordinates.design.terms)
        return likelihood.effects(terms, self.parameters["theta"], self.parameters["u"])

    @property
    def shapes(self) -> list[float]:
        return likelihood.shapes_of(self.coordinates.bounds, self.parameters["psi"])

    def _parts_for(self, kind: str) -> list[str]:
        design = self.coordinates.design
        if kind not in TYPES:
            raise unknown_name(kind, TYPES, "type", "a type of prediction")
        if TYPES[kind] not in design.parts:
            raise model_error(
                ValueError, f"type={kind!r} needs a model with {TYPES[kind]}=, and this has none"
            )
        needed = {TYPES[kind], "zi" if kind == "response" else None}
        if design.family.mean and kind in ("response", "conditional"):
            needed.add("disp")
        return [part for part in design.parts if part in needed]

    def _function(self, name: str, purpose: str) -> Any:
        family = self.coordinates.design.family
        if (function := getattr(family, name)) is None:
            raise model_error(ValueError, f"{purpose} need Family(..., {name}=), which {family.name} lacks")
        return function

    def _arguments(self, eta: dict[str, np.ndarray]) -> list[Any]:
        design = self.coordinates.design
        others = likelihood.other_arguments(eta, design.response.trials, design.response.scales, self.shapes)
        return [mean_of(design.link, eta["cond"]), *others]

    def _inside(self, mean: np.ndarray) -> np.ndarray:
        """Means that have rounded to an end of their range, moved into it."""
        design = self.coordinates.design
        support = "unit" if design.family.has_trials else design.family.support
        lowest, highest = SUPPORTS[support if support in ("real", "unit") else "positive"].ends
        inside = mean.clip(lowest, highest)
        if not np.allclose(inside, mean, rtol=0, atol=1e-15):
            raise model_error(
                ValueError,
                f"Under the {design.link} link, new random effects take the mean of {design.response_name} "
                f"out of its range. Give conditional=True, or fit with the {design.family.link} link.",
            )
        return inside

    def _standardised_effects(self) -> np.ndarray:
        """What the random terms add to each row, over its standard deviation."""
        design, variance = self.coordinates.design, 0.0
        for k, term in enumerate(self.coordinates.terms_data(design.terms)):
            root = likelihood.covariance_root(term, self.parameters["theta"])
            variance += np.square(term_rows(design, k)[1] @ root).sum(axis=1)
        return design.rows.Z["cond"] @ self.effects() / np.sqrt(variance)

    def _predictors(self, rows: Rows, u: np.ndarray) -> dict[str, np.ndarray]:
        coefficients = {part: self.parameters[name] for part, name in PARAMETERS.items()}
        b = likelihood.effects(self.coordinates.terms_data(rows.terms), self.parameters["theta"], u)
        return likelihood.predictors(self.coordinates.rows_data(rows), coefficients, b)

    def _modes(self, rows: Rows, kind: str) -> np.ndarray:
        """A new group's effects are 0, but a new time in a series follows from its neighbours."""
        known = self.coordinates.design.terms
        if any(term.clock and term.size > old.size for term, old in zip(rows.terms, known, strict=True)):
            self._check_times(rows)
            return self.coordinates.objective(self.parameters, kind, rows).unpack()["u"]
        return self.coordinates.padded(self.parameters["u"], rows.terms)

    def _check_times(self, rows: Rows) -> None:
        for term, given in zip(rows.terms, self.coordinates.terms_data(rows.terms), strict=True):
            is_negative = term.clock and likelihood.step_correlation(given, self.parameters["theta"]) < 0
            if is_negative and (term.links["gaps"] % 1).any():
                raise model_error(
                    ValueError,
                    f"The correlation of {term.names[0]} is negative, so it has no value between its steps",
                )

    def _draw_effects(self, rng: np.random.Generator) -> np.ndarray:
        u = rng.standard_normal(self.parameters["u"].size)
        for term in self.coordinates.terms_data(self.coordinates.design.terms):
            if series := term["series"]:
                own, r = (
                    u[term["first"] : term["last"]],
                    likelihood.gap_correlations(term, self.parameters["theta"]),
                )
                own[series["later"]] *= np.sqrt(1 - r * r)
                for later, earlier, correlation in zip(series["later"], series["earlier"], r, strict=True):
                    own[later] += correlation * own[earlier]
        return u
