"""`one_step_predict`: the residual of each observation, given those before it."""

from __future__ import annotations

import warnings
from dataclasses import replace
from math import exp, inf, isclose, isfinite, log, nan, pi, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.checks.observations import INDICATORS, Observations, find_observations, open_up
from tmbpy.inference.checks.predictive import Mass, Range, integrate, sum_counts
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import listed, unknown_name

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("oneStepGaussianOffMode", "oneStepGaussian", "fullGaussian", "oneStepGeneric", "cdf")
#: fullGaussian holds a dense covariance of the observations.
MOST_JOINT_OBSERVATIONS = 10_000
#: A singular Hessian may factorise by rounding. A variance is then inflated by more than this.
UNDETERMINED = 1e12
UNDETERMINED_ADVICE = (
    "If earlier data leave a random effect undetermined, name the first ones in conditional="
)

Row = dict[str, float]


class ResidualWarning(UserWarning):
    """Some residuals are NaN."""


def one_step_predict(
    obj: Objective,
    observation_name: str | None = None,
    data_term_indicator: str | None = None,
    method: str | None = None,
    subset: Any = None,
    conditional: Any = None,
    discrete: bool | None = None,
    discrete_support: Any = None,
    range: tuple[float, float] | None = None,
    seed: Any = 123,
    *,
    par: Any = None,
    progress: bool = True,
) -> pd.DataFrame:
    """One-step-ahead residuals, which are independent standard normals if the model is right.

    A Python model needs none of the arguments: its densities say what the observations are, and of what kind.

    Args:
        observation_name: The data to predict.
        data_term_indicator: The name in a template's `DATA_VECTOR_INDICATOR`.
        method: One of `METHODS`. By default "oneStepGaussianOffMode", but "oneStepGeneric" for data that are
            known not to be normal once the random effects are integrated out.
        subset: The observations to predict, in order: positions from 0 (column-major), or a mask.
        conditional: Those to take as known from the start. Any others are left out.
        discrete: Whether the observations are counts.
        discrete_support: The values that have mass. By default the whole numbers in `range`.
        range: The ends of the support. With `discrete_support` and not `discrete`, the distribution is mixed.
        seed: Randomises the residuals of discrete data, as for `numpy.random.default_rng`.
        par: The fixed effects. By default the last fit, or else the best point seen.
    """
    import pandas as pd

    require_objective(obj, "one_step_predict")
    if method not in (None, *METHODS):
        raise unknown_name(method, METHODS, "method", "a method")
    found = find_observations(obj, par, observation_name, data_term_indicator, subset, conditional)
    atoms = None if discrete_support is None else np.unique(np.asarray(discrete_support, float))
    values = found.values.ravel("F")[found.order]
    is_unsaid = discrete is None and atoms is None and found.indicator_name != INDICATORS
    if is_unsaid and values.size and (values == np.round(values)).all():
        raise ValueError(
            "The observations are all whole numbers. Say whether they are counts, with discrete="
        )
    found = _described(found, discrete, atoms, range)
    has_mass = found.is_discrete.any() or found.has_atom.any() or atoms is not None
    method = method or METHODS[0 if found.is_normal and not has_mass else 3]
    if has_mass and "Gaussian" in method:
        raise ValueError(f'{method} is for continuous data; use "oneStepGeneric" or "cdf"')
    present = np.isfinite(found.values).sum()
    if not found.indicator_name and (method != "fullGaussian" or found.order.size < present):
        raise ValueError(f"{method} needs data_term_indicator, unless it is fullGaussian on all observations")
    if method == "cdf" and found.indicator_name != INDICATORS and obj.problem.program.arguments is not None:
        raise ValueError("With an indicator of its own, a Python model has no distribution functions for cdf")

    if method == "fullGaussian":
        table = pd.DataFrame(_full_gaussian(found))
    else:
        predictor, rows = _Predictor(found, method == "cdf", atoms), []
        predict = {"cdf": predictor.cdf, "oneStepGeneric": predictor.generic}.get(method)
        predict = predict or (predictor.gaussian if method == "oneStepGaussian" else predictor.off_mode)
        with Progress("one_step_predict", "observations", found.order.size, progress) as bar:
            for _ in found.order:
                rows.append(predict() if predictor.advance() else {})
                bar.tick()
        table = pd.DataFrame(rows if any(rows) else {"residual": [nan] * len(rows)})
    if "below" in table:
        _add_quantile_residuals(table, np.random.default_rng(seed))
    table.insert(0, "observation", values)
    table.index = pd.Index(found.labels)
    if failed := table.index[table["residual"].isna()].tolist():
        message = f"{listed(failed)} could not be predicted. {UNDETERMINED_ADVICE}"
        if found.indicator_name != INDICATORS:
            message += f". The indicator {found.indicator_name} must also multiply each one's term"
        warnings.warn(message, ResidualWarning, stacklevel=2)
    return table


