"""The families of measurements."""

from math import inf, log, pi, sqrt
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, owens_t

from tmbpy import functions as stats
from tmbpy.regression.families.registry import built_in


@built_in(
    "identity",
    "real",
    variance=lambda mu, sd: sd**2,
    draw=lambda rng, mu, sd: rng.normal(mu, sd),
    cdf=stats.pnorm,
    expected_score=lambda mu, sd, m, s: ((m - mu) / sd**2, ((m - mu) ** 2 + s**2) / sd**2 - 1),
    precision_power=-0.5,
    is_normal=True,
)
def gaussian(y: Any, mu: Any, sd: Any) -> Any:
    return stats.dnorm(y, mu, sd, log=True)


@built_in(
    "identity",
    "real",
    in_r={"t_family": "identity"},
    bounds={"df": (0, inf)},
    limits={"df": (inf, "gaussian")},
    variance=lambda mu, scale, df: scale**2 * (df / (df - 2) if df > 2 else np.nan),
    draw=lambda rng, mu, scale, df: mu + scale * rng.standard_t(df, mu.shape),
    cdf=lambda y, mu, scale, df: stats.pt((y - mu) / scale, df),
)
def t(y: Any, mu: Any, scale: Any, df: Any = 8.0) -> Any:
    return stats.dt((y - mu) / scale, df, log=True) - np.log(scale)


def _skewed_place(mu: Any, sd: Any, alpha: Any) -> Any:
    """The location and the scale that give a skew-normal this mean and deviation."""
    shift = sqrt(2 / pi) * alpha / np.sqrt(1 + alpha * alpha)
    scale = sd / np.sqrt(1 - shift * shift)
    return mu - scale * shift, scale


def _skewed_draw(rng: np.random.Generator, mu: Any, sd: Any, alpha: Any) -> Any:
    location, scale = _skewed_place(mu, sd, alpha)
    return location + scale * stats.rsn(np.full(mu.shape, alpha), seed=rng)


def _skewed_cdf(y: Any, mu: Any, sd: Any, alpha: Any) -> Any:
    location, scale = _skewed_place(mu, sd, alpha)
    return ndtr(z := (y - location) / scale) - 2 * owens_t(z, alpha)


# The likelihood has an inflection at a slant of 0, which a descent does not cross.
@built_in(
    "identity",
    "real",
    limits={"alpha": (0, "gaussian")},
    other_shapes={"alpha": -2.0},
    variance=lambda mu, sd, alpha: sd**2,
    draw=_skewed_draw,
    cdf=_skewed_cdf,
)
def skewnormal(y: Any, mu: Any, sd: Any, alpha: Any = 2.0) -> Any:
    location, scale = _skewed_place(mu, sd, alpha)
    return stats.dsn((y - location) / scale, alpha, log=True) - np.log(scale)


def _gamma_score(mu: Any, shape: Any, m: Any, k: Any) -> Any:
    mean_log = stats.digamma(k) - stats.digamma(shape) + np.log(m / mu * shape / k)
    return shape * (m - mu) / mu**2, shape * (mean_log + 1 - m / mu)


@built_in(
    "log",
    "positive",
    in_r={"Gamma": "inverse", "ziGamma": "inverse"},
    variance=lambda mu, shape: mu**2 / shape,
    draw=lambda rng, mu, shape: rng.gamma(shape, mu / shape),
    cdf=lambda y, mu, shape: stats.pgamma(y, shape, scale=mu / shape),
    expected_score=_gamma_score,
    precision_power=1,
)
def gamma(y: Any, mu: Any, shape: Any) -> Any:
    return stats.dgamma(y, shape, scale=mu / shape, log=True)


def _inverse_gaussian_cdf(y: Any, mu: Any, phi: Any) -> Any:
    root = np.sqrt(phi * y)
    return ndtr((y / mu - 1) / root) + np.exp(2 / (phi * mu) + log_ndtr(-(y / mu + 1) / root))


@built_in(
    "log",
    "positive",
    in_r={"inverse.gaussian": "1/mu^2"},
    variance=lambda mu, phi: phi * mu**3,
    draw=lambda rng, mu, phi: rng.wald(mu, 1 / phi),
    cdf=_inverse_gaussian_cdf,
    expected_score=lambda mu, phi, m, p: (
        (m - mu) / phi / mu**3,
        ((m / mu - 1) ** 2 / m + p - phi) / phi / 2,
    ),
    precision_power=-1,
)
def inverse_gaussian(y: Any, mu: Any, phi: Any) -> Any:
    return -((y / mu - 1) ** 2 / (phi * y) + np.log(phi) + (3 * np.log(y) + log(2 * pi))) / 2


def _log_moments(mu: Any, sd: Any) -> Any:
    variance = np.log1p((sd / mu) ** 2)
    return np.log(mu) - variance / 2, np.sqrt(variance)


@built_in(
    "log",
    "positive",
    variance=lambda mu, sd: sd**2,
    draw=lambda rng, mu, sd: rng.lognormal(*_log_moments(mu, sd)),
    cdf=lambda y, mu, sd: stats.plnorm(y, *_log_moments(mu, sd)),
    multimodal=True,
)
def lognormal(y: Any, mu: Any, sd: Any) -> Any:
    """`mu` and `sd` are those of y itself."""
    meanlog, sdlog = _log_moments(mu, sd)
    return stats.dlnorm(y, meanlog, sdlog, log=True)


@built_in(
    "log",
    "nonnegative",
    bounds={"power": (1, 2)},
    limits={"power": (2, "gamma", -1)},
    tails=lambda y, trials: (0, 0),
    variance=lambda mu, phi, power: phi * mu**power,
    draw=lambda rng, mu, phi, power: stats.rtweedie(mu, phi, power, seed=rng),
    cdf=stats.ptweedie,
)
def tweedie(y: Any, log_mu: Any, phi: Any, power: Any = 1.5) -> Any:
    return stats.dtweedie(y, np.exp(log_mu), phi, power, log=True)
