"""Repeated measures by Newton's method on their marginal likelihood, with its exact Hessian.

With disp="~0" and one term, subject i has the covariance V = Z Σ Zᵀ. The engine would take a gradient for
each entry of Σ to find their curvature. Here that is a few sums over K = ZᵀV⁻¹Z, B = ZᵀV⁻¹X and
a = ZᵀV⁻¹(y − Xβ) (Jennrich and Schluchter, 1986). Anything but a plain maximum is left to the engine.
"""

from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement

import numpy as np

from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.fitting.start import working_coordinates
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.likelihood import covariance_root
from tmbpy.regression.structures.pooled import Pooled
from tmbpy.regression.structures.term import RandomTerm
from tmbpy.regression.uncertainty.effects import Blocks
from tmbpy.regression.uncertainty.fitted import Spread, derivatives, quantity_values

#: The arrays hold the fourth power of the visits, and the square of the visits times the coefficients.
MOST_VISITS, MOST_NUMBERS = 40, 3 * 10**7
MOST_STEPS = 60
#: A maximum is plain if it is within so many standard errors, none of which is above `VAGUE` in the
#: coordinates of the fit, and if Σ has a root with no singular value below `NEARLY_SINGULAR`.
SETTLED, VAGUE, NEARLY_SINGULAR = 1e-5, 2.0, 1e-2
#: Of the first and the second differences of that root.
STEP, LONG_STEP = 1e-6, 1e-5


def repeated_measures(design: Design, reml: bool) -> tuple[Coordinates, Outcome, Spread] | None:
    """None if this is another kind of model, or has no plain maximum."""
    if not (design.has_no_residual and design.link == "identity" and "zi" not in design.parts):
        return None
    (term, *others), options, count = design.terms, design.options, len(design.names("cond"))
    if others or type(term).log_density is not RandomTerm.log_density or term.is_smooth:
        return None
    if options.priors or options.codes or term.width > MOST_VISITS:
        return None
    if not 0 < term.width * count * max(term.width * count, len(term.cells)) <= MOST_NUMBERS:
        return None
    with suppress(np.linalg.LinAlgError):
        return _Subjects(working_coordinates(design, reml)).maximum()
    return None


