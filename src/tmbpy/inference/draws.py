"""Draws from the normal approximation to all parameters together."""

from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.inference.options import whole_number
from tmbpy.inference.sdreport import finite_curvature
from tmbpy.objective import Objective, require_objective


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
    varying = obj.bounds_at(par, "par").can_vary(point.theta, curvature.hessian)
    spectrum = Spectrum(curvature.hessian, point.theta, varying)
    if not spectrum.is_positive:
        raise model_error(ValueError, "The Hessian is not positive definite; sdreport(obj).message says why")
    workspace = obj.evaluator.at(point)
    arrays = {name: np.empty((draws, *block.values.shape)) for name, block in obj.layout.blocks.items()}
    for k in range(draws):
        # The fixed effects from their marginal, then the random effects given those.
        shift = spectrum.root @ generator.normal(size=spectrum.root.shape[1])
        u = point.mode + curvature.mode_slopes @ shift
        u += workspace.solve_root(generator.normal(size=u.size))
        for name, values in obj.layout.unpack(obj.recordings.join(point.theta + shift, u)).items():
            arrays[name][k] = values
    return arrays
