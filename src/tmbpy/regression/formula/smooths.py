"""`s()` and tensor products: a smooth as columns without a penalty, and columns with independent penalties.

The first are fixed effects. The others are random effects, whose deviations are the smoothing parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import null_space

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.formula import splines
from tmbpy.regression.formula.columns import Coding, numbers_of
from tmbpy.regression.formula.syntax import Call, Constant, Node
from tmbpy.regression.formula.terms import smooth_name
from tmbpy.regression.formula.transforms import State
from tmbpy.regression.formula.values import Basis, Factor, Frame, Value

BASES = ("tp", "cr", "ps", "cc")
OPTIONS = ("k", "bs", "m", "by", "fx", "knots")
#: The columns of a smooth are dense, and a fit takes the cube of their number.
MOST_COLUMNS = 2000
MARGIN_SIZE = 5  # the default k for each variable of a tensor product


@dataclass(frozen=True, eq=False)
class Penalised(Basis):
    """The columns of one curve after those of another, where `by` gives several."""

    curves: list[str]
    #: For each column of one curve, its precision under each penalty.
    penalties: np.ndarray


def inputs(smooth: Call) -> list[Node]:
    """The variables of a smooth, and then any `by`."""
    return [*smooth.arguments, *(value for key, value in smooth.keywords if key == "by")]


def columns(
    smooth: Call, frame: Frame, state: State, value_of: Callable[[Node], Any]
) -> tuple[Basis, Penalised]:
    """The `state` learns from these rows if it is empty."""
    if not smooth.arguments:
        raise model_error(ValueError, f"{smooth} needs a variable, as in {smooth.function}(x)")
    if dict(smooth.keywords).get("bs") in (Constant("re"), Constant("fs")):
        raise model_error(ValueError, f"{smooth} cannot be set up. For a random effect write (1 | g)")
    points = np.column_stack([numbers_of(f"In {smooth}, {each}", frame[each]) for each in smooth.arguments])
    by, raw = dict(smooth.keywords).get("by"), None
    if not state:
        try:
            options = _options(smooth, value_of)
            raw = _learn(state, smooth.function, points, options, None if by is None else frame[by])
        except (TypeError, ValueError) as error:
            raise model_error(ValueError, f"{smooth} cannot be set up: {error}") from None
    if raw is None:
        raw = _tensor(state["margins"], points)
    ends, multiples = [""], np.ones((len(points), 1))
    if by is not None:
        levels, first = state["levels"], state["first"]
        coding = Coding(by, [""], levels, None if levels is None else np.eye(len(levels))[:, first:])
        ends = [f":{by}{level}" for level in (levels or [""])[first:]]
        multiples = coding.apply(frame[by])

    def part(matrix: np.ndarray, mark: str) -> tuple[np.ndarray, list[str]]:
        suffixes = [f"{end}{mark}{k + 1}" for end in ends for k in range(matrix.shape[1])]
        return raw @ matrix if by is None else _rowwise(multiples, raw @ matrix), suffixes

    curves = [smooth_name(smooth) + end for end in ends]
    free, penalised = part(state["free"], "" if by is None else "."), part(state["penalised"], ".w")
    return Basis(*free), Penalised(*penalised, curves, state["penalties"])


def _options(smooth: Call, value_of: Callable[[Node], Any]) -> dict[str, Any]:
    for key in {key for key, _ in smooth.keywords}.difference(OPTIONS):
        raise ValueError(f"it takes {listed(list(OPTIONS))}, and not {key}")
    options = {key: value_of(value) for key, value in smooth.keywords if key != "by"}
    for key, value in options.items():
        if not isinstance(value, int | float | str | tuple):
            raise ValueError(f"{key} must not depend on the row")
        items = options[key] = list(value) if isinstance(value, tuple) else [value]
        if key in ("k", "m"):
            if not all(
                isinstance(x, float) and x.is_integer() and -(key == "k") <= x <= MOST_COLUMNS for x in items
            ):
                raise ValueError(f"{key} must be a whole number up to {MOST_COLUMNS}")
            options[key] = [None if x < 0 else int(x) for x in items]
    for kind in set(options.get("bs", ())).difference(BASES):
        raise ValueError(f"the bases are {listed(list(BASES))}, and not {kind!r}")
    return options


def _learn(
    state: State, kind: str, points: np.ndarray, options: dict[str, Any], by: Value | None
) -> np.ndarray:
    """Fills the state, and gives the values of the basis."""
    margins = _margins(kind, points, options)
    is_factor = isinstance(by, Factor)
    levels = by.used().levels if isinstance(by, Factor) else None
    if (width := np.prod([len(each.penalty) for each in margins]) * len(levels or [0])) > MOST_COLUMNS:
        raise ValueError(f"it would have {width} columns, and the limit is {MOST_COLUMNS}")
    raw = _tensor([each.spline for each in margins], points)
    # Each margin's eigenvectors make its penalty diagonal, so their products do that for all.
    spectra = [_spectrum(each) for each in margins]
    penalties = np.stack(np.meshgrid(*(sizes for sizes, _ in spectra), indexing="ij"), axis=-1)
    penalties = penalties.reshape(-1, len(margins))
    if kind == "t2":
        # Each set of margins that bend has a penalty of its own (Wood, Scheipl and Faraway, 2013).
        parts = zip(margins, spectra, points.T[:, :, None], strict=True)
        spectra = [(sizes, _in_units(each.spline, sizes, vectors, x)) for each, (sizes, vectors), x in parts]
        sets = (penalties > 0) @ 2 ** np.arange(len(margins))
        penalties = 1.0 * (sets[:, None] == np.unique(sets[sets > 0]))
    axes, is_free = reduce(np.kron, [vectors for _, vectors in spectra]), ~penalties.any(axis=1)
    free, penalised, penalties = axes[:, is_free], axes[:, ~is_free], penalties[~is_free]
    if kind != "ti" and (by is None or is_factor):
        # The curve sums to 0 over the rows, at the cost of the free function that does that least.
        means = raw.mean(axis=0)
        shares = means @ free
        penalised = penalised - np.outer(free @ shares, means @ penalised) / (shares @ shares)
        free = free @ null_space(shares[None])
    # The free functions in a unit, order and sign that do not depend on rounding.
    free = free @ _standard(
        raw[:: 1 + len(raw) // MOST_COLUMNS] @ free, points[:: 1 + len(raw) // MOST_COLUMNS]
    )
    if options.get("fx", [False]) != [False]:
        free, penalised, penalties = np.column_stack([free, penalised]), penalised[:, :0], penalties[:0]
    state |= {"margins": [each.spline for each in margins], "free": free, "penalised": penalised}
    state |= {"penalties": penalties, "levels": levels, "first": int(getattr(by, "contrast", "") == "poly")}
    return raw


def _spectrum(margin: splines.Built) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(margin.penalty)
    return values * (np.arange(values.size) >= margin.nullity), vectors


def _in_units(spline: splines.Spline, sizes: np.ndarray, vectors: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Functions that each have a penalty of 1, or else are orthonormal on the data."""
    free = vectors[:, sizes == 0]
    lengths = np.linalg.qr(splines.evaluate(spline, x) @ free, mode="r")
    return np.c_[free @ np.linalg.inv(lengths), vectors[:, sizes > 0] / np.sqrt(sizes[sizes > 0])]


