"""What the groups of a term say about their covariance, as if each had the same information.

Each group then gives an estimate of its effects, whose covariance is the term's Σ plus a noise. So the
likelihood of any Σ needs only one small matrix of squares, however many rows there are, and can be searched
from many starts at once. It is exact for a balanced gaussian model.
"""

from collections.abc import Callable

import numpy as np

#: Keeps a covariance definite, where the noise is 0 and a correlation is at its limit.
RIDGE = 1e-9
#: The steps of a search, the first damping and its factors after a good and a bad step, and a difference.
MOST_STEPS, FIRST_DAMPING, EASING, BRAKING, STEP = 40, 0.3, 0.3, 6.0, 1e-6
#: A search has ended when its step promises less log-likelihood.
SETTLED = 1e-4
#: In standard errors, the distance within which two searches have found the same maximum.
SAME = 0.3
AT_LIMIT = 1e-3
#: The multiples of its noise that a dispersion may give.
NOISES = (0.02, 20.0)

#: From rows of parameters to a stack of covariances.
Covariances = Callable[[np.ndarray], np.ndarray]


class Pooled:
    """Matrices are held in the units in which the estimates have a covariance of 1 at the fit."""

    def __init__(self, K: np.ndarray, a: np.ndarray, root: np.ndarray, spare_rows: float = np.inf) -> None:
        """For each group, K = ZᵀV⁻¹Z and a = ZᵀV⁻¹r at the covariance `root` of the fit.

        If a dispersion can change the noise, the `spare_rows` are those that tell of it and not of the term.
        """
        self.count, self._spare_rows, self._axes = len(a), spare_rows, np.linalg.cholesky(K.mean(axis=0))
        self._squares = (scores := np.linalg.solve(self._axes, a.T)) @ scores.T / self.count
        self._noise = (1 + RIDGE) * np.eye(len(root)) - self._whitened(root @ root.T)
        back = np.linalg.inv(self._axes)
        #: Of each effect's estimates: the mean square, and the variance that noise alone gives.
        self.totals, self.noises = (
            (back.T @ each @ back).diagonal() for each in (self._squares, self._noise)
        )
        #: What a covariance without a pattern would gain in log-likelihood.
        self.misfit = float(self._gain(np.linalg.eigvalsh(self._squares).clip(RIDGE)).sum())

    def effect_gains(self) -> np.ndarray:
        """The least log-likelihood that each effect's variance gains. Noise may stand in for some of it."""
        gains = self._gain(ratios := (self.totals / self.noises).clip(1))
        return gains if np.isinf(self._spare_rows) else np.minimum(gains, self._noise_loss(ratios))

    def factor_gains(self) -> np.ndarray:
        """That of each principal component, from the largest."""
        ratios = np.linalg.eigvals(np.linalg.solve(self._noise, self._squares)).real
        return self._gain(np.sort(ratios)[::-1].clip(1))

    def others(
        self, covariances: Covariances, starts: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> list[tuple[float, np.ndarray]]:
        """The maxima in a box but the first start's, with what each loses against that; best first."""
        noises = NOISES if np.isfinite(self._spare_rows) else (1, 1)
        box = np.r_[lower, noises[0]], np.r_[upper, noises[1]]

        def whole(x: np.ndarray) -> np.ndarray:
            return self._whitened(covariances(x[:, :-1])) + x[:, -1, None, None] * self._noise

        starts = np.c_[starts, np.ones(len(starts))].clip(*box)
        x, losses = self._descended(whole, starts.copy(), *box)
        # A fit may be stuck at a limit from which the search gets away.
        is_stuck = (np.minimum(starts[0] - box[0], box[1] - starts[0])[:-1] < AT_LIMIT).any()
        x, losses = np.r_[(starts if is_stuck else x)[:1], x], np.r_[losses[0], losses]
        places, kept = whole(x) * np.sqrt(self.count / 2), [0]
        for k in np.argsort(losses):
            if np.linalg.norm(places[kept] - places[k], axis=(1, 2)).min() > SAME:
                kept.append(k)
        return [(losses[k] - losses[0], x[k, :-1]) for k in kept[1:]]

    def _whitened(self, covariance: np.ndarray) -> np.ndarray:
        return self._axes.T @ covariance @ self._axes

    def _gain(self, ratios: np.ndarray) -> np.ndarray:
        return self.count * (ratios - 1 - np.log(ratios)) / 2

    def _noise_loss(self, multiples: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self._spare_rows, posinf=0) * (np.log(multiples) + 1 / multiples - 1) / 2

    def _loss(self, x: np.ndarray, C: np.ndarray) -> np.ndarray:
        fit = np.linalg.slogdet(C)[1] + np.linalg.solve(C, self._squares[None]).trace(0, 1, 2)
        return self.count * fit / 2 + self._noise_loss(x[:, -1])

    def _descended(
        self, whole: Covariances, x: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fisher's scoring with Levenberg's damping, for all rows of x at once."""
        losses, damping, rows = self._loss(x, whole(x)), np.full(len(x), FIRST_DAMPING), np.arange(len(x))
        size, spare = x.shape[1], np.nan_to_num(self._spare_rows, posinf=0) / self.count
        for _ in range(MOST_STEPS):
            here = x[rows]
            C = whole((here[:, None] + STEP * np.eye(size + 1, size, -1)).reshape(-1, size))
            C = C.reshape(len(here), size + 1, *C.shape[1:])
            whitening = np.linalg.inv(np.linalg.cholesky(C[:, :1]))
            J = (whitening @ (C[:, 1:] - C[:, :1]) @ whitening.mT).reshape(len(here), size, -1) / STEP
            gaps = whitening @ (C[:, :1] - self._squares) @ whitening.mT
            slopes, information = (J @ gaps.reshape(len(here), -1, 1))[..., 0], J @ J.mT
            slopes[:, -1] += spare * (here[:, -1] - 1) / here[:, -1] ** 2
            information[:, -1, -1] += spare / here[:, -1] ** 2
            is_free = np.where(slopes > 0, here > lower, here < upper)
            information = information * is_free[:, None] * is_free[..., None]
            information += damping[rows, None, None] * np.eye(size)
            steps = -np.linalg.solve(information, (slopes * is_free)[..., None])[..., 0]
            tried = self._loss(ahead := (here + steps).clip(lower, upper), whole(ahead))
            is_better = tried < losses[rows]
            x[rows[is_better]], losses[rows[is_better]] = ahead[is_better], tried[is_better]
            damping[rows] *= np.where(is_better, EASING, BRAKING)
            if not (rows := rows[-self.count * (steps * slopes).sum(axis=1) / 4 > SETTLED]).size:
                break
        return x, losses
