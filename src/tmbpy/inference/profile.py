"""Likelihood profiles, and the confidence intervals that they give."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from math import ceil, inf, nan, sqrt
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.constraint import Constraint
from tmbpy.inference.descent import Bounds
from tmbpy.inference.display import Displayed
from tmbpy.inference.fit import fit
from tmbpy.inference.progress import Progress
from tmbpy.inference.sdreport import finite_curvature
from tmbpy.inference.spectrum import convex_model
from tmbpy.inference.tasks import Failed, run_tasks
from tmbpy.inference.tracing import Node, Side, advance, trace
from tmbpy.objective import Objective
from tmbpy.objective.curvature import typical_size

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In the root of twice the rise: how far a profile goes at first (a 99% interval), and in what strides.
GOAL, STRIDE = 2.6, 0.25


class ProfileWarning(UserWarning):
    """A profile has found a lower objective than the fit did."""


def _root_for(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level}")
    return NormalDist().inv_cdf((1 + level) / 2)


class Profile(Displayed):
    """The least objective at each value of one parameter, or of a linear combination."""

    def __init__(self, obj: Objective, name: str, sides: Sequence[Side], stride: float) -> None:
        self.name = name
        self._obj, self._sides, self._stride = obj, list(sides), stride
        self._intervals: dict[float, tuple[float, float]] = {}
        centre, lowest = sides[0].nodes[0], min(self._nodes(), key=lambda node: node.value)
        self.estimate, self.objective = centre.position, centre.value
        if lowest.value < centre.value - 1e-3:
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
        import pandas as pd

        return pd.DataFrame(
            [(n.position, n.value) for n in self._nodes()], columns=["parameter", "objective"]
        )

    def confint(self, level: float = 0.95) -> tuple[float, float]:
        """The likelihood-ratio interval. A side that never rises enough ends at its bound, or at infinity."""
        if level not in self._intervals:
            root = _root_for(level)
            self._sides = [
                side
                if side.limit is not None
                else trace(self._obj, (side, root, self._stride, side.sign * inf))
                for side in self._sides
            ]
            self._intervals[level] = (
                self._crossing(self._sides[0], root),
                self._crossing(self._sides[1], root),
            )
        return self._intervals[level]

    def _crossing(self, side: Side, root: float) -> float:
        """Newton's method on the root, kept between the two nodes that enclose it."""
        beyond = next((k for k, node in enumerate(side.nodes) if side.root(node) >= root), None)
        if beyond is None:
            return nan if side.limit is None else side.limit
        evaluator, inside, outside = self._obj.new_evaluator(), side.nodes[beyond - 1], side.nodes[beyond]
        node, width = outside, abs(outside.position - inside.position)
        for _ in range(40):
            position = nan
            if node.slope * side.sign > 0:
                position = node.position + (root - side.root(node)) * side.root(node) / node.slope
                if abs(root - side.root(node)) < 1e-5:
                    return position
            if not (position - inside.position) * (outside.position - position) > 0:
                position = (inside.position + outside.position) / 2
            if abs(outside.position - inside.position) < 1e-9 * width or position == inside.position:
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

        ax = ax or _pyplot().subplots(figsize=(4.5, 3.2), layout="constrained")[1]
        ends = self.confint(level)
        positions, values, slopes = np.array([(n.position, n.value, n.slope) for n in self._nodes()]).T
        if positions.size > 1:
            grid = np.interp(
                np.linspace(0, positions.size - 1, 8 * positions.size), range(positions.size), positions
            )
            ax.plot(grid, CubicHermiteSpline(positions, values - self.objective, slopes)(grid))
        ax.axhline(_root_for(level) ** 2 / 2, color="grey", linestyle=":")
        ax.axvline(self.estimate, color="grey", linestyle="--")
        for end in filter(np.isfinite, ends):
            ax.axvline(end, color="grey", linestyle=":")
        ax.set_xlabel(self.name, parse_math=False)
        ax.set_ylabel("rise in objective")
        return ax

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        return Profiles([self])._display()


class Profiles(Displayed, Mapping[str, Profile]):
    """Several profiles, by label."""

    def __init__(self, profiles: Sequence[Profile], failures: Mapping[str, Failed] | None = None) -> None:
        self._profiles = {profile.name: profile for profile in profiles}
        #: The labels whose tasks failed, with the reasons.
        self.failures = dict(failures or {})

    def __getitem__(self, label: str) -> Profile:
        return self._profiles[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._profiles)

    def __len__(self) -> int:
        return len(self._profiles)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        import pandas as pd

        rows = [(profile.estimate, *profile.confint(level)) for profile in self.values()]
        return pd.DataFrame(rows, index=list(self), columns=["estimate", "lower", "upper"])

    def plot(self, level: float = 0.95) -> Figure:
        """All on one figure. Needs matplotlib."""
        columns = min(len(self), max(4, ceil(sqrt(len(self))))) or 1
        rows = ceil(len(self) / columns) or 1
        figure = _pyplot().figure(figsize=(3 * columns, 2.5 * rows), layout="constrained")
        for k, profile in enumerate(self.values()):
            profile.plot(level, figure.add_subplot(rows, columns, k + 1))
        return figure

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        failures = [f"The profile of {label} failed. {why}" for label, why in self.failures.items()]
        return ["Profile likelihood, with 95% limits", *failures], self.confint()


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install 'tmbpy[plot]'") from error
    return pyplot


