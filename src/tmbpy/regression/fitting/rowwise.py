"""The likelihood row by row, as a function of the linear predictors, in plain Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from tmbpy.errors import model_error
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import MEANS
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.likelihood import family_densities, with_zeros
from tmbpy.regression.model.response import Response, chosen

#: By part. A constant predictor is one number.
Predictors = dict[str, Any]
#: The step of a difference, as a share of a typical change in the predictor.
STEP = 1e-3
#: A longer one for five values, and by order their weights in a derivative.
STENCIL_STEP, STENCIL = 0.01, np.linalg.inv(np.vander(np.arange(-2, 3), increasing=True) / [1, 1, 2, 6, 24])


class RowLikelihood:
    def __init__(self, family: Family, link: str, response: Response, shapes: list[float]) -> None:
        self.family, self.link, self.response, self.shapes = family, link, response, shapes
        self._counted = response.counted(family)
        self._y, self._given = response.as_data(family)

    def values(self, eta: Predictors) -> np.ndarray:
        """Each row's log density times its weight. Without "zi" in `eta`, a hurdle's zeros give 0."""
        family, counted = self.family, self._counted
        own = {part: chosen(each, counted) if np.ndim(each) else each for part, each in eta.items()}
        with np.errstate(all="ignore"):
            values = family_densities(
                family.log_density, family.mean_form, self.link, self._y, self._given, own, self.shapes
            )
            if np.shape(values) != self._y.shape:
                raise model_error(
                    ValueError,
                    "The log density of a family must give a value for each row, and not their sum",
                )
            if "zi" in eta:
                values = with_zeros(values, eta["zi"], self.response.y == 0)
            elif counted is not None:
                values = np.bincount(counted, values, self.response.y.size)
        return values * self.response.weights

    def slopes(self, eta: Predictors, part: str, unit: float) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first derivative by one predictor, and the size of its second; 0 where undefined."""
        family, response, step = self.family, self.response, STEP * unit
        with np.errstate(all="ignore"):
            if family.is_normal and self.link == "identity" and part == "cond" and "zi" not in eta:
                second = response.weights * np.exp(-2 * eta["disp"])
                second = second if response.scales is None else second / response.scales**2
                first = (response.y - eta["cond"]) * second
            elif family.variance and not (family.dispersion or family.mean or "zi" in eta):
                # Fisher's scoring spares passes of the density, and its weights grow near a link's edge.
                mean, ahead = (MEANS[self.link](eta["cond"] + move) for move in (0, step))
                trials = 1.0 if response.trials is None else response.trials
                rate = trials * (ahead - mean) / step
                precision = response.weights / family.variance(mean, *[trials] * family.has_trials)
                first, second = (response.y - trials * mean) * rate * precision, rate**2 * precision
            else:
                behind, here, ahead = (self.values(eta | {part: eta[part] + h}) for h in (-step, 0, step))
                first, second = (ahead - behind) / (2 * step), np.abs(ahead - 2 * here + behind) / step**2
            is_defined = np.isfinite(first + second)
        return np.where(is_defined, first, 0), np.where(is_defined, second, 0)


def row_derivatives(design: Design, unit: float) -> Callable[[np.ndarray, float | None], np.ndarray]:
    """For a family without shapes: from the predictor and any log dispersion, each row's negative log density
    and its first four derivatives by the predictor."""
    family, response, size = design.family, design.response, design.response.y.size
    y, weights, trials = response.y, response.weights, 1 if response.trials is None else response.trials

    def gaussian(eta: np.ndarray, log_sd: Any) -> np.ndarray:
        found, sd = np.zeros((5, size)), np.exp(log_sd) * (1 if response.scales is None else response.scales)
        found[2] = weights / sd**2
        found[1] = (eta - y) * found[2]
        found[0] = (eta - y) * found[1] / 2 + weights * np.log(np.sqrt(2 * np.pi) * sd)
        return found

    def canonical(eta: np.ndarray, _: Any) -> np.ndarray:
        """The density is exp(y η - b(η)), times what it is at 0."""
        if family.has_trials:
            variance = trials * (p := expit(eta)) * (q := 1 - p)
            b, mean = trials * (np.logaddexp(0, eta) - np.log(2)), trials * p
            higher = [variance, variance * (q - p), variance * (1 - 6 * p * q)]
        else:
            b, higher = (mean := np.exp(eta)) - 1, [mean] * 3
        found = weights * np.array([b - y * eta, mean - y, *higher])
        found[0] -= at_zero
        return found

    def by_differences(eta: np.ndarray, log_dispersion: float | None) -> np.ndarray:
        step, others = STENCIL_STEP * unit, {"disp": log_dispersion} if family.dispersion else {}
        around = eta + step * np.arange(-2, 3)[:, None]
        values = fivefold.values({"cond": around.ravel()} | others).reshape(around.shape)
        found = STENCIL / -(step ** np.arange(5.0))[:, None] @ (values - values[2])
        found[0] = -values[2]
        return found

    if design.has_gaussian_residual:
        return gaussian
    if (family.name, design.link) in (("poisson", "log"), ("binomial", "logit")):
        at_zero = RowLikelihood(family, design.link, response, []).values({"cond": np.zeros(size)})
        return canonical
    fivefold = RowLikelihood(family, design.link, response[np.tile(np.arange(size), 5)], [])
    return by_differences
