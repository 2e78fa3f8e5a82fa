"""The coordinates in which the model takes its parameters, and the objective in them.

A fit works where every design is orthonormal and every covariance is a plain triangular root, so that it
neither depends on the units of the data nor runs to infinity when a variance is 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.inference import SdReport, sdreport
from tmbpy.objective import Objective, make_adfun
from tmbpy.regression.model.design import Design, Rows
from tmbpy.regression.model.likelihood import covariance_root, model_of
from tmbpy.regression.model.response import chosen
from tmbpy.regression.structures.term import RandomTerm

PARAMETERS = {"cond": "beta", "zi": "beta_zi", "disp": "beta_disp"}

Parameters = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Coordinates:
    design: Design
    reml: bool
    #: A predictor's coefficients are origin + basis @ parameters.
    origins: dict[str, np.ndarray]
    bases: dict[str, np.ndarray]
    #: Each term's basis. Without them, `theta` takes the logarithmic form.
    term_bases: list[np.ndarray] | None
    #: Added to the predictor of the dispersion.
    dispersion_offset: float = 0.0
    #: The positions in `theta` that stay at their starting values.
    held: tuple[int, ...] = ()
    #: A term and two of its effects, which the logarithmic form takes first. One parameter then gives their
    #: correlation.
    leading: tuple[int, int, int] | None = None
    #: A typical change in the predictor of the mean.
    unit: float = 1.0
    #: Whether the densities use the family's `tails`, which cost time that few fits need.
    has_tails: bool = False

    def objective(
        self,
        parameters: Parameters,
        wanted: str = "parameters",
        new: Rows | None = None,
        is_given_variances: bool = False,
        labels: pd.Index | None = None,
    ) -> Objective:
        """It adreports what is `wanted`: "parameters", "effects", or a type of prediction for `new`.

        With `labels`, one for each row of the fit, the response is a Series, and its residuals keep them.
        """
        design, response = self.design, self.design.response
        terms = new.terms if new else design.terms
        y, given = response.as_data(design.family)
        fitted = self.rows_data(_widened(design.rows, terms), response.counted(design.family)) | given
        fitted |= {
            "tails": given["tails"] if self.has_tails else None,
            "weights": response.weights if (response.weights != 1).any() else 1.0,
            "is_zero": response.y == 0 if "zi" in design.parts else None,
        }
        setup = {
            "wanted": wanted,
            "link": design.link,
            "bounds": self.bounds,
            "terms": self.terms_data(terms),
            "coordinates": {p: {"origin": self.origins[p], "basis": self.bases[p]} for p in design.parts},
        }
        labels = chosen(labels, response.counted(design.family))
        data = {"y": y if labels is None else pd.Series(y, labels), "fitted": fitted, "setup": setup}
        codes: dict[str, Any] = {
            "theta": [None if k in self.held else k for k in range(parameters["theta"].size)]
        }
        if is_given_variances:
            codes = {
                name: [None] * each.size for name, each in parameters.items() if name not in ("beta", "u")
            }
        return make_adfun(
            model_of(design.family),
            data | {"new": self.rows_data(new) if new else None},
            parameters | {"u": self.padded(parameters["u"], terms)},
            random=["beta", "u"] if self.reml or is_given_variances else ["u"],
            map=codes,
        )

    def report(
        self, parameters: Parameters, wanted: str, new: Rows | None = None, **options: Any
    ) -> SdReport:
        """What is `wanted`, with errors. Without a residual, these are as in generalised least squares."""
        return sdreport(self.objective(parameters, wanted, new, self.design.has_no_residual), **options)

    @property
    def bounds(self) -> np.ndarray:
        return np.array(list(self.design.family.shapes.values()), dtype=float).reshape(-1, 2)

    def rows_data(self, rows: Rows, counted: np.ndarray | None = None) -> dict[str, Any]:
        parts = {}
        for part, X in rows.X.items():
            offset = rows.offsets[part] + X @ self.origins[part] + self.dispersion_offset * (part == "disp")
            is_constant = self.design.is_constant(part)
            own = None if part == "zi" or is_constant else counted
            given = {"X": X @ self.bases[part], "offset": offset, "Z": rows.Z.get(part)}
            parts[part] = {name: chosen(item, own) for name, item in given.items()}
            parts[part]["is_constant"] = is_constant
        return {"parts": parts}

    def terms_data(self, terms: list[RandomTerm]) -> list[dict[str, Any]]:
        found, effect, parameter = [], 0, 0
        for k, term in enumerate(terms):
            found.append(
                {
                    "first": effect,
                    "last": (effect := effect + term.size),
                    "parameters": np.arange(parameter, parameter := parameter + term.parameter_count),
                    "pairs": np.array(term.pairs, dtype=int).reshape(-1, 2),
                    "basis": np.eye(term.width) if self.term_bases is None else self.term_bases[k],
                    "is_logarithmic": self.term_bases is None,
                    "rows": np.argsort(self._order(k)),
                    "series": term.clock and term.links | {"is_regular": term.clock.is_regular},
                }
            )
        return found

    def _order(self, term: int) -> list[int]:
        first = self.leading[1:] if self.leading and self.leading[0] == term else ()
        return list(dict.fromkeys([*first, *range(self.design.terms[term].width)]))

    def padded(self, u: np.ndarray, terms: list[RandomTerm]) -> np.ndarray:
        """The effects of the fit, with zeros for the cells that `terms` add."""
        padded = np.zeros(sum(term.size for term in terms))
        padded[_places(self.design.terms, terms)] = u
        return padded

    def coefficients(self, parameters: Parameters, part: str) -> np.ndarray:
        return self.origins[part] + self.bases[part] @ parameters[PARAMETERS[part]]

    def logarithmic(
        self, parameters: Parameters, leading: tuple[int, int, int] | None = None
    ) -> tuple[Coordinates, Parameters]:
        """The same point, with standard deviations as logarithms."""
        theta, u = parameters["theta"].copy(), parameters["u"].copy()
        changed = replace(self, term_bases=None, leading=leading)
        for position, term in enumerate(self.terms_data(self.design.terms)):
            order = changed._order(position)
            root = covariance_root(term, parameters["theta"])[order]
            rotation, upper = np.linalg.qr(root.T)
            signs = np.where(upper.diagonal() < 0, -1, 1)
            triangle, cells = upper.T * signs, u[term["first"] : term["last"]].reshape(-1, len(root))
            cells[:] = cells @ rotation * signs
            # A singular covariance is infinitely far away in this form, so stop just short of it.
            floor = 1e-5 / np.linalg.norm(np.linalg.inv(term["basis"]), axis=0)[order]
            np.fill_diagonal(triangle, np.maximum(triangle.diagonal(), floor))
            below = [triangle[j, k] / triangle[j, j] for j, k in term["pairs"]]
            own = np.r_[np.log(np.linalg.norm(triangle, axis=1)), below]
            theta[term["parameters"][: own.size]] = own
        return changed, parameters | {"theta": theta, "u": u}

    def in_data_units(self, parameters: Parameters) -> tuple[Coordinates, Parameters]:
        """The same point, with the coefficients themselves as parameters."""
        coefficients = {PARAMETERS[part]: self.coefficients(parameters, part) for part in self.origins}
        origins = {part: np.zeros(origin.size) for part, origin in self.origins.items()}
        bases = {part: np.eye(origin.size) for part, origin in self.origins.items()}
        return replace(self, origins=origins, bases=bases), parameters | coefficients


def _places(terms: list[RandomTerm], wider: list[RandomTerm]) -> np.ndarray:
    """Where the effects of `terms` lie among those of the same terms with more cells."""
    added = np.cumsum([0, *(more.size - term.size for term, more in zip(terms, wider, strict=True))])[:-1]
    shifts = np.repeat(added, [term.size for term in terms])
    return np.arange(shifts.size) + shifts


def _widened(rows: Rows, terms: list[RandomTerm]) -> Rows:
    if terms is rows.terms:
        return rows
    places, total = _places(rows.terms, terms), sum(term.size for term in terms)
    Z = {
        part: type(Z)((Z.data, places[Z.indices], Z.indptr), shape=(Z.shape[0], total))
        for part, Z in rows.Z.items()
    }
    return replace(rows, Z=Z, terms=terms)
