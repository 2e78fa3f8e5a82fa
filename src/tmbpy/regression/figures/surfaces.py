"""Figures of smooths, and maps of fields."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.figures import drawing
from tmbpy.figures.drawing import GREY, label_axes
from tmbpy.regression.figures.effects import POINTS, rug
from tmbpy.regression.formula import smooths
from tmbpy.regression.formula.values import as_factor, numbers
from tmbpy.regression.means.curves import Curve, curves
from tmbpy.regression.means.grid import columns_of, evaluated
from tmbpy.regression.uncertainty.wald import critical

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Along each side of a surface.
SIDE = 60
#: A surface is left blank beyond this share of its side from any data.
TOO_FAR = 0.12


def plot_smooths(fit: Any, level: float = 0.95) -> Figure:
    """What each smooth adds to its predictor: a curve with its band, or a surface. Needs matplotlib."""
    found = [curve for part in fit.design.parts for curve in curves(fit, part)]
    if not found:
        raise model_error(ValueError, "This fit has no smooths. plot_effects draws any other predictor.")
    figure, axes = drawing.panels(len(found))
    for ax, curve in zip(axes, found, strict=True):
        inputs, edf = smooths.inputs(curve.call), fit.smooths["edf"].get(curve.name)
        frame = evaluated(fit.design, inputs, columns_of(fit.design), fit.nobs)
        rows = np.full(fit.nobs, True)
        if curve.level is not None:
            rows = as_factor(frame[inputs[-1]]).with_levels([curve.level]).codes == 0
        data = [numbers(frame[each])[rows] for each in curve.call.arguments]
        title = curve.name + ("" if edf is None else f", edf {edf:.1f}")
        if len(data) > 1:
            _surface(ax, curve, data, title)
            continue
        x = np.linspace(data[0].min(), data[0].max(), 2 * POINTS)
        columns = curve.columns({inputs[0]: x})
        reach = critical(level, np.array(np.inf)) * np.linalg.norm(columns @ curve.root, axis=1)
        ax.axhline(0, color=GREY, linewidth=0.8)
        drawing.band(ax, x, middle := columns @ curve.coefficients, middle - reach, middle + reach)
        rug(ax, data[0])
        label_axes(ax, str(inputs[0]), title)
    return figure


def _surface(ax: Axes, curve: Curve, data: list[np.ndarray], title: str) -> None:
    """Over its first two variables, with any others at their medians."""
    from scipy.spatial import KDTree

    nodes = curve.call.arguments
    x, y = np.meshgrid(*(np.linspace(each.min(), each.max(), SIDE) for each in data[:2]))
    held = [np.full(x.size, np.median(each)) for each in data[2:]]
    values = curve.columns(dict(zip(nodes, [x.ravel(), y.ravel(), *held], strict=True))) @ curve.coefficients
    sides = np.ptp(points := np.column_stack(data[:2]), axis=0)
    distances, _ = KDTree(points / sides).query(np.c_[x.ravel(), y.ravel()] / sides)
    values = np.where(distances > TOO_FAR, np.nan, values).reshape(x.shape)
    limit = np.nanmax(np.abs(values)) or 1
    shown = ax.contourf(x, y, values, 12, cmap="RdBu_r", vmin=-limit, vmax=limit)
    _places(ax, points)
    ax.figure.colorbar(shown, ax=ax)
    rest = "".join(f", {node} = {each[0]:.3g}" for node, each in zip(nodes[2:], held, strict=True))
    label_axes(ax, str(nodes[0]), str(nodes[1]), title + rest)


def _places(ax: Axes, points: np.ndarray) -> None:
    points = np.unique(points, axis=0)
    points = points[:: len(points) // drawing.MOST_POINTS + 1]
    ax.scatter(points[:, 0], points[:, 1], 1.5, "black", alpha=0.4, linewidths=0)
