"""Additive models by Newton's method on the Laplace approximation, with its exact Hessian.

Where smooths are the only random terms, every row touches every effect. A few products of dense matrices then
do what the engine does entry by entry (Wood, Pya and Säfken, 2016). All but a plain maximum is left to it.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np
from scipy.linalg import block_diag

from tmbpy.regression.families.links import WITH_UNITS
from tmbpy.regression.families.registry import BuiltIn
from tmbpy.regression.fitting.dense import MOST_STEPS, Point, Predictor
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.fitting.separation import is_suspect, separated_parts
from tmbpy.regression.fitting.start import working_coordinates
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design

#: For the start: its updates, the parabolas among which they are divided, the factors by which one may change
#: a deviation, and how far a parabola may move a predictor.
UPDATES, RENEWALS, GROWTH, FURTHEST = 12, 4, (0.3, 10), 2.0
#: A maximum is plain if it is within so many standard errors, none of which is above `VAGUE`. That of a
#: deviation counts as a share of 1 more than it.
SETTLED, VAGUE = 1e-4, 5.0
#: The deviations at which a higher maximum is looked for.
SCANNED = np.geomspace(0.01, 300, 16)


def additive_model(design: Design, reml: bool) -> tuple[Coordinates, Outcome] | None:
    """None if this is another kind of model, or has no plain maximum."""
    family, options = design.family, design.options
    if not (design.terms and all(term.is_smooth and term.part == "cond" for term in design.terms)):
        return None
    if not isinstance(family, BuiltIn) or family.shapes or family.multimodal or "zi" in design.parts:
        return None
    if design.link in WITH_UNITS and not design.has_gaussian_residual:
        return None
    if family.dispersion and not (design.has_one_dispersion and options.disp_link == "log"):
        return None
    if options.priors or options.codes or options.start or options.bias or options.information != "observed":
        return None
    if options.quadrature not in (1, "auto"):
        return None
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        return _Search(working_coordinates(design, reml)).maximum()
    return None


class _Search(Predictor):
    def start(self) -> Point:
        """By the updates of Wood and Fasiolo (2017), on parabolas that are renewed every few steps."""
        start, T, design = self.coordinates.parameters, self.columns, self.coordinates.design
        x, c = np.r_[start["beta"][: self.outer], start["theta"], start["beta_disp"]], np.zeros(len(T))
        prior, theta = np.diag(1.0 * (np.arange(len(T)) >= self.count)), x[self.theta]
        penalties = block_diag(
            *(term.learnt["penalties"] for term in design.terms for _ in term.learnt["curves"])
        )
        is_linear, precision = design.has_gaussian_residual, 1.0
        for _ in range(1 if is_linear else RENEWALS):
            rho = self.derivatives(self.offset + c @ T, x)
            M, r, before = T * np.abs(rho[2]) @ T.T, T @ rho[1], c
            for _ in range(UPDATES // (1 if is_linear else RENEWALS)):
                s = np.r_[np.ones(self.count), self.scales(theta[None])[0, self.count :]]
                V = np.linalg.inv(precision * M * np.outer(s, s) + prior)
                c = s * (u := V @ (precision * s * (M @ before - r)))
                shares, weights = 1 - V.diagonal()[self.count :], penalties.T * s[self.count :] ** 2
                theta *= np.sqrt(weights @ u[self.count :] ** 2 / (weights @ shares)).clip(*GROWTH)
                if is_linear:
                    squares = np.sum(rho[1] ** 2 / rho[2]) + c @ (2 * r + M @ c)
                    precision = (
                        design.response.weights.sum() - shares.sum() - self.reml * self.count
                    ) / squares
            c = before + (c - before) / (
                1 if is_linear else max(np.abs((c - before) @ T).max() / FURTHEST, 1)
            )
        x[: self.outer], s = c[: self.outer], self.scales(theta[None])[0]
        x[self.theta.stop :] -= np.log(precision) / 2
        return Point(self, x, np.where(s != 0, c / s, 0))

    def maximum(self) -> tuple[Coordinates, Outcome] | None:
        point = self.start()
        for _ in range(MOST_STEPS):
            sizes = np.ones(point.x.size)
            sizes[self.theta] = 1 + np.abs(point.x[self.theta])
            curvatures, axes = np.linalg.eigh(point.hessian * np.outer(sizes, sizes))
            slopes = point.gradient * sizes @ axes
            if np.square(slopes) @ (1 / np.abs(curvatures)) > SETTLED**2:
                point = point.descended(-sizes * (axes @ (slopes / np.abs(curvatures))))
            elif rival := next(filter(None, map(point.rival, self._scans(point.x[self.theta]))), None):
                point = rival
            else:
                return self._results(point) if curvatures.min() > VAGUE**-2 else None
        return None

    def _scans(self, theta: np.ndarray) -> Iterator[np.ndarray]:
        """Batches of other values: for each deviation alone, and on a coarser grid for a tensor's two."""
        for term, own, _ in self.coordinates.design.rows.slots:
            for curve in own.reshape(len(term.learnt["curves"]), -1):
                grids = [([k], SCANNED[:, None]) for k in curve]
                if curve.size == 2:
                    pairs = np.array([*product(SCANNED[1::2], repeat=2)])
                    grids += [(curve, each) for each in np.split(pairs, len(pairs) // SCANNED.size)]
                for changed, values in grids:
                    trials = np.tile(theta, (len(values), 1))
                    trials[:, changed] = values
                    yield trials

    def _results(self, point: Point) -> tuple[Coordinates, Outcome] | None:
        coordinates, count, covariance = self.coordinates, self.count, np.linalg.inv(point.hessian)
        if is_suspect(coordinates.design, {"cond": point.eta}) and separated_parts(coordinates.design):
            return None
        beta, theta, last = point.c[:count], point.x[self.theta], slice(self.theta.stop, None)
        found = coordinates.at(
            {"beta": beta, "theta": theta, "beta_disp": point.x[last], "u": point.u[count:]}
        )
        follows, basis, errors = (
            point.c_slopes[:, :count],
            found.bases["cond"],
            np.sqrt(covariance.diagonal()),
        )
        of_beta = (
            basis @ (follows.T @ covariance @ follows + self.reml * point.inverse[:count, :count]) @ basis.T
        )
        pairs = [np.c_[found.origins["cond"] + basis @ beta, np.sqrt(of_beta.diagonal())]]
        if "disp" in found.origins:
            logarithm = found.bases["disp"][0, 0] * np.r_[point.x[-1], errors[-1]] + [
                found.origins["disp"][0],
                0,
            ]
            pairs += [logarithm, np.exp(logarithm[0]) * np.r_[1, logarithm[1]]]
        estimates, errors = np.vstack([*pairs, self.unit * np.c_[np.abs(theta), errors[self.theta]]]).T
        return found, Outcome(found.loglik(point.value), estimates, errors, of_beta, True, "Converged.", [])
