"""The expected information of a model without random effects, and Firth's adjustment to its score.

Let S(θ′) be the mean of the score at θ over responses that are drawn at θ′. At θ′ = θ, its slope is the
information I. The adjustment to the t-th score is tr(I⁻¹ ∇²Sₜ) / 2, and the bias of the estimates is -I⁻¹
times that (Kosmidis and Firth 2009). A row depends on θ through two predictors, so S is differenced by those.
"""

from functools import cached_property
from itertools import product

import numpy as np

from tmbpy.regression.families.links import LINKS, MEANS, WITH_UNITS
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.likelihood import other_arguments

#: Of a difference, as a share of the predictor's scale. The results have about seven digits.
STEP = 5e-4


class Expectations:
    """At the predictors `eta`, for the coefficients along the `bases` of the mean and the dispersion."""

    def __init__(self, design: Design, eta: dict[str, np.ndarray], bases: dict[str, np.ndarray]) -> None:
        self.design, shape = design, design.response.y.shape
        self.links = [design.link, design.options.disp_link][: len(design.parts)]
        self.X = [
            np.broadcast_to(X := design.rows.X[p] @ bases[p], (*shape, X.shape[1])) for p in design.parts
        ]
        linear = [eta["cond"]]
        if "disp" in eta:
            linear.append(LINKS[self.links[1]].of_mean(np.exp(eta["disp"])))
        self.eta = np.array(np.broadcast_arrays(*linear))
        scales = [
            np.abs(x) if link in WITH_UNITS else x**0 for x, link in zip(self.eta, self.links, strict=True)
        ]
        if design.family.is_normal and design.link == "identity":  # where a mean of 0 is no edge
            scales[0] = scales[0] + np.exp(eta["disp"])
        self.steps, self.axes = STEP * np.array(scales), np.eye(len(linear))
        self.here = self._arguments(0 * self.axes[0])
        # The family gives the scores of the mean and of the log dispersion. These are their slopes.
        ends = [np.array(self._parameters(way * self.axes.sum(axis=0))) for way in (1, -1)]
        self.rates = (ends[0] - ends[1]) / (2 * self.steps)

    def _parameters(self, moves: np.ndarray) -> list[np.ndarray]:
        moved = self.eta + moves[:, None] * self.steps
        mean, *dispersion = (MEANS[link](x) for x, link in zip(moved, self.links, strict=True))
        return [mean, *map(np.log, dispersion)]

    def _arguments(self, moves: np.ndarray) -> list[np.ndarray]:
        (mean, *logs), response = self._parameters(moves), self.design.response
        return [mean, *other_arguments({"disp": x for x in logs}, response.trials, response.scales, [])]  # noqa: B035

    def _scores(self, moves: np.ndarray) -> np.ndarray:
        """S by predictor and row, so many steps away. A row that is certain has none."""
        assert self.design.family.expected_score
        with np.errstate(all="ignore"):
            scores = np.array(self.design.family.expected_score(*self.here, *self._arguments(moves)))
            return np.where(self.rates == 0, 0, scores * self.rates * self.design.response.weights)

    @cached_property
    def information(self) -> np.ndarray:
        slopes = [
            (self._scores(a) - self._scores(-a)) / (2 * h) for a, h in zip(self.axes, self.steps, strict=True)
        ]
        blocks = [[(X.T * slopes[s][r]) @ Y for s, Y in enumerate(self.X)] for r, X in enumerate(self.X)]
        return ((whole := np.block(blocks)) + whole.T) / 2

    def adjustment(self) -> np.ndarray:
        covariance, total = np.linalg.inv(self.information), 0.0
        places = np.split(np.arange(len(covariance)), [self.X[0].shape[1]])
        for r, s in product(range(len(self.X)), repeat=2):
            a, b = self.axes[r], self.axes[s]
            second = self._scores(a + b) - self._scores(a - b) - self._scores(b - a) + self._scores(-a - b)
            of_rows = ((self.X[r] @ covariance[np.ix_(places[r], places[s])]) * self.X[s]).sum(axis=1)
            total = total + of_rows * second / (4 * self.steps[r] * self.steps[s])
        return np.concatenate([each @ X for each, X in zip(np.asarray(total), self.X, strict=True)]) / 2
