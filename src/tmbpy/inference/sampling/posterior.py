"""The objective as a density for a sampler: without bounds, and near to a standard normal."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf, isfinite
from typing import Any

import numpy as np

from tmbpy.errors import ModelError, model_error
from tmbpy.inference.fitting.search import Search
from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.inference.fitting.tolerances import LARGEST_LOG, SLIGHT, rounding
from tmbpy.objective import Objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import Curvature, typical_size
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import Layout
from tmbpy.objective.recording import Recordings

#: The search for the peak holds a dense Hessian. With more fixed effects it might cost more than the chains.
MOST_DENSE, MOST_ITERATIONS = 200, 300
INSIDE = 0.5  # a bound is at infinity in v, so chains start this share of a deviation from it, or of the room

Priors = Mapping[str, tuple[Any, Any]] | None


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
        slopes[one], pull[one] = self._sign * np.exp(np.minimum(v[one], LARGEST_LOG)), 1
        x[one] = self._edge + slopes[one]
        log_share, log_rest = -np.logaddexp(0, -v[two]), -np.logaddexp(0, v[two])
        share, rest = np.exp(log_share), np.exp(log_rest)
        from_lower, from_upper = self.lower[two] + self._width * share, self.upper[two] - self._width * rest
        x[two] = np.where(share < 0.5, from_lower, from_upper)
        slopes[two], pull[two] = self._width * share * rest, rest - share
        return x, slopes, v[one].sum() + (log_share + log_rest).sum(), pull


class PriorEvaluator(Evaluator):
    """The objective with independent normal priors on the fixed effects. A precision of 0 is a flat prior."""

    def __init__(self, recordings: Recordings, means: np.ndarray, precisions: np.ndarray) -> None:
        super().__init__(recordings)
        self._means, self._precisions = means, precisions

    def evaluate(self, theta: np.ndarray, start: np.ndarray, slack: float = 0) -> Point:
        point = super().evaluate(theta, start, slack)
        point.value += self._prior(theta)[0]
        return point

    def gradient(self, point: Point) -> np.ndarray:
        if point.gradient is None:
            point.gradient = super().gradient(point) + self._prior(point.theta)[1]
        return point.gradient

    def joint(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        (value, gradient), (penalty, pull) = super().joint(x), self._prior(x[self.recordings.fixed])
        gradient[self.recordings.fixed] += pull
        return value + penalty, gradient

    def exact_hessian(self, x: np.ndarray) -> np.ndarray:
        return super().exact_hessian(x) + np.diag(self._precisions)

    @np.errstate(over="ignore", invalid="ignore")
    def _prior(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        pull = self._precisions * (theta - self._means)
        return float(pull @ (theta - self._means)) / 2, pull


class Posterior:
    """The sampler's z gives v = centre + spread z, and v gives the parameters that are sampled."""

    def __init__(
        self, original: Objective, laplace: bool, lower: Any, upper: Any, priors: Priors, threads: int
    ) -> None:
        settings = replace(original.problem.settings, threads=original.problem.settings.threads or threads)
        self.obj = obj = Objective(replace(original.problem, profile=(), settings=settings))
        self.laplace = laplace and obj.effects.size > 0
        fixed = obj.recordings.fixed
        self.sampled = fixed if self.laplace else np.arange(obj.layout.size)
        if not self.sampled.size:
            raise ValueError("There are no parameters to sample")
        lower, upper = self._read(lower, -inf, "lower"), self._read(upper, inf, "upper")
        for k in np.flatnonzero(~(lower < upper)):
            label = obj.layout.labels[self.sampled[k]]
            raise model_error(ValueError, f"No interval of {label} lies between {lower[k]} and {upper[k]}")
        self.unbounding = Unbounding(lower, upper)
        #: Those of the fixed effects.
        self.bounds = Bounds(*(limits[np.searchsorted(self.sampled, fixed)] for limits in (lower, upper)))
        self._priors = _read_priors(obj.fixed, priors)
        self.evaluator = self.new_evaluator()

        self.start = obj.start
        if original.fitted:
            self.start = original.recordings.join(original.fitted.theta, original.fitted.mode)
        #: Where the fixed effects are most likely, if that was found. There, their standard errors or NaN,
        #: and a root of their covariance if it has one.
        self.peak: Point | None = None
        self.errors = np.full(fixed.size, np.nan)
        self.root: np.ndarray | None = None
        #: Where the search for the peak ended, whether or not it is one.
        self.lowest: Point | None = None
        curvature = self._find_peak() if original.fitted or fixed.size <= MOST_DENSE else None
        self._standardise(curvature, is_fitted=original.fitted is not None)

    def _standardise(self, curvature: Curvature | None, is_fitted: bool) -> None:
        """Finds the centre, and the spread: a dense column for each fixed effect, and a diagonal."""
        obj, lower, upper = self.obj, self.unbounding.lower, self.unbounding.upper
        fixed, random = obj.recordings.fixed, obj.recordings.random
        columns, diagonal = np.zeros((obj.layout.size, 0)), np.ones(obj.layout.size)
        if is_fitted and self.peak and curvature:
            self.start = obj.recordings.join(self.peak.theta, self.peak.mode)
            if self.root is not None:
                columns = np.zeros((obj.layout.size, fixed.size))
                columns[fixed], columns[random] = self.root, curvature.mode_slopes @ self.root
                diagonal[fixed] = 0
                if random.size:
                    diagonal[random] = np.sqrt(self.evaluator.at(self.peak).mode_variances())
        columns, diagonal, x = columns[self.sampled], diagonal[self.sampled], self.start[self.sampled]
        self._leading = np.searchsorted(self.sampled, fixed[: columns.shape[1]])

        deviations = np.hypot(np.linalg.norm(columns, axis=1), diagonal)
        margin = np.minimum(INSIDE * deviations, INSIDE * (upper - lower) / 2)
        is_inside = (lower < x) & (x < upper) & (not is_fitted)
        inside = np.where(is_inside, x, np.clip(x, lower + margin, upper - margin))
        self._centre = self.unbounding.inverse(inside)
        # Near a bound, one unit of v is step enough.
        slopes = self.unbounding(self._centre)[1] * np.ones(x.size)
        is_bounded = np.isfinite(lower) | np.isfinite(upper)
        slopes = np.copysign(np.maximum(np.abs(slopes), is_bounded * deviations), slopes)
        self._columns, self._diagonal = columns / slopes[:, None], diagonal / slopes

    def new_evaluator(self) -> Evaluator:
        means, precisions = self._priors
        recordings = self.obj.recordings
        return PriorEvaluator(recordings, means, precisions) if precisions.any() else Evaluator(recordings)

    @np.errstate(all="ignore")
    def _find_peak(self) -> Curvature | None:
        """With the sampler's own priors and bounds, which the last fit did not have."""
        obj, bounds = self.obj, self.bounds
        theta, u = bounds.clip(self.start[obj.recordings.fixed]), self.start[obj.recordings.random]
        try:
            search = Search(obj, self.evaluator, self.evaluator.evaluate(theta, u), bounds)
        except ModelError:  # the objective is undefined there
            return None
        search.run(MOST_ITERATIONS)
        self.lowest = search.point
        theta, hessian = search.point.theta, search.curvature.hessian
        # Effects that are not declared random give a funnel with no peak, though it can be sampled.
        if not np.isfinite(hessian).all() or rounding(search.point.value) > SLIGHT:
            return None
        # Where the objective is flat, a bound is what holds the parameter.
        gaps = np.minimum(theta - bounds.lower, bounds.upper - theta)
        widths = np.minimum(np.maximum(gaps, typical_size(theta)), bounds.upper - bounds.lower)
        spectrum = Spectrum(hessian + np.diag(widths**-2.0), theta)
        self.peak, self.errors = search.point, np.sqrt(spectrum.variances(np.eye(theta.size)))
        self.root = spectrum.root if spectrum.is_positive else None
        return search.curvature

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