def _described(
    found: Observations, discrete: bool | None, atoms: np.ndarray | None, ends: Any
) -> Observations:
    """With what the caller says of the distribution."""
    if not (count := found.order.size):
        raise ValueError("There are no observations to predict")
    if discrete is None and atoms is not None and ends is None:
        discrete = not found.has_atom.any()
    if discrete is not None:
        found = replace(found, is_discrete=np.full(count, discrete))
    values = found.values.ravel("F")[found.order]
    if ends is None and discrete and np.isinf(found.ranges).all() and values.min() >= 0:
        ends = (0, inf)
    if ends is not None:
        found = replace(found, ranges=np.tile(np.asarray(ends, float), (count, 1)))
    lower, upper = found.ranges.T
    is_atom = np.isin(values, [] if atoms is None else atoms)
    is_count = (np.abs(values - np.round(values)) < 1e-9) & (atoms is None)
    is_possible = is_atom | ((lower <= values) & (values <= upper) & (is_count | ~found.is_discrete))
    for k in np.flatnonzero(~is_possible):
        raise model_error(ValueError, f"{found.labels[k]} is {values[k]}, which is outside the support")
    return found


def _add_quantile_residuals(table: pd.DataFrame, generator: np.random.Generator) -> None:
    """From the log masses below, at and above each observation. The nearer tail keeps its precision."""
    from scipy.special import ndtri_exp

    below, at, above = (table.pop(name).to_numpy() for name in ("below", "at", "above"))
    share = generator.uniform(size=len(table))
    with np.errstate(invalid="ignore"):
        total = np.logaddexp(np.logaddexp(below, at), above)
        lower = np.logaddexp(below, at + np.log1p(-share)) - total
        upper = np.logaddexp(above, at + np.log(share)) - total
        table["Fx"], table["px"] = np.exp(np.logaddexp(below, at) - total), np.exp(at - total)
    table["residual"] = np.where(lower < upper, ndtri_exp(lower), -ndtri_exp(upper))


def _is_determined(evaluator: Evaluator, point: Point) -> bool:
    return not point.failure and evaluator.inflations(point).max(initial=0) < UNDETERMINED


def _full_gaussian(found: Observations) -> dict[str, np.ndarray]:
    from scipy.linalg import cholesky, solve_triangular

    if (count := found.order.size) > MOST_JOINT_OBSERVATIONS:
        raise ValueError(f"fullGaussian takes at most {MOST_JOINT_OBSERVATIONS} observations, not {count}")
    keep = np.zeros(found.values.size)
    keep[found.order] = keep[found.conditional] = 1
    opened = open_up(found, keep.reshape(_indicator_shape(found, 1), order="F"), found.order, is_random=True)
    if not _is_determined(opened.evaluator, point := opened.point(None)):
        raise model_error(
            ValueError, f"fullGaussian finds no joint normal distribution. {UNDETERMINED_ADVICE}"
        )
    workspace, places = (
        opened.evaluator.at(point),
        opened.effects.blocks[found.values_name].positions[found.order],
    )
    covariance = np.empty((count, count), order="F")
    for k, place in enumerate(places):
        covariance[:, k] = workspace.solve(np.arange(point.mode.size) == place)[places]
    factor, values = cholesky(covariance, lower=True, overwrite_a=True), found.values.ravel("F")[found.order]
    residuals, sd = solve_triangular(factor, values - point.mode[places], lower=True), factor.diagonal()
    return {"mean": values - sd * residuals, "sd": sd, "residual": residuals}


def _indicator_shape(found: Observations, kinds: int) -> tuple[int, ...]:
    is_own = found.problem.program.arguments is not None and kinds == 1
    return found.values.shape if is_own else (kinds * found.values.size,)


