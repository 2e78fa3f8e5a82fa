"""Maps from the whole line, on which a fit works, to the ranges of quantities."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from tmbpy.functions import invlogit, logit


def bounded(x: Any, lower: float, upper: float) -> Any:
    """Rising from `lower` to `upper`. Like `to_correlation`, it is in the modelling language."""
    if upper == np.inf:
        return x if lower == -np.inf else lower + np.exp(x)
    return upper - np.exp(-x) if lower == -np.inf else lower + (upper - lower) * invlogit(x)


def to_correlation(x: Any) -> Any:
    return x / np.sqrt(1 + x * x)


@dataclass(frozen=True)
class Range:
    lower: float = -inf
    upper: float = inf

    def value(self, x: Any) -> Any:
        return bounded(x, self.lower, self.upper)

    def place(self, value: Any) -> Any:
        """The inverse of `value`."""
        lower, upper = self.lower, self.upper
        if upper == inf:
            return value if lower == -inf else np.log(value - lower)
        return -np.log(upper - value) if lower == -inf else logit((value - lower) / (upper - lower))

    def slope(self, value: Any) -> Any:
        """The derivative of `place`."""
        return 1 / (value - self.lower) + 1 / (self.upper - value) + (self == Range())


class _Correlations(Range):
    def value(self, x: Any) -> Any:
        return to_correlation(np.clip(x, -1e100, 1e100))

    def place(self, value: Any) -> Any:
        return value / np.sqrt(1 - value**2)

    def slope(self, value: Any) -> Any:
        return (1 - value**2) ** -1.5


POSITIVE, UNIT, SIGNED = Range(0, inf), Range(0, 1), _Correlations(-1, 1)