def _read_priors(fixed: Layout, priors: Priors) -> tuple[np.ndarray, np.ndarray]:
    """The means and the precisions."""
    priors = {} if priors is None else priors
    if not isinstance(priors, Mapping) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in priors.values()
    ):
        raise TypeError('priors must give the mean and sd of a normal by name, as in {"theta": (0, 1)}')
    means, deviations = (
        fixed.vector({name: pair[k] for name, pair in priors.items()}, np.full(fixed.size, default), "priors")
        for k, default in enumerate((0.0, inf))
    )
    for k in np.flatnonzero(~(np.isfinite(means) & (deviations > 0))):
        raise ValueError(f"The prior of {fixed.labels[k]} needs a finite mean and a positive sd")
    return means, deviations**-2.0


class Chain:
    """Evaluates a posterior for one thread."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self._evaluator = posterior, posterior.new_evaluator()
        self._first_mode = self._mode = posterior.start[posterior.obj.recordings.random]
        self._join, self._draws = posterior.obj.recordings.join, 0
        #: The last error that the model raised, in a branch that it takes at some points only.
        self.error: ModelError | None = None

    def log_density(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        posterior = self._posterior
        x, slopes, log_jacobian, pull = posterior.unbounding(posterior.unbounded(z))
        try:
            if posterior.laplace:
                point = self._solve(x)
                value, gradient = point.value, self._evaluator.gradient(point)
                if point.failure and np.isfinite(everything := self._join(x, point.mode)).all():
                    self._evaluator.select(everything)  # raises the model's error, if that is the cause
            else:
                value, gradient = self._evaluator.joint(x)
        except ModelError as error:
            self.error = error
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
        if point.failure:
            raise model_error(ValueError, f"No random effects for a draw. {posterior.obj.explain(point)}")
        return self._join(x, point.mode + self._evaluator.at(point).solve_root(z))

    def _solve(self, theta: np.ndarray) -> Point:
        for start in (self._mode, self._first_mode):
            if not (point := self._evaluator.evaluate(theta, start)).failure:
                self._mode = point.mode
                break
        return point
