"""Python's built-in functions, and those of math, functools, itertools, operator and copy."""

import functools
import math
from typing import Any

import numpy as np

from tmbpy.compiler.dsl import table
from tmbpy.compiler.dsl.library.primitives import is_sparse, varies

# To these a Series is an object like any other.
provides = functools.partial(table.provides, labels="passes")


@provides("builtins.map")
def map_(function: Any, /, *iterables: Any) -> Any:
    return (function(*items) for items in zip(*iterables, strict=False))


@provides("builtins.filter")
def filter_(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if (item if function is None else function(item)))


@provides("builtins.dict.fromkeys")
def fromkeys(iterable: Any, value: Any = None, /) -> Any:
    return dict([(key, value) for key in iterable])


@provides("builtins.divmod", "numpy.divmod")
def divmod_(x: Any, y: Any, /) -> Any:
    return x // y, x % y


@provides("math.pow")
def float_pow(x: Any, y: Any, /) -> Any:
    return float(x) ** float(y)


@provides("math.hypot")
def hypot(*coordinates: Any) -> Any:
    return float(reduce(np.hypot, coordinates, 0.0))


@provides("math.isclose")
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    return bool((a == b) | (abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol) < math.inf))


@provides("math.prod")
def prod(iterable: Any, /, *, start: Any = 1) -> Any:
    for factor in iterable:
        start = start * factor
    return start


@provides("math.factorial")
def factorial(n: Any, /) -> Any:
    if n < 0:
        raise ValueError("factorial() is not defined for negative values")
    return math.prod(range(2, n + 1))


@provides("math.isqrt")
def isqrt(n: Any, /) -> Any:
    root = int(math.sqrt(n))
    return root - (root * root > n)


@provides("math.comb")
def comb(n: Any, k: Any, /) -> Any:
    if n < 0 or k < 0:
        raise ValueError("comb() is not defined for negative values")
    ways = float(k <= n)
    for i in range(min(k, n - k)):
        ways = ways * (n - i) / (i + 1)
    return round(ways)


@provides("functools.partial")
def partial(function: Any, /, *first: Any, **fixed: Any) -> Any:
    return lambda *rest, **more: function(*first, *rest, **(fixed | more))


@provides("functools.wraps")
def wraps(wrapped: Any) -> Any:
    return lambda wrapper: wrapper


@provides("functools.lru_cache")
def lru_cache(maxsize: Any = 128) -> Any:
    return cache(maxsize) if callable(maxsize) else cache


@provides("functools.cache")
def cache(user_function: Any, /) -> Any:
    results = {}

    def cached(*args: Any, **kwargs: Any) -> Any:
        if any(isinstance(a, float) and varies(a) for a in (*args, *kwargs.values())):
            return user_function(*args, **kwargs)
        key = (args, *kwargs.items())
        if key not in results:
            results[key] = user_function(*args, **kwargs)
        return results[key]

    return cached


@provides("functools.reduce")
def reduce(function: Any, iterable: Any, /, *initial: Any) -> Any:
    items = [*initial, *iterable]
    if not items:
        raise TypeError("reduce() of an empty iterable with no initial value")
    result = items[0]
    for item in items[1:]:
        result = function(result, item)
    return result


@provides("itertools.accumulate")
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    totals = [] if initial is None else [initial]
    for item in iterable:
        totals.append(item if not totals else totals[-1] + item if func is None else func(totals[-1], item))
    return iter(totals)


@provides("itertools.chain")
def chain(*iterables: Any) -> Any:
    return chain_from(iterables)


@provides("itertools.chain.from_iterable")
def chain_from(iterables: Any, /) -> Any:
    return (item for iterable in iterables for item in iterable)


@provides("itertools.pairwise")
def pairwise(iterable: Any, /) -> Any:
    items = list(iterable)
    return zip(items, items[1:], strict=False)  # noqa: RUF007


@provides("itertools.product")
def product(*iterables: Any, repeat: Any = 1) -> Any:
    choices: list[Any] = [()]
    for pool in [list(iterable) for iterable in iterables] * repeat:
        choices = [(*chosen, item) for chosen in choices for item in pool]
    return iter(choices)


@provides("itertools.combinations")
def combinations(iterable: Any, r: Any) -> Any:
    pool = list(iterable)
    picks: list[Any] = [()]
    for later in reversed(range(r)):
        picks = [(*pick, k) for pick in picks for k in range(pick[-1] + 1 if pick else 0, len(pool) - later)]
    return (tuple(pool[k] for k in pick) for pick in picks)


@provides("itertools.combinations_with_replacement")
def combinations_with_replacement(iterable: Any, r: Any) -> Any:
    pool = list(iterable)
    picks = combinations(range(len(pool) + r - 1), r)
    return (tuple(pool[k - place] for place, k in enumerate(pick)) for pick in picks)


@provides("itertools.permutations")
def permutations(iterable: Any, r: Any = None) -> Any:
    pool = list(iterable)
    picks: list[Any] = [()]
    for _ in range(len(pool) if r is None else r):
        picks = [(*pick, k) for pick in picks for k in range(len(pool)) if k not in pick]
    return (tuple(pool[k] for k in pick) for pick in picks)


@provides("copy.copy")
def copy(x: Any) -> Any:
    return x.copy() if isinstance(x, (list, dict, np.ndarray)) or is_sparse(x) else x
