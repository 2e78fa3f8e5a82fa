"""The families of counts from 1. Their μ is the mean before truncation."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from tmbpy import functions as stats
from tmbpy.regression.families import counts
from tmbpy.regression.families.links import mean_as
from tmbpy.regression.families.registry import FAMILIES, built_in

#: A mean that stands in for any smaller one, which gives the same truncated distribution.
_NEGLIGIBLE = 1e-50
_CANCELLING = 1e-7  # below this, a truncated variance loses more digits than its first term leaves out
_SMALL = 1e-5  # likewise for the rate of a compois, and its first two terms


def _truncated(name: str, zero_rate: Callable[..., Any], **parts: Any) -> Callable[[Any], Any]:
    """Registers the family `name` without its zeros. `zero_rate` gives -log P(0)."""
    whole = FAMILIES[name]

    def mean(mu: Any, *others: Any) -> Any:
        above_zero = np.maximum(mu, _NEGLIGIBLE)
        return -above_zero / np.expm1(-zero_rate(above_zero, *others))

    def variance(mu: Any, *others: Any) -> Any:
        assert whole.variance
        mu = np.maximum(mu, _NEGLIGIBLE)
        own = mean(mu, *others)
        found = own * (whole.variance(mu, *others) / mu + mu - own)
        one, two = (whole.log_density(y, mean_as(whole.mean_form, "identity", mu), *others) for y in (1, 2))
        return np.where(own - 1 < _CANCELLING, np.exp(two - one), found)

    return built_in("log", "positive counts", mean=mean, variance=variance, **parts)


def _without_zero(log_density: Any, zero_rate: Any) -> Any:
    return log_density - np.log(-np.expm1(-zero_rate))


def _mixed_rate(mu: Any, size: Any = None) -> Any:
    """Of the Poisson, or with a `size` of the negative binomial."""
    return mu if size is None else size * np.log1p(mu / size)


def _mixed_draw(rng: np.random.Generator, mu: Any, size: Any = None) -> Any:
    """Of events in a unit of time, this draws when the first falls, given that one does; then the rest."""
    mu = np.maximum(mu, _NEGLIGIBLE)
    passed = -np.log1p(rng.random(mu.shape) * np.expm1(-_mixed_rate(mu, size)))
    if size is None:
        return 1 + rng.poisson((mu - passed).clip(0))
    first = np.expm1(passed / size) * size / mu
    return 1 + rng.poisson(rng.gamma(size + 1, 1 / (size / mu + first)) * (1 - first).clip(0))


def _nearly_one(y: Any, trials: Any) -> Any:
    return y - 1, 0


def _nearly_logarithmic(y: Any, trials: Any) -> Any:
    return 0, 0


@_truncated("poisson", _mixed_rate, draw=_mixed_draw, tails=_nearly_one)
def truncated_poisson(y: Any, log_mu: Any) -> Any:
    return _without_zero(counts.poisson(y, np.exp(log_mu)), np.exp(log_mu))


@_truncated(
    "nbinom2", _mixed_rate, draw=_mixed_draw, tails=_nearly_one, limits={"size": (inf, "truncated_poisson")}
)
def truncated_nbinom2(y: Any, log_mu: Any, size: Any) -> Any:
    return _without_zero(counts.nbinom2(y, log_mu, size), _mixed_rate(np.exp(log_mu), size))


def _linear_rate(mu: Any, phi: Any) -> Any:
    return mu * (np.log1p(phi) / phi)


@_truncated(
    "nbinom1",
    _linear_rate,
    draw=lambda rng, mu, phi: _mixed_draw(rng, mu, np.maximum(mu, _NEGLIGIBLE) / phi),
    tails=_nearly_logarithmic,
    limits={"phi": (0, "truncated_poisson")},
)
def truncated_nbinom1(y: Any, log_mu: Any, phi: Any) -> Any:
    return _without_zero(counts.nbinom1(y, log_mu, phi), _linear_rate(np.exp(log_mu), phi))


def _genpois_rate(mu: Any, phi: Any) -> Any:
    return mu / np.sqrt(phi)


@_truncated("genpois", _genpois_rate, tails=_nearly_logarithmic, limits={"phi": (1, "truncated_poisson")})
def truncated_genpois(y: Any, log_mu: Any, phi: Any) -> Any:
    return _without_zero(counts.genpois(y, log_mu, phi), _genpois_rate(np.exp(log_mu), phi))


def _compois_rate(mu: Any, phi: Any) -> Any:
    series = mu * (1 + mu * (0.5 - 0.5 ** (1 / phi)))
    return np.where(mu < _SMALL, series, -stats.dcompois2(0, mu, 1 / phi, log=True))


@_truncated("compois", _compois_rate, tails=_nearly_one, limits={"phi": (1, "truncated_poisson")})
def truncated_compois(y: Any, log_mu: Any, phi: Any) -> Any:
    return _without_zero(counts.compois(y, log_mu, phi), _compois_rate(np.exp(log_mu), phi))
