"""Figures of smooths, and maps of fields."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.figures import drawing
from tmbpy.figures.drawing import GREY, label_axes
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.figures.effects import MOST_PANELS, POINTS, rug
from tmbpy.regression.formula import smooths
from tmbpy.regression.formula.values import as_factor, label, numbers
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
#: Of a map, as a share of the extent of the data.
MARGIN = 0.04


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


def plot_field(fit: Any, time: Any = None) -> Figure:
    """A map of what each field adds to its predictor, with the places of the data. Needs matplotlib.

    Args:
        time: One or several of a field's times, each of which has a panel. By default up to twelve.
    """
    slots = [(k, term, own) for k, (term, _, own) in enumerate(fit.design.rows.slots) if term.is_spatial]
    if not slots:
        raise model_error(ValueError, "This fit has no field(). plot_ranef draws other random effects.")
    chosen, effects = [_slices(term, time) for _, term, _ in slots], fit._coordinates.effects()
    figure, axes = drawing.panels(sum(map(len, chosen)), 4 if sum(map(len, chosen)) > 6 else 3)
    for (k, term, own), slices in zip(slots, chosen, strict=True):
        nodes, mesh = [each for (each,) in term.bar.inside.fixed[:2]], term.mesh
        frame = evaluated(fit.design, nodes, columns_of(fit.design), fit.nobs)
        places, values = (
            np.column_stack([numbers(frame[each]) for each in nodes]),
            effects[own].reshape(-1, len(mesh)),
        )
        # The margin of a mesh is there only to keep its edge from the data.
        lower, upper = np.array([places.min(axis=0), places.max(axis=0)]) + np.outer(
            [-1, 1], MARGIN * np.ptp(places, axis=0).max()
        )
        limit = (
            np.abs(values[slices][:, np.unique(fit.design.rows.placements[k].cells % len(mesh))]).max() or 1
        )
        style: dict[str, Any] = {
            "cmap": "RdBu_r",
            "vmin": -limit,
            "vmax": limit,
            "shading": "gouraud",
            "rasterized": True,
        }
        used, axes = axes[: len(slices)], axes[len(slices) :]
        east, north = mesh.vertices.T
        for ax, j in zip(used, slices, strict=True):
            shown = ax.tripcolor(
                east, north, values[j], triangles=mesh.triangles, mask=mesh.range_fractions < 1, **style
            )
            _places(ax, places[fit.design.rows.placements[k].cells[:, 0] // len(mesh) == j])
            ax.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]), aspect="equal", facecolor="0.85")
            ax.locator_params(nbins=4)
            title = term.labels()[j * len(mesh)] if len(values) > 1 else term.group
            label_axes(ax, str(nodes[0]), str(nodes[1]), title)
        figure.colorbar(shown, ax=used, shrink=0.8).set_label(
            term.group * (len(values) > 1), parse_math=False
        )
    return figure


def _slices(term: Any, time: Any) -> list[int]:
    """The positions of the times that are wanted."""
    count = len(term.slices)
    if time is None or count == 1:
        return np.linspace(0, count - 1, min(count, MOST_PANELS)).round().astype(int).tolist()
    variable = str(dict(term.bar.arguments)["time"])
    known = [each.removeprefix(variable) for each in term.labels()[:: len(term.mesh)]]
    wanted = [label(each) for each in np.atleast_1d(time).tolist()]
    for each in (each for each in wanted if each not in known):
        raise unknown_name(each, known, "time", f"a time of {term.group}")
    return [known.index(each) for each in wanted]


def _places(ax: Axes, points: np.ndarray) -> None:
    points = np.unique(points, axis=0)
    points = points[:: len(points) // drawing.MOST_POINTS + 1]
    ax.scatter(points[:, 0], points[:, 1], 1.5, "black", alpha=0.4, linewidths=0)
