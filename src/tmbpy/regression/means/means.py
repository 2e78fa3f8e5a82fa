"""`means`, `trends` and `contrasts`."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.figures.tables import noted
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.regression.families.links import LINKS
from tmbpy.regression.formula.values import label
from tmbpy.regression.means.grid import MOST_ROWS, Grid, Names, as_names
from tmbpy.regression.means.multiplicity import ADJUSTMENTS, ALIASES, adjusted
from tmbpy.regression.means.predictors import ESTIMABLE, Linear, link_for, on_grid, parts_for
from tmbpy.regression.model.reading import GlmmWarning
from tmbpy.regression.uncertainty.coefficients import RATIOS
from tmbpy.regression.uncertainty.fitted import Fitted
from tmbpy.regression.uncertainty.wald import critical, two_sided

#: Each with its usual adjustment.
METHODS = {"pairwise": "tukey", "revpairwise": "tukey", "control": "dunnett", "consecutive": "dunnett"}
IN_R = {"trt.vs.ctrl": "control", "consec": "consecutive"}
TYPES = ("link", "response", "probs")
STEP = 1e-6


class Question:
    """What the three functions share."""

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
    ) -> None:
        if type not in TYPES:
            raise unknown_name(type, TYPES, "type", "a scale")
        if type == "probs" or (type == "response" and fit.design.family.levels and component == "cond"):
            component = type
        self.fit, design, compared = fit, fit.design, as_names(factors, fit.design)
        self.grid = Grid(design, parts_for(design, component), compared + as_names(by, design), at, weights)
        self.factors, self.by = self.grid.shown[: len(compared)], self.grid.shown[len(compared) :]
        self.linear, self.labels = (
            on_grid(fit, self.grid, component, marginal, var, df, cluster),
            self.grid.table(),
        )
        if component == "probs":  # the categories are one more variable of `by`
            categories = pd.Categorical(design.family.levels, design.family.levels).repeat(self.grid.size)
            self.labels = self.labels.iloc[np.arange(categories.size) % self.grid.size].reset_index(drop=True)
            self.labels[design.response_name] = categories
            self.by = [*self.by, design.response_name]
        self.link = link_for(design, component)
        if parts_for(design, component) == ["cond"] and design.link == "identity" and not marginal:
            self.link = fit._scale
        self.is_linked = type == "link" or self.link == "identity"
        self.notes = [*self.grid.notes(), self.linear.wald.note, fit._doubt]
        if self.link != "identity":
            self.notes.append(
                f"On the {self.link} scale." if self.is_linked else f"Back from the {self.link} scale."
            )
            if design.terms and self.link == link_for(design, component):
                self.notes.append(
                    "Averaged over the random effects." if marginal else "For random effects of 0."
                )
        if design.family.levels:
            self.notes.append(
                {"cond": "Of the latent variable.", "response": "Mean ranks."}.get(component, "")
            )
        elif component == "cond" and len(parts_for(design, "response")) + bool(design.family.mean) > 1:
            self.notes.append(
                'Of the conditional model. component="response" gives the mean of the response itself.'
            )

    def mean(self, eta: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", divide="ignore"):
            return LINKS[self.link].mean(eta.clip(0) if self.link == "sqrt" else eta)

    def slope(self, eta: np.ndarray) -> np.ndarray:
        step = STEP * (np.abs(eta) + (LINKS[self.link].logit is not None))
        return (self.mean(eta + step) - self.mean(eta - step)) / (2 * step)

    def estimable(self, linear: Linear, labels: pd.DataFrame) -> np.ndarray:
        """The values, with NaN for those on which the data say nothing."""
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
        return np.where(is_lost, np.nan, linear.values)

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
    values, errors, df = (
        asked.estimable(linear, labels),
        linear.wald.errors(linear.L),
        linear.wald.df(linear.L),
    )
    ends = values + np.outer([-1, 1], critical(level, df) * errors)
    if not asked.is_linked:
        if asked.link == "inverse":  # an interval across the pole reaches to infinity
            ends = np.where(ends * values > 0, ends, 0 * values)
        values, errors, ends = (
            asked.mean(values),
            np.abs(asked.slope(values)) * errors,
            np.sort(asked.mean(ends), 0),
        )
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
    asked = _slopes(fit, factors, by, var, options)
    linear, labels = asked.linear, asked.labels
    values, errors, df = (
        asked.estimable(linear, labels),
        linear.wald.errors(linear.L),
        linear.wald.df(linear.L),
    )
    reach, t = critical(level, df) * errors, values / np.where(errors > 0, errors, np.nan)
    return asked.table(labels, _tested(values, errors, df, t, two_sided(t, df), reach))


def contrasts(
    fit: Fitted,
    factors: Names,
    by: Names = None,
    *,
    method: str | Mapping[str, Any] = "pairwise",
    adjust: str | None = None,
    control: Any = None,
    var: str | None = None,
    level: float = 0.95,
    **options: Any,
) -> pd.DataFrame:
    """Contrasts of the `means`, whose options it takes, with tests and intervals within each level of `by`.

    With type="response" they are ratios under the log link, odds ratios under logit, and else differences.

    Args:
        method: "pairwise", "revpairwise", "control" or "consecutive". Or by name, the weights of each
            contrast: a list with one for each level, or a dict by level.
        adjust: "tukey", "dunnett", "holm", "bonferroni", "sidak", "scheffe", "hochberg", "fdr" or "none". By
            default Tukey's for all pairs, none for your own weights, and else Dunnett's.
        control: The level with which the others are compared. By default the first.
        var: A covariate, to compare its `trends` instead.
    """
    asked = (
        Question(fit, factors, by, None, **options)
        if var is None
        else _slopes(fit, factors, by, var, options)
    )
    grid, linear = asked.labels, asked.linear
    count = int(np.prod([len(asked.grid.axis(name)) for name in asked.factors]))
    if count < 2:
        raise model_error(
            ValueError, f"{listed(asked.factors) or 'The grid'} has one value. Give several with at=."
        )
    is_ratio = not asked.is_linked and asked.link in ("log", "logit")
    if not (asked.is_linked or is_ratio):
        linear = linear.scaled(asked.mean(linear.values), asked.slope(linear.values))
    levels = [" ".join(map(label, row)) for row in grid[asked.factors][:count].to_numpy(dtype=object)]
    method = "control" if control is not None and isinstance(method, str) and method == "pairwise" else method
    names, weights, usual = _weights(method, levels, control, "/" if is_ratio else "-")
    adjust = _adjustment(usual if adjust is None else adjust, weights)
    families = len(grid) // count
    linear = linear.combined(sparse.kron(sparse.eye_array(families), weights, format="csr"))
    labels = grid[asked.by].iloc[np.arange(families).repeat(len(names)) * count].reset_index(drop=True)
    labels = labels.rename(columns={"contrast": "contrast_"})
    labels.insert(0, "contrast", names * families)

    values, errors, df = (
        asked.estimable(linear, labels),
        linear.wald.errors(linear.L),
        linear.wald.df(linear.L),
    )
    t, (p, reach) = values / np.where(errors > 0, errors, np.nan), np.full((2, values.size), np.nan)
    variances, axes = np.linalg.eigh(np.nan_to_num(linear.wald.covariance))
    for rows in np.arange(values.size).reshape(families, -1):
        if (rows := rows[np.isfinite(t[rows]) & (df[rows] > 0)]).size:
            own = abs(weights[rows % len(names)]).sum(axis=0)
            roots = linear.L[rows] @ axes * np.sqrt(variances.clip(0))
            p[rows], reach[rows] = adjusted(adjust, t[rows], df[rows], roots, int((own > 0).sum()), level)
    columns = _tested(values, errors, df, t, p, reach * errors)
    if is_ratio:
        with np.errstate(over="ignore"):
            columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        columns["std_error"] = errors * columns["estimate"]
        asked.notes.append(f"The estimates are {RATIOS[asked.link]}s.")
    if adjust != "none" and len(names) > 1:
        stepwise = ", and intervals by bonferroni" * (adjust in ("holm", "hochberg", "fdr"))
        within = f" within each {listed(asked.by)}" * bool(asked.by)
        asked.notes.append(f"Adjusted for {len(names)} contrasts{within} by {adjust}{stepwise}.")
    return asked.table(labels, columns)


def _slopes(fit: Fitted, factors: Names, by: Names, var: str, options: dict[str, Any]) -> Question:
    """On the scale of the response, the slope of h(η) is h′(η) η′."""
    asked = Question(fit, factors, by, var, **options)
    if not asked.is_linked:
        slopes, eta = asked.linear, Question(fit, factors, by, None, **options).linear
        step = 100 * STEP * (np.abs(eta.values) + (LINKS[asked.link].logit is not None))
        first = asked.slope(eta.values)
        second = (asked.slope(eta.values + step) - asked.slope(eta.values - step)) / (2 * step)
        L = first[:, None] * slopes.L + (second * slopes.values)[:, None] * eta.L
        needs = np.where(eta.is_beyond, eta.needs, slopes.needs)
        asked.linear, asked.is_linked = replace(eta, values=first * slopes.values, L=L, needs=needs), True
    return asked


def _tested(values: Any, errors: Any, df: Any, t: Any, p: Any, reach: Any) -> dict[str, np.ndarray]:
    columns = {"estimate": values, "std_error": errors, "df": df, "statistic": t, "p": p}
    return columns | {"lower": values - reach, "upper": values + reach}


def _weights(
    method: Any, levels: list[str], control: Any, sign: str
) -> tuple[list[str], sparse.csr_array, str]:
    """The names of the contrasts, a row of weights for each, and the usual adjustment."""
    if isinstance(method, Mapping) and method:
        rows = [_own_weights(name, given, levels) for name, given in method.items()]
        return [*map(str, method)], sparse.csr_array(np.array(rows)), "none"
    if not isinstance(method, str):
        raise model_error(TypeError, 'method must be a name, or weights by name, as in {"a - b": [1, -1, 0]}')
    if (name := IN_R.get(method, method)) not in METHODS:
        raise unknown_name(method, METHODS, "method", "a kind of contrast")
    count = len(levels)
    if name == "control":
        base = 0 if control is None else _position(control, levels, "control")
        pairs = [(k, base) for k in range(count) if k != base]
    elif control is not None:
        raise model_error(ValueError, f'control= is for method="control", not {method!r}')
    elif name == "consecutive":
        pairs = [(k + 1, k) for k in range(count - 1)]
    elif count * (count - 1) > 2 * MOST_ROWS:
        raise model_error(
            ValueError, f"{count} levels have more than {MOST_ROWS} pairs. Choose some with at=."
        )
    else:
        pairs = list(combinations(range(count), 2))
        pairs = pairs if name == "pairwise" else sorted((j, k) for k, j in pairs)
    shown = [f"({each})" if set(each) & set("+-*/") else each for each in levels]
    unit, (first, second) = sparse.eye_array(count, format="csr"), np.transpose(pairs)
    return [f"{shown[j]} {sign} {shown[k]}" for j, k in pairs], unit[first] - unit[second], METHODS[name]


def _own_weights(name: str, given: Any, levels: list[str]) -> np.ndarray:
    if hasattr(given, "keys"):
        weights = np.zeros(len(levels))
        for level, weight in given.items():
            weights[_position(level, levels, f"The contrast {name}")] += weight
    else:
        weights = np.asarray(given, dtype=float)
    if weights.shape != (len(levels),) or not (np.isfinite(weights).all() and weights.any()):
        raise model_error(
            ValueError,
            f"The contrast {name} needs {len(levels)} finite weights, not all 0, for {listed(levels)}",
        )
    return weights


def _position(level: Any, levels: list[str], asker: str) -> int:
    text = " ".join(map(label, level)) if isinstance(level, tuple) else label(level)
    if text not in levels:
        raise unknown_name(text, levels, asker, "among the levels")
    return levels.index(text)


def _adjustment(adjust: str, weights: sparse.csr_array) -> str:
    if (name := ALIASES.get(str(adjust).lower(), str(adjust).lower())) not in ADJUSTMENTS:
        raise unknown_name(adjust, ADJUSTMENTS, "adjust", "an adjustment")
    if name == "tukey" and ((np.diff(weights.indptr) != 2).any() or weights.sum(axis=1).any()):
        raise model_error(
            ValueError, 'Tukey\'s method is for differences of two means. adjust="dunnett" serves any.'
        )
    return name
