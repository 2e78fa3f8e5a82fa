"""The families of counts without an upper end."""

from math import inf
from typing import Any

import numpy as np
from scipy.special import exprel, lambertw, logsumexp

from tmbpy import functions as stats
from tmbpy.regression.families.links import FAR
from tmbpy.regression.families.registry import built_in

#: The step in the logarithm of the mean by which the variance of compois is found, to nine digits.
_STEP = 1e-4
#: In strides from the largest term, the places at which Dobiński's sum is taken.
_AROUND = np.arange(-24, 40)


@built_in(
    "log",
    "counts",
    variance=lambda mu: mu,
    draw=lambda rng, mu: rng.poisson(mu),
    cdf=stats.ppois,
    expected_score=lambda mu, m: (m / mu - 1,),
)
def poisson(y: Any, mu: Any) -> Any:
    return stats.dpois(y, mu, log=True)


def _mixed_draw(rng: np.random.Generator, mu: Any, excess: Any) -> Any:
    """Of the negative binomial with the variance μ (1 + excess)."""
    return rng.poisson(rng.gamma(mu / excess, excess))


def _mixed_cdf(y: Any, mu: Any, excess: Any) -> Any:
    return stats.pnbinom_robust(y, np.log(mu), np.log(mu * excess))


@built_in(
    "log",
    "counts",
    variance=lambda mu, phi: mu * (1 + phi),
    draw=_mixed_draw,
    cdf=_mixed_cdf,
    limits={"phi": (0, "poisson")},
)
def nbinom1(y: Any, log_mu: Any, phi: Any) -> Any:
    return stats.dnbinom_robust(y, log_mu, log_mu + np.log(phi), log=True)


@built_in(
    "log",
    "counts",
    variance=lambda mu, size: mu * (1 + mu / size),
    draw=lambda rng, mu, size: rng.poisson(rng.gamma(size, mu / size)),
    cdf=lambda y, mu, size: _mixed_cdf(y, mu, mu / size),
    limits={"size": (inf, "poisson")},
)
def nbinom2(y: Any, log_mu: Any, size: Any) -> Any:
    return stats.dnbinom_robust(y, log_mu, 2 * log_mu - np.log(size), log=True)


@built_in(
    "log",
    "counts",
    bounds={"size": (0, inf)},
    variance=lambda mu, phi, size: mu * (1 + phi + mu / size),
    draw=lambda rng, mu, phi, size: _mixed_draw(rng, mu, phi + mu / size),
    cdf=lambda y, mu, phi, size: _mixed_cdf(y, mu, phi + mu / size),
    limits={"size": (inf, "nbinom1"), "phi": (0, "nbinom2")},
)
def nbinom12(y: Any, log_mu: Any, phi: Any, size: Any = 4.0) -> Any:
    log_excess = stats.logspace_add(np.log(phi), log_mu - np.log(size))
    return stats.dnbinom_robust(y, log_mu, log_mu + log_excess, log=True)


@built_in("log", "counts", variance=lambda mu, phi: mu * phi, limits={"phi": (1, "poisson")})
def genpois(y: Any, log_mu: Any, phi: Any) -> Any:
    """Consul and Jain's (1973). Below φ = 1 the counts above 1 end where the rate would be negative."""
    log_first, growth = log_mu - np.log(phi) / 2, 1 - 1 / np.sqrt(phi)
    rate = np.exp(log_first) + growth * y
    return (
        np.where(y > 0, log_first, 0)
        + (y - 1) * np.log(np.where(y > 1, rate, 1))
        - rate
        - stats.lfactorial(y)
    )


def _compois_variance(mu: Any, phi: Any) -> Any:
    """It is the slope of the mean in the logarithm of the rate."""
    log_mu = np.log(np.maximum(mu, np.exp(-FAR)))
    behind, ahead = (stats.compois_calc_loglambda(log_mu + h, 1 / phi) for h in (-_STEP, _STEP))
    return mu * 2 * _STEP / (ahead - behind)


@built_in(
    "log",
    "counts",
    variance=_compois_variance,
    draw=lambda rng, mu, phi: stats.rcompois2(mu, 1 / phi, seed=rng),
    limits={"phi": (1, "poisson")},
    tails=lambda y, trials: (y, 0),
)
def compois(y: Any, log_mu: Any, phi: Any) -> Any:
    """The Conway-Maxwell-Poisson by its mean (Huang 2017), with φ = 1 / ν."""
    return stats.dcompois2(y, np.exp(log_mu), 1 / phi, log=True)


def _lambert(x: Any) -> Any:
    return np.real(lambertw(x))


def _log_bell_weights(y: Any) -> Any:
    """Of B / y!, by Dobiński's formula B = Σ kʸ / k! / e. Where its terms vary slowly, a few serve."""
    distinct, places = np.unique(np.maximum(y, 1), return_inverse=True)  # B₀ = B₁
    rate = _lambert(distinct)
    peak = distinct / rate
    stride = np.maximum(np.floor(np.sqrt(peak / (1 + rate)) / 2), 1)
    k = np.round(peak)[:, None] + stride[:, None] * _AROUND
    terms = distinct[:, None] * np.log(np.maximum(k, 1)) - stats.lfactorial(np.maximum(k, 1))
    numbers = logsumexp(np.where(k < 1, -np.inf, terms), axis=1) + np.log(stride) - 1
    return (numbers - stats.lfactorial(distinct))[places]


def _bell_draw(rng: np.random.Generator, mu: Any) -> Any:
    """It is Neyman's type A: a Poisson number of Poisson clusters."""
    theta = _lambert(mu)
    return rng.poisson(theta * rng.poisson(np.exp(theta)))


@built_in("log", "counts", variance=lambda mu: mu * (1 + _lambert(mu)), draw=_bell_draw)
def bell(y: Any, log_mu: Any) -> Any:
    """Castellares, Ferrari and Lemonte's (2018), in which μ = θ exp(θ)."""
    theta = _lambert(np.exp(log_mu))
    # θ exprel(θ) is exp(θ) - 1, in SIMD code.
    return y * (log_mu - theta) - theta * exprel(theta) + _log_bell_weights(y)
