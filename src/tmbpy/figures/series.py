"""Figures of estimates in order, and of one-step residuals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.figures.drawing import COLOURS, GREY, band, label_axes, label_ticks, one_panel
from tmbpy.objective.layout import unknown_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 8
#: Fewer estimates than this are points with bars, unless they are given places.
SHORTEST_CURVE = 12


def plot_estimates(
    report: Any,
    name: str | None = None,
    x: Any = None,
    *,
    level: float = 0.95,
    exp: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """One of an `SdReport`'s series with its band, or a curve for each column of a matrix. Needs matplotlib.

    Args:
        name: Of a parameter or an adreported value. By default the longest.
        x: The place of each value, such as its year, or its label.
        exp: Whether to show the exponential, for a series of logarithms.
    """
    from scipy.special import ndtri

    if not 0 < level < 1:
        raise model_error(ValueError, f"level must lie between 0 and 1, not {level}")
    estimates = {key: np.asarray(each) for key, each in report.estimates().items()}
    name = max(reversed(estimates), key=lambda key: estimates[key].size) if name is None else name
    if name not in estimates:
        raise unknown_name(name, estimates, "plot", "a parameter or an adreported value")
    estimate, std_error, reach = estimates[name], report.std_errors()[name], ndtri((1 + level) / 2)
    curves = np.array([estimate, estimate - reach * std_error, estimate + reach * std_error])
    curves = np.atleast_3d(curves[:, None] if curves.ndim == 1 else curves)
    if curves.ndim > 3 or curves.shape[2] > MOST_LINES:
        raise model_error(
            ValueError,
            f"{name} has shape {estimate.shape}, but plot takes a vector, or up to {MOST_LINES} columns",
        )
    curves, (_, length, count) = np.exp(curves) if exp else curves, curves.shape
    places = np.arange(length) if x is None else np.asarray(x)
    if places.shape != (length,):
        raise model_error(ValueError, f"x has shape {places.shape}, but {name} needs {length} values")
    ax, order = one_panel(ax), np.arange(length)
    if is_text := places.dtype.kind in "OUSb":
        label_ticks(ax.xaxis, [*map(str, places)])
    elif x is not None:
        order = np.argsort(places)
    if places.dtype.kind in "iu":
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    for k, colour in enumerate(COLOURS[:count]):
        middle, lower, upper = curves[:, order, k]
        if is_text or (x is None and length < SHORTEST_CURVE):
            dodged = order + 0.6 * ((k + 0.5) / count - 0.5)
            ax.vlines(dodged, lower, upper, colour)
            ax.plot(dodged, middle, "o", color=colour, markersize=4, label=f"column {k}")
        else:
            band(ax, places[order], middle, lower, upper, colour).set_label(f"column {k}")
    if count > 1:
        ax.legend(frameon=False, fontsize="small")
    along = getattr(x, "name", None) or ("Index" if x is None else "x")
    label_axes(ax, str(along), f"exp({name})" if exp else name)
    return ax


def autocorrelations(ax: Axes, residuals: np.ndarray) -> None:
    """With the limits that independent residuals pass one time in 20."""
    centred = np.nan_to_num(residuals - np.nanmean(residuals))
    lags = np.arange(1, min(int(10 * np.log10(centred.size)), centred.size - 1) + 1)
    values = np.array([centred[k:] @ centred[:-k] for k in lags]) / (centred @ centred or 1)
    limit = 1.96 / np.sqrt(np.isfinite(residuals).sum())
    ax.axhspan(-limit, limit, color=GREY, alpha=0.2, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.vlines(lags, 0, values, COLOURS[0], linewidth=2)
    ax.locator_params(axis="x", integer=True)
    label_axes(ax, "Lag", "Autocorrelation")
