"""The families of proportions, and of successes in trials."""

from math import inf
from typing import Any

import numpy as np
from scipy.special import logsumexp

from tmbpy import functions as stats
from tmbpy.regression.families.links import MEANS, mean_as
from tmbpy.regression.families.ordinal import log_shares
from tmbpy.regression.families.registry import built_in

#: For each trial. Beyond it a betabinomial is the binomial to nine digits, and rounding hides its slopes.
_MOST_PRECISION = 1e9


def _beta_shapes(logit_mu: Any, precision: Any) -> Any:
    odds = np.exp(logit_mu)
    shape2 = precision / (1 + odds)
    return odds * shape2, shape2


def _beta_draw(rng: np.random.Generator, mu: Any, precision: Any) -> Any:
    return stats.rbeta(mu * precision, (1 - mu) * precision, seed=rng)


def _beta_cdf(y: Any, mu: Any, precision: Any) -> Any:
    return stats.pbeta(y, mu * precision, (1 - mu) * precision)


def _beta_score(mu: Any, precision: Any, m: Any, p: Any) -> Any:
    common = stats.digamma(precision) - stats.digamma(p)
    of_y = stats.digamma(m * p) - stats.digamma(mu * precision) + common
    of_rest = stats.digamma((1 - m) * p) - stats.digamma((1 - mu) * precision) + common
    return precision * (of_y - of_rest), precision * (mu * of_y + (1 - mu) * of_rest)


@built_in(
    "logit",
    "unit",
    in_r={"beta_family": "logit"},
    variance=lambda mu, precision: mu * (1 - mu) / (1 + precision),
    draw=_beta_draw,
    cdf=_beta_cdf,
    expected_score=_beta_score,
    tails=lambda y, trials: (1, 1),
)
def beta(y: Any, logit_mu: Any, precision: Any) -> Any:
    shape1, shape2 = _beta_shapes(logit_mu, precision)
    return stats.dbeta(y, shape1, shape2, log=True)


def _gamma_scale(log_mu: Any, shape: Any) -> Any:
    """That of G for which exp(-G) has the mean μ = (1 + scale)^-shape."""
    return np.expm1(-log_mu / shape)


@built_in(
    "logit",
    "unit",
    variance=lambda mu, shape: (1 + 2 * _gamma_scale(np.log(mu), shape)) ** -shape - mu**2,
    draw=lambda rng, mu, shape: np.exp(-rng.gamma(shape, _gamma_scale(np.log(mu), shape))),
    cdf=lambda y, mu, shape: stats.pgamma(
        -np.log(y), shape, scale=_gamma_scale(np.log(mu), shape), lower_tail=False
    ),
)
def unit_gamma(y: Any, log_mu: Any, shape: Any) -> Any:
    return stats.dgamma(-np.log(y), shape, scale=_gamma_scale(log_mu, shape), log=True) - np.log(y)


def _rows(values: Any, is_chosen: Any) -> Any:
    return values[is_chosen] if np.ndim(values) else values


def _ordered_parts(predictor: Any, lower: Any, upper: Any) -> Any:
    """The probabilities of a value between the ends and of 1, and the mean of the first kind."""
    eta, link = predictor
    one = stats.invlogit(eta - upper)
    return stats.invlogit(eta - lower) - one, one, MEANS[link](eta)


def _ordered_mean(predictor: Any, precision: Any, lower: Any, upper: Any) -> Any:
    between, one, mu = _ordered_parts(predictor, lower, upper)
    return one + between * mu


def _ordered_variance(predictor: Any, precision: Any, lower: Any, upper: Any) -> Any:
    between, one, mu = _ordered_parts(predictor, lower, upper)
    return one + between * mu * (1 + mu * precision) / (1 + precision) - (one + between * mu) ** 2


def _ordered_draw(rng: np.random.Generator, predictor: Any, precision: Any, lower: Any, upper: Any) -> Any:
    between, one, mu = _ordered_parts(predictor, lower, upper)
    inside, place = (np.finfo(float).tiny, np.nextafter(1, 0)), rng.random(mu.shape)
    shares = _beta_draw(rng, mu.clip(*inside), precision).clip(*inside)
    return np.where(place < between, shares, place < between + one)


def _ordered_cdf(y: Any, predictor: Any, precision: Any, lower: Any, upper: Any) -> Any:
    between, one, mu = _ordered_parts(predictor, lower, upper)
    return 1 - one * (y < 1) - between * (1 - _beta_cdf(y, mu, precision))


@built_in(
    "logit",
    "closed unit",
    mean=_ordered_mean,
    variance=_ordered_variance,
    draw=_ordered_draw,
    cdf=_ordered_cdf,
)
def ordbeta(y: Any, predictor: Any, precision: Any, lower: Any = -1.0, upper: Any = 1.0) -> Any:
    """Kubinec's (2023) ordered beta. Two cutpoints on the predictor decide between 0, a share, and 1."""
    eta, link = predictor
    densities = log_shares((y > 0) * 1 + (y == 1), eta, np.array([lower, upper]), "logit")
    inside = (y > 0) & (y < 1)
    densities[inside] += beta(y[inside], mean_as("logit_mu", link, eta[inside]), _rows(precision, inside))
    return densities


