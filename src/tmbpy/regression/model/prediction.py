"""Predictions, residuals and simulations, from the model's own functions run as plain Python."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.functions import invlogit
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families.family import SUPPORTS
from tmbpy.regression.families.links import MEANS
from tmbpy.regression.formula.syntax import names_in
from tmbpy.regression.formula.values import Table
from tmbpy.regression.model import likelihood
from tmbpy.regression.model.coordinates import PARAMETERS, Coordinates, Parameters, terms_data
from tmbpy.regression.model.design import Design, Rows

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

    @property
    def design(self) -> Design:
        return self.coordinates.design

    def predict(self, newdata: Any, kind: str, random: bool | None, se: bool) -> np.ndarray | pd.DataFrame:
        design, parts = self.design, self._parts_for(kind)
        is_random = not design.has_no_residual if random is None else random
        if newdata is None:
            rows, index = replace(design.rows, X={part: design.rows.X[part] for part in parts}), design.index
            results = self._predicted(rows if is_random else replace(rows, placements={}), kind, se)
        else:
            table = Table(newdata, "newdata")
            rows, results = design.new_rows(table, parts, is_random), np.full((2, table.length), np.nan)
            results[:, rows.positions], index = self._predicted(rows, kind, se), table.index
            if random is None and design.has_no_residual and "cond" in parts and self._places_linked(table):
                # A series is the residual of the rows of the fit, but at any other time it is a forecast.
                rows = design.new_rows(table, parts, True)
                if (is_new := self._in_new_linked_cells(rows)).any():
                    results[:, rows.positions[is_new]] = self._predicted(rows, kind, se)[:, is_new]
        if not se:
            return results[0]
        return pd.DataFrame(results.T, index=index, columns=["estimate", "std_error"])

    def _predicted(self, rows: Rows, kind: str, se: bool) -> np.ndarray:
        """A row of estimates, and one that with `se` holds their errors."""
        results = np.empty((2, rows.positions.size))
        for term, own, _ in rows.slots:
            term.check_cells(self.parameters["theta"][own])
        if rows.positions.size and se:
            report = self.coordinates.report(self.parameters, kind, rows)
            results[0] = report.estimates("report")["prediction"]
            results[1] = report.std_errors("report")["prediction"]
        elif rows.positions.size:
            # A new group's effects are 0, but those of a linked cell follow from its neighbours.
            u = self.coordinates.padded(self.parameters["u"], rows)
            if self._in_new_linked_cells(rows).any():
                u = self.coordinates.objective(self.parameters, kind, rows).unpack()["u"]
            results[0] = self._prediction(kind, self._predictors(rows, u))
        return results

    def _prediction(self, kind: str, eta: dict[str, np.ndarray]) -> np.ndarray:
        return likelihood.prediction(kind, self.design.link, self.design.family.mean, eta, self.shapes)

    def _places_linked(self, table: Table) -> bool:
        """Whether some term has linked cells, and the table has the columns that tell those."""
        bars = [term.bar for term in self.design.terms if term.has_linked_cells]
        needed = names_in(variable for bar in bars for variable in (*bar.groups, *bar.inside.variables()))
        return bool(needed) and needed & self.design.checksums.keys() <= set(table.names)

    def _in_new_linked_cells(self, rows: Rows) -> np.ndarray:
        """For each row, whether it is in a cell that the fit has not seen, of a term with linked cells."""
        is_new = np.zeros(rows.positions.size, dtype=bool)
        for k, placement in rows.placements.items():
            if (known := self.design.terms[k]).has_linked_cells:
                is_new |= placement.cells >= len(known.cells)
        return is_new

    def residuals(self, kind: str) -> np.ndarray:
        design = self.design
        if kind not in ("response", "pearson"):
            raise unknown_name(kind, ("response", "pearson"), "type", "a type of residual")
        if kind == "pearson" and design.has_no_residual:
            theta, placed = self.parameters["theta"], enumerate(design.rows.slots)
            variance = sum(
                term.variances(theta[own], design.rows.placements[k]) for k, (term, own, _) in placed
            )
            return design.rows.Z["cond"] @ self.effects() / np.sqrt(variance)
        response, eta = design.response, self.predictors(random=not design.has_no_residual)
        mean = self._prediction("conditional", eta)
        zero = invlogit(eta["zi"]) if "zi" in eta else 0
        if kind == "response":
            return response.shares(response.y) - (1 - zero) * mean
        mean = mean if response.trials is None else mean * response.trials
        variance = self._function("variance", "Pearson residuals")(*self._arguments(eta))
        variance = (1 - zero) * (variance + zero * mean**2)
        difference = (response.y - (1 - zero) * mean) * np.sqrt(response.weights)
        return difference / np.sqrt(np.where(np.abs(difference) < 1e-150, 1, variance))

    def simulate(self, rng: np.random.Generator, conditional: bool) -> np.ndarray:
        design, draw, u = self.design, self._function("draw", "Simulations"), self.parameters["u"]
        if design.has_no_residual or not conditional:
            u = rng.standard_normal(u.size)
            for term, own, effects in design.rows.slots:
                term.draw(self.parameters["theta"][own], u[effects])
        eta = self._predictors(design.rows, u)
        mean, *others = self._arguments(eta)
        y = np.asarray(draw(rng, self._inside(mean), *others), dtype=float)
        # A draw may round to an end that the support leaves out.
        y = y.clip(*design.family.domain.ends)
        return np.where(rng.random(y.size) < invlogit(eta["zi"]), 0, y) if "zi" in eta else y

    def predictors(self, random: bool = True) -> dict[str, np.ndarray]:
        """Of the rows of the fit."""
        return self._predictors(self.design.rows, self.parameters["u"] * random)

    def effects(self) -> np.ndarray:
        return likelihood.effects(
            terms_data(self.design.rows), self.parameters["theta"], self.parameters["u"]
        )

    @property
    def shapes(self) -> list[float]:
        return likelihood.shapes_of(self.design.family.shape_bounds, self.parameters["psi"])

    def _parts_for(self, kind: str) -> list[str]:
        design = self.design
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
        family = self.design.family
        if (function := getattr(family, name)) is None:
            raise model_error(ValueError, f"{purpose} need Family(..., {name}=), which {family.name} lacks")
        return function

    def _arguments(self, eta: dict[str, np.ndarray]) -> list[Any]:
        design = self.design
        others = likelihood.other_arguments(eta, design.response.trials, design.response.scales, self.shapes)
        return [MEANS[design.link](eta["cond"]), *others]

    def _inside(self, mean: np.ndarray) -> np.ndarray:
        """Means that have rounded to an end of their range, moved into it."""
        design = self.design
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

    def _predictors(self, rows: Rows, u: np.ndarray) -> dict[str, np.ndarray]:
        coefficients = {part: self.parameters[name] for part, name in PARAMETERS.items()}
        b = likelihood.effects(terms_data(rows), self.parameters["theta"], u)
        return likelihood.predictors(self.coordinates.parts_data(rows), coefficients, b)
