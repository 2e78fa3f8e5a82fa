"""A Hessian's eigenvalues, in the units that give it a unit diagonal."""

import numpy as np

from tmbpy.objective.curvature import unit_scales
from tmbpy.objective.many import MANY, Whitening

#: Eigenvalues below this share of the largest are rounding.
FLAT = 2e-14
#: What has more than this share in a flat direction is not determined. Less is the eigenvectors' own error.
LOOSE = 1e-4
SPARSE = 0.02  # the share of entries up to which a sparse product is faster


class Spectrum:
    """Parameters outside `free` are held where they are. Directions are columns, in the parameters' units."""

    def __init__(self, hessian: np.ndarray, theta: np.ndarray, free: np.ndarray | None = None) -> None:
        self._hessian, self._theta = hessian, theta
        self._free = free = np.ones(theta.size, dtype=bool) if free is None else free
        if free.sum() >= MANY and (
            whitening := Whitening.of(hessian if free.all() else hessian[free][:, free])
        ):
            self._take_definite(whitening)
            return
        scales = unit_scales(hessian, theta)[free]
        values, vectors = np.linalg.eigh(hessian[free][:, free] * np.outer(scales, scales))
        directions, shares = np.zeros((2, theta.size, values.size))
        directions[free], shares[free] = scales[:, None] * vectors, vectors
        threshold = FLAT * max(values.max(initial=0), 1)
        positive, flat = values > threshold, np.abs(values) <= threshold

        self.is_positive: bool = bool(positive.all())
        self.weakest: float = float(values[positive].min(initial=1))
        #: root @ root.T is the inverse over the directions that curve upwards.
        self.root: np.ndarray = directions[:, positive] / np.sqrt(values[positive])
        self.flat: np.ndarray = directions[:, flat]
        #: Directions that curve downwards, the steepest first.
        self.falling: np.ndarray = directions[:, values < -threshold]
        #: Which parameters take part in a flat direction.
        self.is_loose: np.ndarray = np.linalg.norm(shares[:, flat], axis=1) > LOOSE

    def _take_definite(self, whitening: Whitening) -> None:
        """A large matrix that is clear of singular needs no eigenvalues."""
        size = self._free.size
        self.is_positive, self.weakest, self.is_loose = True, whitening.weakest, np.zeros(size, bool)
        self.root, self.flat, self.falling = whitening.root, np.empty((size, 0)), np.empty((size, 0))
        if not self._free.all():
            self.root = np.zeros((size, len(whitening.root)))
            self.root[self._free] = whitening.root

    def within_bounds(self, free: np.ndarray) -> "Spectrum":
        """A minimum on a bound may curve downwards beyond it. Then only the parameters in `free` vary."""
        return Spectrum(self._hessian, self._theta, free) if self.falling.size else self

    def newton_step(self, gradient: np.ndarray) -> tuple[np.ndarray, float]:
        """The step to the minimum, and its length in standard errors."""
        whitened = gradient @ self.root
        return -self.root @ whitened, float(np.linalg.norm(whitened))

    def whitened(self, jacobian: np.ndarray) -> np.ndarray:
        """jacobian @ root. Among many parameters, each value mostly depends on a few."""
        if len(self.root) < MANY or np.count_nonzero(jacobian) > SPARSE * jacobian.size:
            return jacobian @ self.root
        from scipy.sparse import csr_array

        return csr_array(jacobian) @ self.root

    @np.errstate(invalid="ignore", over="ignore")
    def variances(self, jacobian: np.ndarray, given_theta: np.ndarray | float = 0) -> np.ndarray:
        """By the delta method, for each row of `jacobian`. NaN where the data do not determine it."""
        variances = np.square(self.whitened(jacobian)).sum(axis=1) + given_theta
        loose = np.square(jacobian @ self.flat).sum(axis=1) > LOOSE**2 * variances
        return np.where(loose | bool(self.falling.size), np.nan, variances)

    def covariance(self) -> np.ndarray:
        covariance = self.root @ self.root.T
        undefined = self.is_loose | ~self._free | bool(self.falling.size)
        covariance[undefined] = covariance[:, undefined] = np.nan
        return covariance


def convex_model(hessian: np.ndarray, theta: np.ndarray, floor: float) -> np.ndarray:
    """A positive definite matrix like `hessian`: its eigenvalues made positive, and at least `floor`."""
    if theta.size >= MANY and (whitening := Whitening.of(hessian)) and whitening.weakest > floor:
        return hessian
    scales = unit_scales(hessian, theta)
    values, vectors = np.linalg.eigh(hessian * np.outer(scales, scales))
    vectors /= scales[:, None]
    return (vectors * np.maximum(np.abs(values), floor)) @ vectors.T
