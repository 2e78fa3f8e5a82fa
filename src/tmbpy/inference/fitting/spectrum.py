"""A Hessian's eigenvalues, in the units that give it a unit diagonal."""

import numpy as np

from tmbpy.objective.curvature import unit_scales

#: Eigenvalues below this share of the largest are rounding.
FLAT = 2e-14
#: What has more than this share in a flat direction is not determined. Less is the eigenvectors' own error.
LOOSE = 1e-4


class Spectrum:
    """Parameters outside `free` are held where they are. Directions are columns, in the parameters' units."""

    def __init__(self, hessian: np.ndarray, theta: np.ndarray, free: np.ndarray | None = None) -> None:
        self._hessian, self._theta = hessian, theta
        self._free = free = np.ones(theta.size, dtype=bool) if free is None else free
        scales = unit_scales(hessian, theta)[free]
        values, vectors = np.linalg.eigh(hessian[free][:, free] * np.outer(scales, scales))
        directions, shares = np.zeros((2, theta.size, values.size))
        directions[free], shares[free] = scales[:, None] * vectors, vectors
        threshold = FLAT * max(values.max(initial=0), 1)
        positive, flat = values > threshold, np.abs(values) <= threshold

        self.is_positive = bool(positive.all())
        self.weakest = float(values[positive].min(initial=1))
        #: root @ root.T is the inverse over the directions that curve upwards.
        self.root = directions[:, positive] / np.sqrt(values[positive])
        self.flat = directions[:, flat]
        #: Directions that curve downwards, the steepest first.
        self.falling = directions[:, values < -threshold]
        #: Which parameters take part in a flat direction.
        self.is_loose = np.linalg.norm(shares[:, flat], axis=1) > LOOSE

    def within_bounds(self, free: np.ndarray) -> "Spectrum":
        """A minimum on a bound may curve downwards beyond it. Then only the parameters in `free` vary."""
        return Spectrum(self._hessian, self._theta, free) if self.falling.size else self

    def newton_step(self, gradient: np.ndarray) -> tuple[np.ndarray, float]:
        """The step to the minimum, and its length in standard errors."""
        whitened = gradient @ self.root
        return -self.root @ whitened, float(np.linalg.norm(whitened))

    @np.errstate(invalid="ignore", over="ignore")
    def variances(self, jacobian: np.ndarray, given_theta: np.ndarray | float = 0) -> np.ndarray:
        """By the delta method, for each row of `jacobian`. NaN where the data do not determine it."""
        variances = np.square(jacobian @ self.root).sum(axis=1) + given_theta
        loose = np.square(jacobian @ self.flat).sum(axis=1) > LOOSE**2 * variances
        return np.where(loose | bool(self.falling.size), np.nan, variances)

    def covariance(self) -> np.ndarray:
        covariance = self.root @ self.root.T
        undefined = self.is_loose | ~self._free | bool(self.falling.size)
        covariance[undefined] = covariance[:, undefined] = np.nan
        return covariance


def convex_model(hessian: np.ndarray, theta: np.ndarray, floor: float) -> np.ndarray:
    """A positive definite matrix like `hessian`: its eigenvalues made positive, and at least `floor`."""
    scales = unit_scales(hessian, theta)
    values, vectors = np.linalg.eigh(hessian * np.outer(scales, scales))
    vectors /= scales[:, None]
    return (vectors * np.maximum(np.abs(values), floor)) @ vectors.T
