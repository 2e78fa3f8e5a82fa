"""Maps between the whole line, on which a fit works, and the range of a parameter or of a mean.

The ways back from the line, as from a linear predictor η, are in the modelling language.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tmbpy.functions import invlogit, log1m_exp, log1p_exp, logit, pcauchy, pnorm, qcauchy, qnorm
from tmbpy.objective.layout import unknown_name

#: Beyond this, the exp(η) of cloglog goes on as a line, since its third derivative would soon overflow. Only
#: a probability below exp(-1e86) is changed.
STEEPEST = 200.0
#: Below this, the logit of cloglog's mean is η itself, to the last digit.
STRAIGHT = -40.0
#: Beyond this logarithm or logit of the mean, a density with `tails` is a power of μ or of 1 - μ.
FAR = 100.0
AT_INFINITY = 1e100  # it gives a correlation of exactly 1, and its square is still finite


def bounded(x: Any, lower: float, upper: float) -> Any:
    """Rising from `lower` to `upper`."""
    if upper == np.inf:
        return x if lower == -np.inf else lower + np.exp(x)
    return upper - np.exp(-x) if lower == -np.inf else lower + (upper - lower) * invlogit(x)


def to_correlation(x: Any) -> Any:
    return x / np.sqrt(1 + x * x)


class Range(NamedTuple):
    lower: float = -inf
    upper: float = inf

    def value(self, x: Any) -> Any:
        return bounded(x, *self)

    def place(self, value: Any) -> Any:
        """The inverse of `value`."""
        lower, upper = self
        if upper == inf:
            return value if lower == -inf else np.log(value - lower)
        return -np.log(upper - value) if lower == -inf else logit((value - lower) / (upper - lower))

    def slope(self, value: Any) -> Any:
        """The derivative of `place`."""
        return 1 / (value - self.lower) + 1 / (self.upper - value) + (self == Range())


class _Correlations(Range):
    def value(self, x: Any) -> Any:
        return to_correlation(np.clip(x, -AT_INFINITY, AT_INFINITY))

    def place(self, value: Any) -> Any:
        return value / np.sqrt(1 - value**2)

    def slope(self, value: Any) -> Any:
        return (1 - value**2) ** -1.5


POSITIVE, UNIT, SIGNED = Range(0, inf), Range(0, 1), _Correlations(-1, 1)


class Link(NamedTuple):
    range: Range
    of_mean: Callable[[Any], Any]
    mean: Callable[[Any], Any]
    #: That of the mean, with its digits far into the tails. None if η has the response's units, or a power.
    logit: Callable[[Any], Any] | None = None


def _same(x: Any) -> Any:
    return x


def _rate(eta: Any) -> Any:
    near = np.minimum(eta, STEEPEST)
    return np.exp(near) * (1 + (eta - near))


def _cloglog_logit(eta: Any) -> Any:
    near = np.maximum(eta, STRAIGHT)
    rate = _rate(near)
    return rate + log1m_exp(-rate) + (eta - near)


LINKS = {
    "identity": Link(Range(), _same, _same),
    "log": Link(POSITIVE, np.log, np.exp, lambda x: x - log1m_exp(x)),
    "logit": Link(UNIT, special.logit, special.expit, _same),
    "probit": Link(UNIT, qnorm, pnorm, lambda x: pnorm(x, log=True) - pnorm(-x, log=True)),
    "cloglog": Link(UNIT, lambda mu: np.log(-np.log1p(-mu)), lambda x: -np.expm1(-_rate(x)), _cloglog_logit),
    "loglog": Link(
        UNIT, lambda mu: -np.log(-np.log(mu)), lambda x: np.exp(-_rate(-x)), lambda x: -_cloglog_logit(-x)
    ),
    "cauchit": Link(UNIT, qcauchy, pcauchy, lambda x: pcauchy(x, log=True) - pcauchy(-x, log=True)),
    "inverse": Link(Range(), np.reciprocal, lambda x: 1 / x),
    "sqrt": Link(POSITIVE, np.sqrt, lambda x: x * x),
    "1/mu^2": Link(POSITIVE, lambda mu: mu**-2.0, lambda x: 1 / np.sqrt(x)),
}
MEANS = {name: link.mean for name, link in LINKS.items()}
LOGITS = {name: link.logit for name, link in LINKS.items() if link.logit}
WITH_UNITS = tuple(name for name in LINKS if name not in LOGITS)
PROBABILITIES = tuple(name for name, link in LINKS.items() if link.range == UNIT)
#: For a family's own link, the others under which the mean can leave its range.
OVERSTEPPING = {"log": ("identity", "inverse", "1/mu^2"), "logit": ("log", *WITH_UNITS)}


def find_link(name: str) -> str:
    if name not in tuple(LINKS):
        raise unknown_name(name, LINKS, "link", "a link")
    return name


def mean_as(form: str, link: str, eta: Any) -> Any:
    """The mean as "mu", "log_mu", "logit_mu" or "predictor"."""
    if form == "predictor":
        return eta, link
    if form == "logit_mu":
        return LOGITS[link](eta) if link in LOGITS else logit(MEANS[link](eta))
    if form == "log_mu" and link in PROBABILITIES:
        return -log1p_exp(-LOGITS[link](eta))
    if form == "log_mu":
        return eta if link == "log" else np.log(MEANS[link](eta))
    return MEANS[link](eta)
