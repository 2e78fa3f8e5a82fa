"""The coordinates in which the model takes its parameters, and the objective in them.

A fit works where every design is orthonormal and every deviation is a plain multiple, so that it neither
depends on the units of the data nor runs to infinity when a variance is 0.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.inference import SdReport, sdreport
from tmbpy.objective import Objective, make_adfun
from tmbpy.regression.model.design import Design, Rows
from tmbpy.regression.model.likelihood import model_of
from tmbpy.regression.model.response import chosen

PARAMETERS = {"cond": "beta", "zi": "beta_zi", "disp": "beta_disp"}

Parameters = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Coordinates:
    design: Design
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

    def start(self) -> Parameters:
        design = self.design
        return {name: np.zeros(len(design.names(part))) for part, name in PARAMETERS.items()} | {
            "theta": np.array([value for term in design.terms for value in term.start]),
            "psi": design.family.shape_start(),
            "u": np.zeros(sum(len(term.cells) * term.width for term in design.terms)),
        }

    def objective(
        self,
        parameters: Parameters,
        wanted: str = "parameters",
        new: Rows | None = None,
        is_given_variances: bool = False,
        is_labelled: bool = False,
    ) -> Objective:
        """It adreports what is `wanted`: "parameters", "effects", or a type of prediction for `new`.

        If it `is_labelled`, the response is a Series, and its residuals keep the labels of the rows.
        """
        design, response = self.design, self.design.response
        rows = replace(design.rows, terms=new.terms) if new else design.rows
        counted = response.counted(design.family)
        y, given = response.as_data(design.family)
        fitted = given | {
            "parts": self.parts_data(rows, counted),
            "tails": given["tails"] if self.has_tails else None,
            "weights": response.weights if (response.weights != 1).any() else 1.0,
            "is_zero": response.y == 0 if "zi" in design.parts else None,
        }
        setup = {
            "wanted": wanted,
            "link": design.link,
            "bounds": design.family.shape_bounds,
            "terms": terms_data(rows),
            "coordinates": {p: {"origin": self.origins[p], "basis": self.bases[p]} for p in design.parts},
        }
        y = pd.Series(y, chosen(design.index, counted)) if is_labelled else y
        codes = {"theta": [None if k in self.held else k for k in range(parameters["theta"].size)]}
        if is_given_variances:
            codes = {
                name: [None] * each.size for name, each in parameters.items() if name not in ("beta", "u")
            }
        return make_adfun(
            model_of(design.family),
            {"y": y, "fitted": fitted, "setup": setup, "new": self.parts_data(new) if new else None},
            parameters | {"u": self.padded(parameters["u"], rows)},
            random=["beta", "u"] if self.reml or is_given_variances else ["u"],
            map=codes,
        )

    def report(
        self, parameters: Parameters, wanted: str, new: Rows | None = None, **options: Any
    ) -> SdReport:
        """What is `wanted`, with errors. Without a residual, these are as in generalised least squares."""
        return sdreport(self.objective(parameters, wanted, new, self.design.has_no_residual), **options)

    def loglik(self, objective: float) -> float:
        """With `reml`, the integral is over the coefficients themselves, and not over their coordinates."""
        return (float(np.log(np.abs(self.bases["cond"].diagonal())).sum()) if self.reml else 0) - objective

    def parts_data(self, rows: Rows, counted: np.ndarray | None = None) -> dict[str, Any]:
        parts = {}
        for part, X in rows.X.items():
            offset = rows.offsets[part] + X @ self.origins[part] + self.dispersion_offset * (part == "disp")
            is_constant = self.design.is_constant(part)
            own = None if part == "zi" or is_constant else counted
            given = {"X": X @ self.bases[part], "offset": offset, "Z": rows.Z.get(part)}
            parts[part] = {name: chosen(item, own) for name, item in given.items()} | {
                "is_constant": is_constant
            }
        return parts

    def padded(self, u: np.ndarray, rows: Rows) -> np.ndarray:
        """The effects of the fit, with zeros for the cells that these rows add."""
        padded = np.zeros(rows.slots[-1].effects.stop if rows.terms else 0)
        for old, new in zip(self.design.rows.slots, rows.slots, strict=True):
            padded[new.effects][: old.effects.stop - old.effects.start] = u[old.effects]
        return padded

    def logarithmic(
        self, parameters: Parameters, leading: Mapping[int, Sequence[int]]
    ) -> tuple[Coordinates, Parameters]:
        """The same point in glmmTMB's parameters. By term, `leading` gives any effects that come first."""
        theta, u, terms = parameters["theta"].copy(), parameters["u"].copy(), []
        for k, (term, places, effects) in enumerate(self.design.rows.slots):
            own = theta[places]
            terms.append(term.logarithmic(own, u[effects].reshape(-1, term.width), leading.get(k, ())))
            theta[places] = own
        return replace(self, design=self.design.with_terms(terms)), parameters | {"theta": theta, "u": u}

    def in_data_units(self, parameters: Parameters) -> tuple[Coordinates, Parameters]:
        """The same point, with the coefficients themselves as parameters."""
        origins, bases, point = {}, {}, dict(parameters)
        for part, origin in self.origins.items():
            origins[part], bases[part] = np.zeros(origin.size), np.eye(origin.size)
            point[PARAMETERS[part]] = origin + self.bases[part] @ parameters[PARAMETERS[part]]
        return replace(self, origins=origins, bases=bases), point


def terms_data(rows: Rows) -> list[dict[str, Any]]:
    return [
        term.data | {"parameters": parameters, "first": effects.start, "last": effects.stop}
        for term, parameters, effects in rows.slots
    ]
