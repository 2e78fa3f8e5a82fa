"""What figures share. They need matplotlib, and never take a $ in users' text for mathematics."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Of one panel, in inches: a column of a journal.
PANEL = (3.5, 2.8)
#: Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "0.45"
MOST_POINTS, MOST_TICKS = 5000, 40


def pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install 'tmbpy[plot]'") from error
    return pyplot


def panels(count: int, most_columns: int = 3, height: float = PANEL[1]) -> tuple[Figure, list[Axes]]:
    columns = ceil(count / (rows := ceil(count / most_columns)))
    figure = pyplot().figure(figsize=(PANEL[0] * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def one_panel(ax: Axes | None) -> Axes:
    if ax is None:
        figure, (ax,) = panels(1)
        figure.set_size_inches(4.5, 3.2)
    return ax


def label_axes(ax: Axes, x: str, y: str, title: str = "") -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    if title:
        ax.set_title(title, parse_math=False, fontsize="medium")


def label_ticks(axis: Any, labels: list[str]) -> None:
    """At 0, 1 and so on. Of many, only some are shown."""
    places = np.arange(0, len(labels), ceil(len(labels) / MOST_TICKS))
    shown = [labels[k] for k in places]
    style: dict[str, Any] = {"fontsize": "x-small"} if len(shown) > 15 else {}
    if axis.axis_name == "x" and len(shown) * max(map(len, shown)) > 40:
        style |= {"rotation": 45 if len(shown) < 20 else 90, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(places, shown, parse_math=False, **style)


def legend(ax: Axes, handles: list[Any], names: list[str], title: str) -> None:
    """Beside the axes, where it hides nothing."""
    style: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1, 1),
        "handlelength": 1.2,
        "borderaxespad": 0,
    }
    box = ax.legend(handles, ["."] * len(names), title=title, frameon=False, fontsize="small", **style)
    for text, name in zip([box.get_title(), *box.get_texts()], [title, *names], strict=True):
        text.set(text=name, parse_math=False)  # matplotlib would leave out a label that begins with _


def scatter(ax: Axes, x: Any, y: Any, colour: str = GREY) -> None:
    """The more points, the smaller and fainter. Many become an image, which keeps a PDF small."""
    size, alpha = (
        np.interp(np.log10(max(len(x), 1)), [1.5, 4], [14, 3]),
        np.clip(7 / np.sqrt(len(x) + 1), 0.1, 0.6),
    )
    ax.scatter(x, y, size, colour, alpha=alpha, linewidths=0, rasterized=len(x) > MOST_POINTS, zorder=1)


def band(ax: Axes, x: Any, estimate: Any, lower: Any, upper: Any, colour: str = COLOURS[0]) -> Any:
    """Gives the line."""
    ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0, zorder=2)
    return ax.plot(x, estimate, color=colour, zorder=3)[0]


def normal_quantiles(ax: Axes, residuals: np.ndarray) -> None:
    """With the band within which each order statistic of standard normals lies 95% of the time."""
    from scipy.special import betaincinv, ndtri

    ordered = np.sort(residuals[np.isfinite(residuals)])
    ranks = np.arange(1, (count := ordered.size) + 1)
    # The middle of a large sample is a solid line, so its tails and a part of the rest serve.
    ranks = ranks[(np.minimum(ranks, count - ranks) < 500) | (ranks % ceil(count / 1000 or 1) == 0)]
    lower, middle, upper = (ndtri(betaincinv(ranks, count + 1 - ranks, p)) for p in (0.025, 0.5, 0.975))
    band(ax, middle, middle, lower, upper, GREY).set_linewidth(0.8)
    ax.scatter(middle, ordered[ranks - 1], 7, COLOURS[0], linewidths=0, zorder=4)
    label_axes(ax, "Standard normal quantile", "Residual")


def residuals_along(ax: Axes, x: np.ndarray, residuals: np.ndarray, name: str) -> None:
    """With their quartiles in classes of x, which should follow the dotted ones of the standard normal."""
    from scipy.special import ndtri

    is_known, shares = np.isfinite(residuals), [0.25, 0.5, 0.75]
    x, residuals = x[is_known], residuals[is_known]
    scatter(ax, x, residuals)
    for level in ndtri(shares):
        ax.axhline(level, color="black", linestyle=":", linewidth=0.8)
    if (count := min(x.size // 25, 12)) > 2:
        edges = np.quantile(x, np.arange(1, count) / count)
        codes = np.searchsorted(edges, x)
        classes = [codes == k for k in np.unique(codes)]
        quartiles = [np.quantile(residuals[each], shares) for each in classes]
        ax.plot([np.median(x[each]) for each in classes], quartiles, ".-", color=COLOURS[1], linewidth=1)
    label_axes(ax, name, "Residual")
