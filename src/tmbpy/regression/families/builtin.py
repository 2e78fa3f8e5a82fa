"""The built-in families, in glmmTMB's parametrisations. Each is written as a user would write one.

A change of sampler would change what a seed gives, also for a fit that has been saved.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from tmbpy import functions as stats
from tmbpy.errors import model_error
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families.family import Family


class _BuiltIn(Family):
    def __reduce__(self) -> tuple[Any, ...]:
        return find_family, (self.name,)


FAMILIES: dict[str, Family] = {}
#: By the other names that R has for them: the family, and its link there.
_IN_R: dict[str, tuple[Family, str]] = {}
#: For each trial. Beyond it a betabinomial is the binomial to nine digits, and rounding hides its slopes.
_MOST_PRECISION = 1e9


def find_family(family: str | Family | Callable[..., Any], link: str | None = None) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        if family in FAMILIES:
            return FAMILIES[family]
        if family not in _IN_R:
            raise unknown_name(family, FAMILIES, "family", "a family")
        found, theirs = _IN_R[family]
        if theirs != found.link and link is None:
            advice = f'Give link=, or write "{found.name}" for the {found.link} link.'
            raise model_error(ValueError, f"{family} has the {theirs} link in R. {advice}")
        return found
    if not callable(family):
        raise model_error(TypeError, f"family must be a name, a Family or a log density, not {family!r}")
    if link is None:
        raise model_error(
            TypeError, 'A family that is given as a log density needs a link, such as link="log"'
        )
    return Family(family, link)


def _family(
    link: str, support: str, in_r: dict[str, str] | None = None, **parts: Any
) -> Callable[[Any], Any]:
    def register(log_density: Callable[..., Any]) -> Callable[..., Any]:
        family = FAMILIES[log_density.__name__] = _BuiltIn(log_density, link, support, **parts)
        _IN_R.update({name: (family, theirs) for name, theirs in (in_r or {}).items()})
        return log_density

    return register


@_family(
    "identity",
    "real",
    variance=lambda mu, sd: sd**2,
    draw=lambda rng, mu, sd: rng.normal(mu, sd),
    precision_power=-0.5,
    is_normal=True,
)
def gaussian(y: Any, mu: Any, sd: Any) -> Any:
    return stats.dnorm(y, mu, sd, log=True)


@_family(
    "identity",
    "real",
    in_r={"t_family": "identity"},
    bounds={"df": (0, inf)},
    limits={"df": (inf, "gaussian")},
    variance=lambda mu, scale, df: scale**2 * (df / (df - 2) if df > 2 else np.nan),
    draw=lambda rng, mu, scale, df: mu + scale * rng.standard_t(df, mu.shape),
)
def t(y: Any, mu: Any, scale: Any, df: Any = 8.0) -> Any:
    return stats.dt((y - mu) / scale, df, log=True) - np.log(scale)


@_family(
    "log",
    "positive",
    in_r={"Gamma": "inverse", "ziGamma": "inverse"},
    variance=lambda mu, shape: mu**2 / shape,
    draw=lambda rng, mu, shape: rng.gamma(shape, mu / shape),
    precision_power=1,
)
def gamma(y: Any, mu: Any, shape: Any) -> Any:
    return stats.dgamma(y, shape, scale=mu / shape, log=True)


def _log_moments(mu: Any, sd: Any) -> Any:
    variance = np.log1p((sd / mu) ** 2)
    return np.log(mu) - variance / 2, np.sqrt(variance)


@_family(
    "log",
    "positive",
    variance=lambda mu, sd: sd**2,
    draw=lambda rng, mu, sd: rng.lognormal(*_log_moments(mu, sd)),
    multimodal=True,
)
def lognormal(y: Any, mu: Any, sd: Any) -> Any:
    """`mu` and `sd` are those of y itself."""
    meanlog, sdlog = _log_moments(mu, sd)
    return stats.dlnorm(y, meanlog, sdlog, log=True)


@_family(
    "log",
    "nonnegative",
    bounds={"power": (1, 2)},
    limits={"power": (2, "gamma", -1)},
    tails=lambda y, trials: (0, 0),
    variance=lambda mu, phi, power: phi * mu**power,
    draw=lambda rng, mu, phi, power: stats.rtweedie(mu, phi, power, seed=rng),
)
def tweedie(y: Any, log_mu: Any, phi: Any, power: Any = 1.5) -> Any:
    return stats.dtweedie(y, np.exp(log_mu), phi, power, log=True)


def _beta_shapes(logit_mu: Any, precision: Any) -> Any:
    odds = np.exp(logit_mu)
    shape2 = precision / (1 + odds)
    return odds * shape2, shape2


@_family(
    "logit",
    "unit",
    in_r={"beta_family": "logit"},
    variance=lambda mu, precision: mu * (1 - mu) / (1 + precision),
    draw=lambda rng, mu, precision: stats.rbeta(mu * precision, (1 - mu) * precision, seed=rng),
    tails=lambda y, trials: (1, 1),
)
def beta(y: Any, logit_mu: Any, precision: Any) -> Any:
    shape1, shape2 = _beta_shapes(logit_mu, precision)
    return stats.dbeta(y, shape1, shape2, log=True)


def _gamma_scale(log_mu: Any, shape: Any) -> Any:
    """That of G for which exp(-G) has the mean μ = (1 + scale)^-shape."""
    return np.expm1(-log_mu / shape)


@_family(
    "logit",
    "unit",
    variance=lambda mu, shape: (1 + 2 * _gamma_scale(np.log(mu), shape)) ** -shape - mu**2,
    draw=lambda rng, mu, shape: np.exp(-rng.gamma(shape, _gamma_scale(np.log(mu), shape))),
)
def unit_gamma(y: Any, log_mu: Any, shape: Any) -> Any:
    return stats.dgamma(-np.log(y), shape, scale=_gamma_scale(log_mu, shape), log=True) - np.log(y)


@_family(
    "logit",
    "counts",
    variance=lambda mu, trials: trials * mu * (1 - mu),
    draw=lambda rng, mu, trials: stats.rbinom(trials, mu, seed=rng),
)
def binomial(y: Any, logit_mu: Any, trials: Any) -> Any:
    return stats.dbinom_robust(y, trials, logit_mu, log=True)


@_family(
    "logit",
    "counts",
    variance=lambda mu, trials, precision: trials * mu * (1 - mu) * (precision + trials) / (precision + 1),
    draw=lambda rng, mu, trials, precision: stats.rbetabinom(
        trials, mu * precision, (1 - mu) * precision, seed=rng
    ),
    limits={"precision": (inf, "binomial")},
    tails=lambda y, trials: (y > 0, y < trials),
)
def betabinomial(y: Any, logit_mu: Any, trials: Any, precision: Any) -> Any:
    shape1, shape2 = _beta_shapes(logit_mu, np.minimum(precision, _MOST_PRECISION * trials))
    return stats.dbetabinom(y, trials, shape1, shape2, log=True)


@_family("log", "counts", variance=lambda mu: mu, draw=lambda rng, mu: rng.poisson(mu))
def poisson(y: Any, mu: Any) -> Any:
    return stats.dpois(y, mu, log=True)


@_family(
    "log",
    "counts",
    variance=lambda mu, phi: mu * (1 + phi),
    draw=lambda rng, mu, phi: rng.poisson(rng.gamma(mu / phi, phi)),
    limits={"phi": (0, "poisson")},
)
def nbinom1(y: Any, log_mu: Any, phi: Any) -> Any:
    return stats.dnbinom_robust(y, log_mu, log_mu + np.log(phi), log=True)


@_family(
    "log",
    "counts",
    variance=lambda mu, size: mu * (1 + mu / size),
    draw=lambda rng, mu, size: rng.poisson(rng.gamma(size, mu / size)),
    limits={"size": (inf, "poisson")},
)
def nbinom2(y: Any, log_mu: Any, size: Any) -> Any:
    return stats.dnbinom_robust(y, log_mu, 2 * log_mu - np.log(size), log=True)


#: A mean that stands in for any smaller one, at which a truncated count is 1 just as surely.
_NEGLIGIBLE = 1e-50
_CANCELLING = 1e-7  # below this, a truncated variance loses more digits than its first term leaves out


def _zero_rate(mu: Any, size: Any) -> Any:
    """-log P(0) of the Poisson, or with a `size` of the negative binomial."""
    return mu if size is None else size * np.log1p(mu / size)


def _truncated_mean(mu: Any, size: Any = None) -> Any:
    above_zero = np.maximum(mu, _NEGLIGIBLE)
    return -above_zero / np.expm1(-_zero_rate(above_zero, size))


def _truncated_variance(mu: Any, size: Any = None) -> Any:
    mean, excess = _truncated_mean(mu, size), mu + (0 if size is None else mu / size)
    return np.where(excess < _CANCELLING, excess / 2, mean * (1 + excess - mean))


def _truncated_draw(rng: np.random.Generator, mu: Any, size: Any = None) -> Any:
    """Of events in a unit of time, this draws when the first falls, given that one does; then the rest."""
    mu = np.maximum(mu, _NEGLIGIBLE)
    passed = -np.log1p(rng.random(mu.shape) * np.expm1(-_zero_rate(mu, size)))
    if size is None:
        return 1 + rng.poisson((mu - passed).clip(0))
    first = np.expm1(passed / size) * size / mu
    return 1 + rng.poisson(rng.gamma(size + 1, 1 / (size / mu + first)) * (1 - first).clip(0))


_TRUNCATED: dict[str, Any] = {
    "mean": _truncated_mean,
    "variance": _truncated_variance,
    "draw": _truncated_draw,
    "tails": lambda y, trials: (y - 1, 0),
}


@_family("log", "positive counts", **_TRUNCATED)
def truncated_poisson(y: Any, log_mu: Any) -> Any:
    return poisson(y, np.exp(log_mu)) - np.log(-np.expm1(-np.exp(log_mu)))


@_family("log", "positive counts", limits={"size": (inf, "truncated_poisson")}, **_TRUNCATED)
def truncated_nbinom2(y: Any, log_mu: Any, size: Any) -> Any:
    return nbinom2(y, log_mu, size) - np.log(-np.expm1(-_zero_rate(np.exp(log_mu), size)))
