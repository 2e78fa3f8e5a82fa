"""Ordered categories, by cumulative links: P(Y ≤ k) = F(θₖ - η). The response counts them from 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tmbpy.functions import log1m_exp, log1p_exp
from tmbpy.regression.families.links import LINKS, LOGITS, MEANS, Range
from tmbpy.regression.families.registry import FAMILIES, BuiltIn


def log_shares(category: Any, eta: Any, thresholds: Any, link: str) -> Any:
    """Of categories from 0. With logits a < b, F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b))."""
    has_above, has_below = category < len(thresholds), category > 0
    above, below, logs = np.zeros(len(category)), np.zeros(len(category)), np.zeros(len(category))
    above[has_above] = LOGITS[link](thresholds[category[has_above]] - eta[has_above])
    below[has_below] = LOGITS[link](thresholds[category[has_below] - 1] - eta[has_below])
    logs[has_above] -= log1p_exp(-above[has_above])
    logs[has_below] -= log1p_exp(below[has_below])
    has_both = has_above & has_below
    logs[has_both] += log1m_exp(below[has_both] - above[has_both])
    return logs


def ordinal(y: Any, predictor: Any, *thresholds: Any) -> Any:
    eta, link = predictor
    return log_shares(y.astype(int) - 1, eta, np.array(thresholds), link)


def probabilities(predictor: Any, *thresholds: Any) -> Any:
    """A column for each category."""
    rows = np.ones(len(predictor[0]))
    logs = [ordinal((k + 1) * rows, predictor, *thresholds) for k in range(len(thresholds) + 1)]
    return np.exp(np.column_stack(logs))


def _mean(predictor: Any, *thresholds: Any) -> Any:
    return probabilities(predictor, *thresholds) @ np.arange(1.0, len(thresholds) + 2)


def _variance(predictor: Any, *thresholds: Any) -> Any:
    gaps = np.arange(1, len(thresholds) + 2) - _mean(predictor, *thresholds)[:, None]
    return (probabilities(predictor, *thresholds) * gaps**2).sum(axis=1)


def _draw(rng: np.random.Generator, predictor: Any, *thresholds: Any) -> Any:
    eta, link = predictor
    return 1 + np.searchsorted(thresholds, eta + LINKS[link].of_mean(rng.random(eta.shape)))


def _cdf(y: Any, predictor: Any, *thresholds: Any) -> Any:
    eta, link = predictor
    below = MEANS[link](np.take(thresholds, y.astype(int) - 1, mode="clip") - eta)
    return np.where(y > len(thresholds), 1, below)


@dataclass(frozen=True, eq=False, repr=False)
class Ordinal(BuiltIn):
    """Its shapes are the thresholds between the `levels` of one response, and stand in for an intercept."""

    def of(self, levels: list[str]) -> Self:
        return replace(self, levels=tuple(levels))

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_levels, (self.levels,)

    @property
    def dispersion(self) -> None:
        return None

    @cached_property
    def shapes(self) -> dict[str, Range]:
        return {f"{lower}|{upper}": Range() for lower, upper in pairwise(self.levels)}

    def shape_start(self, y: np.ndarray, weights: np.ndarray, link: str) -> np.ndarray:
        """Those that fit the response without predictors."""
        shares = np.bincount(y.astype(int), weights).cumsum() / weights.sum()
        return np.asarray(LINKS[link].of_mean(shares[1:-1]))


def _with_levels(levels: list[str]) -> Ordinal:
    return ORDINAL.of(levels)


ORDINAL = FAMILIES["ordinal"] = Ordinal(
    ordinal, "logit", "positive counts", mean=_mean, variance=_variance, draw=_draw, cdf=_cdf
)