class _Predictor:
    """Goes through the observations. A density is the ratio of two Laplace approximations."""

    def __init__(self, found: Observations, has_tails: bool, atoms: np.ndarray | None) -> None:
        self._found, self._atoms = found, atoms
        indicators = np.zeros((3 if has_tails else 1, found.values.size))
        indicators[0] = 1
        shape = _indicator_shape(found, len(indicators))
        opened = open_up(found, indicators.ravel().reshape(shape, order="F"), found.order)
        self._evaluator, self._theta = opened.new_evaluator(), opened.par
        self._mode = self._first_mode = opened.start[opened.recordings.random]
        self._places = opened.fixed.blocks[found.values_name].positions[found.order]
        self._switches = opened.fixed.blocks[str(found.indicator_name)].positions.reshape(indicators.shape)
        self._theta[self._switches] = 0
        self._theta[self._switches[0, found.conditional]] = 1
        self._number, self._point = -1, self._evaluate(self._theta)
        self._observed, self._is_proper = self._theta[self._places], False

    def advance(self) -> bool:
        """Takes in the next observation, and tells whether those before it give it a distribution."""
        self._number += 1
        self._is_proper = self._is_proper or _is_determined(self._evaluator, self._point)
        self._place, self._switch = (
            self._places[self._number],
            self._switches[:, self._found.order[self._number]],
        )
        self._y, self._theta[self._switch[0]] = self._theta[self._place], 1
        self._before, self._point = self._point.value, self._evaluate(self._theta)
        if self._found.indicator_name != INDICATORS and self._ignores_switch():
            return False
        return self._is_proper and isfinite(self._before) and not self._point.failure

    def _ignores_switch(self) -> bool:
        """A density of 1 leaves the objective as it was too, but not at other values."""
        if not isclose(self._point.value, self._before, rel_tol=1e-12):
            return False
        theta = self._theta.copy()
        theta[self._place] += 1
        with_term = self._evaluate(theta).value
        theta[self._switch[0]] = 0
        return isfinite(with_term) and isclose(with_term, self._evaluate(theta).value, rel_tol=1e-12)

    def _evaluate(self, theta: np.ndarray) -> Point:
        for start in (self._mode, self._first_mode):
            if not (point := self._evaluator.evaluate(theta.copy(), start)).failure:
                self._mode = point.mode
                break
        return point

    def _at(self, y: float) -> Point:
        theta = self._theta.copy()
        theta[self._place] = y
        return self._point if y == self._y else self._evaluate(theta)

    def _slope(self, point: Point) -> float:
        return float(self._evaluator.gradient(point)[self._place])

    def _log_density(self, y: float) -> float:
        value = self._at(y).value
        return -value if isfinite(value) else -inf

    def off_mode(self) -> Row:
        """A normal has nll = r²/2 + log(sd √2π) and slope r / sd, so r² + log r² is known."""
        from scipy.special import wrightomega

        nll, slope = self._point.value - self._before, self._slope(self._point)
        excess = nll - log(2 * pi) / 2
        square = float(wrightomega(2 * excess + 2 * log(abs(slope)))) if slope else 0.0
        residual, sd = np.sign(slope) * sqrt(square), exp(min(excess - square / 2, 700))
        return {"nll": nll, "mean": self._y - residual * sd, "sd": sd, "residual": residual}

    def gaussian(self) -> Row:
        """The normal with the density's own mode, and its curvature there."""
        point, sd = self._point, self.off_mode()["sd"]
        sd = sd if isfinite(sd) else abs(self._y) or 1.0
        for _ in range(100):
            y, slope, gap = point.theta[self._place], self._slope(point), 1e-4 * sd
            curvature = (self._slope(self._at(y + gap)) - self._slope(self._at(y - gap))) / (2 * gap)
            if point.failure or not isfinite(slope):
                break
            if not isfinite(curvature):
                sd /= 10
                continue
            guess, sd = sd, 1 / sqrt(curvature) if curvature > 0 else 2 * sd
            step = -slope * sd**2
            if curvature > 0 and abs(step) < 1e-6 * sd and guess < 10 * sd:
                return {"mean": y + step, "sd": sd, "residual": (self._y - y - step) / sd}
            while not (moved := self._at(y + step)).value <= point.value + 1e-9 and y + step != y:
                step /= 2
            point = moved
        return {"mean": nan, "sd": nan, "residual": nan}

    def generic(self) -> Row:
        found, k, y = self._found, self._number, self._y
        (lower, upper), below, at, above = found.ranges[k], Mass(), Mass(), Mass()
        atoms = self._atoms if self._atoms is not None else [lower] * int(found.has_atom[k])
        for atom in atoms:
            (below if atom < y else above if atom > y else at).add(self._log_density(atom), atom)
        if not found.is_discrete[k]:
            support = Range(lower, upper)
            inside = support.to_line(self._observed[(lower < self._observed) & (self._observed < upper)])
            start = support.to_line(y) if lower < y < upper else np.median(inside) if inside.size else 0.0
            scale = float(np.std(inside)) if inside.size > 1 else 0.0
            for sign, tail in ((-1, above if y <= lower else below), (1, below if y >= upper else above)):
                part = integrate(self._log_density, support, start, sign * (scale or abs(start) or 1.0))
                tail.add(part.log, part.mean)
        elif self._atoms is None:
            at.add(self._log_density(y), y)
            below = sum_counts(self._log_density, y, lower)
            above = sum_counts(self._log_density, y, upper)
        whole = Mass()
        for part in (below, at, above):
            whole.add(part.log, part.mean)
        row = {"nll": self._point.value + whole.log, "mean": whole.mean}
        return row | {"below": below.log, "at": at.log, "above": above.log}

    def cdf(self) -> Row:
        tails = []
        for switch in self._switch[1:]:
            theta = self._theta.copy()
            theta[self._switch[0]], theta[switch] = 0, 1
            tails.append(-self._evaluate(theta).value)
        (lower, upper), at = tails, -inf
        if lower == upper and self._number == 0 and abs(lower + self._before) < 1e-9 * (1 + abs(lower)):
            raise model_error(
                ValueError, "cdf needs a template that uses its indicator's cdf_lower and cdf_upper"
            )
        if self._found.is_discrete[self._number] or (self._atoms is not None and self._y in self._atoms):
            # The lower tail includes the observation.
            at = min(-self._point.value, lower)
            lower += log(1 - exp(at - lower)) if exp(at - lower) < 1 else -inf
        row = {"nll": self._point.value - self._before}
        return row | {"below": nan if np.isnan(tails).any() else lower, "at": at, "above": upper}
