"""Traced profiles, with the intervals and figures that they give."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf, nan, sqrt
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from tmbpy.figures.drawing import COLOURS, label_axes, one_panel, panels
from tmbpy.inference.display import Displayed, pd
from tmbpy.inference.fitting.tolerances import SLIGHT
from tmbpy.inference.options import require_level
from tmbpy.inference.profiles.tracing import Node, Side, advance, trace
from tmbpy.inference.tasks import Failed
from tmbpy.objective import Objective

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLOTTED = 9  # points from one node to the next, which look like a curve
ROOT_ERROR = 1e-5  # one more of Newton's steps from here leaves none to speak of
MOST_STEPS, NARROWEST = 40, 1e-9  # at a jump, bisection ends when this share of the bracket is left


class ProfileWarning(UserWarning):
    """A profile has found a lower objective than the fit did."""


def root_for(level: float) -> float:
    require_level(level)
    return NormalDist().inv_cdf((1 + level) / 2)


class Profile(Displayed):
    """The least objective at each value of one parameter, linear combination or reported value."""

    def __init__(self, obj: Objective, name: str, sides: Sequence[Side], stride: float) -> None:
        self.name = name
        self._obj, self._sides, self._stride = obj, list(sides), stride
        self._intervals: dict[float, tuple[float, float]] = {}
        centre, lowest = sides[0].nodes[0], min(self._nodes(), key=lambda node: node.value)
        self.estimate, self.objective = centre.position, centre.value
        if lowest.value < centre.value - SLIGHT:
            warnings.warn(
                f"The objective is {centre.value - lowest.value:.3g} lower at {name} = {lowest.position:.6g} "
                "than at the fit, so the fit is not the maximum of the likelihood. Try multistart.",
                ProfileWarning,
                stacklevel=4,
            )

    def _nodes(self) -> list[Node]:
        return [*self._sides[0].nodes[:0:-1], *self._sides[1].nodes]

    @property
    def table(self) -> pd.DataFrame:
        """The `parameter`'s values in ascending order, with the least `objective` at each."""
        rows = [(node.position, node.value) for node in self._nodes()]
        return pd.DataFrame(rows, columns=["parameter", "objective"])

    def confint(self, level: float = 0.95) -> tuple[float, float]:
        """The likelihood-ratio interval. A side that never rises enough ends at its bound, or at infinity."""
        if level not in self._intervals:
            root = root_for(level)
            for k, side in enumerate(self._sides):
                if side.limit is None:
                    self._sides[k] = trace(self._obj, side, root, self._stride, side.sign * inf)
            lower, upper = (self._crossing(side, root) for side in self._sides)
            self._intervals[level] = lower, upper
        return self._intervals[level]

    def _crossing(self, side: Side, root: float) -> float:
        """Newton's method on the root, kept between the two nodes that enclose it."""
        beyond = next((k for k, node in enumerate(side.nodes) if side.root(node) >= root), None)
        if beyond is None:
            return nan if side.limit is None else side.limit
        evaluator, inside, outside = self._obj.new_evaluator(), side.nodes[beyond - 1], side.nodes[beyond]
        node, width = outside, abs(outside.position - inside.position)
        for _ in range(MOST_STEPS):
            position = nan
            if node.slope * side.sign > 0:
                position = node.position + (root - side.root(node)) * side.root(node) / node.slope
                if abs(root - side.root(node)) < ROOT_ERROR:
                    return position
            if not (position - inside.position) * (outside.position - position) > 0:
                position = (inside.position + outside.position) / 2
            if abs(outside.position - inside.position) < NARROWEST * width or position == inside.position:
                break
            tangent = (outside.theta - inside.theta) / (outside.position - inside.position)
            between = replace(side, nodes=(side.nodes[0], inside), tangent=tangent)
            if (refined := advance(evaluator, between, position)) is None:
                return nan
            side, node = refined, refined.nodes[-1]
            inside, outside = (node, outside) if side.root(node) < root else (inside, node)
        return position

    def plot(self, level: float = 0.95, ax: Axes | None = None) -> Axes:
        """The rise of the objective, with the interval. Needs matplotlib."""
        from scipy.interpolate import CubicHermiteSpline

        ax, ends = one_panel(ax), self.confint(level)
        positions, values, slopes = np.array([(n.position, n.value, n.slope) for n in self._nodes()]).T
        if positions.size > 1:
            grid = np.unique(np.linspace(positions[:-1], positions[1:], PLOTTED))
            ax.plot(grid, CubicHermiteSpline(positions, values - self.objective, slopes)(grid), COLOURS[0])
        ax.axhline(root_for(level) ** 2 / 2, color="grey", linestyle=":")
        ax.axvline(self.estimate, color="grey", linestyle="--")
        for end in filter(np.isfinite, ends):
            ax.axvline(end, color="grey", linestyle=":")
        label_axes(ax, self.name, "Rise in objective")
        return ax

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        return Profiles([self])._display()


class Profiles(Displayed, dict[str, Profile]):
    """Several profiles, by label."""

    def __init__(self, profiles: Sequence[Profile] = ()) -> None:
        super().__init__((profile.name, profile) for profile in profiles)
        #: The labels whose tasks failed, with the reasons.
        self.failures: dict[str, Failed] = {}

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        rows = [(profile.estimate, *profile.confint(level)) for profile in self.values()]
        return pd.DataFrame(rows, index=list(self), columns=["estimate", "lower", "upper"])

    def plot(self, level: float = 0.95) -> Figure:
        """All on one figure. Needs matplotlib."""
        figure, axes = panels(len(self) or 1, max(4, ceil(sqrt(len(self)))))
        for profile, ax in zip(self.values(), axes, strict=False):
            profile.plot(level, ax)
        return figure

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        failures = [f"The profile of {label} failed. {why}" for label, why in self.failures.items()]
        return ["Profile likelihood, with 95% limits", *failures], self.confint()
