"""A Hessian's eigenvalues, in the units that give it a unit diagonal."""

from functools import lru_cache

import numpy as np

from tmbpy.objective.curvature import unit_scales
from tmbpy.objective.many import MANY, Whitening

#: Eigenvalues below this share of the largest are rounding.
FLAT = 2e-14
#: What has more than this share in a flat direction is not determined. Less is the eigenvectors' own error.
LOOSE = 1e-4
SPARSE = 0.02  # the share of entries up to which a sparse product is faster


@lru_cache(1)
def _eigen(matrix: bytes, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The verdict, the errors and the reports of a fit all ask for those of the same Hessian."""
    values, vectors = np.linalg.eigh(np.frombuffer(matrix).reshape(size, size))
    return values, vectors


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
        scales, block = unit_scales(hessian, theta), hessian
        if not free.all():
            scales, block = scales[free], hessian[free][:, free]
        scaled = np.asarray(block * np.outer(scales, scales), dtype=float)
        values, vectors = (
            _eigen(scaled.tobytes(), len(block)) if len(block) < MANY else np.linalg.eigh(scaled)
        )
        if np.isnan(values).any():  # which curve neither way
            values, vectors = values[:0], vectors[:, :0]
        threshold = FLAT * max([1, *values[-1:]])
        first_flat, first = np.searchsorted(values, -threshold), np.searchsorted(values, threshold, "right")
        directions = self._whole(scales[:, None] * vectors)

        self.is_positive: bool = not first and values.size == len(block)
        self.weakest: float = float(min([1, *values[first : first + 1]]))
        #: root @ root.T is the inverse over the directions that curve upwards.
        self.root: np.ndarray = directions[:, first:] / np.sqrt(values[first:])
        self.flat: np.ndarray = directions[:, first_flat:first]
        #: Directions that curve downwards, the steepest first.
        self.falling: np.ndarray = directions[:, :first_flat]
        #: Which parameters take part in a flat direction.
        self.is_loose: np.ndarray = np.zeros(theta.size, bool)
        if first > first_flat:
            self.is_loose[free] = np.linalg.norm(vectors[:, first_flat:first], axis=1) > LOOSE

    def _whole(self, rows: np.ndarray) -> np.ndarray:
        """With zeros for the parameters that are held."""
        if len(rows) == self._free.size:
            return rows
        whole = np.zeros((self._free.size, rows.shape[1]))
        whole[self._free] = rows
        return whole

    def _take_definite(self, whitening: Whitening) -> None:
        """A large matrix that is clear of singular needs no eigenvalues."""
        size = self._free.size
        self.is_positive, self.weakest, self.is_loose = True, whitening.weakest, np.zeros(size, bool)
        self.root, self.flat, self.falling = (
            self._whole(whitening.root),
            np.empty((size, 0)),
            np.empty((size, 0)),
        )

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
