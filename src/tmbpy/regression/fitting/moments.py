"""Starting deviations from the moments of the data, and the curvature there. Each spares a fit some steps."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from tmbpy.objective.many import MANY
from tmbpy.regression.fitting.rowwise import RowLikelihood
from tmbpy.regression.model.coordinates import Coordinates

#: With fewer rows a few more steps cost little, and with fewer cells the moments are vague.
LEAST_ROWS, LEAST_CELLS = 20_000, 30
#: Where the family has only a mean, its slopes are cheap and give the curvature too, so fewer rows repay it.
LEAST_PLAIN_ROWS = 500
#: A deviation starts within these multiples of its usual start. The residual variance keeps the last share.
MULTIPLES, LEAST_LEFT = (0.1, 2), 0.1
#: A step that changes a typical predictor by more than this is not to be trusted.
LONGEST = 0.5


def with_moments(start: Coordinates) -> Coordinates:
    design, X = start.design, start.design.rows.held("cond")
    if design.has_no_residual:
        return _with_residual_covariance(start)
    if design.options.start or design.options.codes:
        return start
    is_plain = not (design.family.dispersion or design.family.shapes or design.options.priors or start.reml)
    is_plain &= not sparse.issparse(X) and X.shape[1] + len(design.terms) < MANY
    is_plain &= all(len(term.cells) >= LEAST_CELLS for term in design.terms)
    is_single = [t.name in ("us", "diag") and t.width == 1 and t.part == "cond" for t in design.terms]
    if design.response.y.size < (LEAST_PLAIN_ROWS if is_plain else LEAST_ROWS):
        return start
    if not (is_single and all(is_single)) or "zi" in design.parts:
        return start
    if design.link != design.family.link or design.family.multimodal:
        return start
    if design.has_gaussian_residual and len(design.terms) == 1:  # its rows are merged, so steps are cheap
        return start
    likelihood = RowLikelihood(design.family, design.link, design.response, start.shapes())
    slopes, weights = likelihood.slopes(start.predictors(), "cond", unit := design.terms[0].unit)
    with suppress(np.linalg.LinAlgError):
        if is_plain and np.linalg.norm((scoring := _Scoring(start, slopes, weights)).step) * unit < LONGEST:
            theta, informations, _ = _deviations(start, scoring.slopes, weights)
            moved = start.at({"beta": start.parameters["beta"] + scoring.step, "theta": theta})
            return replace(moved, curvature=scoring.curvature(theta, informations))
    theta, _, taken = _deviations(start, slopes, weights)
    changes = {"theta": theta}
    if design.has_plain_residual and design.options.disp_link == "log" and taken:
        left = max(np.mean(slopes**2 / weights) - taken, LEAST_LEFT)
        changes["beta_disp"] = start.parameters["beta_disp"] + np.log(left) / 2 / start.bases["disp"][0, 0]
    return start.at(changes)


def _with_residual_covariance(start: Coordinates) -> Coordinates:
    """An unstructured term with an effect for each visit starts at the covariance of the residuals."""
    design, theta = start.design, start.parameters["theta"].copy()
    position, (term, own, _) = max(enumerate(design.rows.slots), key=lambda each: each[1].term.effect_count)
    cells, values = design.rows.placements[position]
    if term.name != "us" or design.link != "identity" or (np.count_nonzero(values, axis=1) != 1).any():
        return start
    rows, visits = np.nonzero(values)
    effects, is_seen = np.zeros((2, len(term.cells), term.width))
    effects[cells, visits] = (design.response.y - start.predictors()["cond"]) / values[rows, visits]
    is_seen[cells, visits] = 1
    if (pairs := is_seen.T @ is_seen).min() >= max(LEAST_CELLS, 2 * term.width):
        with suppress(np.linalg.LinAlgError):  # pairs from different subjects need not be definite
            root = np.linalg.solve(term.basis, np.linalg.cholesky(effects.T @ effects / pairs))
            theta[own] = term.near(np.linalg.cholesky(root @ root.T), 0)
    return start.at({"theta": theta})


def _deviations(
    start: Coordinates, slopes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], float]:
    """Two rows of a cell have working residuals whose product is on average the variance of its effect.

    Also gives the information on each effect, and the share of the residual variance that the terms take.
    """
    design, theta, informations, taken = start.design, start.parameters["theta"].copy(), [], 0.0
    for k, (term, own, _) in enumerate(design.rows.slots):
        cells, values = design.rows.placements[k]
        pulls, precisions = slopes * (z := values[:, 0] * term.basis[0, 0]), weights * z**2
        informations.append(totals := np.bincount(cells, precisions))
        shares = 1 / (1 / theta[own] ** 2 + totals) ** 2  # so that no large cell outweighs the rest
        pairs = shares @ (totals**2 - np.bincount(cells, precisions**2))
        products = shares @ (np.bincount(cells, pulls) ** 2 - np.bincount(cells, pulls**2))
        if totals.size >= LEAST_CELLS and pairs > 0 and np.isfinite(variance := max(products, 0) / pairs):
            if design.link == "log":
                variance = np.log1p(variance * term.unit**2) / term.unit**2
            theta[own] = np.sqrt(variance).clip(*theta[own] * MULTIPLES)
            taken += variance * precisions.mean()
    return theta, informations, taken


class _Scoring:
    """Fisher's scoring at the start, which makes the model a weighted linear one."""

    def __init__(self, start: Coordinates, slopes: np.ndarray, weights: np.ndarray) -> None:
        self._rows, basis = start.design.rows, start.bases["cond"]
        X = self._rows.X["cond"]
        weighted = np.multiply(X, weights[:, None], order="C")
        self._whole = basis.T @ (X.T @ weighted) @ basis
        self._by_cell = self._rows.Z["cond"].T @ weighted @ basis
        #: Of the coefficients without the random terms, and the slopes that are left after it.
        self.step = np.linalg.solve(self._whole, slopes @ X @ basis)
        self.slopes = slopes - weighted @ (basis @ self.step)

    def curvature(self, theta: np.ndarray, informations: list[np.ndarray]) -> np.ndarray | None:
        """Each term adds to the covariance of the coefficients as if it were alone."""
        count, covariance = len(self._whole), (1 - theta.size) * np.linalg.inv(self._whole)
        hessian = np.zeros((count + theta.size,) * 2)
        for k, ((term, _, effects), totals) in enumerate(zip(self._rows.slots, informations, strict=True)):
            shrinkage = 1 / (1 + theta[k] ** 2 * totals)
            own = theta[k] * term.basis[0, 0] * self._by_cell[effects]
            covariance += np.linalg.inv(self._whole - own.T * shrinkage @ own)
            hessian[count + k, count + k] = 2 * np.square(theta[k] * totals * shrinkage).sum()
        hessian[:count, :count] = np.linalg.inv(covariance)
        return hessian if np.isfinite(hessian).all() and (hessian.diagonal() > 0).all() else None
