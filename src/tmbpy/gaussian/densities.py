"""The Gaussian densities. The last axes of `x` hold one draw, and the others stack draws.

These functions run as plain Python, and are translated with the models that use them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from tmbpy.functions.prebuilt import Prebuilt
from tmbpy.functions.table import Seed, Size, Values

__all__ = ["dautoreg", "dgmrf", "dmvnorm", "dseparable", "rautoreg", "rgmrf", "rmvnorm", "rseparable"]
__all__ += ["unstructured_correlation"]

#: A function such as `lambda v: dautoreg(v, phi=0.5, log=True)`, or None for independent standard normals.
Factor = Callable[[Any], Any] | None

# A sampler's first argument is the shape of a draw, unless a matrix gives that.
_dmvnorm, _rmvnorm = Prebuilt("internal.dmvnorm"), Prebuilt("internal.rmvnorm")
_dgmrf, _rgmrf = Prebuilt("internal.dgmrf"), Prebuilt("internal.rgmrf")
_dautoreg, _rautoreg = Prebuilt("internal.dautoreg"), Prebuilt("internal.rautoreg")
_dseparable, _rseparable = Prebuilt("internal.dseparable"), Prebuilt("internal.rseparable")
_correlation = Prebuilt("internal.unstructured_correlation")


def dmvnorm(
    x: ArrayLike, mu: ArrayLike = 0, Sigma: Any = None, scale: ArrayLike = 1, *, log: bool = False
) -> Values:
    """The density of `mu + scale * z`, where z is normal with covariance `Sigma`."""
    return _dmvnorm(x, mu, scale, log, Sigma)


def rmvnorm(
    mu: ArrayLike = 0, Sigma: Any = None, scale: ArrayLike = 1, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the distribution of `dmvnorm`."""
    return _rmvnorm((), mu, scale, n, Sigma, seed=seed)


def dgmrf(
    x: ArrayLike,
    mu: ArrayLike = 0,
    Q: Any = None,
    scale: ArrayLike = 1,
    *,
    log: bool = False,
    power: int = 1,
    normalize: bool = True,
) -> Values:
    """The density of `mu + scale * z`, where z is normal with the sparse precision `Q` to the given power.

    Without `normalize` the determinant of `Q` is left out, so `Q` may be singular.
    """
    return _dgmrf(x, mu, scale, log, Q, power, normalize)


def rgmrf(
    mu: ArrayLike = 0,
    Q: Any = None,
    scale: ArrayLike = 1,
    *,
    power: int = 1,
    n: Size = None,
    seed: Seed = None,
) -> Values:
    """Draws from the distribution of `dgmrf`."""
    return _rgmrf((), mu, scale, n, Q, power, True, seed=seed)


def dautoreg(
    x: ArrayLike, mu: ArrayLike = 0, phi: ArrayLike | None = None, scale: ArrayLike = 1, *, log: bool = False
) -> Values:
    """The density of a stationary autoregression with coefficients `phi` and marginal deviation `scale`."""
    return _dautoreg(x, mu, scale, log, phi)


def rautoreg(
    length: int,
    mu: ArrayLike = 0,
    phi: ArrayLike | None = None,
    scale: ArrayLike = 1,
    *,
    n: Size = None,
    seed: Seed = None,
) -> Values:
    """Series of the given length from the distribution of `dautoreg`."""
    return _rautoreg((length,), mu, scale, n, phi, seed=seed)


def dseparable(*factors: Factor) -> Callable[..., Values]:
    """From a log density for each axis, that of an array: `(x, mu=0, scale=1, *, log=True)`."""

    def density(x: ArrayLike, mu: ArrayLike = 0, scale: ArrayLike = 1, *, log: bool = True) -> Values:
        return _dseparable(x, mu, scale, log, *factors)

    return density


def rseparable(*factors: Factor) -> Callable[..., Values]:
    """The sampler `(shape, mu=0, scale=1, *, n=None, seed=None)` of the distribution of `dseparable`."""

    def sampler(
        shape: tuple[int, ...], mu: ArrayLike = 0, scale: ArrayLike = 1, *, n: Size = None, seed: Seed = None
    ) -> Values:
        return _rseparable(shape, mu, scale, n, *factors, seed=seed)

    return sampler


def unstructured_correlation(theta: ArrayLike) -> Values:
    """The n × n correlation matrix for any n (n - 1) / 2 numbers, as in TMB's `UNSTRUCTURED_CORR`."""
    return _correlation(theta)
