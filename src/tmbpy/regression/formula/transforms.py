"""The operators of a formula, and the functions that it may call, under R's names.

One that takes `state` learns something from the data of the fit, and applies the same to new data.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from tmbpy.regression.formula.spelling import are_numbers
from tmbpy.regression.formula.values import (
    Basis,
    Factor,
    as_factor,
    has_labels,
    is_missing,
    label,
    logical,
    numbers,
    text_factor,
)

State = dict[str, Any]

CONTRASTS = ("treatment", "sum", "helmert", "poly", "SAS")
#: The most numbers that a range such as 1:3 may give.
LONGEST_RANGE = 10_000
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
_COMPARISONS |= {">": np.greater, ">=": np.greater_equal}


def _beside(value: Any, other: Any) -> Any:
    """Text that is compared with numbers is the numbers that it spells, if it spells any."""
    if isinstance(value, Factor) and value.is_raw and np.asarray(other).dtype.kind in "if":
        with suppress(TypeError):
            return numbers(value)
    return value


def operate(operator: str, left: Any, right: Any = None) -> Any:
    if operator == "(":
        return left
    if operator in ("==", "!=", "%in%"):
        left, right = _beside(left, right), _beside(right, left)
    if operator == "%in%":
        factor, wanted = as_factor(left), {label(item) for item in np.atleast_1d(right).tolist()}
        return logical(factor.lookup([level in wanted for level in factor.levels], False))
    if operator in ("==", "!=") and (has_labels(left) or has_labels(right)):
        first, second = as_factor(left), as_factor(right)
        is_same = first.codes == second.with_levels(first.levels).codes
        return logical(is_same == (operator == "=="), is_missing(first) | is_missing(second))
    x = numbers(left)
    if right is None:
        return logical(x == 0, np.isnan(x)) if operator == "!" else operate(operator, 0, x)
    y = numbers(right)
    if operator in _ARITHMETIC:
        return _ARITHMETIC[operator](x, y)
    if operator in _COMPARISONS:
        return logical(_COMPARISONS[operator](x, y), np.isnan(x) | np.isnan(y))
    if operator == "&":
        return logical((x != 0) & (y != 0), (np.isnan(x) | np.isnan(y)) & (x != 0) & (y != 0))
    if operator == "|":
        is_true = (np.abs(x) > 0) | (np.abs(y) > 0)
        return logical(is_true, (np.isnan(x) | np.isnan(y)) & ~is_true)
    if operator == ":" and not (x.ndim or y.ndim) and 0 <= y - x <= LONGEST_RANGE:
        return tuple(np.arange(float(x), float(y) + 1).tolist())
    raise ValueError(f"{operator} has no meaning here")


def _present(x: Any) -> np.ndarray:
    values = numbers(x)
    return values[np.isfinite(values)]


def _basis(x: Any, make: Callable[[np.ndarray], np.ndarray]) -> Basis:
    values = numbers(x)
    is_known = np.isfinite(values)
    known = make(values[is_known])
    columns = np.full((values.size, known.shape[1]), np.nan)
    columns[is_known] = known
    return Basis(columns, [str(k + 1) for k in range(known.shape[1])] if known.shape[1] > 1 else [""])


def scale(x: Any, center: Any = True, scale: Any = True, *, state: State) -> np.ndarray:
    from formulaic import transforms

    return _basis(x, lambda x: transforms.scale(x, center, scale, _state=state)[:, None]).columns[:, 0]


def poly(x: Any, degree: float = 1, raw: bool = False, *, state: State) -> Basis:
    from formulaic import transforms

    if degree < 1 or not (raw or state or degree < np.unique(_present(x)).size):
        raise ValueError("the degree must be at least 1, and less than the number of distinct values")
    return _basis(x, lambda x: np.asarray(transforms.poly(x, int(degree), raw, _state=state)))


def _splines(x: Any, count: int, knots: Any, ends: Any, degree: int, state: State) -> Any:
    """All B-splines on the given inner knots, or on `count` of them at quantiles."""
    from scipy.interpolate import BSpline

    if not state:
        values = _present(x)
        low, high = (values.min(), values.max()) if ends is None else ends
        if knots is None:
            inside = values[(low <= values) & (values <= high)]
            knots = np.quantile(inside, np.linspace(0, 1, max(count, 0) + 2)[1:-1])
        state["knots"] = np.sort(np.r_[[low, high] * (degree + 1), knots])
    return BSpline(state["knots"], np.eye(state["knots"].size - degree - 1), degree)


def bs(
    x: Any, df: float = 0, knots: Any = None, degree: float = 3, Boundary_knots: Any = None, *, state: State
) -> Basis:
    splines = _splines(x, int(df - degree), knots, Boundary_knots, int(degree), state)
    return _basis(x, lambda x: splines(x)[:, 1:])


def ns(x: Any, df: float = 1, knots: Any = None, Boundary_knots: Any = None, *, state: State) -> Basis:
    """The cubic splines without curvature at the ends, and straight beyond them."""
    splines = _splines(x, int(df - 1), knots, Boundary_knots, 3, state)
    ends = splines.t[[0, -1]]
    natural = np.linalg.qr(splines(ends, 2)[:, 1:].T, mode="complete").Q[:, 2:]

    def make(x: np.ndarray) -> np.ndarray:
        inside = x.clip(*ends)
        return (splines(inside) + (x - inside)[:, None] * splines(inside, 1))[:, 1:] @ natural

    return _basis(x, make)


def _summary(function: Callable[..., Any], x: Any, *, na_rm: bool = True, state: State) -> float:
    if not state:
        state["value"] = function(_present(x))
    return state["value"]


def factor(x: Any, levels: Any = None, labels: Any = None) -> Factor:
    found = as_factor(x)
    if levels is not None:
        found = found.with_levels([label(level) for level in np.atleast_1d(levels).tolist()])
    if labels is not None:
        if levels is None or len({label(each) for each in labels}) != len(found.levels):
            raise ValueError("labels needs levels, and a different label for each")
        found = replace(found, levels=[label(each) for each in labels])
    is_ordered = levels is not None or found.kind == "ordered"
    return replace(found, kind="ordered" if is_ordered else "declared", is_raw=False)


def relevel(x: Any, ref: Any, *, state: State) -> Factor:
    found = factor(x)
    if not state and label(ref) not in found.levels:
        raise ValueError(f"{label(ref)!r} is not a level")
    state["is_checked"] = True
    return found.with_levels(list(dict.fromkeys([label(ref), *found.levels])))


def with_contrast(x: Any, contr: str = "treatment") -> Factor:
    if (name := str(contr).removeprefix("contr.")) not in CONTRASTS:
        raise ValueError(f"the contrasts are {', '.join(f'contr.{each}' for each in CONTRASTS)}")
    return replace(factor(x), contrast=name)


def cut(x: Any, breaks: Any, right: bool = True, include_lowest: bool = False) -> Factor:
    if np.ndim(breaks) == 0:
        raise ValueError("give the breaks themselves, as in c(0, 10, Inf)")
    values, ends = numbers(x), np.sort(breaks)
    codes = np.searchsorted(ends, values, "left" if right else "right") - 1
    for digits in range(3, 18):
        names = [f"{end:.{digits}g}".replace("-inf", "-Inf").replace("inf", " Inf") for end in ends]
        if len(set(names)) == ends.size:
            break
    else:
        raise ValueError("the breaks must differ")
    levels = [("({},{}]" if right else "[{},{})").format(*names[k : k + 2]) for k in range(ends.size - 1)]
    if include_lowest:
        end = 0 if right else len(levels) - 1
        codes[values == ends[0 if right else -1]], levels[end] = end, f"[{levels[end][1:-1]}]"
    return Factor(np.where(codes < len(levels), codes, -1), levels, "ordered")


def interaction(*parts: Any) -> Factor:
    def join(first: Factor, second: Factor) -> Factor:
        width, is_known = len(first.levels), (first.codes >= 0) & (second.codes >= 0)
        pairs, codes = np.unique((second.codes * width + first.codes)[is_known], return_inverse=True)
        levels = [f"{first.levels[k % width]}.{second.levels[k // width]}" for k in pairs.tolist()]
        if len(set(levels)) < len(levels):
            raise ValueError("different pairs of levels would have the same name; write a:b")
        joined = np.full(is_known.size, -1)
        joined[is_known] = codes
        return Factor(joined, levels)

    return reduce(join, map(factor, parts))


def as_numeric(x: Any, *, state: State) -> np.ndarray:
    """Text is read as numbers. As in R, a factor gives the positions of its levels."""
    if not isinstance(x, Factor) or x.kind == "logical":
        return numbers(x)
    if state.setdefault("kind", x.kind) == "text":
        return x.spelt_numbers(takes_percent=True)
    if x.is_raw and are_numbers(x.levels) and x.levels != [str(k + 1) for k in range(len(x.levels))]:
        raise ValueError(
            f"a Categorical gives the positions of its levels, but these spell numbers: {x.levels[0]!r}. "
            "Put as.character() around it for those, or factor() for the positions"
        )
    levels = state.setdefault("levels", x.levels)
    if unknown := set(x.used().levels) - set(levels):
        raise ValueError(f"the level {min(unknown)!r} is new")
    return x.with_levels(levels).lookup(np.arange(len(levels)) + 1.0, np.nan)


def ifelse(test: Any, yes: Any, no: Any) -> np.ndarray | Factor:
    truth = numbers(test)
    if not (has_labels(yes) or has_labels(no)):
        return np.where(np.isnan(truth), np.nan, np.where(truth != 0, numbers(yes), numbers(no)))
    first, second = (x.lookup(np.array(x.levels, dtype=object), None) for x in map(as_factor, (yes, no)))
    chosen = text_factor(np.where(np.isnan(truth), None, np.where(truth != 0, first, second)))  # type: ignore[call-overload]
    return replace(chosen, is_raw=any(isinstance(x, Factor) and x.is_raw for x in (yes, no)))


def cbind(*columns: Any, names: list[str]) -> Basis:
    stacked = np.column_stack(np.broadcast_arrays(*map(numbers, columns)))
    return Basis(stacked, [name or str(k + 1) for k, name in enumerate(names)])


def pos(*coordinates: Any) -> Basis:
    """Places or times, for a structure that goes by their distances."""
    return cbind(*coordinates, names=[""] * len(coordinates))


def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), *, na_rm: bool = True, state: State) -> Any:
    if not state:
        state["value"] = np.quantile(_present(x), probs)
    return tuple(state["value"].tolist()) if np.ndim(state["value"]) else state["value"]


def seq(start: float, to: float, by: float | None = None, *, length_out: float | None = None) -> Any:
    count = length_out or np.floor((to - start) / (by := by or np.copysign(1, to - start)) + 1e-10) + 1
    if not 1 <= count <= LONGEST_RANGE:
        raise ValueError(f"it must give from 1 to {LONGEST_RANGE} numbers")
    values = np.linspace(start, to, int(count)) if by is None else start + by * np.arange(count)
    return tuple(values.clip(min(start, to), max(start, to)).tolist())


def log(x: Any, base: float = math.e) -> np.ndarray:
    return np.log(numbers(x)) / np.log(base)


def _elementwise(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    return lambda x: function(numbers(x))


_NUMPY = "abs sqrt exp expm1 log1p log2 log10 sin cos tan sinh cosh tanh floor ceil sign trunc square"
_ELEMENTWISE = {name: getattr(np, name) for name in _NUMPY.split()} | {"ceiling": np.ceil}
_ELEMENTWISE |= dict(qlogis=special.logit, plogis=special.expit, qnorm=special.ndtri, pnorm=special.ndtr)
for _name in ("sin", "cos", "tan", "sinh"):
    _ELEMENTWISE[f"a{_name}"] = _ELEMENTWISE[f"arc{_name}"] = getattr(np, f"arc{_name}")
_BY_OWN_NAME = (
    scale,
    poly,
    bs,
    ns,
    factor,
    relevel,
    cut,
    interaction,
    ifelse,
    cbind,
    pos,
    quantile,
    seq,
    log,
)

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **{name: partial(_summary, getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
    **{each.__name__: each for each in _BY_OWN_NAME},
    "sd": partial(_summary, partial(np.std, ddof=1)),
    "numFactor": pos,
    "I": lambda x: x,
    "c": lambda *items: tuple(x for item in items for x in (item if isinstance(item, tuple) else [item])),
    "C": with_contrast,
    "as.factor": factor,
    "ordered": lambda x, levels=None: with_contrast(factor(x, levels), "poly"),
    "as.numeric": as_numeric,
    "as.integer": lambda x, *, state: np.trunc(as_numeric(x, state=state)),
    "as.character": lambda x: ifelse(True, factor(x), ""),
    "is.na": lambda x: logical(is_missing(x)),
    "center": lambda x, *, state: scale(x, scale=False, state=state),
    "round": lambda x, digits=0: np.round(numbers(x), int(digits)),
    "pmin": lambda *parts: reduce(np.minimum, map(numbers, parts)),
    "pmax": lambda *parts: reduce(np.maximum, map(numbers, parts)),
}
