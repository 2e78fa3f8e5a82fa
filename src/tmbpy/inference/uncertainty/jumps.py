"""The errors of reported values that jump with the parameters, such as a share of cells below a level.

The delta method sees no slope in a comparison, so these take their spread over draws of the parameters.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.inference.uncertainty.draws import normal_draws
from tmbpy.objective import Objective
from tmbpy.objective.curvature import Curvature
from tmbpy.objective.evaluator import Point
from tmbpy.objective.seams import Probe

#: Jumps are sought along so many draws, and twice as far. For any one value that reaches 2 to 4 errors.
LINES, REACH = 4, 2
#: Jumps matter if they make up this share of a value's change.
SHARE = 0.05
#: These give an error to about 1.5%.
DRAWS = 2000


def draw_jumping(
    obj: Objective,
    point: Point,
    curvature: Curvature,
    varying: np.ndarray,
    variances: np.ndarray,
    covariance: np.ndarray | None,
) -> np.ndarray:
    """Finds the reported values that jump, and replaces the delta method's figures for them."""
    x = obj.recordings.join(point.theta, point.mode)
    recording = obj.evaluator.select(x)
    if not (variances.size and (recording.has_branches or recording.plan.is_stepped.any())):
        return np.zeros(variances.size, dtype=bool)
    probe, spectrum = Probe(obj.evaluator, x), Spectrum(curvature.hessian, point.theta, varying)
    draws = normal_draws(obj, point, curvature, spectrum, np.random.default_rng(0))
    if (jumps := _jumping_reports(probe, draws, np.sqrt(variances))).any():
        variances[jumps], rows = _drawn_moments(probe, draws, jumps, covariance is not None)
        if covariance is not None:
            covariance[jumps], covariance[:, jumps] = rows, rows.T
    return jumps


def _jumping_reports(probe: Probe, draws: Iterator[np.ndarray], errors: np.ndarray) -> np.ndarray:
    """Which values jump within the uncertainty of the parameters. `errors` are those of the delta method."""
    jumps = np.zeros(errors.size, dtype=bool)
    for x in islice(draws, LINES):
        step, suspects = REACH * (x - probe.x), probe.plan.is_stepped
        for end in (probe.x - step, probe.x + step) if probe.has_branches else ():
            suspects |= probe.turns_with_branches(end)
        if (among := suspects & np.isfinite(errors) & ~jumps).any():
            jumps[among] = probe.report_jumps(step, among, errors[among], SHARE)
    return jumps


@np.errstate(invalid="ignore", over="ignore")
def _drawn_moments(
    probe: Probe, draws: Iterator[np.ndarray], jumps: np.ndarray, with_covariance: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The variances of the values that jump and, if asked, their covariances with all the values.

    Draws at which those are undefined are left out. If that is most of them, the results are NaN.
    """
    centre = probe.reports(probe.x)
    others = np.full(jumps.size, with_covariance)
    count, sums, squares = 0, np.zeros(jumps.size), np.zeros(jumps.size)
    products = np.zeros((jumps.sum(), others.sum()))
    for x in islice(draws, DRAWS):
        if np.isfinite((changes := probe.reports(x) - centre)[jumps]).all():
            count, sums, squares = count + 1, sums + changes, squares + changes**2
            products += np.outer(changes[jumps], changes[others])
    weight = 1 / count if count > DRAWS / 2 else np.nan
    means = sums * weight
    return (squares * weight - means**2)[jumps], products * weight - np.outer(means[jumps], means[others])
