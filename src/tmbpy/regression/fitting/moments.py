"""Starting deviations from the moments of a large data set, where each step of a fit is dear."""

import numpy as np

from tmbpy.regression.fitting.rowwise import RowLikelihood
from tmbpy.regression.model.coordinates import Coordinates

#: With fewer rows a few more steps cost little, and with fewer cells the moments are vague.
LEAST_ROWS, LEAST_CELLS = 20_000, 30
#: A deviation starts within these multiples of its usual start. The residual variance keeps the last share.
MULTIPLES, LEAST_LEFT = (0.1, 2), 0.1


def with_moments(start: Coordinates) -> Coordinates:
    """Two rows of a cell have working residuals whose product is on average the variance of its effect."""
    design, theta, taken = start.design, start.parameters["theta"].copy(), 0.0
    is_single = [t.name in ("us", "diag") and t.width == 1 and t.part == "cond" for t in design.terms]
    if design.response.y.size < LEAST_ROWS or not (is_single and all(is_single)) or "zi" in design.parts:
        return start
    if design.has_no_residual or design.link != design.family.link or design.family.multimodal:
        return start
    if (
        design.has_gaussian_residual and len(design.terms) == 1
    ):  # whose rows are merged, so that steps are cheap
        return start
    likelihood = RowLikelihood(design.family, design.link, design.response, start.shapes())
    slopes, weights = likelihood.slopes(start.predictors(), "cond", design.terms[0].unit)
    for k, (term, own, _) in enumerate(design.rows.slots):
        cells, values = design.rows.placements[k]
        pulls, precisions = slopes * (z := values[:, 0] * term.basis[0, 0]), weights * z**2
        totals = np.bincount(cells, precisions)
        shares = 1 / (1 / theta[own] ** 2 + totals) ** 2  # so that no large cell outweighs the rest
        pairs = shares @ (totals**2 - np.bincount(cells, precisions**2))
        products = shares @ (np.bincount(cells, pulls) ** 2 - np.bincount(cells, pulls**2))
        if totals.size >= LEAST_CELLS and pairs > 0 and np.isfinite(variance := max(products, 0) / pairs):
            if design.link == "log":
                variance = np.log1p(variance * term.unit**2) / term.unit**2
            theta[own] = np.sqrt(variance).clip(*theta[own] * MULTIPLES)
            taken += variance * precisions.mean()
    changes = {"theta": theta}
    if design.has_plain_residual and design.options.disp_link == "log" and taken:
        left = max(np.mean(slopes**2 / weights) - taken, LEAST_LEFT)
        changes["beta_disp"] = start.parameters["beta_disp"] + np.log(left) / 2 / start.bases["disp"][0, 0]
    return start.at(changes)
