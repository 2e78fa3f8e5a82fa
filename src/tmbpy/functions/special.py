"""Special functions. The decorator supplies the body: a call of the C++ function of that name."""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from numpy.typing import ArrayLike

from tmbpy.functions.table import Values, special


@special
def logit(p: ArrayLike) -> Values:
    """log(p / (1 - p))."""


@special
def invlogit(x: ArrayLike) -> Values:
    """1 / (1 + exp(-x))."""


@special
def log1p_exp(x: ArrayLike) -> Values:
    """log(1 + exp(x)), without overflow."""


@special
def log1m_exp(x: ArrayLike) -> Values:
    """log(1 - exp(x)), accurate for all negative `x`."""


@special
def logspace_add(logx: ArrayLike, logy: ArrayLike) -> Values:
    """log(exp(logx) + exp(logy)), without overflow."""


@special
def logspace_sub(logx: ArrayLike, logy: ArrayLike) -> Values:
    """log(exp(logx) - exp(logy)), without overflow."""


@special
def squeeze(u: ArrayLike) -> Values:
    """Moves [0, 1] into (0, 1) by a rounding error."""


@special
def lgamma(x: ArrayLike) -> Values:
    """log |Γ(x)|."""


@special
def digamma(x: ArrayLike) -> Values:
    """The derivative of `lgamma`."""


@special
def lfactorial(x: ArrayLike) -> Values:
    """log x!."""


@special
def lbeta(a: ArrayLike, b: ArrayLike) -> Values:
    """The logarithm of the beta function."""


@special
def lchoose(n: ArrayLike, k: ArrayLike) -> Values:
    """The logarithm of the binomial coefficient, for n ≥ 0."""


@special
def besselI(x: ArrayLike, nu: ArrayLike) -> Values:
    """The modified Bessel function of the first kind, of order `nu`."""


@special
def besselK(x: ArrayLike, nu: ArrayLike) -> Values:
    """The modified Bessel function of the second kind, of order `nu`."""


@special
def besselJ(x: ArrayLike, nu: ArrayLike) -> Values:
    """The Bessel function of the first kind, of order `nu`."""


@special
def besselY(x: ArrayLike, nu: ArrayLike) -> Values:
    """The Bessel function of the second kind, of order `nu`."""


@special
def matern(u: ArrayLike, phi: ArrayLike, kappa: ArrayLike) -> Values:
    """The Matérn correlation at distance `u`, with range `phi` and smoothness `kappa`."""


@special
def norm2SHASHo(x: ArrayLike, mu: ArrayLike, sigma: ArrayLike, nu: ArrayLike, tau: ArrayLike) -> Values:
    """Turns a standard normal variable into a sinh-arcsinh one."""


@special
def compois_calc_logZ(loglambda: ArrayLike, nu: ArrayLike) -> Values:
    """The logarithm of the Conway-Maxwell-Poisson normalising constant."""


@special
def compois_calc_loglambda(logmean: ArrayLike, nu: ArrayLike) -> Values:
    """The logarithm of the Conway-Maxwell-Poisson rate that gives a mean."""


@special
def combinom_calc_logZ(logitp: ArrayLike, nu: ArrayLike, size: ArrayLike) -> Values:
    """The logarithm of the Conway-Maxwell-binomial normalising constant."""


@special
def combinom_calc_logitp(mean: ArrayLike, nu: ArrayLike, size: ArrayLike) -> Values:
    """The Conway-Maxwell-binomial `logitp` that gives a mean."""
