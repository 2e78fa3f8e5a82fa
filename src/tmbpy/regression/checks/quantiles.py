"""Randomised quantile residuals (Dunn and Smyth, 1996)."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from tmbpy.errors import model_error
from tmbpy.regression.checks.latent import with_drawn_effects
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.prediction import probability_limits
from tmbpy.regression.uncertainty.effects import Blocks, Effects, independent_sets
from tmbpy.regression.uncertainty.fitted import of_smooths, without_effects
from tmbpy.regression.uncertainty.linear import MOST_NUMBERS

#: A distribution function tells nothing nearer to 1 than this, so residuals end at ±8.2.
NEAREST = np.finfo(float).epsneg


def quantile_residuals(coordinates: Coordinates, seed: Any) -> np.ndarray:
    if coordinates.design.has_no_residual:
        return whitened(coordinates)[0]
    drawn = with_drawn_effects(coordinates, rng := own_generator(seed))
    return randomised(*probability_limits(drawn, drawn.predictors()), rng)


def own_generator(seed: Any) -> np.random.Generator:
    """Data that were simulated from the same seed must not meet their own random numbers again."""
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63))


def randomised(below: np.ndarray, upper: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return ndtri((below + rng.random(below.size) * (upper - below)).clip(NEAREST, 1 - NEAREST))


def whitened(coordinates: Coordinates) -> tuple[np.ndarray, np.ndarray]:
    """With disp="~0": each row's standardised residual given its subject's earlier rows, and its sd."""
    design, (sets, _) = coordinates.design, independent_sets(coordinates, without_smooths=True)
    Z, blocks, u = design.rows.Z["cond"], Blocks(sets), coordinates.parameters["u"]
    if max(len(blocks.members) * blocks.width, u.size) * blocks.width > MOST_NUMBERS:
        raise model_error(
            ValueError, f"With disp='~0', {blocks.width} correlated rows are too many to whiten"
        )
    theta = coordinates.parameters["theta"]
    covariance = Z @ Effects(coordinates).covariance(theta)(
        Z.T @ blocks.probes * ~of_smooths(design)[:, None]
    )
    is_used = blocks.members >= 0
    stacked = np.where(is_used[:, :, None], covariance[blocks.members], np.eye(blocks.width))
    stacked += np.exp(2 * coordinates.dispersion_offset) * np.eye(blocks.width)
    raw = design.response.y - without_effects(coordinates).predictors()["cond"]
    lower, order = np.linalg.cholesky(stacked), np.argsort(blocks.members[is_used])
    solved = np.linalg.solve(lower, (raw[blocks.members] * is_used)[:, :, None])
    return solved[is_used, 0][order], np.einsum("ijj->ij", lower)[is_used][order]
