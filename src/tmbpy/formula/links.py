"""Links between a mean and its linear predictor η. All but `link_of` are in the modelling language."""

from typing import Any

import numpy as np

from tmbpy.functions import invlogit, log1m_exp, log1p_exp, logit, pcauchy, pnorm, qcauchy, qnorm

_LINKS: dict[str, Any] = {
    "identity": lambda mu: mu,
    "log": np.log,
    "logit": logit,
    "probit": qnorm,
    "cloglog": lambda mu: np.log(-np.log1p(-mu)),
    "loglog": lambda mu: -np.log(-np.log(mu)),
    "cauchit": qcauchy,
    "inverse": np.reciprocal,
    "sqrt": np.sqrt,
}
LINKS = tuple(_LINKS)
#: Those under which η has the units of the response, or a power of them.
WITH_UNITS = ("identity", "inverse", "sqrt")
#: For a family's own link, the others under which the mean can leave its range.
OVERSTEPPING = {"log": ("identity", "inverse"), "logit": ("log", *WITH_UNITS)}


def link_of(link: str, mu: Any) -> Any:
    return _LINKS[link](mu)


def mean_of(link: str, eta: Any) -> Any:
    if link == "log":
        return np.exp(eta)
    if link == "logit":
        return invlogit(eta)
    if link == "probit":
        return pnorm(eta)
    if link == "cloglog":
        return -np.expm1(-np.exp(eta))
    if link == "loglog":
        return np.exp(-np.exp(-eta))
    if link == "cauchit":
        return pcauchy(eta)
    if link == "inverse":
        return 1 / eta
    return eta * eta if link == "sqrt" else eta


def mean_as(form: str, link: str, eta: Any) -> Any:
    """The mean as "mu", "log_mu" or "logit_mu". The last two keep their digits far into the tails."""
    if form == "log_mu":
        if link == "logit":
            return -log1p_exp(-eta)
        return eta if link == "log" else np.log(mean_of(link, eta))
    if form == "logit_mu":
        if link == "probit":
            return pnorm(eta, log=True) - pnorm(-eta, log=True)
        if link == "cloglog":
            return np.exp(eta) + log1m_exp(-np.exp(eta))
        if link == "loglog":
            return -np.exp(-eta) - log1m_exp(-np.exp(-eta))
        return eta if link == "logit" else logit(mean_of(link, eta))
    return mean_of(link, eta)


def bounded(x: Any, lower: float, upper: float) -> Any:
    """Maps the whole line into an interval, rising."""
    if upper == np.inf:
        return x if lower == -np.inf else lower + np.exp(x)
    return upper - np.exp(-x) if lower == -np.inf else lower + (upper - lower) * invlogit(x)


def unbounded(value: Any, lower: float, upper: float) -> Any:
    """The inverse of `bounded`."""
    if upper == np.inf:
        return value if lower == -np.inf else np.log(value - lower)
    return -np.log(upper - value) if lower == -np.inf else logit((value - lower) / (upper - lower))
