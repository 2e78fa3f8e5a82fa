"""The objective as a density for a sampler: without bounds, and near to a standard normal."""

from __future__ import annotations

from dataclasses import replace
from math import inf, isfinite
from typing import Any

import numpy as np

from tmbpy.errors import ModelError, model_error
from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.objective import Objective
from tmbpy.objective.evaluator import Point


class Unbounding:
    """x = lower + exp(v), upper − exp(v), or a logistic curve between the two."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray) -> None:
        has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
        self.lower, self.upper, self.is_needed = lower, upper, (has_lower | has_upper).any()
        self._one, self._two = np.flatnonzero(has_lower ^ has_upper), np.flatnonzero(has_lower & has_upper)
        self._edge = np.where(has_lower, lower, upper)[self._one]
        self._sign = np.where(has_lower, 1.0, -1.0)[self._one]
        self._width = upper[self._two] - lower[self._two]

    def inverse(self, x: np.ndarray) -> np.ndarray:
        v, two = x.copy(), self._two
        v[self._one] = np.log(self._sign * (x[self._one] - self._edge))
        v[two] = np.log((x[two] - self.lower[two]) / (self.upper[two] - x[two]))
        return v

    def __call__(self, v: np.ndarray) -> tuple[np.ndarray, Any, float, Any]:
        """x, dx/dv, the log of the Jacobian, and its gradient."""
        if not self.is_needed:
            return v, 1.0, 0.0, 0.0
        one, two = self._one, self._two
        x, slopes, pull = v.copy(), np.ones(v.size), np.zeros(v.size)
        slopes[one], pull[one] = self._sign * np.exp(np.minimum(v[one], 700)), 1
        x[one] = self._edge + slopes[one]
        log_share, log_rest = -np.logaddexp(0, -v[two]), -np.logaddexp(0, v[two])
        share, rest = np.exp(log_share), np.exp(log_rest)
        x[two] = np.where(
            share < 0.5, self.lower[two] + self._width * share, self.upper[two] - self._width * rest
        )
        slopes[two], pull[two] = self._width * share * rest, rest - share
        return x, slopes, v[one].sum() + (log_share + log_rest).sum(), pull


class Posterior:
    """The sampler's z gives v = centre + spread z, and v gives the parameters that are sampled."""

    def __init__(self, original: Objective, laplace: bool, lower: Any, upper: Any, threads: int) -> None:
        settings = replace(original.problem.settings, threads=original.problem.settings.threads or threads)
        self.obj = obj = Objective(replace(original.problem, profile=(), settings=settings))
        self.laplace = laplace and obj.effects.size > 0
        fixed, random = obj.recordings.fixed, obj.recordings.random
        self.sampled = fixed if self.laplace else np.arange(obj.layout.size)
        if not self.sampled.size:
            raise ValueError("There are no parameters to sample")
        lower, upper = self._read(lower, -inf, "lower"), self._read(upper, inf, "upper")
        for k in np.flatnonzero(~(lower < upper)):
            label = obj.layout.labels[self.sampled[k]]
            raise model_error(ValueError, f"No interval of {label} lies between {lower[k]} and {upper[k]}")
        self.unbounding = Unbounding(lower, upper)

        # The spread is a dense column for each fixed effect, and a diagonal.
        self.start = obj.start
        columns, diagonal = np.zeros((obj.layout.size, 0)), np.ones(obj.layout.size)
        if original.fitted:
            self.start = original.recordings.join(original.fitted.theta, original.fitted.mode)
            point = obj.evaluator.evaluate(self.start[fixed], self.start[random])
            curvature = obj.curvature(point)
            is_finite = np.isfinite(curvature.hessian).all()
            if is_finite and (spectrum := Spectrum(curvature.hessian, point.theta)).is_positive:
                columns = np.zeros((obj.layout.size, fixed.size))
                columns[fixed], columns[random] = spectrum.root, curvature.mode_slopes @ spectrum.root
                diagonal[fixed] = 0
                if random.size:
                    diagonal[random] = np.sqrt(obj.evaluator.at(point).mode_variances())
        columns, diagonal, x = columns[self.sampled], diagonal[self.sampled], self.start[self.sampled]
        self._leading = np.searchsorted(self.sampled, fixed[: columns.shape[1]])

        deviations = np.hypot(np.linalg.norm(columns, axis=1), diagonal)
        margin = np.minimum(deviations / 2, (upper - lower) / 4)
        is_inside = (lower < x) & (x < upper) & (original.fitted is None)
        self._centre = self.unbounding.inverse(
            np.where(is_inside, x, np.clip(x, lower + margin, upper - margin))
        )
        # Near a bound, one unit of v is step enough.
        slopes = self.unbounding(self._centre)[1] * np.ones(x.size)
        is_bounded = np.isfinite(lower) | np.isfinite(upper)
        slopes = np.copysign(np.maximum(np.abs(slopes), is_bounded * deviations), slopes)
        self._columns, self._diagonal = columns / slopes[:, None], diagonal / slopes

    def _read(self, given: Any, default: float, what: str) -> np.ndarray:
        """A number or a vector like `obj.par` bounds the fixed effects. Names may include random effects."""
        obj = self.obj
        limits = np.full(obj.layout.size, default)
        if given is None or np.isscalar(given):
            limits[obj.recordings.fixed] = default if given is None else given
        elif self.laplace or (not hasattr(given, "keys") and np.size(given) == obj.fixed.size):
            limits[obj.recordings.fixed] = obj.fixed.vector(given, limits[obj.recordings.fixed], what)
        else:
            limits = obj.layout.vector(given, limits, what)
        return limits[self.sampled]

    def unbounded(self, z: np.ndarray) -> np.ndarray:
        return self._centre + self._columns @ z[self._leading] + self._diagonal * z

    def pull_back(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient by v, as one by z."""
        result = self._diagonal * gradient
        result[self._leading] += gradient @ self._columns
        return result


class Chain:
    """Evaluates a posterior for one thread."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self._evaluator = posterior, posterior.obj.new_evaluator()
        self._first_mode = self._mode = posterior.start[posterior.obj.recordings.random]
        self._draws = 0

    def log_density(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        posterior = self._posterior
        x, slopes, log_jacobian, pull = posterior.unbounding(posterior.unbounded(z))
        try:
            if posterior.laplace:
                point = self._solve(x)
                value, gradient = point.value, self._evaluator.gradient(point)
            else:
                value, gradient = self._evaluator.joint(x)
        except ModelError:  # raised by a branch that the model takes only here
            return -inf, np.zeros(z.size)
        if not isfinite(value):
            return -inf, np.zeros(z.size)
        with np.errstate(all="ignore"):
            return float(log_jacobian - value), posterior.pull_back(pull - slopes * gradient)

    def parameters(self, z: np.ndarray) -> np.ndarray:
        """All of them. Random effects that are integrated out come from their normal approximation."""
        posterior = self._posterior
        x = posterior.unbounding(posterior.unbounded(z))[0]
        if not posterior.laplace:
            return x
        point = self._solve(x)
        # nutpie hands the same seed to every chain of every run. The bits of the draw tell them apart.
        self._draws += 1
        z = np.random.default_rng([self._draws, *z.view(np.uint64)]).normal(size=point.mode.size)
        noise = np.nan if point.failure else self._evaluator.at(point).solve_root(z)
        return posterior.obj.recordings.join(x, point.mode + noise)

    def _solve(self, theta: np.ndarray) -> Point:
        for start in (self._mode, self._first_mode):
            if not (point := self._evaluator.evaluate(theta, start)).failure:
                self._mode = point.mode
                break
        return point