class _Subjects:
    """Their rows stand in arrays of one size, filled up with rows of 0 that have a variance of 1."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, design = coordinates, coordinates.design
        cells, values = design.rows.placements[0]
        members, self.count = Blocks(cells).members, cells.size
        columns = np.c_[design.rows.X["cond"] @ coordinates.bases["cond"], design.response.y]
        columns[:, -1] -= coordinates.predictors()["cond"]
        self.Z, self.Xy = (each[members] * (members >= 0)[:, :, None] for each in (values, columns))
        variances = np.where(members < 0, 1, np.exp(2 * coordinates.dispersion_offset))
        self.D, self._term = variances[:, :, None] * np.eye(members.shape[1]), coordinates._terms_data()[0]

    def root(self, theta: np.ndarray) -> np.ndarray:
        return covariance_root(self._term, theta)

    def maximum(self) -> tuple[Coordinates, Outcome, Spread] | None:
        from scipy.optimize import minimize

        start, (term,) = self.coordinates.parameters["theta"], self.coordinates.design.terms
        at = lru_cache(2)(lambda *theta: _Point(self, np.array(theta)))
        theta = minimize(
            lambda x: at(*x).value,
            start,
            method="trust-exact",
            jac=lambda x: at(*x).gradient,
            hess=lambda x: at(*x).hessian,
            options={"maxiter": MOST_STEPS, "initial_trust_radius": 0.3},
        ).x
        # The search ends by the values, whose rounding hides the last step.
        point = at(*(theta - np.linalg.solve(at(*theta).hessian, at(*theta).gradient)))
        theta, root = point.theta, np.linalg.inv(np.linalg.cholesky(point.hessian)).T
        is_plain = np.linalg.norm(point.gradient @ root) < SETTLED and np.abs(root).max() < VAGUE
        is_inside = np.linalg.norm(term.root(term.data, theta), -2) > NEARLY_SINGULAR
        if not (is_plain and is_inside) or term.to_hold(theta, False):
            return None
        K, a = term.basis.T @ point.precisions @ term.basis, point.a @ term.basis
        if term.has_shapes and term.other_shapes(theta, Pooled(K, a, term.root(term.data, theta))):
            return None
        return self._results(point, root)

    def _results(self, point: "_Point", root: np.ndarray) -> tuple[Coordinates, Outcome, Spread]:
        u = np.zeros(point.a.shape)
        u[:, : point.R.shape[1]] = point.a @ point.R
        found = self.coordinates.at({"beta": point.beta, "theta": point.theta, "u": u.ravel()})
        # The coefficients follow the variances. Their own errors are those for known variances.
        own = point.beta_root[:, : 0 if found.reml else None]
        roots = {"beta": np.c_[-point.beta_root @ point.pulls.T @ root, own]}
        roots["theta"] = np.pad(root, [(0, 0), (0, own.shape[1])])
        roots |= {name: roots["theta"][:0] for name in ("beta_zi", "beta_disp", "psi")}
        errors = np.linalg.norm(derivatives(quantity_values, found, {"theta": root}), axis=1)
        covariance = (in_units := found.bases["cond"] @ point.beta_root) @ in_units.T
        errors[: len(covariance)] = np.sqrt(covariance.diagonal())
        outcome = Outcome(
            found.loglik(point.value), quantity_values(found), errors, covariance, True, "Converged.", []
        )
        return found, outcome, Spread(roots, {name: np.eye(len(each)) for name, each in roots.items()})


class _Point:
    """The negative log-likelihood at `theta`, with the coefficients at their best or integrated out."""

    def __init__(self, subjects: _Subjects, theta: np.ndarray) -> None:
        self._subjects, self.theta, self.R = subjects, theta, subjects.root(theta)
        self._reml, loadings = subjects.coordinates.reml, subjects.Z @ self.R
        lower = np.linalg.cholesky(loadings @ loadings.mT + subjects.D)
        whitening = np.linalg.inv(lower)
        self._Z, Xy = whitening @ subjects.Z, whitening @ subjects.Xy
        cross = (flat := Xy.reshape(-1, Xy.shape[2])).T @ flat
        factor = np.linalg.cholesky(cross[:-1, :-1])
        #: Times its transpose, the covariance of the coefficients. B is in the units that it gives.
        self.beta_root = np.linalg.inv(factor).T
        self.beta = self.beta_root @ (self.beta_root.T @ cross[:-1, -1])
        self._X, residuals = Xy[:, :, :-1], Xy @ np.r_[-self.beta, 1]
        self.a = np.einsum("ijk,ij->ik", self._Z, residuals)
        volume = np.log(np.einsum("ijj->ij", lower)).sum() + self._reml * np.log(factor.diagonal()).sum()
        free_rows = subjects.count - self._reml * self.beta.size
        self.value = float(volume + (np.square(residuals).sum() + free_rows * np.log(2 * np.pi)) / 2)

    @cached_property
    def precisions(self) -> np.ndarray:
        return self._Z.mT @ self._Z

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """K and B for each subject, and a aᵀ, to which reml adds B Bᵀ."""
        K, B = self.precisions, self._Z.mT @ (self._X @ self.beta_root)
        return K, B, self.a[:, :, None] * self.a[:, None] + (B @ B.mT if self._reml else 0)

    @cached_property
    def _slopes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the value by Σ; and of Σ's root and of Σ itself by each parameter."""
        (K, _, A), root, theta = self._sums, self._subjects.root, self.theta
        of_root = np.array([root(theta + h) - root(theta - h) for h in STEP * np.eye(theta.size)]) / (
            2 * STEP
        )
        return (K - A).sum(axis=0) / 2, of_root, (half := of_root @ self.R.T) + half.mT

    @property
    def gradient(self) -> np.ndarray:
        return np.tensordot(self._slopes[2], self._slopes[0])

    @cached_property
    def pulls(self) -> np.ndarray:
        """The derivatives of the coefficients' scores by each parameter."""
        return np.tensordot(self._slopes[2], np.tensordot(self.a, self._sums[1], (0, 0)))

    @cached_property
    def hessian(self) -> np.ndarray:
        (K, B, A), (G, of_root, E), both = self._sums, self._slopes, ([1, 2], [1, 2])
        pairs = np.tensordot(K, A - K / 2, (0, 0))
        hessian = np.tensordot(np.tensordot(E, pairs, ([1, 2], [3, 0])), E, both) - self.pulls @ self.pulls.T
        if self._reml:
            flat = B.reshape(len(B), -1)
            P = np.tensordot(E, (flat.T @ flat).reshape(B.shape[1:] * 2), ([1, 2], [0, 2]))
            hessian -= np.tensordot(P, P, both) / 2
        hessian += 2 * np.tensordot(of_root, G @ of_root, both) + self._bending(2 * G @ self.R)
        return (hessian + hessian.T) / 2

    def _bending(self, weights: np.ndarray) -> np.ndarray:
        """The second derivatives of the root, summed with these `weights`. An unstructured one has none."""
        root, theta, steps = self._subjects.root, self.theta, LONG_STEP * np.eye(self.theta.size)
        bending, unevenness = 0 * steps, root(theta + 1) - self.R - root(1 + 0 * theta)
        if np.abs(unevenness).max() > 1e-12 * np.abs(self.R).max():
            ahead = [root(theta + step) for step in steps]
            for j, k in combinations_with_replacement(range(theta.size), 2):
                second = root(theta + steps[j] + steps[k]) - ahead[j] - ahead[k] + self.R
                bending[j, k] = bending[k, j] = np.sum(second * weights) / LONG_STEP**2
        return bending
