"""Draws from the normal approximation to all parameters together."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.inference.options import require_flags, whole_number
from tmbpy.inference.progress import Progress
from tmbpy.inference.uncertainty.reported import DrawnReports
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.curvature import Curvature
from tmbpy.objective.evaluator import Point
from tmbpy.objective.nesting import nested
from tmbpy.objective.seams import Probe

#: Jumps are sought along so many draws, and twice as far. For any one value that reaches 2 to 4 errors.
LINES, REACH = 4, 2
#: Jumps matter if they make up this share of a value's change.
SHARE = 0.05
#: These give an error to about 1.5%.
DRAWS = 2000


def joint_draws(
    obj: Objective, draws: int = 1000, par: Any = None, seed: Any = None, *, reports: bool = True
) -> dict[str, Any]:
    """Normal draws about the estimates, with `sdreport`'s joint precision.

    They come by name, and the first axis counts the draws.

    Args:
        par: The estimates. By default the last fit, or else the best point seen.
        seed: As for `numpy.random.default_rng`.
        reports: Whether to add what the model reports at each draw.
    """
    require_objective(obj, "joint_draws")
    require_flags(reports=reports)
    draws = whole_number("draws", draws, 0)
    point, generator = obj.defined_point(par, "par"), np.random.default_rng(seed)
    bounds, hessian = obj.bounds_at(par, "par"), finite_curvature(obj, point, progress=True).hessian
    theta, gradient = point.theta, obj.evaluator.gradient(point)
    spectrum = Spectrum(hessian, theta, bounds.can_vary(theta, gradient, hessian))
    spectrum = spectrum.within_bounds(bounds.free(theta, gradient))
    if not spectrum.is_positive:
        raise model_error(ValueError, "The Hessian is not positive definite; sdreport(obj).message says why")
    at_draw = DrawnReports(obj, obj.recordings.join(theta, point.mode), reports)
    shapes = {name: block.values.shape for name, block in obj.layout.blocks.items()} | at_draw.shapes
    arrays = {name: np.empty((draws, *shape)) for name, shape in shapes.items()}
    for k, x in enumerate(islice(_normal_draws(obj, point, spectrum, generator), draws)):
        for name, values in (obj.layout.unpack(x) | at_draw(x)).items():
            arrays[name][k] = values
    return nested(arrays, obj.layout.blocks)


def _normal_draws(
    obj: Objective, point: Point, spectrum: Spectrum, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """Without end: the fixed effects from their marginal, and then the random effects given those."""
    mode_slopes = obj.curvature(point).mode_slopes
    while True:
        shift = spectrum.root @ generator.normal(size=spectrum.root.shape[1])
        u = point.mode + mode_slopes @ shift
        u += obj.evaluator.at(point).solve_root(generator.normal(size=u.size))
        yield obj.recordings.join(point.theta + shift, u)


def finite_curvature(obj: Objective, point: Point, progress: bool) -> Curvature:
    with Progress("curvature", "parameters", point.theta.size, progress) as bar:
        curvature = obj.curvature(point, bar.tick)
    if not np.isfinite(curvature.hessian).all():
        raise model_error(ValueError, "The Hessian of the objective is not finite at this point")
    return curvature


def draw_jumping(
    obj: Objective, point: Point, varying: np.ndarray, variances: np.ndarray, covariance: np.ndarray | None
) -> np.ndarray:
    """Finds the reported values that jump, such as a share of cells below a level.

    The delta method sees no slope in a comparison, so their spread over draws replaces its figures.
    """
    x = obj.recordings.join(point.theta, point.mode)
    recording = obj.evaluator.select(x)
    if not (variances.size and (recording.has_branches or recording.plan.is_stepped.any())):
        return np.zeros(variances.size, dtype=bool)
    probe, spectrum = Probe(obj.evaluator, x), Spectrum(obj.curvature(point).hessian, point.theta, varying)
    draws = _normal_draws(obj, point, spectrum, np.random.default_rng(0))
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