def _exponential_rule(step: float, first: float, last: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and log weights for a standard exponential: the trapezoidal rule in s, at exp(s - exp(-s)).

    Unlike Gauss and Laguerre's, it keeps its digits where the integrand is a small power near 0.
    """
    s = np.arange(first, last, step)
    nodes = np.exp(s - np.exp(-s))
    weights = nodes * (1 + np.exp(-s)) * np.exp(-nodes)
    return nodes, np.log(weights / weights.sum())


_NODES, _LOG_WEIGHTS = _exponential_rule(0.2, -2.8, 3.3)


def _censored_moment(power: int, mu: Any, precision: Any, nu: Any) -> Any:
    """E Yᵖ. Within the ends Y is a line in the beta, whose partial moments are beta probabilities."""
    shape1, shape2, total = mu * precision, (1 - mu) * precision, 0.0
    for node, log_weight in zip(nu * _NODES, _LOG_WEIGHTS, strict=True):
        width, moment = 1 + 2 * node, 1.0
        edge = node / width
        within = stats.pbeta(edge, shape2, shape1)
        for k in range(power + 1):
            mass = stats.pbeta(1 - edge, shape1 + k, shape2) - stats.pbeta(edge, shape1 + k, shape2)
            within = within + (2 if 0 < k < power else 1) * width**k * (-node) ** (power - k) * moment * mass
            moment = moment * (shape1 + k) / (precision + k)
        total = total + np.exp(log_weight) * within
    return total


def _extended_mean(mu: Any, precision: Any, nu: Any) -> Any:
    return _censored_moment(1, mu, precision, nu)


def _extended_draw(rng: np.random.Generator, mu: Any, precision: Any, nu: Any) -> Any:
    excess = rng.exponential(nu, mu.shape)
    return (1 + 2 * excess) * _beta_draw(rng, mu, precision) - excess


def _extended_cdf(y: Any, mu: Any, precision: Any, nu: Any) -> Any:
    below = (_beta_cdf((y + node) / (1 + 2 * node), mu, precision) for node in nu * _NODES)
    return np.where(y < 1, sum(map(np.multiply, np.exp(_LOG_WEIGHTS), below)), 1)


@built_in(
    "logit",
    "closed unit",
    bounds={"nu": (0, inf)},
    limits={"nu": (0, "beta")},
    mean=_extended_mean,
    variance=lambda *given: _censored_moment(2, *given) - _extended_mean(*given) ** 2,
    draw=_extended_draw,
    cdf=_extended_cdf,
)
def xbetax(y: Any, logit_mu: Any, precision: Any, nu: Any = 0.1) -> Any:
    """Kosmidis and Zeileis's (2025) extended beta: one on (-u, 1 + u), censored at 0 and 1.

    The excess u is exponential, with the mean ν. Integration by parts, twice, turns the probability of an end
    into a mean over u of powers like those of the density, with no incomplete beta function.
    """
    shape1, shape2 = _beta_shapes(logit_mu, precision)
    a, b = np.where(y == 1, shape2, shape1), np.where(y == 1, shape1, shape2)
    excess, densities, inside = nu * _NODES, -stats.lbeta(shape1, shape2), (y > 0) & (y < 1)
    # The tape holds each operation for each row and node, so all that rows can share is kept apart.
    shared = _LOG_WEIGHTS - np.multiply.outer(precision - 1, np.log1p(2 * excess))
    of_inside, of_ends = (shared[rows] if np.ndim(precision) else shared for rows in (inside, ~inside))
    logs = (a[inside, None] - 1) * np.log(y[inside, None] + excess) + of_inside
    densities[inside] += logsumexp(
        logs + (b[inside, None] - 1) * np.log(1 - y[inside, None] + excess), axis=1
    )

    near, far = a[~inside], b[~inside] - 1
    logs = near[:, None] * np.log(excess) + far[:, None] * np.log1p(excess) + of_ends
    whole = logsumexp(logs, axis=1)
    damped = logsumexp(logs + np.log(nu / ((1 + excess) * (1 + 2 * excess))), axis=1)
    densities[~inside] += whole + np.log1p(far * np.exp(damped - whole)) - np.log(near)
    return densities


@built_in(
    "logit",
    "counts",
    variance=lambda mu, trials: trials * mu * (1 - mu),
    draw=lambda rng, mu, trials: stats.rbinom(trials, mu, seed=rng),
    cdf=lambda y, mu, trials: stats.pbinom(y, trials, mu),
    expected_score=lambda mu, trials, m, _: (trials * (m - mu) / (mu * (1 - mu)),),
)
def binomial(y: Any, logit_mu: Any, trials: Any) -> Any:
    return stats.dbinom_robust(y, trials, logit_mu, log=True)


@built_in(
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
