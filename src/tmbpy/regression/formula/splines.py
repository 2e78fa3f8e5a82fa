"""The bases of smooths and their penalties, as in Wood (2017), Generalized Additive Models, chapter 5.

A basis is kept in plain values, from which `evaluate` gives its functions at any points.
"""

from itertools import product
from math import comb
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh, null_space

Spline = dict[str, Any]

#: A thin plate takes this many of the distinct points at most, since it needs the matrix of all their pairs.
MOST_KNOTS = 2000
#: By the number of variables, how many functions of a thin plate are penalised by default.
PLATE_SIZES = (8, 27, 100)
#: How far a P-spline's range reaches beyond the data, as a share of theirs.
OVERHANG = 0.001
#: The pairs of a point and a knot that are in memory at once.
BATCH = 1_000_000


class Built(NamedTuple):
    spline: Spline
    penalty: np.ndarray
    #: How many independent functions have no penalty.
    nullity: int


def build(kind: str, points: np.ndarray, size: int | None, order: list[int], knots: Any) -> Built:
    """`points` has a column for each variable. `size` and `order` are mgcv's `k` and `m`."""
    if kind == "tp":
        return _thin_plate(points, size, order, knots)
    if points.shape[1] > 1:
        raise ValueError(f'bs = "{kind}" takes one variable. For more use te(), or bs = "tp"')
    if kind == "ps":
        return _p_spline(points[:, 0], size or 10, order, knots)
    return _cubic(points[:, 0], size, knots, is_cyclic=kind == "cc")


def evaluate(spline: Spline, points: np.ndarray) -> np.ndarray:
    """A row for each point. Beyond its ends a piecewise polynomial goes on as a line, or else repeats."""
    from scipy.interpolate import BSpline

    if "centres" in spline:
        return _plate_values(spline, points)
    knots, degree, x = spline["knots"], spline["degree"], points[:, 0]
    functions, (low, high) = BSpline(knots, spline["coefficients"], degree), knots[[degree, -degree - 1]]
    if spline["is_cyclic"]:
        return functions(low + (x - low) % (high - low))
    values = functions(inside := x.clip(low, high))
    is_beyond = x != inside
    values[is_beyond] += (x - inside)[is_beyond, None] * functions(inside[is_beyond], 1)
    return values


def mixed(spline: Spline, matrix: np.ndarray) -> Spline:
    """With the combinations of its functions that the columns of the matrix give."""
    return spline | {"coefficients": spline["coefficients"] @ matrix}


def _require_size(size: int, least: int, distinct: int) -> None:
    if size < least:
        raise ValueError(f"k must be at least {least}, and not {size}")
    if size > distinct:
        advice = "Give a smaller k" if distinct >= least else "Use a factor or a plain slope"
        raise ValueError(f"it has more knots (k = {size}) than distinct values ({distinct}). {advice}")


def _interpolating(knots: np.ndarray, values: np.ndarray, is_cyclic: bool) -> Spline:
    from scipy.interpolate import make_interp_spline

    found = make_interp_spline(knots, values, bc_type="periodic" if is_cyclic else "natural")
    return {"knots": found.t, "coefficients": found.c, "degree": 3, "is_cyclic": is_cyclic}


def _cubic(x: np.ndarray, size: int | None, knots: Any, is_cyclic: bool) -> Built:
    """The coefficients are the values at the knots. The penalty integrates the squared curvature."""
    from scipy.interpolate import BSpline

    if is_cyclic and np.size(knots) == 2:  # the ends of the period
        low, high = np.sort(knots)
        x, knots = np.r_[low, high, low + (x - low) % (high - low)], None
    distinct = np.unique(x)
    if knots is not None and (size or np.size(knots)) != np.unique(knots).size:
        raise ValueError(
            f"it needs k = {size or np.size(knots)} different knots, but has {np.unique(knots).size}"
        )
    _require_size(size := size or (10 if knots is None else np.size(knots)), 3 + is_cyclic, distinct.size)
    knots = np.quantile(distinct, np.linspace(0, 1, size)) if knots is None else np.sort(knots)
    spline = _interpolating(knots, np.eye(size - is_cyclic)[np.arange(size) % (size - is_cyclic)], is_cyclic)
    # The curvature is linear between knots, so Simpson's rule is exact.
    curvature, widths = BSpline(spline["knots"], spline["coefficients"], 3).derivative(2), np.diff(knots)
    places = np.r_[knots[:-1], knots[:-1] + widths / 2, knots[1:]]
    root = np.sqrt(np.r_[widths, 4 * widths, widths] / 6)[:, None] * curvature(places)
    return Built(spline, root.T @ root, 2 - is_cyclic)


def _p_spline(x: np.ndarray, size: int, order: list[int], knots: Any) -> Built:
    """B-splines on even knots, with a penalty on the differences of their coefficients."""
    degree, differences = (order or [2])[0] + 1, (order or [2])[-1]
    if differences < 1:
        raise ValueError("the order of its differences, the last number of m, must be at least 1")
    _require_size(size, max(degree, differences) + 1, np.unique(x).size)
    low, high = (x.min(), x.max()) if knots is None else (np.min(knots), np.max(knots))
    if knots is not None and (np.size(knots) != 2 or low > x.min() or high < x.max()):
        raise ValueError(f"its knots must be the two ends of a range that holds {x.min():g} to {x.max():g}")
    margin = OVERHANG * (high - low)
    even = low - margin + (high - low + 2 * margin) * np.arange(-degree, size + 1) / (size - degree)
    root = np.diff(np.eye(size), differences, axis=0)
    spline = {"knots": even, "coefficients": np.eye(size), "degree": degree, "is_cyclic": False}
    return Built(spline, root.T @ root, differences)


