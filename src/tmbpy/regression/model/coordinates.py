"""Values of a model's parameters, with the axes along which they are measured, and the model there.

A fit works where every design is orthonormal and every deviation is a plain multiple, so that it neither
depends on the units of the data nor runs to infinity when a variance is 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tmbpy.inference import SdReport, sdreport
from tmbpy.objective import Objective, make_adfun
from tmbpy.regression.model import likelihood
from tmbpy.regression.model.design import PARAMETERS, Design, Rows
from tmbpy.regression.model.response import chosen

Parameters = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Coordinates:
    design: Design
    parameters: Parameters
    reml: bool
    #: A predictor's coefficients are origin + basis @ parameters.
    origins: dict[str, np.ndarray]
    bases: dict[str, np.ndarray]
    #: Added to the predictor of the dispersion.
    dispersion_offset: float = 0.0
    #: The positions in `theta` that stay at their starting values.
    held: Sequence[int] = ()
    #: Whether the densities use the family's `tails`, which cost time that few fits need.
    has_tails: bool = False

    def at(self, changes: Parameters) -> Self:
        return replace(self, parameters=self.parameters | changes)

    def objective(
        self,
        wanted: str = "parameters",
        new: Rows | None = None,
        is_given_variances: bool = False,
        is_labelled: bool = False,
    ) -> Objective:
        """It adreports what is `wanted`: "parameters", "effects", or a type of prediction for `new`.

        If it `is_labelled`, the response is a Series, and its residuals keep the labels of the rows.
        """
        design, response, parameters = self.design, self.design.response, self.parameters
        counted = response.counted(design.family)
        y, given = response.as_data(design.family)
        fitted = given | {
            "parts": self._parts_data(design.rows, counted),
            "tails": given["tails"] if self.has_tails else None,
            "weights": response.weights if (response.weights != 1).any() else 1.0,
            "is_zero": response.y == 0 if "zi" in design.parts else None,
        }
        setup = {
            "wanted": wanted,
            "link": design.link,
            "terms": self._terms_data(),
            "coordinates": {p: {"origin": self.origins[p], "basis": self.bases[p]} for p in design.parts},
        }
        y = pd.Series(y, chosen(design.index, counted)) if is_labelled else y
        codes = {"theta": [None if k in self.held else k for k in range(parameters["theta"].size)]}
        if is_given_variances:
            codes = {
                name: [None] * each.size for name, each in parameters.items() if name not in ("beta", "u")
            }
        return make_adfun(
            likelihood.model_of(design.family),
            {"y": y, "fitted": fitted, "setup": setup, "new": self._parts_data(new) if new else None},
            parameters,
            random=["beta", "u"] if self.reml or is_given_variances else ["u"],
            map=codes,
        )

    def report(self, wanted: str, new: Rows | None = None, **options: Any) -> SdReport:
        """What is `wanted`, with errors. Without a residual, these are as in generalised least squares."""
        return sdreport(self.objective(wanted, new, self.design.has_no_residual), **options)

    def loglik(self, objective: float) -> float:
        """With `reml`, the integral is over the coefficients themselves, and not over their coordinates."""
        return (float(np.log(np.abs(self.bases["cond"].diagonal())).sum()) if self.reml else 0) - objective

    def predictors(self, rows: Rows | None = None) -> dict[str, np.ndarray]:
        """By default of the rows of the fit."""
        coefficients = {part: self.parameters[name] for part, name in PARAMETERS.items()}
        return likelihood.predictors(self._parts_data(rows or self.design.rows), coefficients, self.effects())

    def effects(self) -> np.ndarray:
        return likelihood.effects(self._terms_data(), self.parameters["theta"], self.parameters["u"])

    def shapes(self) -> list[float]:
        return likelihood.shapes_of(self.design.family.shapes, self.parameters["psi"])

    def extended(self, rows: Rows) -> Self:
        """With effects of 0 for the cells that these rows add."""
        u = np.zeros(rows.effect_count)
        for old, new in zip(self.design.rows.slots, rows.slots, strict=True):
            u[new.effects][: old.effects.stop - old.effects.start] = self.parameters["u"][old.effects]
        return replace(self.at({"u": u}), design=self.design.with_terms(rows.terms))

    def logarithmic(self, leading: Mapping[int, Sequence[int]]) -> Self:
        """The same point in glmmTMB's parameters. By term, `leading` gives any effects that come first."""
        theta, u, terms = self.parameters["theta"].copy(), self.parameters["u"].copy(), []
        for k, (term, places, effects) in enumerate(self.design.rows.slots):
            own = theta[places]
            terms.append(term.logarithmic(own, u[effects].reshape(-1, term.width), leading.get(k, ())))
            theta[places] = own
        return replace(self.at({"theta": theta, "u": u}), design=self.design.with_terms(terms))

    def in_data_units(self) -> Self:
        """The same point, with the coefficients themselves as parameters."""
        origins, bases, coefficients = {}, {}, {}
        for part, origin in self.origins.items():
            origins[part], bases[part] = np.zeros(origin.size), np.eye(origin.size)
            coefficients[PARAMETERS[part]] = origin + self.bases[part] @ self.parameters[PARAMETERS[part]]
        return replace(self.at(coefficients), origins=origins, bases=bases)

    def _parts_data(self, rows: Rows, counted: np.ndarray | None = None) -> dict[str, Any]:
        parts = {}
        for part, X in rows.X.items():
            offset = rows.offsets[part] + X @ self.origins[part] + self.dispersion_offset * (part == "disp")
            is_constant = self.design.is_constant(part)
            own = None if part == "zi" or is_constant else counted
            given = {"X": X @ self.bases[part], "offset": offset, "Z": rows.Z.get(part)}
            parts[part] = {name: chosen(item, own) for name, item in given.items()}
            parts[part]["is_constant"] = is_constant
        return parts

    def _terms_data(self) -> list[dict[str, Any]]:
        return [
            term.data | {"parameters": parameters, "first": effects.start, "last": effects.stop}
            for term, parameters, effects in self.design.rows.slots
        ]
