"""Discrete distributions. Each decorator supplies the body: a call of the C++ function of that name."""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from numpy.typing import ArrayLike

from tmbpy.functions.table import Seed, Size, Values, cumulative, mass, sampler


@mass
def dpois(x: ArrayLike, lam: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the Poisson distribution."""


@cumulative
def ppois(q: ArrayLike, lam: ArrayLike, *, lower_tail: bool = True, log: bool = False) -> Values:
    """The distribution function of the Poisson distribution."""


@sampler
def rpois(lam: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Poisson distribution."""


@mass
def dbinom(x: ArrayLike, size: ArrayLike, prob: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the binomial distribution."""


@cumulative
def pbinom(
    q: ArrayLike, size: ArrayLike, prob: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the binomial distribution."""


@sampler
def rbinom(size: ArrayLike, prob: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the binomial distribution."""


@mass
def dbinom_robust(x: ArrayLike, size: ArrayLike, logit_p: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the binomial distribution, by the logit of its probability."""


@cumulative
def pbinom_robust(
    q: ArrayLike, size: ArrayLike, logit_p: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the binomial distribution, by the logit of its probability."""


@sampler
def rbinom_robust(size: ArrayLike, logit_p: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the binomial distribution, by the logit of its probability."""


@mass
def dbetabinom(
    x: ArrayLike, size: ArrayLike, shape1: ArrayLike, shape2: ArrayLike, log: bool = False
) -> Values:
    """Probabilities of the beta-binomial distribution."""


@sampler
def rbetabinom(
    size: ArrayLike, shape1: ArrayLike, shape2: ArrayLike, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the beta-binomial distribution."""


@mass
def dnbinom(x: ArrayLike, size: ArrayLike, prob: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the negative binomial distribution of the failures before `size` successes."""


@cumulative
def pnbinom(
    q: ArrayLike, size: ArrayLike, prob: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the negative binomial: failures before `size` successes."""


@sampler
def rnbinom(size: ArrayLike, prob: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the negative binomial distribution of the failures before `size` successes."""


@mass
def dnbinom_logit(x: ArrayLike, size: ArrayLike, logit_p: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the negative binomial distribution, by the logit of `prob`."""


@cumulative
def pnbinom_logit(
    q: ArrayLike, size: ArrayLike, logit_p: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the negative binomial distribution, by the logit of `prob`."""


@sampler
def rnbinom_logit(size: ArrayLike, logit_p: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the negative binomial distribution, by the logit of `prob`."""


@mass
def dnbinom2(x: ArrayLike, mu: ArrayLike, var: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the negative binomial distribution, by its mean and variance."""


@cumulative
def pnbinom2(
    q: ArrayLike, mu: ArrayLike, var: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the negative binomial distribution, by its mean and variance."""


@sampler
def rnbinom2(mu: ArrayLike, var: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the negative binomial distribution, by its mean and variance."""


@mass
def dnbinom_robust(x: ArrayLike, log_mu: ArrayLike, log_var_minus_mu: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the negative binomial, by log(mean) and log(variance - mean)."""


@cumulative
def pnbinom_robust(
    q: ArrayLike,
    log_mu: ArrayLike,
    log_var_minus_mu: ArrayLike,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the negative binomial, by log(mean) and log(variance - mean)."""


@sampler
def rnbinom_robust(
    log_mu: ArrayLike, log_var_minus_mu: ArrayLike, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the negative binomial, by log(mean) and log(variance - mean)."""


@mass
def dzipois(x: ArrayLike, lam: ArrayLike, zip: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the Poisson distribution with a share `zip` of extra zeros."""


@cumulative
def pzipois(
    q: ArrayLike, lam: ArrayLike, zip: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the Poisson distribution with a share `zip` of extra zeros."""


@sampler
def rzipois(lam: ArrayLike, zip: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Poisson distribution with a share `zip` of extra zeros."""


@mass
def dzinbinom(x: ArrayLike, size: ArrayLike, prob: ArrayLike, zip: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the negative binomial with a share `zip` of extra zeros."""


@cumulative
def pzinbinom(
    q: ArrayLike,
    size: ArrayLike,
    prob: ArrayLike,
    zip: ArrayLike,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the negative binomial with a share `zip` of extra zeros."""


@sampler
def rzinbinom(
    size: ArrayLike, prob: ArrayLike, zip: ArrayLike, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the negative binomial with a share `zip` of extra zeros."""


@mass
def dzinbinom2(x: ArrayLike, mu: ArrayLike, var: ArrayLike, zip: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the negative binomial of mean `mu`, with a share `zip` of extra zeros."""


@cumulative
def pzinbinom2(
    q: ArrayLike, mu: ArrayLike, var: ArrayLike, zip: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """Cumulative probabilities of the negative binomial of mean `mu`, with a share `zip` of extra zeros."""


@sampler
def rzinbinom2(mu: ArrayLike, var: ArrayLike, zip: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the negative binomial of mean `mu`, with a share `zip` of extra zeros."""


@mass
def dcompois(x: ArrayLike, mode: ArrayLike, nu: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the Conway-Maxwell-Poisson distribution with rate `mode**nu`."""


@sampler
def rcompois(mode: ArrayLike, nu: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Conway-Maxwell-Poisson distribution with rate `mode**nu`."""


@mass
def dcompois2(x: ArrayLike, mean: ArrayLike, nu: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the Conway-Maxwell-Poisson distribution, by its mean."""


@sampler
def rcompois2(mean: ArrayLike, nu: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Conway-Maxwell-Poisson distribution, by its mean."""


@mass
def dcombinom(x: ArrayLike, size: ArrayLike, logitp: ArrayLike, nu: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the Conway-Maxwell-binomial distribution."""


@sampler
def rcombinom(
    size: ArrayLike, logitp: ArrayLike, nu: ArrayLike, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the Conway-Maxwell-binomial distribution."""


@mass
def dcombinom2(x: ArrayLike, size: ArrayLike, mean: ArrayLike, nu: ArrayLike, log: bool = False) -> Values:
    """Probabilities of the Conway-Maxwell-binomial distribution, by its mean."""


@sampler
def rcombinom2(
    size: ArrayLike, mean: ArrayLike, nu: ArrayLike, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the Conway-Maxwell-binomial distribution, by its mean."""