def _thin_plate(points: np.ndarray, size: int | None, order: list[int], knots: Any) -> Built:
    """The leading eigenvectors of the full thin plate spline, and then the polynomials (Wood, 2003)."""
    dimension = points.shape[1]
    derivative = order[0] if order else (dimension + 1) // 2 + 1
    if 2 * derivative <= dimension:
        raise ValueError(f"with {dimension} variable{'s' * (dimension > 1)}, m must exceed {dimension / 2:g}")
    if knots is not None and dimension > 1:
        raise ValueError("it takes knots only for one variable")
    nullity, given = (
        comb(derivative + dimension - 1, dimension),
        points if knots is None else np.c_[np.ravel(knots)],
    )
    centres = np.unique(given, axis=0) if dimension > 1 else np.unique(given)[:, None]
    _require_size(size := size or nullity + PLATE_SIZES[min(dimension, 3) - 1], nullity + 1, len(centres))
    if len(centres) > (most := max(MOST_KNOTS, size)):
        centres = centres[np.linspace(0, len(centres) - 1, most).round().astype(int)]
    # The logarithm in an even dimension makes the eigenvectors depend on the unit, so mgcv's is kept.
    origin, unit = points.mean(axis=0), float(np.sqrt(points.var(axis=0).sum()) * (dimension % 2)) or 1.0
    plate = {"origin": origin, "unit": unit, "centres": (centres - origin) / unit, "derivative": derivative}
    is_cubic = (dimension, derivative) == (1, 2)
    radial = _Cubes(plate["centres"][:, 0]) if is_cubic else _radial(plate, plate["centres"])
    values, vectors = _leading(radial, len(centres), size)
    polynomials = _polynomials(plate, plate["centres"])
    allowed = null_space(polynomials.T @ vectors)[:, : size - nullity]
    at_centres = np.column_stack([vectors * values @ allowed, polynomials])
    # With one variable it is the natural cubic spline through those values, which is much quicker.
    spline = (
        _interpolating(centres[:, 0], at_centres, is_cyclic=False)
        if is_cubic
        else plate | {"coefficients": block_diag(vectors @ allowed, np.eye(nullity))}
    )
    # The radial function's sign is whichever makes the penalty positive.
    penalty, scales = allowed.T * values @ allowed, np.mean(at_centres**2, axis=0) ** -0.5
    scales[-nullity:] = np.mean(_polynomials(plate, (points - origin) / unit) ** 2, axis=0) ** -0.5
    penalty = block_diag(penalty * np.sign(np.trace(penalty)), np.zeros((nullity, nullity)))
    return Built(mixed(spline, np.diag(scales)), penalty * np.outer(scales, scales), nullity)


class _Cubes:
    """The matrix of |x - x'|³ for sorted x, which multiplies by running sums."""

    def __init__(self, x: np.ndarray) -> None:
        self.powers = x[:, None] ** np.arange(4)
        self.factors = self.powers[:, ::-1] * [1, -3, 3, -1]

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        sums = np.cumsum(self.powers[:, :, None] * vectors[:, None], axis=0)
        return np.einsum("ij,ijk->ik", self.factors, 2 * sums - sums[-1])


def _leading(matrix: Any, length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues that are largest in size, with their vectors."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    if length <= 5 * count:
        values, vectors = eigh(matrix @ np.eye(length))
        chosen = np.argsort(-np.abs(values))[:count]
        return values[chosen], vectors[:, chosen]
    operator = LinearOperator((length, length), lambda v: matrix @ v.reshape(-1, 1), dtype=float)
    values, vectors = eigsh(operator, count, v0=np.random.default_rng(0).standard_normal(length))
    return values, vectors


def _radial(plate: Spline, points: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist

    squares, power = (
        cdist(points, plate["centres"], "sqeuclidean"),
        plate["derivative"] - points.shape[1] // 2,
    )
    factor = np.log(squares.clip(1e-300)) if points.shape[1] % 2 == 0 else squares.clip(1e-300) ** -0.5
    return factor * (squares if power == 1 else squares**power)


def _polynomials(plate: Spline, points: np.ndarray) -> np.ndarray:
    powers = product(range(derivative := plate["derivative"]), repeat=points.shape[1])
    return np.column_stack(
        [np.prod(points ** each[::-1], axis=1) for each in powers if sum(each) < derivative]
    )


def _plate_values(plate: Spline, points: np.ndarray) -> np.ndarray:
    points, count = (points - plate["origin"]) / plate["unit"], len(plate["centres"])
    batches = np.array_split(points, 1 + len(points) * count // BATCH)
    radial = np.concatenate([_radial(plate, each) @ plate["coefficients"][:count] for each in batches])
    return radial + _polynomials(plate, points) @ plate["coefficients"][count:]
