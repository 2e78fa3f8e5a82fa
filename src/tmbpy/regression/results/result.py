"""What `glmm` returns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from tmbpy.errors import ModelError, model_error
from tmbpy.inference import fit, sdreport, tmbroot
from tmbpy.objective import Objective
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.fitting.limits import Limit
from tmbpy.regression.fitting.search import Maximum
from tmbpy.regression.formula.values import label
from tmbpy.regression.model.coordinates import PARAMETERS
from tmbpy.regression.model.prediction import Predictor
from tmbpy.regression.results.quantities import Quantity, quantities
from tmbpy.regression.results.summary import Summary, summarise
from tmbpy.regression.structures.term import TIME

#: How near an end of its range a shape is, if that is why a fit has not converged.
NEAR_END = 1e-4


class Glmm:
    """A fitted model. Vectors over the data of the fit cover the `rows` that it used."""

    #: Why there is no maximum, where the design shows it.
    _cause = ""
    _limits: tuple[Limit, ...] = ()

    def __init__(self, maximum: Maximum, cause: str = "") -> None:
        self._cause, self._limits = cause, maximum.limits
        coordinates, self._working, self._fit = maximum.coordinates, maximum.obj, maximum.fit
        self._coordinates, self.design, self.reml = coordinates, coordinates.design, coordinates.reml
        self._estimates = self._fit.parameters
        self._predictor = Predictor(coordinates, self._estimates)
        report = sdreport(self._working, report_covariance=True)
        self._quantities = quantities(coordinates, report, [each.name for each in maximum.limits])
        if self.design.has_no_residual and self.design.names("cond"):
            report = coordinates.report(self._estimates, "parameters", report_covariance=True)
            for k, error in enumerate(report.std_errors("report")["coefficients"].tolist()):
                self._quantities[k] = replace(self._quantities[k], std_error=error)

        #: With `reml`, the restricted log-likelihood.
        self.loglik = -self._fit.objective
        if self.reml:
            self.loglik += float(np.log(np.abs(coordinates.bases["cond"].diagonal())).sum())
        #: The positions in the data of the rows that were used.
        self.rows = self.design.rows.positions
        self.nobs = self.rows.size
        #: The number of parameters.
        self.df = sum(values.size for name, values in self._estimates.items() if name != "u")
        self.aic = 2 * self.df - 2 * self.loglik
        self.bic = float(np.log(self.nobs)) * self.df - 2 * self.loglik
        self.converged = self._fit.converged and not cause
        #: The groups whose covariance is singular: a deviation is 0, or a correlation is at its limit.
        self.singular_terms = [term.group for term in compress(self.design.terms, maximum.is_singular())]

        #: The coefficients of the three formulas, by R's names.
        self.coef, self.zi_coef, self.disp_coef = map(self._coefficients, PARAMETERS)
        assert report.cov_report is not None
        names = self.coef.index
        #: The covariance of `coef`.
        self.vcov = pd.DataFrame(report.cov_report[: len(names), : len(names)], index=names, columns=names)
        #: The standard deviations and correlations of the random terms, with their errors.
        self.variance_components = self._table("sd", "correlation")
        #: The dispersion, if it is constant, and the shape parameters, with their errors.
        self.family_parameters = self._table("dispersion", "shape")
        self.random_sd = self._table("sd")["estimate"].rename("sd").rename(lambda name: name[3:-1])

    @property
    def dispersion(self) -> float:
        """Such as the gaussian deviation or the beta precision. NaN unless it is constant."""
        return next((each.estimate for each in self._quantities if each.kind == "dispersion"), np.nan)

    @cached_property
    def message(self) -> str:
        """The verdict, with its cause."""
        verdict = "Converged." if self.converged else "Not converged."
        causes = [] if self.converged else [self._cause or self._findings()]
        return " ".join([verdict, *causes, *map(str, self._limits)])

    def _findings(self) -> str:
        """Those of the fit, by the names of the formula and the family."""
        result = self._fit
        for q in self._quantities:
            for end in q.limits if q.kind == "shape" and not self._limits else ():
                if abs(q.estimate - end) < NEAR_END:
                    return f"The likelihood has no maximum: {q.name} runs to its limit of {end:g}."
        blamed = {label.split("[")[0] for finding in result.findings for label in finding.parameters}
        if any(self._estimates[name].size > 1 for name in blamed & set(PARAMETERS.values())):
            # The working coordinates mix the coefficients, so they cannot tell which is at fault.
            coordinates, point = self._coordinates.in_data_units(self._estimates)
            with suppress(ModelError):
                unmixed = fit(coordinates.objective(point))
                result = result if unmixed.converged else unmixed
        names = {
            "{}[{}]".format(*q.parameter): "log " * (q.kind != "sd" and q.limits == (0, np.inf)) + q.name
            for q in self._quantities
            if q.parameter and not q.leading
        }
        text = " ".join(finding.text for finding in result.findings if finding.kind != "bound")
        return re.sub(r"\w+\[\d+\]", lambda found: names.get(found[0], found[0]), text)

    @cached_property
    def obj(self) -> Objective:
        """The fitted objective, for `tmbprofile`, `sdreport` and `sample`. It is built when first asked for.

        Its parameters are the coefficients `beta`, `beta_zi` and `beta_disp`; `theta`, with each term's log
        deviations and then its correlation parameters; the shapes `psi`; and the standardised effects `u`.
        """
        coordinates, point = self._coordinates.logarithmic(self._estimates)
        coordinates, point = coordinates.in_data_units(point)
        labels = pd.Index(self.rows) if self.design.index is None else self.design.index
        fit(obj := coordinates.objective(point, labels=labels))
        return obj

    def summary(self) -> Summary:
        return summarise(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def ranef(self, se: bool = False) -> pd.DataFrame:
        """The conditional modes, by `group`, `level` and `term`. Errors include those of the parameters."""
        keys = []
        for term in self.design.terms:
            groups = term.cells.drop(columns=TIME, errors="ignore").itertuples(index=False)
            levels, names = [":".join(cell) for cell in groups], term.names * len(term.cells)
            if term.clock:
                known, variable = term.clock.levels, term.bar.inside.fixed[0][0]
                names = [
                    f"{variable}{known[int(time)] if known else label(time)}" for time in term.cells[TIME]
                ]
            keys += [(term.group, levels[k // term.width], name) for k, name in enumerate(names)]
        table = pd.DataFrame(keys, columns=["group", "level", "term"]).assign(
            estimate=self._predictor.effects()
        )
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
        has_dispersion = not np.isnan(self.dispersion)
        chosen = [q for q in self._quantities if not (q.kind == "disp" and has_dispersion)]
        if names is not None:
            chosen = [q for name in ([names] if isinstance(names, str) else names) for q in self._named(name)]
        elif method == "profile":
            chosen = [q for q in chosen if q.parameter and not (self.reml and q.kind == "cond")]
        ends = [q.wald(level) if method == "wald" else self._profile(q, level) for q in chosen]
        rows = [(q.estimate, *pair) for q, pair in zip(chosen, ends, strict=True)]
        return pd.DataFrame(rows, index=[q.name for q in chosen], columns=["estimate", "lower", "upper"])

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

    def _table(self, *kinds: str) -> pd.DataFrame:
        chosen = [each for each in self._quantities if each.kind in kinds]
        rows = [(each.estimate, each.std_error) for each in chosen]
        return pd.DataFrame(
            rows, index=[each.name for each in chosen], columns=["estimate", "std_error"], dtype=float
        )

    def _coefficients(self, part: str) -> pd.DataFrame:
        table = self._table(part).set_axis(self.design.names(part))
        z = table["estimate"] / table["std_error"]
        return table.assign(z=z, p=2 * ndtr(-z.abs()))

    def _named(self, name: str) -> list[Quantity]:
        if found := [each for each in self._quantities if each.name == name]:
            return found
        raise unknown_name(name, [each.name for each in self._quantities], "confint", "a parameter")

    def _profile(self, quantity: Quantity, level: float) -> tuple[float, float]:
        if quantity.parameter is None:
            raise model_error(ValueError, f"{quantity.name} has no profile, since its series is singular")
        name, k = quantity.parameter
        if name == "beta" and self.reml:
            raise model_error(ValueError, f"{quantity.name} has no profile, since reml integrates it out")
        # A limit is held in the objective of the fit.
        working = self._coordinates.objective(self._estimates) if self._limits else self._working
        if name in ("theta", "psi"):
            coordinates, point = self._coordinates.logarithmic(self._estimates, quantity.leading)
            obj = coordinates.objective(point) if name == "theta" else working
            ends = np.array(tmbroot(obj, f"{name}[{k}]", level=level))
        else:
            part = next(part for part, parameter in PARAMETERS.items() if parameter == name)
            weights = self._coordinates.bases[part][k]
            size = np.linalg.norm(weights)
            ends = np.array(tmbroot(working, lincomb={name: weights / size}, level=level))
            ends = self._coordinates.origins[part][k] + size * ends
        lower, upper = quantity.from_line(ends).tolist()
        return lower, upper
