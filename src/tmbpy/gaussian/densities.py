"""The Gaussian densities as plain Python. The last axes of `x` hold one draw, and the others stack draws."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tmbpy._core import Gaussian
from tmbpy._core import unstructured_correlation as correlation_from
from tmbpy.errors import model_error
from tmbpy.functions.plain import as_floats, common_shape, draws_shape, stream_seed
from tmbpy.functions.table import Seed, Size, Values

Shape = tuple[int, ...]
#: A function such as `lambda v: dautoreg(v, phi=0.5, log=True)`, or None for independent standard normals.
Factor = Callable[[Any], Any] | None

FACTOR_RULE = (
    "each factor of a separable density must be None, or a function that passes its argument unchanged to "
    "dmvnorm, dgmrf or dautoreg and returns the result"
)


@dataclass(frozen=True)
class Axis:
    """What a factor is called with. Given this for `x`, a density returns its distribution."""

    length: int


def _scales(name: str, scale: ArrayLike) -> Values:
    if isinstance(scale, bool):
        raise model_error(TypeError, f"{name}() was given {scale} as its scale; write log={scale}")
    return as_floats(name, scale)


def _require_size(name: str, gaussian: Gaussian, length: int) -> Gaussian:
    if gaussian.size != length:
        message = f"the matrix of {name}() has {gaussian.size} rows, but its vectors have {length} values"
        raise model_error(ValueError, message)
    return gaussian


def _density(
    name: str, rank: int, build: Callable[..., Gaussian], x: Any, mu: ArrayLike, scale: ArrayLike, log: bool
) -> Any:
    mean, scales = as_floats(name, mu), _scales(name, scale)
    if isinstance(x, Axis) and rank == 1:
        if not log:
            raise model_error(ValueError, "a factor of a separable density must have log=True")
        if mean.any():
            raise model_error(ValueError, "a factor of a separable density must have mean 0")
        draws_shape(name, scales.shape, x.length)
        return _require_size(name, build(x.length), x.length).scaled(np.broadcast_to(scales, x.length))
    values = as_floats(name, x)
    shape = common_shape(name, [values.shape, mean.shape, scales.shape], strict=True)
    if len(shape) < rank:
        raise model_error(ValueError, f"{name}() needs x of rank {rank} or more, but was given shape {shape}")
    stack, draw = shape[: len(shape) - rank], shape[len(shape) - rank :]
    gaussian = _require_size(name, build(*draw), prod(draw))
    with np.errstate(all="ignore"):
        standardized = ((values - mean) / scales).reshape(prod(stack), prod(draw))
        stretch = np.broadcast_to(np.log(scales), shape).reshape(standardized.shape).sum(axis=1)
        result = (gaussian.log_densities(standardized.T) - stretch).reshape(stack)[()]
        return result if log else np.exp(result)


def _draws(
    name: str, gaussian: Gaussian, draw: Shape, mu: ArrayLike, scale: ArrayLike, n: Size, seed: Seed
) -> Values:
    mean, scales = as_floats(name, mu), _scales(name, scale)
    shape = common_shape(name, [draw, mean.shape, scales.shape], strict=False)
    stack = draws_shape(name, shape[: len(shape) - len(draw)], n)
    draws_shape(name, shape, (*stack, *draw))
    noise = gaussian.draws(prod(stack), stream_seed(seed)).T.reshape(*stack, *draw)
    return mean + np.where(scales < 0, np.nan, scales) * noise


def _given(name: str, argument: str, value: Any) -> Any:
    if value is None:
        raise model_error(TypeError, f"{name}() is missing the argument '{argument}'")
    return value


def _square(name: str, argument: str, matrix: Any) -> Any:
    """A dense or sparse matrix as it is, and anything else as an array."""
    if not hasattr(_given(name, argument, matrix), "tocoo"):
        matrix = as_floats(name, matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise model_error(ValueError, f"{argument} must be a square matrix, but has shape {matrix.shape}")
    return matrix


def _with_covariance(name: str, Sigma: Any) -> Gaussian:
    matrix = _square(name, "Sigma", Sigma)
    return Gaussian.with_covariance(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _with_precision(name: str, Q: Any, power: int, normalize: bool) -> Gaussian:
    from scipy.sparse import coo_array

    matrix = coo_array(_square(name, "Q", Q))
    values = as_floats(name, matrix.data)
    return Gaussian.with_precision(
        matrix.shape[0], matrix.row, matrix.col, values, index(power), bool(normalize)
    )


def _autoregressive(name: str, phi: ArrayLike | None, length: int) -> Gaussian:
    coefficients = as_floats(name, _given(name, "phi", phi))
    if coefficients.ndim > 1:
        raise model_error(ValueError, f"phi must be a number or a vector, but has shape {coefficients.shape}")
    return Gaussian.autoregressive(coefficients, length)


def _separable(factors: tuple[Factor, ...], shape: Shape) -> Gaussian:
    if len(shape) != len(factors):
        raise model_error(ValueError, f"{len(factors)} factors cannot describe an array of shape {shape}")
    try:
        axes = [
            Gaussian.autoregressive([], length) if factor is None else factor(Axis(length))
            for factor, length in zip(factors, shape, strict=True)
        ]
    except (TypeError, AttributeError) as error:
        raise model_error(TypeError, f"{error}; {FACTOR_RULE}") from error
    if not all(isinstance(axis, Gaussian) for axis in axes):
        raise model_error(TypeError, FACTOR_RULE)
    return Gaussian.separable(axes[::-1])  # NumPy's last axis is the fastest


def dmvnorm(
    x: ArrayLike, mu: ArrayLike = 0, Sigma: Any = None, scale: ArrayLike = 1, *, log: bool = False
) -> Values:
    """The density of `mu + scale * z`, where z is normal with covariance `Sigma`."""
    return _density("dmvnorm", 1, lambda _: _with_covariance("dmvnorm", Sigma), x, mu, scale, log)


def rmvnorm(
    mu: ArrayLike = 0, Sigma: Any = None, scale: ArrayLike = 1, *, n: Size = None, seed: Seed = None
) -> Values:
    """Draws from the distribution of `dmvnorm`."""
    gaussian = _with_covariance("rmvnorm", Sigma)
    return _draws("rmvnorm", gaussian, (gaussian.size,), mu, scale, n, seed)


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
    return _density("dgmrf", 1, lambda _: _with_precision("dgmrf", Q, power, normalize), x, mu, scale, log)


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
    gaussian = _with_precision("rgmrf", Q, power, True)
    return _draws("rgmrf", gaussian, (gaussian.size,), mu, scale, n, seed)


def dautoreg(
    x: ArrayLike, mu: ArrayLike = 0, phi: ArrayLike | None = None, scale: ArrayLike = 1, *, log: bool = False
) -> Values:
    """The density of a stationary autoregression with coefficients `phi` and marginal deviation `scale`."""
    return _density("dautoreg", 1, lambda length: _autoregressive("dautoreg", phi, length), x, mu, scale, log)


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
    return _draws("rautoreg", _autoregressive("rautoreg", phi, index(length)), (length,), mu, scale, n, seed)


def dseparable(*factors: Factor) -> Callable[..., Values]:
    """From a log density for each axis, that of an array: `(x, mu=0, scale=1, *, log=True)`."""

    def density(x: ArrayLike, mu: ArrayLike = 0, scale: ArrayLike = 1, *, log: bool = True) -> Values:
        return _density(
            "dseparable", len(factors), lambda *shape: _separable(factors, shape), x, mu, scale, log
        )

    return density


def rseparable(*factors: Factor) -> Callable[..., Values]:
    """The sampler `(shape, mu=0, scale=1, *, n=None, seed=None)` of the distribution of `dseparable`."""

    def sampler(
        shape: Shape, mu: ArrayLike = 0, scale: ArrayLike = 1, *, n: Size = None, seed: Seed = None
    ) -> Values:
        draw = np.broadcast_shapes(shape)
        return _draws("rseparable", _separable(factors, draw), draw, mu, scale, n, seed)

    return sampler


def unstructured_correlation(theta: ArrayLike) -> Values:
    """The n × n correlation matrix for any n (n - 1) / 2 numbers, as in TMB's `UNSTRUCTURED_CORR`."""
    values = as_floats("unstructured_correlation", theta)
    if values.ndim > 1:
        raise model_error(ValueError, f"theta must be a number or a vector, but has shape {values.shape}")
    return correlation_from(values)
