"""Draws from the normal approximation to all parameters together."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.inference.options import whole_number
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.curvature import Curvature
from tmbpy.objective.evaluator import Point


def joint_draws(
    obj: Objective, draws: int = 1000, par: Any = None, seed: Any = None
) -> dict[str, np.ndarray]:
    """Normal draws about the estimates, with `sdreport`'s joint precision.

    They come by name, and the first axis counts the draws.

    Args:
        par: The estimates. By default the last fit, or else the best point seen.
        seed: As for `numpy.random.default_rng`.
    """
    require_objective(obj, "joint_draws")
    draws = whole_number("draws", draws, 0)
    point, generator = obj.defined_point(par, "par"), np.random.default_rng(seed)
    curvature = finite_curvature(obj, point, progress=True)
    bounds, hessian = obj.bounds_at(par, "par"), curvature.hessian
    varying = bounds.can_vary(point.theta, obj.evaluator.gradient(point), hessian)
    spectrum = Spectrum(hessian, point.theta, varying)
    if not spectrum.is_positive:
        raise model_error(ValueError, "The Hessian is not positive definite; sdreport(obj).message says why")
    arrays = {name: np.empty((draws, *block.values.shape)) for name, block in obj.layout.blocks.items()}
    for k, x in zip(range(draws), normal_draws(obj, point, curvature, spectrum, generator), strict=False):
        for name, values in obj.layout.unpack(x).items():
            arrays[name][k] = values
    return arrays


def normal_draws(
    obj: Objective, point: Point, curvature: Curvature, spectrum: Spectrum, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """Without end: the fixed effects from their marginal, and then the random effects given those."""
    while True:
        shift = spectrum.root @ generator.normal(size=spectrum.root.shape[1])
        u = point.mode + curvature.mode_slopes @ shift
        u += obj.evaluator.at(point).solve_root(generator.normal(size=u.size))
        yield obj.recordings.join(point.theta + shift, u)


def finite_curvature(obj: Objective, point: Point, progress: bool) -> Curvature:
    with Progress("curvature", "parameters", point.theta.size, progress) as bar:
        curvature = obj.curvature(point, bar.tick)
    if not np.isfinite(curvature.hessian).all():
        raise model_error(ValueError, "The Hessian of the objective is not finite at this point")
    return curvature
