"""What `glmm` returns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from tmbpy.errors import model_error
from tmbpy.inference import fit, tmbroot
from tmbpy.objective import Objective
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.model.coordinates import PARAMETERS, Coordinates, Parameters
from tmbpy.regression.model.prediction import Predictor
from tmbpy.regression.model.quantities import Quantity, quantities
from tmbpy.regression.results import summary


class Glmm:
    """A fitted model. Vectors over the data of the fit cover the `rows` that it used."""

    def __init__(self, coordinates: Coordinates, estimates: Parameters, outcome: Outcome) -> None:
        self._coordinates, self._estimates, self._outcome = coordinates, estimates, outcome
        self.design, self.reml = coordinates.design, coordinates.reml
        self._predictor, self._quantities = Predictor(coordinates, estimates), quantities(self.design)

        #: With `reml`, the restricted log-likelihood.
        self.loglik = outcome.loglik
        #: The positions in the data of the rows that were used.
        self.rows = self.design.rows.positions
        self.nobs = self.rows.size
        #: The number of parameters.
        self.df = sum(values.size for name, values in estimates.items() if name != "u")
        self.aic = 2 * self.df - 2 * self.loglik
        self.bic = float(np.log(self.nobs)) * self.df - 2 * self.loglik
        self.converged = outcome.converged
        #: The verdict, with its cause.
        self.message = outcome.message
        #: The groups whose covariance is singular: a deviation is 0, or a correlation is at its limit.
        self.singular_terms = outcome.singular_terms

        #: The coefficients of the three formulas, by R's names.
        self.coef, self.zi_coef, self.disp_coef = map(self._coefficients, PARAMETERS)
        #: The covariance of `coef`.
        self.vcov = pd.DataFrame(outcome.covariance, self.coef.index, self.coef.index, copy=True)
        #: The standard deviations and correlations of the random terms, with their errors.
        self.variance_components = self._table([q.parameter == "theta" for q in self._quantities])
        #: The dispersion, if it is constant, and the shape parameters, with their errors.
        self.family_parameters = self._table([q.kind in ("dispersion", "shape") for q in self._quantities])
        deviations = self._table([q.kind == "sd" for q in self._quantities])["estimate"]
        self.random_sd = deviations.rename("sd").rename(lambda name: name[3:-1])

    @property
    def dispersion(self) -> float:
        """Such as the gaussian deviation or the beta precision. NaN unless it is constant."""
        return float(self.family_parameters.iloc[0, 0]) if self.design.has_one_dispersion else np.nan

    @cached_property
    def obj(self) -> Objective:
        """The fitted objective, for `tmbprofile`, `sdreport` and `sample`. It is built when first asked for.

        Its parameters are the coefficients `beta`, `beta_zi` and `beta_disp`; `theta`, with each term's log
        deviations and then its correlation parameters; the shapes `psi`; and the standardised effects `u`.
        """
        coordinates, point = self._coordinates.logarithmic(self._estimates, {})
        coordinates, point = coordinates.in_data_units(point)
        fit(obj := coordinates.objective(point, is_labelled=True))
        return obj

    def summary(self) -> summary.Summary:
        return summary.Summary("\n\n".join(self._paragraphs()))

    def __repr__(self) -> str:
        return str(self.summary())

    def ranef(self, se: bool = False) -> pd.DataFrame:
        """The conditional modes, by `group`, `level` and `term`. Errors include those of the parameters."""
        keys = []
        for term in self.design.terms:
            levels = map(":".join, term.cells.iloc[:, : len(term.bar.groups)].itertuples(index=False))
            repeated = (level for level in levels for _ in term.names)
            keys += [(term.group, *pair) for pair in zip(repeated, term.labels(), strict=True)]
        table = pd.DataFrame(keys, columns=["group", "level", "term"])
        table["estimate"] = self._predictor.effects()
        if se:
            report = self._coordinates.report(self._estimates, "effects")
            table["std_error"] = report.std_errors("report")["b"]
        return table

    def confint(
        self, names: str | Sequence[str] | None = None, level: float = 0.95, method: str = "wald"
    ) -> pd.DataFrame:
        """Intervals by the "wald" or the "profile" method; by default, all that the method can give."""
        if method not in ("wald", "profile"):
            raise unknown_name(method, ("wald", "profile"), "method", "a method")
        if not 0 < level < 1:
            raise model_error(ValueError, f"level must lie between 0 and 1, not {level}")
        named, outcome = self._quantities, self._outcome
        if names is None:
            # The dispersion stands in for its logarithm.
            hidden = "beta_disp" if self.design.has_one_dispersion else None
            chosen = [k for k, q in enumerate(named) if (q.kind, q.parameter) != ("coefficients", hidden)]
            chosen = [k for k in chosen if method == "wald" or not self._why_no_profile(named[k])]
        else:
            chosen = [k for name in ([names] if isinstance(names, str) else names) for k in self._named(name)]
        rows = []
        for k in chosen:
            q, estimate, error = named[k], outcome.estimates[k], outcome.std_errors[k]
            rows.append(
                [estimate, *(q.wald(estimate, error, level) if method == "wald" else self._profile(q, level))]
            )
        return pd.DataFrame(
            rows, index=[named[k].name for k in chosen], columns=["estimate", "lower", "upper"]
        )

    def predict(
        self, newdata: Any = None, type: str = "response", *, random: bool | None = None, se: bool = False
    ) -> Any:
        """An array with a value for each row, or with `se` a table of `estimate` and `std_error`.

        Args:
            newdata: By default the rows of the fit. A row with a missing value gives NaN.
            type: "response" for the mean, "conditional" for that without extra zeros, "link", "zprob",
                "zlink" or "disp".
            random: Whether to include the random effects. A new group's are 0, with their full variance.
                By default they are included, unless they are the residuals of a model with `disp="~0"`.
                Even then, an `ar1` series is forecast at the times that the fit has not seen.
        """
        return self._predictor.predict(newdata, type, random, se)

    def residuals(self, type: str = "response") -> np.ndarray:
        """Given the random effects. "pearson" divides each by the standard deviation of its response."""
        return self._predictor.residuals(type)

    def simulate(self, n: int | None = None, seed: Any = None, *, conditional: bool = False) -> np.ndarray:
        """A new response, or `n` of them as rows, with new random effects unless `conditional`."""
        rng = np.random.default_rng(seed)
        if n is None:
            return self._predictor.simulate(rng, conditional)
        return np.array([self._predictor.simulate(rng, conditional) for _ in range(n)]).reshape(n, self.nobs)

    def _table(self, is_chosen: list[bool]) -> pd.DataFrame:
        chosen, outcome = np.flatnonzero(is_chosen), self._outcome
        columns = {"estimate": outcome.estimates[chosen], "std_error": outcome.std_errors[chosen]}
        return pd.DataFrame(columns, index=[self._quantities[k].name for k in chosen])

    def _coefficients(self, part: str) -> pd.DataFrame:
        table = self._table(
            [(q.kind, q.parameter) == ("coefficients", PARAMETERS[part]) for q in self._quantities]
        )
        z = table["estimate"] / table["std_error"]
        return table.assign(z=z, p=2 * ndtr(-z.abs())).set_axis(self.design.names(part))

    def _named(self, name: str) -> list[int]:
        if found := [k for k, each in enumerate(self._quantities) if each.name == name]:
            return found
        raise unknown_name(name, [each.name for each in self._quantities], "confint", "a parameter")

    def _why_no_profile(self, quantity: Quantity) -> str:
        if quantity.parameter == "theta" and quantity.position in self._coordinates.held:
            return "its series is singular"
        return "reml integrates it out" if quantity.parameter == "beta" and self.reml else ""

    @cached_property
    def _working(self) -> Objective:
        """In the coordinates of the fit. A profile falls back on the starting values where it gets stuck."""
        obj = self._coordinates.objective(
            self._estimates if self._coordinates.held else self._coordinates.start()
        )
        fit(obj, self._estimates)
        return obj

    def _profile(self, quantity: Quantity, level: float) -> np.ndarray:
        if reason := self._why_no_profile(quantity):
            raise model_error(ValueError, f"{quantity.name} has no profile, since {reason}")
        if quantity.parameter == "theta":
            coordinates, point = self._coordinates.logarithmic(self._estimates, quantity.leading)
            ends = np.array(tmbroot(coordinates.objective(point), quantity.label, level=level))
        elif quantity.parameter == "psi":
            ends = np.array(tmbroot(self._working, quantity.label, level=level))
        else:
            part = next(part for part, name in PARAMETERS.items() if name == quantity.parameter)
            weights = self._coordinates.bases[part][quantity.position]
            size = np.linalg.norm(weights)
            ends = np.array(tmbroot(self._working, lincomb={quantity.parameter: weights / size}, level=level))
            ends = self._coordinates.origins[part][quantity.position] + size * ends
        return quantity.range.value(ends)

    def _paragraphs(self) -> Iterator[str]:
        design = self.design
        yield summary.heading(design, self.reml)
        yield summary.figures(self.aic, self.bic, self.loglik, self.nobs - self.df)
        if design.terms:
            yield summary.random_effects(design, self.variance_components["estimate"])
        yield summary.counts(design)
        if values := [f"{name} {value:.5g}" for name, value in self.family_parameters["estimate"].items()]:
            yield f"Parameters of the {design.family.name} family: {', '.join(values)}"
        tables = {"Conditional model": self.coef, "Zero-inflation model": self.zi_coef}
        if "disp" in design.notable_formulas:
            tables[f"Dispersion model (log {design.family.dispersion})"] = self.disp_coef
        yield from (summary.coefficients(title, table) for title, table in tables.items() if len(table))
        yield from (fill(note, 100) for note in summary.notes(design, self.singular_terms, self.message))
