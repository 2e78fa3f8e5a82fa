"""Figures of what the predictors do, and of the random effects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.figures import drawing
from tmbpy.figures.drawing import COLOURS, GREY, label_axes, label_ticks
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.formula.values import Days, label
from tmbpy.regression.means.grid import Grid, labels_of
from tmbpy.regression.means.means import means
from tmbpy.regression.means.predictors import link_for, parts_for
from tmbpy.regression.uncertainty.fitted import Fitted
from tmbpy.regression.uncertainty.wald import critical

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

POINTS = 101
#: The quantiles at which a covariate in `by` is shown.
TYPICAL = (0.1, 0.5, 0.9)
#: The share of the room between two levels that one's points take.
WIDTH = 0.7
MOST_PANELS = 12


def plot_effects(
    fit: Fitted,
    x: str,
    by: str | None = None,
    *,
    type: str = "response",
    at: Mapping[str, Any] | None = None,
    data: bool = True,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The `means` along a covariate with their band, or by a factor with their intervals. Needs matplotlib.

    Args:
        by: A predictor for each of whose levels there is a curve. A covariate takes three typical values.
        data: Whether to show the data too. On another scale than theirs they are a rug.
        options: For `means`. On the scale of the response, `component` is "response" by default.
    """
    component = options.setdefault("component", "response" if type == "response" else "cond")
    grid = Grid(fit.design, parts_for(fit.design, component), [x] if by is None else [x, by], at)
    (x, *others), at = grid.shown, {grid.named(name, "at"): values for name, values in (at or {}).items()}
    numbers: dict[str, Any] = {
        name: grid.covariate(name) for name in grid.shown if grid.whole_axis(name).codes is None
    }
    at = {name: _values(column, name == x) for name, column in numbers.items()} | at
    table, grid = (
        means(fit, x, others, type=type, at=at, **options),
        Grid(fit.design, grid.parts, grid.shown, at),
    )
    axis, groups = grid.axis(x), grid.axis(others[0]).codes if others else None
    curves = table[["estimate", "lower", "upper"]].to_numpy().reshape(-1, len(axis), 3)
    legend = others[0] if others else fit.design.response_name
    names = [label(each) for each in grid.axis(legend).labels] if others else list(fit.design.family.levels)
    if others and type == "probs":
        raise model_error(
            ValueError, 'type="probs" has a curve for each category. Choose one level of by with at=.'
        )
    if len(curves) > len(COLOURS):
        raise model_error(
            ValueError, f"{legend} has {len(curves)} levels, and only {len(COLOURS)} can be told apart"
        )

    ax, handles = drawing.one_panel(ax), []
    observed, title = _observed(fit, type, component, options.get("marginal", False))
    for k, (curve, colour) in enumerate(zip(curves, COLOURS, strict=False)):
        rows = np.full(fit.design.response.y.size, k == 0) if groups is None else groups == k
        if x in numbers:
            order = np.argsort(along := np.asarray(axis.labels))
            middle, lower, upper = curve[order].T
            handles.append(drawing.band(ax, along[order], middle, lower, upper, colour))
            places = np.asarray(labels_of(numbers[x]))
        else:
            centres = np.arange(len(axis)) + (shift := WIDTH * ((k + 0.5) / len(curves) - 0.5))
            ax.vlines(centres, curve[:, 1], curve[:, 2], colour, linewidth=2, zorder=3)
            handles += ax.plot(centres, curve[:, 0], "o", color=colour, markeredgecolor="white", zorder=4)
            codes = np.full(rows.size, -1) if axis.codes is None else axis.codes
            jitter = np.random.default_rng(0).uniform(-WIDTH / 3, WIDTH / 3, rows.size)
            rows, places = (
                rows & (codes >= 0),
                codes + (jitter if groups is None else shift + jitter / len(curves)),
            )
        if data and observed is not None and rows.any():
            drawing.scatter(ax, places[rows], observed[rows], GREY if groups is None else colour)
        elif data and x in numbers and rows.any():
            rug(ax, places[rows], GREY if groups is None else colour)
    if x not in numbers:
        label_ticks(ax.xaxis, [label(each) for each in axis.labels])
        ax.set_xlim(-0.5, len(axis) - 0.5)
    elif isinstance(numbers[x], Days):
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if len(curves) > 1:
        drawing.legend(ax, handles, names, legend)
    label_axes(ax, x, title)
    return ax


