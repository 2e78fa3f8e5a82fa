"""Links between a mean and its linear predictor η. From `mean_of` on, all is in the modelling language."""

from typing import Any

import numpy as np

from tmbpy.functions import invlogit, log1m_exp, log1p_exp, logit, pcauchy, pnorm, qcauchy, qnorm
from tmbpy.objective.layout import unknown_name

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
#: Those whose mean is a probability.
PROBABILITIES = ("logit", "probit", "cloglog", "loglog", "cauchit")
#: Beyond this, the exp(η) of cloglog goes on as a line, since its third derivative would soon overflow. Only
#: a probability below exp(-1e86) is changed.
STEEPEST = 200.0


def find_link(name: str) -> str:
    if name not in LINKS:
        raise unknown_name(name, LINKS, "link", "a link")
    return name


def link_of(link: str, mu: Any) -> Any:
    return _LINKS[link](mu)


def mean_range(link: str) -> tuple[float, float]:
    if link in PROBABILITIES:
        return 0, 1
    return (0 if link in ("log", "sqrt") else -np.inf), np.inf


def mean_of(link: str, eta: Any) -> Any:
    if link == "log":
        return np.exp(eta)
    if link == "logit":
        return invlogit(eta)
    if link == "probit":
        return pnorm(eta)
    if link == "cloglog":
        return -np.expm1(-_rate(eta))
    if link == "loglog":
        return np.exp(-_rate(-eta))
    if link == "cauchit":
        return pcauchy(eta)
    if link == "inverse":
        return 1 / eta
    return eta * eta if link == "sqrt" else eta


def mean_as(form: str, link: str, eta: Any) -> Any:
    """The mean as "mu", "log_mu" or "logit_mu". The last two keep their digits far into the tails."""
    if form == "log_mu":
        if link in PROBABILITIES:
            return -log1p_exp(-_logit_of(link, eta))
        return eta if link == "log" else np.log(mean_of(link, eta))
    return _logit_of(link, eta) if form == "logit_mu" else mean_of(link, eta)


def _logit_of(link: str, eta: Any) -> Any:
    if link == "probit":
        return pnorm(eta, log=True) - pnorm(-eta, log=True)
    if link == "cauchit":
        return pcauchy(eta, log=True) - pcauchy(-eta, log=True)
    if link == "cloglog":
        return _cloglog_logit(eta)
    if link == "loglog":
        return -_cloglog_logit(-eta)
    if link == "log":
        return eta - log1m_exp(eta)
    return eta if link == "logit" else logit(mean_of(link, eta))


def _rate(eta: Any) -> Any:
    near = np.minimum(eta, STEEPEST)
    return np.exp(near) * (1 + (eta - near))


def _cloglog_logit(eta: Any) -> Any:
    """Below -40 it is η itself, to the last digit."""
    near = np.maximum(eta, -40.0)
    rate = _rate(near)
    return rate + log1m_exp(-rate) + (eta - near)
