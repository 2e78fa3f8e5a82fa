"""The likelihood row by row, as a function of the linear predictors, in plain Python."""

from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import MEANS
from tmbpy.regression.model.likelihood import family_densities, with_zeros
from tmbpy.regression.model.response import Response, chosen

#: By part. A constant predictor is one number.
Predictors = dict[str, Any]
#: The step of a difference, as a share of a typical change in the predictor.
STEP = 1e-3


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
            if family.variance and not (family.dispersion or family.mean or "zi" in eta):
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