def _values(column: np.ndarray, is_curve: bool) -> Any:
    """Those of a covariate along a curve, or the typical ones for each of which there is a curve."""
    numbers = np.asarray(column)
    values = np.linspace(numbers.min(), numbers.max(), POINTS)
    if not is_curve:
        values = np.unique(np.quantile(numbers, TYPICAL).round(1 - int(np.floor(np.log10(numbers.std())))))
    return labels_of(values.view(type(column)))


def rug(ax: Axes, places: np.ndarray, colour: str = GREY) -> None:
    places = np.unique(places)
    places = places[:: places.size // drawing.MOST_POINTS + 1]
    ax.vlines(places, 0, 0.03, colour, transform=ax.get_xaxis_transform(), linewidth=0.5, alpha=0.5)


def _observed(fit: Fitted, scale: str, component: str, is_marginal: bool) -> tuple[np.ndarray | None, str]:
    """The response on the scale of the means, if it has one there, and the title of that scale."""
    design, response, name = fit.design, fit.design.response, fit.design.response_name
    y, link = response.y, link_for(design, component)
    if response.trials is not None:
        y, name = y / response.trials, f"Probability of {name.removeprefix('cbind(').split(',')[0]}"
    name = {"zi": "Probability of an extra zero", "disp": str(design.family.dispersion)}.get(component, name)
    if scale == "probs":
        return None, "Probability"
    if scale == "link" and link != "identity":
        return None, f"{name} ({link} scale)"
    if component in ("zi", "disp"):
        return None, name
    if scale == "response" and fit._scale.inner and not is_marginal:
        return fit._scale.mean(y), fit._scale.inner
    return y, name


def plot_ranef(fit: Any, group: str | None = None, level: float = 0.95) -> Figure:
    """The random effects with their intervals, a panel for each effect of each group. Needs matplotlib.

    Levels are sorted by their first effect. The effects of a series stay in order of time.
    """
    terms = [term for term in fit.design.terms if not (term.is_smooth or term.is_spatial)]
    groups = list(dict.fromkeys(term.group for term in terms))
    if not groups:
        raise model_error(ValueError, "This fit has no random effects of groups to plot")
    if group not in (None, *groups):
        raise unknown_name(group, groups, "group", "the group of a random term")
    table, shown, first = fit.ranef(se=True), [], 0
    table["reach"] = critical(level, np.array(np.inf)) * table["std_error"]
    for term in fit.design.terms:
        own, first = table.iloc[first : first + term.effect_count], first + term.effect_count
        if term in terms and group in (None, term.group):
            order = np.arange(len(own) // term.width)
            if own["level"][:: term.width].is_unique:
                order = np.argsort(own["estimate"].to_numpy()[:: term.width])
            shown += [
                (term, name, own.iloc[k :: term.width].iloc[order]) for k, name in enumerate(term.names)
            ]
    if len(shown) > MOST_PANELS:
        raise model_error(
            ValueError, f"There are {len(shown)} kinds of effect, and {MOST_PANELS} fit. Give group=."
        )
    longest = max(min(len(own), drawing.MOST_TICKS) for *_, own in shown)
    figure, axes = drawing.panels(len(shown), height=max(2.4, 0.9 + 0.11 * longest))
    for ax, (term, name, own) in zip(axes, shown, strict=True):
        _caterpillar(ax, own)
        label_axes(ax, f"Random effect: {name}", term.group)
    return figure


def _caterpillar(ax: Axes, table: pd.DataFrame) -> None:
    estimate, reach, places = table["estimate"], table["reach"], np.arange(len(table))
    is_few = len(table) <= drawing.MOST_TICKS
    ax.axvline(0, color=GREY, linewidth=0.8)
    style: dict[str, Any] = {
        "linewidth": 1 if is_few else 0.4,
        "rasterized": len(table) > drawing.MOST_POINTS,
    }
    ax.hlines(places, estimate - reach, estimate + reach, COLOURS[0] if is_few else "0.75", **style)
    ax.plot(estimate, places, "o", color=COLOURS[0], markersize=3.5 if is_few else 1.5, **style)
    names = table["level"] if table["level"].is_unique else table["level"] + " " + table["term"]
    label_ticks(ax.yaxis, list(names))
    ax.margins(y=0.03)
