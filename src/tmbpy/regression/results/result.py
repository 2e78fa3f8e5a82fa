"""What `glmm` returns."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from tmbpy.errors import model_error
from tmbpy.inference import fit, tmbroot
from tmbpy.objective import Objective
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.checks import diagnosis
from tmbpy.regression.checks.quantiles import quantile_residuals
from tmbpy.regression.families.links import MEANS
from tmbpy.regression.figures import effects, surfaces
from tmbpy.regression.fitting.additive import additive_model
from tmbpy.regression.fitting.estimate import estimate
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.means import contrasts, explained, means, terms
from tmbpy.regression.model import prediction, totals
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.model.quantities import Quantity, quantities, random_deviations
from tmbpy.regression.model.reading import GlmmWarning
from tmbpy.regression.model.smoothing import smooth_table
from tmbpy.regression.results import posterior, refitting
from tmbpy.regression.results.summary import Summary, sections
from tmbpy.regression.uncertainty import coefficients
from tmbpy.regression.uncertainty.fitted import Fitted, Spread
from tmbpy.regression.uncertainty.repeated import repeated_measures


class Glmm(Fitted):
    """A fitted model. Vectors over the data of the fit cover the `rows` that it used."""

    def __init__(self, coordinates: Coordinates, outcome: Outcome, spread: Spread | None = None) -> None:
        super().__init__(coordinates, outcome, spread)
        found = zip(quantities(self.design), outcome.estimates, outcome.std_errors, strict=True)
        self._quantities = [replace(q, estimate=estimate, std_error=error) for q, estimate, error in found]

        #: With `reml`, the restricted log-likelihood.
        self.loglik = outcome.loglik
        #: The positions in the data of the rows that were used.
        self.rows = self.design.rows.positions
        self.nobs = self.rows.size
        #: The number of parameters.
        self.df = coordinates.count
        self.aic = 2 * self.df - 2 * self.loglik
        self.bic = float(np.log(self.nobs)) * self.df - 2 * self.loglik
        #: The nodes in each dimension with which the random effects were integrated. 1 is Laplace's method.
        self.quadrature = coordinates.quadrature
        self.converged = outcome.converged
        #: The verdict, with its cause.
        self.message = outcome.message
        #: The groups whose covariance is singular: a deviation is 0, or a correlation is at its limit.
        self.singular_terms = outcome.singular_terms

    @cached_property
    def coef(self) -> pd.DataFrame:
        """The coefficients of the mean, by R's names."""
        return self._coefficients("cond")

    @cached_property
    def zi_coef(self) -> pd.DataFrame:
        """Those of `zi`."""
        return self._coefficients("zi")

    @cached_property
    def disp_coef(self) -> pd.DataFrame:
        """Those of `disp`."""
        return self._coefficients("disp")

    @cached_property
    def vcov(self) -> pd.DataFrame:
        """The covariance of `coef`."""
        return pd.DataFrame(self._outcome.covariance, self.coef.index, self.coef.index, copy=True)

    @cached_property
    def variance_components(self) -> pd.DataFrame:
        """The standard deviations and other parameters of the random terms, with their errors."""
        return _table([q for q in self._quantities if q.parameter == "theta"])

    @cached_property
    def family_parameters(self) -> pd.DataFrame:
        """The dispersion, if it is constant, and the shape parameters, with their errors."""
        return _table([q for q in self._quantities if q.kind in ("dispersion", "shape")])

    @cached_property
    def random_sd(self) -> pd.Series:
        """The marginal deviations of the random effects."""
        return random_deviations(self.design, self._quantities)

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
        fit(obj := self._coordinates.logarithmic({}).in_data_units().objective(is_labelled=True))
        return obj

    @cached_property
    def smooths(self) -> pd.DataFrame:
        """For each smooth, its effective degrees of freedom `edf`, and the `most` that its basis allows."""
        return smooth_table(self._coordinates)

    def summary(self, df: str | None = None, *, cluster: Any = None) -> Summary:
        """With `df` or `cluster`, the coefficients of the mean are those of `coef_table`."""
        is_plain = df is None and cluster is None
        return Summary.of(sections(self, self.coef if is_plain else self.coef_table(df, cluster=cluster)))

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def ranef(self, se: bool = False) -> pd.DataFrame:
        """The conditional modes, by `group`, `level` and `term`. Errors include those of the parameters."""
        keys = []
        for term in self.design.terms:
            levels = map(":".join, term.cells.iloc[:, : len(term.bar.groups)].itertuples(index=False))
            repeated = (level for level in levels for _ in term.names)
            keys += [(term.group, *pair) for pair in zip(repeated, term.labels(), strict=True)]
        table = pd.DataFrame(keys, columns=["group", "level", "term"])
        table["estimate"] = self._coordinates.effects()
        if se:
            table["std_error"] = self._coordinates.report("effects").std_errors("report")["b"]
        return table

    def confint(
        self, names: str | Sequence[str] | None = None, level: float = 0.95, method: str = "wald"
    ) -> pd.DataFrame:
        """Intervals by the "wald" or the "profile" method; by default, all that the method can give."""
        if method not in ("wald", "profile"):
            raise unknown_name(method, ("wald", "profile"), "method", "a method")
        if not 0 < level < 1:
            raise model_error(ValueError, f"level must lie between 0 and 1, not {level}")
        named = self._quantities
        if names is None:
            # The dispersion stands in for its logarithm.
            hidden = "beta_disp" if self.design.has_one_dispersion else None
            chosen = [q for q in named if (q.kind, q.parameter) != ("coefficients", hidden)]
            chosen = [q for q in chosen if method == "wald" or not self._why_no_profile(q)]
        else:
            chosen = [q for name in ([names] if isinstance(names, str) else names) for q in self._named(name)]
        interval = Quantity.wald if method == "wald" else self._profile
        rows = [[q.estimate, *interval(q, level)] for q in chosen]
        return pd.DataFrame(rows, [q.name for q in chosen], ["estimate", "lower", "upper"])

    def predict(
        self, newdata: Any = None, type: str = "response", *, random: bool | None = None, se: bool = False
    ) -> Any:
        """An array with a value for each row, or with `se` a table of `estimate` and `std_error`.

        Args:
            newdata: By default the rows of the fit. A row with a missing value gives NaN.
            type: "response" for the mean, "conditional" for that without extra zeros, "link", "zprob",
                "zlink" or "disp". For the ordinal family, "probs" gives a table with a column for each level.
            random: Whether to include the random effects. A new group's are 0, with their full variance.
                By default they are included, unless they are the residuals of a model with `disp="~0"`.
                Even then, an `ar1` series is forecast at the times that the fit has not seen.
        """
        return prediction.predict(self._coordinates, newdata, type, random, se)

    def index(
        self, grid: Any, by: Any = None, area: Any = 1.0, *, level: float = 0.95, bias_correct: bool = True
    ) -> pd.DataFrame:
        """Totals of `area` × the predicted response over the rows of a grid, for each value of `by`.

        They are corrected for the bias of the modes, unless `bias_correct` is false.
        """
        return totals.index(self._coordinates, grid, by, area, level, bias_correct)

    def residuals(self, type: str = "response", seed: Any = None) -> np.ndarray:
        """Given the random effects. "pearson" divides each by the standard deviation of its response.

        "quantile" residuals are independent standard normals if the model is right. They are randomised,
        by `seed`, where the response is discrete or the model has random effects.
        """
        if type == "quantile":
            return quantile_residuals(self._coordinates, seed)
        if type not in ("response", "pearson"):
            raise unknown_name(type, ("response", "pearson", "quantile"), "type", "a type of residual")
        return prediction.residuals(self._coordinates, type)

    def simulate(self, n: int | None = None, seed: Any = None, *, conditional: bool = False) -> np.ndarray:
        """A new response, or `n` of them as rows, with new random effects unless `conditional`."""
        draw = partial(prediction.simulate, self._coordinates, np.random.default_rng(seed), conditional)
        return draw() if n is None else np.reshape([draw() for _ in range(n)], (n, self.nobs))

    def refit(self, y: Any) -> "Glmm":
        """The same model for another response, as `simulate` gives it: for trials, counts of successes."""
        return warned(self._refitted(y))

    def _refitted(self, y: Any, is_drawn: bool = False) -> "Glmm":
        return fit_design(refitting.with_response(self.design, y, is_drawn), self.reml)

    # Each of these is a function of a fit, and has its description there.
    r2, icc, diagnose, bootstrap = explained.r2, explained.icc, diagnosis.diagnose, refitting.bootstrap
    sample, sampling_priors, plot_field = posterior.sample, posterior.sampling_priors, surfaces.plot_field
    plot_effects, plot_ranef, plot_smooths = effects.plot_effects, effects.plot_ranef, surfaces.plot_smooths
    coef_table, ratios, anova = coefficients.coef_table, coefficients.ratios, terms.anova
    trends, contrasts, means = means.trends, contrasts.contrasts, means.means

    def _coefficients(self, part: str) -> pd.DataFrame:
        wanted = ("coefficients", PARAMETERS[part])
        rows = [(q.estimate, q.std_error) for q in self._quantities if (q.kind, q.parameter) == wanted]
        estimates, errors = np.reshape(rows, (-1, 2)).T
        with np.errstate(all="ignore"):
            columns = np.c_[estimates, errors, (z := estimates / errors), 2 * ndtr(-np.abs(z))]
        return pd.DataFrame(columns, self.design.names(part), ["estimate", "std_error", "z", "p"])

    def _named(self, name: str) -> list[Quantity]:
        if found := [each for each in self._quantities if each.name == name]:
            return found
        raise unknown_name(name, [each.name for each in self._quantities], "confint", "a parameter")

    def _why_no_profile(self, quantity: Quantity) -> str:
        options = self.design.options
        if options.bias:
            return "bias= has moved its estimate from the maximum"
        if options.is_fixed(quantity.parameter, quantity.position):
            return "map= fixes it"
        if any(self.design.terms[k].is_logarithmic for k in quantity.leading):
            return "map= binds the parameters that it is made of"
        if quantity.parameter == "theta" and quantity.position in self._coordinates.held:
            return "its term is singular, and the likelihood does not change with it"
        return "reml integrates it out" if quantity.parameter == "beta" and self.reml else ""

    @cached_property
    def _working(self) -> Objective:
        """In the coordinates of the fit. A profile falls back on the starting values where it gets stuck."""
        estimates = self._coordinates
        is_bound = estimates.held or self.design.options.codes
        start = estimates if is_bound else estimates.at(self.design.starting_values())
        fit(obj := start.objective(), estimates.parameters)
        return obj

    def _profile(self, quantity: Quantity, level: float) -> np.ndarray:
        if reason := self._why_no_profile(quantity):
            raise model_error(ValueError, f"{quantity.name} has no profile, since {reason}")
        if (codes := self.design.options.codes.get(quantity.parameter)) is not None:
            # A shared value goes by its first entry.
            quantity = replace(quantity, position=int(np.argmax(codes == codes[quantity.position])))
        if quantity.parameter == "theta":
            obj = self._coordinates.logarithmic(quantity.leading).objective()
            ends = np.array(tmbroot(obj, quantity.label, level=level))
        elif quantity.parameter == "psi":
            ends = np.array(tmbroot(self._working, quantity.label, level=level))
        else:
            part = next(part for part, name in PARAMETERS.items() if name == quantity.parameter)
            weights = self._coordinates.bases[part][quantity.position]
            size = np.linalg.norm(weights)
            ends = np.array(tmbroot(self._working, lincomb={quantity.parameter: weights / size}, level=level))
            ends = self._coordinates.origins[part][quantity.position] + size * ends
        if quantity.kind == "dispersion":
            return np.asarray(MEANS[self.design.options.disp_link](ends))
        return quantity.range.value(ends)


def fit_design(design: Design, reml: bool) -> Glmm:
    if found := repeated_measures(design, reml) or additive_model(design, reml):
        return Glmm(*found)
    maximum, outcome = estimate(design, reml)
    return Glmm(maximum.coordinates, outcome, Spread.of(maximum.obj, maximum.information))


def warned(fit: Glmm) -> Glmm:
    """Tells the caller's caller if the fit has not converged."""
    if not fit.converged:
        warnings.warn(fit.message, GlmmWarning, stacklevel=3)
    return fit


def _table(chosen: list[Quantity]) -> pd.DataFrame:
    rows = [(q.estimate, q.std_error) for q in chosen]
    return pd.DataFrame(rows, [q.name for q in chosen], ["estimate", "std_error"], dtype=float)
