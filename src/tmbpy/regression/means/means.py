"""`means` and `trends`."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.figures.tables import noted
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.regression.formula.values import label
from tmbpy.regression.means.grid import Grid, Names, as_names
from tmbpy.regression.means.predictors import ESTIMABLE, Linear, link_for, on_grid, parts_for
from tmbpy.regression.model.reading import GlmmWarning
from tmbpy.regression.model.scales import link_scale
from tmbpy.regression.uncertainty.fitted import Fitted
from tmbpy.regression.uncertainty.wald import critical, two_sided

TYPES = ("link", "response", "probs")


class Question:
    """What `means`, `trends` and `contrasts` share."""

    def __init__(
        self,
        fit: Fitted,
        factors: Names,
        by: Names,
        var: str | None = None,
        *,
        type: str = "link",
        at: Mapping[str, Any] | None = None,
        df: str | None = None,
        cluster: Any = None,
        weights: str = "equal",
        marginal: bool = False,
        component: str = "cond",
        **unknown: Any,
    ) -> None:
        for name in unknown:
            raise unknown_name(name, Question.__init__.__kwdefaults__ or (), "The call", "an option")
        if type not in TYPES:
            raise unknown_name(type, TYPES, "type", "a scale")
        if type == "probs" or (type == "response" and fit.design.family.levels and component == "cond"):
            component = type
        self.fit, design, compared = fit, fit.design, as_names(factors, fit.design)
        self.grid = Grid(design, parts_for(design, component), compared + as_names(by, design), at, weights)
        self.factors, self.by = self.grid.shown[: len(compared)], self.grid.shown[len(compared) :]
        self.linear = on_grid(fit, self.grid, component, marginal, var, df, cluster)
        self.labels = self.grid.table()
        if component == "probs":  # the categories are one more variable of `by`
            categories = pd.Categorical(design.family.levels, design.family.levels).repeat(self.grid.size)
            self.labels = self.labels.iloc[np.arange(categories.size) % self.grid.size].reset_index(drop=True)
            self.labels[design.response_name] = categories
            self.by = [*self.by, design.response_name]
        is_plain = parts_for(design, component) == ["cond"] and design.link == "identity" and not marginal
        self.scale = scale = fit._scale if is_plain else link_scale(link_for(design, component))
        self.is_linked = type == "link" or scale.link == "identity"
        self.notes = [*self.grid.notes(), self.linear.wald.note, fit._doubt]
        if scale.link != "identity":
            title = f"the scale of {scale.name}" if scale.inner else f"the {scale.name} scale"
            self.notes.append(f"On {title}." if self.is_linked else f"Back from {title}.")
            if not scale.inner and any(not t.is_smooth and t.part in self.grid.parts for t in design.terms):
                self.notes.append(
                    "Averaged over the random effects." if marginal else "For random effects of 0."
                )
        elif "(" in design.response_name and not design.family.has_trials:
            self.notes.append(f"On the scale of {design.response_name}.")
        if design.family.levels:
            self.notes.append(
                {"cond": "Of the latent variable.", "response": "Mean ranks."}.get(component, "")
            )
        elif component == "cond" and len(parts_for(design, "response")) + bool(design.family.mean) > 1:
            self.notes.append(
                'Of the conditional model. component="response" gives the mean of the response itself.'
            )

    def numbers(self, linear: Linear, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, with NaN for those on which the data say nothing; their errors; and their df."""
        if linear.others is not None and (np.abs(linear.others) > ESTIMABLE).any():
            raise model_error(
                ValueError,
                "df= and cluster= are for the coefficients of the mean, but this depends on smooths or "
                "thresholds too. They serve for contrasts in which those cancel.",
            )
        if (is_lost := linear.is_beyond.any(axis=1)).any():
            names = [" ".join(map(label, row)) for row in labels[is_lost].to_numpy(dtype=object)]
            needed = [
                name for name, each in zip(linear.dropped, linear.is_beyond.T, strict=True) if each.any()
            ]
            message = (
                f"{listed(names, 5) if labels.size else 'The mean'} cannot be estimated without "
                f"{listed(needed, 5)}, which the fit left out because a combination of levels has no data, "
                "or the design is otherwise rank-deficient."
            )
            if is_lost.all():
                raise model_error(ValueError, f"{message} Choose other levels with at= or by=.")
            warnings.warn(message, GlmmWarning, stacklevel=3)
            self.notes.append(message)
        return (
            np.where(is_lost, np.nan, linear.values),
            linear.wald.errors(linear.L),
            linear.wald.df(linear.L),
        )

    def table(self, labels: pd.DataFrame, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        numbers = pd.DataFrame(columns)
        numbers[numbers["estimate"].isna()] = np.nan
        labels = labels.rename(columns={name: f"{name}_" for name in columns})
        return noted(pd.concat([labels, numbers], axis=1), self.notes)


def means(
    fit: Fitted, factors: Names = None, by: Names = None, *, level: float = 0.95, **options: Any
) -> pd.DataFrame:
    """Estimated marginal means: the labels, `estimate`, `std_error`, `df`, `lower` and `upper`.

    Args:
        factors: A predictor, or several. The others are averaged over their levels, or held at their means.
        by: Further predictors, within whose levels `contrasts` compares.
        level: Of the intervals.

    Keyword Args:
        type: "link", the default, or "response". For the ordinal family that is the mean rank, and "probs"
            gives the probability of each category.
        at: By name, the values of covariates, or the levels of factors, to use.
        df: "satterthwaite" or "kenward-roger", for a gaussian model.
        cluster: For robust errors, as in `coef_table`.
        weights: "equal", or "proportional" to weigh the levels that are averaged as the data do.
        marginal: Whether to average over the distribution of the random effects, which are otherwise 0.
        component: "cond", "zi" or "disp" for that formula, or "response" for the mean with its extra zeros
            and truncation.
    """
    asked = Question(fit, factors, by, None, **options)
    linear, labels = asked.linear, asked.labels
    values, errors, df = asked.numbers(linear, labels)
    ends = values + np.outer([-1, 1], critical(level, df) * errors)
    if not asked.is_linked:
        if asked.scale.link == "inverse":  # an interval across the pole reaches to infinity
            ends = np.where(ends * values > 0, ends, 0 * values)
        errors, ends = np.abs(asked.scale.derivative(values)) * errors, np.sort(asked.scale.mean(ends), 0)
        values = asked.scale.mean(values)
    return asked.table(
        labels, {"estimate": values, "std_error": errors, "df": df, "lower": ends[0], "upper": ends[1]}
    )


def trends(
    fit: Fitted,
    factors: Names = None,
    var: str | None = None,
    by: Names = None,
    *,
    level: float = 0.95,
    **options: Any,
) -> pd.DataFrame:
    """The slopes of the `means` along the covariate `var`, with their `statistic` and `p` too."""
    if var is None:
        raise model_error(TypeError, 'trends needs the covariate whose slope is wanted, as in var="dose"')
    asked = of_slopes(fit, factors, by, var, options)
    linear, labels = asked.linear, asked.labels
    values, errors, df = asked.numbers(linear, labels)
    reach, t = critical(level, df) * errors, values / np.where(errors > 0, errors, np.nan)
    return asked.table(labels, tested(values, errors, df, t, two_sided(t, df), reach))


def of_slopes(fit: Fitted, factors: Names, by: Names, var: str, options: dict[str, Any]) -> Question:
    """On the scale of the response, the slope of h(η) is h′(η) η′."""
    asked = Question(fit, factors, by, var, **options)
    if not asked.is_linked:
        slopes, eta = asked.linear, Question(fit, factors, by, None, **options).linear
        first, second = (asked.scale.derivative(eta.values, order) for order in (1, 2))
        L = first[:, None] * slopes.L + (second * slopes.values)[:, None] * eta.L
        needs = np.where(eta.is_beyond, eta.needs, slopes.needs)
        asked.linear, asked.is_linked = replace(eta, values=first * slopes.values, L=L, needs=needs), True
    return asked


def tested(values: Any, errors: Any, df: Any, t: Any, p: Any, reach: Any) -> dict[str, np.ndarray]:
    columns = {"estimate": values, "std_error": errors, "df": df, "statistic": t, "p": p}
    return columns | {"lower": values - reach, "upper": values + reach}
