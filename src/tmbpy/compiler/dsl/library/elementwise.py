"""Functions of NumPy and SciPy that apply to each element."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import varies
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions import lgamma


@provides("numpy.reciprocal", labels="aligns")
def reciprocal(x: Any, /) -> Any:
    return np.divide(1, x).astype(np.asarray(x).dtype)


@provides("numpy.hypot", labels="aligns")
def hypot(x1: Any, x2: Any, /) -> Any:
    # Beyond these sizes a square would leave the range of floats. Scaling by a power of 2 loses no digit.
    size = np.fabs(x1) + np.fabs(x2)
    is_tiny = (size < 1e-150) & (size >= 5e-324)
    scale = np.where(size > 1e150, 2.0**-600, np.where(is_tiny, 2.0**600, 1.0))
    return np.sqrt(np.square(x1 * scale) + np.square(x2 * scale)) / scale


@provides("numpy.clip", "ndarray.clip", labels="clips")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.copy(a) if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@provides("numpy.nan_to_num")
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if np.asarray(x).dtype != float:
        return np.copy(x)
    largest = 1.7976931348623157e308
    bounded = np.where(np.equal(x, np.inf), largest if posinf is None else posinf, x)
    bounded = np.where(np.equal(x, -np.inf), -largest if neginf is None else neginf, bounded)
    return np.where(np.isnan(x), nan, bounded)


@provides("pandas.isna", labels="aligns")
def isna(obj: Any) -> Any:
    return obj is None or np.isnan(obj)


@provides("pandas.notna", labels="aligns")
def notna(obj: Any) -> Any:
    return obj is not None and ~np.isnan(obj)


@provides("numpy.select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = np.where(condition, choice, default)
    return default


@provides("numpy.isclose", labels="pairs")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return np.equal(a, b) | ((np.abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b))


@provides("internal.store_result", labels="passes", changes=True)
def store_result(result: Any, out: Any, where: Any = True) -> Any:
    """What a ufunc does with its keywords."""
    if np.asarray(result).dtype != out.dtype and (out.dtype == bool or np.asarray(result).dtype == float):
        raise TypeError("the result does not fit the dtype of out=")
    out[...] = np.where(where, result, out)
    return out


@provides("numpy.copyto", changes=True)
def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    store_result(src, dst, where)


@provides("numpy.choose")
def choose(a: Any, choices: Any) -> Any:
    if not varies(a) and np.any(np.less(a, 0) | np.greater_equal(a, len(choices))):
        raise ValueError("np.choose was given a number that has no choice")
    return select([np.equal(a, k) for k in range(len(choices))], choices, False)


@provides("scipy.special.entr", labels="aligns")
def entr(x: Any, /) -> Any:
    return np.where(np.less(x, 0), -np.inf, np.where(np.equal(x, 0), 0.0, -np.multiply(x, np.log(x))))


@provides("scipy.special.rel_entr", labels="aligns")
def rel_entr(x: Any, y: Any, /) -> Any:
    x, y = np.broadcast_arrays(x, y)
    return np.where((x < 0) | (y < 0), np.inf, np.where((x == 0) & (y >= 0), 0, x * np.log(x / y)))


@provides("scipy.special.huber", labels="aligns")
def huber(delta: Any, r: Any, /) -> Any:
    size = np.fabs(r)
    loss = np.where(size <= delta, np.square(r) / 2, delta * (size - np.divide(delta, 2)))
    return np.where(np.less(delta, 0), np.inf, loss)


@provides("scipy.special.loggamma", labels="aligns")
def loggamma(z: Any, /) -> Any:
    return np.where(np.less(z, 0), np.nan, lgamma(z))


@provides("scipy.special.multigammaln")
def multigammaln(a: Any, d: Any) -> Any:
    return d * (d - 1) / 4 * np.log(np.pi) + lgamma(np.subtract.outer(a, np.arange(d) / 2)).sum(-1)


@provides("scipy.special.wrightomega", labels="aligns")
def wrightomega(z: Any, /) -> Any:
    """Lambert's function of exp(z). Where that would overflow, ω = z - log ω gains three digits a round."""
    from scipy.special import lambertw

    large = omega = np.maximum(z, 600.0)
    for _ in range(7):
        omega = large - np.log(omega)
    return np.where(np.less(z, 700), lambertw(np.exp(np.minimum(z, 701.0)), 0), omega)[()]


def provide_complex(name: str, function: Any) -> None:
    @provides(f"cmath.{name}")
    def of_complex(z: Any, /) -> Any:
        return function(z + 0j)


for ufunc in (np.exp, np.log, np.sqrt, np.sin, np.cos):
    provide_complex(ufunc.__name__, ufunc)
provide_complex("phase", np.angle)
