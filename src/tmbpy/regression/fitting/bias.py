"""Estimates without the first-order bias of maximum likelihood (Grün, Kosmidis and Zeileis 2012)."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tmbpy.errors import model_error
from tmbpy.objective import Objective
from tmbpy.regression.fitting.search import Maximum
from tmbpy.regression.model.coordinates import Coordinates

MOST_STEPS, MOST_HALVINGS = 500, 20
#: The steps end when they are this many standard errors long, and none is longer than `LONGEST` on the
#: coordinates of the fit.
SETTLED, LONGEST = 1e-6, 2.0


def without_bias(maximum: Maximum, start: Coordinates) -> Maximum:
    point = _solution(obj := maximum.obj, start)
    par = point.vector
    result = replace(maximum.fit, par=par, parameters=point.parameters, objective=obj.fn(par), findings=[])
    return Maximum(point, obj, result)


def _solution(obj: Objective, point: Coordinates) -> Coordinates:
    """To correct takes one step from the maximum, and to reduce goes on until the adjusted score is 0."""
    step, length = _step(obj, point)
    if point.design.options.bias == "corrected":
        if np.isfinite(_step(obj, corrected := _moved(point, step))[1]):
            return corrected
        raise model_error(
            ValueError,
            "The bias is so large that its correction leaves the range of a parameter. "
            "Give bias='reduced', or the log link for the dispersion.",
        )
    for _ in range(MOST_STEPS):
        if length < SETTLED:
            return point
        step *= min(1, LONGEST / np.abs(step).max())
        # The steps need not shorten at first, so where no share of this one helps, the whole is taken.
        trials = (_moved(point, step / 2**k) for k in range(MOST_HALVINGS))
        defined = ((each, *found) for each in trials if np.isfinite((found := _step(obj, each))[1]))
        if (first := next(defined, None)) is None:
            break
        is_overshot = first[2] > length and first[1] @ step < 0
        point, step, length = (
            next((each for each in defined if each[2] < length), first) if is_overshot else first
        )
    raise model_error(ValueError, "The equations of bias='reduced' have no solution that the fit can find")


def _step(obj: Objective, point: Coordinates) -> tuple[np.ndarray, float]:
    """Fisher's scoring on the adjusted score, with the step's length in standard errors, or NaN."""
    par = point.vector
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        if np.isfinite(obj.fn(par)):
            expected = point.expectations()
            step = np.linalg.solve(expected.information, score := expected.adjustment() - obj.gr(par))
            return step, float(np.sqrt(step @ score))
    return par * np.nan, np.nan


def _moved(point: Coordinates, step: np.ndarray) -> Coordinates:
    parts = zip(("beta", "beta_disp"), np.split(step, [point.parameters["beta"].size]), strict=True)
    return point.at({name: point.parameters[name] + each for name, each in parts})