def tmbprofile(
    obj: Objective,
    name_or_index: str | int | Sequence[str | int] | None = None,
    lincomb: Any = None,
    *,
    range: tuple[float, float] | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Any:
    """Profiles the objective about the last fit, within its bounds. An object without a fit is fitted first.

    Args:
        name_or_index: A label or position in `obj.par`, for a `Profile`. A list of them, the name of an
            array, or nothing at all gives `Profiles`. With `lincomb` it is only a title.
        lincomb: Weights of the fixed effects, as a vector or a dict by name or label.
        range: The values to cover, in place of a 99% interval.
        executor: Runs each side of each profile as a task.
    """
    targets, single = _targets(obj, name_or_index, lincomb)
    ends = (-inf, inf) if range is None else (float(range[0]), float(range[1]))
    if not ends[0] < ends[1]:
        raise ValueError(f"range must be (lower, upper), not {range}")
    jobs = [
        (side, GOAL if abs(end) == inf else inf, STRIDE, end)
        for sides in _first_sides(obj, list(targets.values()), progress)
        for side, end in zip(sides, ends, strict=True)
    ]
    with Progress("profile", "sides", len(jobs), progress) as bar:
        traced = iter(run_tasks(trace, obj, jobs, executor, bar))
    profiles, failures = [], {}
    for label, left, right in zip(targets, traced, traced, strict=True):
        if isinstance(left, Side) and isinstance(right, Side):
            profiles.append(Profile(obj, label, (left, right), STRIDE))
        else:
            failures[label] = next(side for side in (left, right) if isinstance(side, Failed))
    if failures and not profiles:
        raise next(iter(failures.values())).error
    return profiles[0] if single else Profiles(profiles, failures)


def tmbroot(
    obj: Objective, name_or_index: str | int | None = None, lincomb: Any = None, level: float = 0.95
) -> tuple[float, float]:
    """The interval of `tmbprofile(...).confint(level)` alone, from fewer fits."""
    targets, single = _targets(obj, name_or_index, lincomb)
    if not single:
        raise ValueError(f"tmbroot takes one parameter, such as {next(iter(targets), 'beta[0]')!r}")
    root = _root_for(level)
    (sides,) = _first_sides(obj, list(targets.values()), progress=True)
    traced = [trace(obj, (side, root, 1.1, side.sign * inf)) for side in sides]
    return Profile(obj, next(iter(targets)), traced, 1.1).confint(level)


def _targets(obj: Objective, chosen: Any, lincomb: Any) -> tuple[dict[str, np.ndarray], bool]:
    """The weights to profile, by label, and whether the user has asked for just one."""
    size, labels = obj.fixed.size, obj.fixed.labels
    if lincomb is not None:
        weights = obj.fixed.vector(lincomb, np.zeros(size), "lincomb")
        if not (weights.any() and np.isfinite(weights).all()):
            raise model_error(ValueError, "lincomb must be finite, and not all zero")
        terms = " ".join(f"{weights[k]:+g} {labels[k]}" for k in np.flatnonzero(weights))
        return {chosen if isinstance(chosen, str) else terms.lstrip("+"): weights}, True
    single = isinstance(chosen, str | int | np.integer)
    places: list[int] = []
    for item in [chosen] if single else labels if chosen is None else chosen:
        if isinstance(item, str):
            found = obj.fixed.places(item, "tmbprofile")
            if not (found >= 0).any():
                raise model_error(ValueError, f"{item} has no free entry to profile")
            places += np.unique(found[found >= 0]).tolist()
        elif -size <= item < size:
            places.append(item % size)
        else:
            raise model_error(IndexError, f"There is no parameter {item}: the {size} of obj.par count from 0")
    return {labels[k]: np.eye(1, size, k)[0] for k in places}, single and len(places) == 1


def _first_sides(obj: Objective, targets: Sequence[np.ndarray], progress: bool) -> list[tuple[Side, Side]]:
    """Both sides of each profile, holding just the estimate."""
    if obj.fitted is None:
        fit(obj, obj.theta(None), progress=progress)
    point = obj.defined_point(None)
    theta = point.theta
    model = convex_model(finite_curvature(obj, point, progress).hessian, theta, 1e-10)
    scales = model.diagonal() ** -0.5
    covariance = np.linalg.inv(model * np.outer(scales, scales)) * np.outer(scales, scales)
    pairs = []
    for weights in targets:
        constraint, variance = (
            Constraint(weights, Bounds(*obj.bounds), scales),
            weights @ covariance @ weights,
        )
        centre = Node(theta, float(weights @ theta), point.value, constraint.slope(obj.evaluator, point))
        scale = min(sqrt(variance), float(np.abs(weights) @ typical_size(theta)))
        side = Side(constraint, 1, scale, (centre,), model, covariance @ weights / variance, point.mode)
        pairs.append((replace(side, sign=-1), side))
    return pairs
