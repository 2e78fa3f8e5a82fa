"""Continuous distributions. Each decorator supplies the body: a call of the C++ function of that name."""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from numpy.typing import ArrayLike

from tmbpy.functions.table import Seed, Size, Values, cumulative, density, quantile, sampler


@density
def dnorm(x: ArrayLike, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0, log: bool = False) -> Values:
    """The density of the normal distribution."""


@cumulative
def pnorm(
    q: ArrayLike, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the normal distribution."""


@quantile
def qnorm(
    p: ArrayLike, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """Quantiles of the normal distribution."""


@sampler
def rnorm(mean: ArrayLike = 0.0, sd: ArrayLike = 1.0, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the normal distribution."""


@density
def dlnorm(x: ArrayLike, meanlog: ArrayLike = 0.0, sdlog: ArrayLike = 1.0, log: bool = False) -> Values:
    """The density of the log-normal distribution."""


@cumulative
def plnorm(
    q: ArrayLike,
    meanlog: ArrayLike = 0.0,
    sdlog: ArrayLike = 1.0,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the log-normal distribution."""


@quantile
def qlnorm(
    p: ArrayLike,
    meanlog: ArrayLike = 0.0,
    sdlog: ArrayLike = 1.0,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """Quantiles of the log-normal distribution."""


@sampler
def rlnorm(meanlog: ArrayLike = 0.0, sdlog: ArrayLike = 1.0, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the log-normal distribution."""


@density
def dlogis(x: ArrayLike, location: ArrayLike = 0.0, scale: ArrayLike = 1.0, log: bool = False) -> Values:
    """The density of the logistic distribution."""


@cumulative
def plogis(
    q: ArrayLike,
    location: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the logistic distribution."""


@quantile
def qlogis(
    p: ArrayLike,
    location: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """Quantiles of the logistic distribution."""


@sampler
def rlogis(location: ArrayLike = 0.0, scale: ArrayLike = 1.0, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the logistic distribution."""


@density
def dcauchy(x: ArrayLike, location: ArrayLike = 0.0, scale: ArrayLike = 1.0, log: bool = False) -> Values:
    """The density of the Cauchy distribution."""


@cumulative
def pcauchy(
    q: ArrayLike,
    location: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the Cauchy distribution."""


@quantile
def qcauchy(
    p: ArrayLike,
    location: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """Quantiles of the Cauchy distribution."""


@sampler
def rcauchy(
    location: ArrayLike = 0.0, scale: ArrayLike = 1.0, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the Cauchy distribution."""


@density
def dt(x: ArrayLike, df: ArrayLike, log: bool = False) -> Values:
    """The density of the standard t distribution."""


@cumulative
def pt(q: ArrayLike, df: ArrayLike, *, lower_tail: bool = True, log: bool = False) -> Values:
    """The distribution function of the standard t distribution."""


@quantile
def qt(p: ArrayLike, df: ArrayLike, *, lower_tail: bool = True, log: bool = False) -> Values:
    """Quantiles of the standard t distribution."""


@sampler
def rt(df: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the standard t distribution."""


@density
def dsn(x: ArrayLike, alpha: ArrayLike, log: bool = False) -> Values:
    """The density of the standard skew-normal distribution with slant `alpha`."""


@sampler
def rsn(alpha: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the standard skew-normal distribution with slant `alpha`."""


@density
def dSHASHo(
    x: ArrayLike, mu: ArrayLike, sigma: ArrayLike, nu: ArrayLike, tau: ArrayLike, log: bool = False
) -> Values:
    """The density of the sinh-arcsinh distribution with skewness `nu` and tail weight `tau`."""


@cumulative
def pSHASHo(
    q: ArrayLike,
    mu: ArrayLike,
    sigma: ArrayLike,
    nu: ArrayLike,
    tau: ArrayLike,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the sinh-arcsinh distribution with skewness `nu` and tail weight `tau`."""


@quantile
def qSHASHo(
    p: ArrayLike,
    mu: ArrayLike,
    sigma: ArrayLike,
    nu: ArrayLike,
    tau: ArrayLike,
    *,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """Quantiles of the sinh-arcsinh distribution with skewness `nu` and tail weight `tau`."""


@sampler
def rSHASHo(
    mu: ArrayLike, sigma: ArrayLike, nu: ArrayLike, tau: ArrayLike, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the sinh-arcsinh distribution with skewness `nu` and tail weight `tau`."""


@density
def dunif(x: ArrayLike, min: ArrayLike = 0.0, max: ArrayLike = 1.0, log: bool = False) -> Values:
    """The density of the uniform distribution."""


@cumulative
def punif(
    q: ArrayLike, min: ArrayLike = 0.0, max: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the uniform distribution."""


@quantile
def qunif(
    p: ArrayLike, min: ArrayLike = 0.0, max: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """Quantiles of the uniform distribution."""


@sampler
def runif(min: ArrayLike = 0.0, max: ArrayLike = 1.0, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the uniform distribution."""


@density
def dbeta(x: ArrayLike, shape1: ArrayLike, shape2: ArrayLike, log: bool = False) -> Values:
    """The density of the beta distribution."""


@cumulative
def pbeta(
    q: ArrayLike, shape1: ArrayLike, shape2: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the beta distribution."""


@quantile
def qbeta(
    p: ArrayLike, shape1: ArrayLike, shape2: ArrayLike, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """Quantiles of the beta distribution."""


@sampler
def rbeta(shape1: ArrayLike, shape2: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the beta distribution."""


@density
def dexp(x: ArrayLike, rate: ArrayLike = 1.0, log: bool = False) -> Values:
    """The density of the exponential distribution."""


@cumulative
def pexp(q: ArrayLike, rate: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False) -> Values:
    """The distribution function of the exponential distribution."""


@quantile
def qexp(p: ArrayLike, rate: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False) -> Values:
    """Quantiles of the exponential distribution."""


@sampler
def rexp(rate: ArrayLike = 1.0, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the exponential distribution."""


@density
def dgamma(
    x: ArrayLike,
    shape: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    log: bool = False,
) -> Values:
    """The density of the gamma distribution; give `scale` or `rate`."""


@cumulative
def pgamma(
    q: ArrayLike,
    shape: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the gamma distribution; give `scale` or `rate`."""


@quantile
def qgamma(
    p: ArrayLike,
    shape: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """Quantiles of the gamma distribution; give `scale` or `rate`."""


@sampler
def rgamma(
    shape: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    n: Size = None,
    seed: Seed = None,
) -> Values:
    """Draws from the gamma distribution; give `scale` or `rate`."""


@density
def dlgamma(
    x: ArrayLike,
    shape: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    log: bool = False,
) -> Values:
    """The density of the logarithm of a gamma variable; give `scale` or `rate`."""


@cumulative
def plgamma(
    q: ArrayLike,
    shape: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    lower_tail: bool = True,
    log: bool = False,
) -> Values:
    """The distribution function of the logarithm of a gamma variable; give `scale` or `rate`."""


@sampler
def rlgamma(
    shape: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    rate: ArrayLike | None = None,
    n: Size = None,
    seed: Seed = None,
) -> Values:
    """Draws from the logarithm of a gamma variable; give `scale` or `rate`."""


@density
def dweibull(x: ArrayLike, shape: ArrayLike, scale: ArrayLike = 1.0, log: bool = False) -> Values:
    """The density of the Weibull distribution."""


@cumulative
def pweibull(
    q: ArrayLike, shape: ArrayLike, scale: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """The distribution function of the Weibull distribution."""


@quantile
def qweibull(
    p: ArrayLike, shape: ArrayLike, scale: ArrayLike = 1.0, *, lower_tail: bool = True, log: bool = False
) -> Values:
    """Quantiles of the Weibull distribution."""


@sampler
def rweibull(shape: ArrayLike, scale: ArrayLike = 1.0, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Weibull distribution."""


@density
def df(x: ArrayLike, df1: ArrayLike, df2: ArrayLike, log: bool = False) -> Values:
    """The density of the F distribution."""


@cumulative
def pf(q: ArrayLike, df1: ArrayLike, df2: ArrayLike, *, lower_tail: bool = True, log: bool = False) -> Values:
    """The distribution function of the F distribution."""


@quantile
def qf(p: ArrayLike, df1: ArrayLike, df2: ArrayLike, *, lower_tail: bool = True, log: bool = False) -> Values:
    """Quantiles of the F distribution."""


@sampler
def rf(df1: ArrayLike, df2: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the F distribution."""


@density
def dtweedie(x: ArrayLike, mu: ArrayLike, phi: ArrayLike, p: ArrayLike, log: bool = False) -> Values:
    """The density of the Tweedie distribution with variance `phi * mu**p`, for 1 < p < 2."""


@sampler
def rtweedie(mu: ArrayLike, phi: ArrayLike, p: ArrayLike, *, n: Size = None, seed: Seed = None) -> Values:
    """Draws from the Tweedie distribution with variance `phi * mu**p`, for 1 < p < 2."""
