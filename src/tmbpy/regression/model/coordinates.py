"""Values of a model's parameters, with the axes along which they are measured, and the model there.

A fit works where every design is orthonormal and every deviation is a plain multiple, so that it neither
depends on the units of the data nor runs to infinity when a variance is 0.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.inference import SdReport, sdreport
from tmbpy.objective import Objective, make_adfun
from tmbpy.regression.families.ordinal import probabilities
from tmbpy.regression.model import likelihood
from tmbpy.regression.model.design import PARAMETERS, Design, Rows
from tmbpy.regression.model.information import Expectations
from tmbpy.regression.model.merged import shortened, with_offset_column
from tmbpy.regression.model.priors import read_prior
from tmbpy.regression.model.quantities import jacobian_powers, quantities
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
    #: Whether priors are densities of the `logarithmic` parameters, as a sampler needs them.
    has_jacobians: bool = False
    #: The nodes in each dimension. 1 is Laplace's approximation.
    quadrature: int = 1
    #: A guess at the objective's Hessian at this very point.
    curvature: np.ndarray | None = None

    def at(self, changes: Parameters) -> Self:
        return replace(self, parameters=self.parameters | changes, curvature=None)

    def restarted(self, changes: Parameters) -> Self:
        """`at`, except that the terms which the user has mapped keep their values."""
        theta = self.parameters["theta"].copy()
        for _, own, _ in self.design.rows.open_slots.values():
            theta[own] = changes["theta"][own]
        return self.at(changes | {"theta": theta})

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
        design, products = (
            (self.design, None) if is_labelled else shortened(self.design, self.origins, self.bases)
        )
        response = design.response
        counted = response.counted(design.family)
        y, given = response.as_data(design.family)
        fitted = given | {
            "parts": {k: with_offset_column(x) for k, x in self._parts_data(design.rows, counted).items()},
            "products": products,
            "tails": given["tails"] if self.has_tails else None,
            "weights": response.weights if (response.weights != 1).any() else None,
            "is_zero": response.y == 0 if "zi" in design.parts else None,
        }
        y = pd.Series(y, chosen(design.index, counted)) if is_labelled else y
        model = likelihood.model_of(design.family, design.terms)
        return self.bound(model, y, fitted, wanted, new, is_given_variances)

    def bound(
        self,
        model: Any,
        y: Any,
        fitted: dict[str, Any],
        wanted: str = "parameters",
        new: Rows | None = None,
        is_given_variances: bool = False,
    ) -> Objective:
        """The `objective` of a model that takes the rows of the fit in the form `fitted`."""
        setup = self._setup() | {"wanted": wanted, "totals": new.totals if new else None}
        return make_adfun(
            model,
            {"y": y, "fitted": fitted, "setup": setup, "new": self._parts_data(new) if new else None},
            self.parameters,
            random=["beta", "u"] if self.reml or is_given_variances else ["u"],
            map=self.codes(is_given_variances),
            quadrature=self.quadrature,
        )

    def codes(self, is_given_variances: bool = False) -> Parameters:
        """The `map` of an objective."""
        codes = {name: self._codes(name) for name in self.parameters if name != "u"}
        codes["theta"][list(self.held)] = np.nan
        if is_given_variances:
            codes = {name: each if name == "beta" else each * np.nan for name, each in codes.items()}
        return {name: each for name, each in codes.items() if (each != np.arange(each.size)).any()}

    def report(self, wanted: str, new: Rows | None = None, **options: Any) -> SdReport:
        """What is `wanted`, with errors. Without a residual, these are as in generalised least squares."""
        obj = self.objective(wanted, new, self.design.has_no_residual)
        options.setdefault("hessian", self.information(obj))
        return sdreport(obj, **options)

    def information(self, obj: Objective) -> np.ndarray | None:
        """That from which errors come, unless it is the curvature at a maximum."""
        if self.design.options.information == "expected":
            return self.expectations().information
        return obj.he(self.vector) if self.design.options.bias else None

    @property
    def vector(self) -> np.ndarray:
        """All parameters of a model that has `expectations`."""
        return np.r_[self.parameters["beta"], self.parameters["beta_disp"]]

    def expectations(self) -> Expectations:
        return Expectations(self.design, self.predictors(), self.bases)

    @property
    def count(self) -> int:
        """Of the free parameters."""
        codes = (self._codes(name) for name in self.parameters if name != "u")
        return sum(np.unique(each[each >= 0]).size for each in codes)

    def loglik(self, objective: float) -> float:
        """Without the priors. With `reml`, the integral is over the coefficients, not their coordinates."""
        free = self.bases["cond"][self.design.options.free("beta", len(self.bases["cond"]))]
        volume = np.log(np.abs(free.diagonal())).sum() if self.reml else 0
        given = self._coefficients(), self.parameters["theta"], self.shapes()
        return float(volume - objective - likelihood.priors_log_density(self._setup(), *given))

    def predictors(self, rows: Rows | None = None) -> dict[str, np.ndarray]:
        """By default of the rows of the fit."""
        given = self._coefficients()
        here = {part: origin + self.bases[part] @ given[part] for part, origin in self.origins.items()}
        held = replace(self, origins=here, bases={part: each[:, :0] for part, each in self.bases.items()})
        parts = held._parts_data(rows or self.design.rows)
        return likelihood.predictors(parts, dict.fromkeys(given, ()), self.effects())

    def predicted(self, kind: str, eta: dict[str, np.ndarray]) -> np.ndarray:
        """A type of prediction at these predictors."""
        family, link = self.design.family, self.design.link
        mean = probabilities if kind == "probs" else family.mean
        return np.asarray(likelihood.prediction(kind, link, mean, family.mean_form, eta, self.shapes()))

    def effects(self) -> np.ndarray:
        return likelihood.effects(self._terms_data(), self.parameters["theta"], self.parameters["u"])

    def shapes(self) -> list[float]:
        return likelihood.shapes_of(self.design.family.shapes.values(), self.parameters["psi"])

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
            own, cells = self.parameters["theta"][places], u[effects].reshape(-1, term.width)
            terms.append(term if term.is_logarithmic else term.logarithmic(own, cells, leading.get(k, ())))
            theta[places] = own
        return replace(self.at({"theta": theta, "u": u}), design=self.design.with_terms(terms))

    def in_data_units(self) -> Self:
        """The same point, with the coefficients themselves as parameters."""
        origins, bases, coefficients = {}, {}, {}
        for part, origin in self.origins.items():
            origins[part], bases[part] = np.zeros(origin.size), np.eye(origin.size)
            coefficients[PARAMETERS[part]] = origin + self.bases[part] @ self.parameters[PARAMETERS[part]]
        return replace(self.at(coefficients), origins=origins, bases=bases)

    def _coefficients(self) -> dict[str, np.ndarray]:
        return {part: self.parameters[name] for part, name in PARAMETERS.items()}

    def _codes(self, name: str) -> np.ndarray:
        """For `make_adfun`. Where the `bases` hold the user's map, they have left fewer parameters."""
        own = np.arange(self.parameters[name].size)
        codes = self.design.options.codes.get(name, own)
        return np.where(codes < 0, np.nan, codes) if codes.size == own.size else own * 1.0

    def _setup(self) -> dict[str, Any]:
        design, priors, counts = self.design, [], Counter[str]()
        for each in quantities(design) if design.options.priors else ():
            if text := design.options.priors.get(each.name):
                density, numbers = read_prior(each.name, text)
                place = {"kind": each.kind, "place": counts[each.kind]}
                ends = jacobian_powers(each, design.options.disp_link) if self.has_jacobians else []
                priors.append(place | {"density": density, "numbers": numbers, "ends": ends})
            counts[each.kind] += 1
        return {
            "link": design.link,
            "disp_link": design.options.disp_link,
            "ranges": [list(each) for each in design.family.shapes.values()],
            "terms": self._terms_data(),
            "coordinates": {
                p: {"origin": self.origins[p], "basis": self._basis(p, design.rows.held(p))}
                for p in design.parts
            },
            "priors": priors,
            "dispersion": counts["coefficients"] - 1 if counts["dispersion"] else None,
        }

    def _basis(self, part: str, X: Any) -> Any:
        return sparse.csc_array(self.bases[part]) if sparse.issparse(X) else self.bases[part]

    def _parts_data(self, rows: Rows, counted: np.ndarray | None = None) -> dict[str, Any]:
        parts = {}
        for part, X in rows.X.items():
            offset = rows.offsets[part] + X @ self.origins[part] + self.dispersion_offset * (part == "disp")
            is_constant = self.design.is_constant(part)
            own = None if part == "zi" or is_constant else counted
            # By columns, as the engine takes it.
            given = {"X": (self._basis(part, X).T @ X.T).T, "offset": offset, "Z": rows.Z.get(part)}
            parts[part] = {name: chosen(item, own) for name, item in given.items()}
            link = self.design.options.disp_link if part == "disp" else "log"
            parts[part] |= {"is_constant": is_constant, "link": link}
        return parts

    def _terms_data(self) -> list[dict[str, Any]]:
        """With their functions, in whose place a compiled model puts its own."""
        return [
            term.data
            | {"functions": likelihood.FUNCTIONS[term.name]}
            | {"parameters": parameters, "first": effects.start, "last": effects.stop}
            for term, parameters, effects in self.design.rows.slots
        ]