def _standard(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A rotation and scale after which the first functions follow the variables, if they can."""
    if not values.shape[1]:
        return np.eye(0)
    multiples = np.linalg.lstsq(
        np.column_stack([values, np.ones(len(points))]), points - points.mean(axis=0)
    )[0][:-1]
    rotation, upper = np.linalg.qr(multiples, mode="complete")
    rotation[:, : min(upper.shape)] *= np.where(upper.diagonal() < 0, -1, 1)
    return rotation / np.sqrt(np.mean((values @ rotation) ** 2, axis=0)).clip(np.finfo(float).tiny)


def _margins(kind: str, points: np.ndarray, options: dict[str, Any]) -> list[splines.Built]:
    count, order, knots = 1 if kind == "s" else points.shape[1], options.get("m", []), options.get("knots")

    def each(key: str, default: Any) -> list[Any]:
        if len(given := options.get(key, [default])) not in (1, count):
            raise ValueError(f"{key} has {len(given)} values, where it needs {count}")
        return given * (count // len(given))

    if kind == "s":
        return [splines.build(each("bs", "tp")[0], points, each("k", None)[0], order, knots)]
    margins, bases = [], each("bs", "cr")
    if knots is not None and (len(knots) != 2 or bases.count("cc") != 1):
        raise ValueError(
            "the knots of a tensor product are the two ends of the period of its one cyclic variable"
        )
    for x, basis, size, m in zip(points.T[:, :, None], bases, each("k", None), each("m", None), strict=True):
        ends = knots if basis == "cc" else None
        spline, penalty, nullity = splines.build(basis, x, size or MARGIN_SIZE, [m] * (m is not None), ends)
        change = np.eye(len(penalty))
        if basis in ("tp", "ps") and kind != "t2":
            # The coefficients become values at even steps, which the other margins' penalties weigh alike.
            change = np.linalg.inv(
                splines.evaluate(spline, np.linspace(x.min(), x.max(), len(penalty))[:, None])
            )
        if kind == "ti":
            change = change @ null_space(splines.evaluate(spline, x).mean(axis=0)[None] @ change)
        margins.append(
            splines.Built(
                splines.mixed(spline, change), change.T @ penalty @ change, nullity - (kind == "ti")
            )
        )
    return margins


def _tensor(margins: list[splines.Spline], points: np.ndarray) -> np.ndarray:
    parts = np.split(points, len(margins), axis=1)
    return reduce(_rowwise, (splines.evaluate(*pair) for pair in zip(margins, parts, strict=True)))


def _rowwise(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Kronecker product of each row of one with the same row of the other."""
    return (first[:, :, None] * second[:, None]).reshape(len(first), first.shape[1] * second.shape[1])
