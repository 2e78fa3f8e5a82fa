"""Parts of the plane that polygons bound."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
#: Its outline and any holes, each as the array of its corners.
Polygon = list[Floats]

#: The margin around a point is a polygon of this many sides, which is within 2% of a circle.
RING_SIDES = 16
#: As a share of a side, how near two places are one; and how far to either hand of it a region is looked for.
TOUCHING, BESIDE = 1e-9, 1e-5


def coordinates(name: str, values: ArrayLike, dimensions: tuple[int, ...] = (2,)) -> Floats:
    array: Floats = np.array(np.ma.filled(np.ma.asarray(values, dtype=float), np.nan))
    if array.ndim != 2 or array.shape[1] not in dimensions:
        wanted = " or ".join(f"(n, {dimension})" for dimension in dimensions)
        raise ValueError(f"{name} must have shape {wanted}, not {array.shape}")
    if (bad := np.flatnonzero(~np.isfinite(array).all(axis=1))).size:
        raise ValueError(f"{name}[{bad[0]}] is {array[bad[0]]}, which is not finite")
    return array


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def hull(sites: Floats, margin: float) -> Floats:
    """The corners of a convex polygon that holds all within the margin of the sites."""
    from scipy.spatial import ConvexHull

    angles, origin = np.linspace(0, 2 * np.pi, RING_SIDES + 1)[1:], sites.min(axis=0)
    ring = margin / np.cos(np.pi / RING_SIDES) * np.column_stack([np.cos(angles), np.sin(angles)])
    # Only the corners of the sites' own hull matter. A triangle about one of them gives any sites an area.
    inner = np.concatenate([sites - origin, sites[0] - origin + ring[::5] * TOUCHING**0.5])
    corners = inner[ConvexHull(inner).vertices]
    around = (corners[:, None] + ring).reshape(-1, 2)
    return origin + around[ConvexHull(around).vertices]


def polygons(name: str, given: Any) -> list[Polygon]:
    """From an array of corners, anything with GeoJSON's layout, or a list of those."""
    match given := getattr(given, "__geo_interface__", given):
        case {"features": parts} | {"geometries": parts}:
            return polygons(name, parts)
        case {"geometry": geometry}:
            return polygons(name, geometry)
        case {"type": "MultiPolygon", "coordinates": parts}:
            return [[_ring(name, ring) for ring in rings] for rings in parts]
        case {"type": "Polygon", "coordinates": rings}:
            return [[_ring(name, ring) for ring in rings]]
        case Mapping():
            raise ValueError(f"{name} must be polygons, and not a {given.get('type', 'dict')}")
    if isinstance(given, list | tuple) and not any(np.ndim(each) == 1 for each in given[:1]):
        return [polygon for each in given for polygon in polygons(name, each)]
    return [[_ring(name, given)]]


def _ring(name: str, given: Any) -> Floats:
    corners = coordinates(name, given)
    corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
    if len(corners) < 3:
        raise ValueError(f"{name} has a polygon with fewer than three corners")
    return corners


def sides_of(rings: Any) -> Floats:
    """By side, end and axis."""
    return np.concatenate([np.stack([ring, np.roll(ring, -1, axis=0)], axis=1) for ring in rings])


def pairs_within(tree: Any, centres: Floats, radii: Any) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each centre with each point of the tree that is within its radius."""
    nearby = tree.query_ball_point(centres, radii)
    counts = np.fromiter(map(len, nearby), dtype=np.intp)
    return np.repeat(np.arange(len(centres)), counts), np.fromiter(chain.from_iterable(nearby), dtype=np.intp)


class Region:
    """What lies in one of the `kept` polygons, and in none of the `holes`."""

    def __init__(self, kept: list[Polygon], holes: list[Polygon]) -> None:
        self.kept, self.holes = kept, holes

    def holds(self, points: Floats, slack: float = 0.0) -> NDArray[np.bool_]:
        """With any `slack`, points on its edge count."""
        order, within = np.argsort(points[:, 1]), np.zeros((2, len(points)), dtype=bool)
        x, y = points[order].T
        for row, polygon in [*((0, each) for each in self.kept), *((1, each) for each in self.holes)]:
            # A ray from a point inside crosses an odd number of sides.
            sides = sides_of(polygon)
            first, last = np.searchsorted(y, np.sort(sides[:, :, 1])).T
            side = np.repeat(np.arange(len(sides)), last - first)
            point = np.arange(side.size) - (np.cumsum(last - first) - last)[side]
            (x0, y0), (x1, y1) = sides[side].transpose(1, 2, 0)
            crossing, counts = np.unique(
                point[x[point] < x0 + (y[point] - y0) * (x1 - x0) / (y1 - y0)], return_counts=True
            )
            within[row, order[crossing[counts % 2 == 1]]] = True
        is_held = within[0] & ~within[1]
        for angle in np.arange(8) * np.pi / 4 + 0.1 if slack else ():
            is_held[~is_held] = self.holds(
                points[~is_held] + slack * np.array([np.cos(angle), np.sin(angle)])
            )
        return is_held

    def edge(self, longest: float) -> Floats:
        """The sides that bound it, cut where they meet each other and into pieces of at most that length."""
        from scipy.spatial import KDTree

        sides = sides_of(chain.from_iterable([*self.kept, *self.holes]))
        # Land may reach far beyond the mesh.
        outline = np.concatenate([polygon[0] for polygon in self.kept])
        sides = sides[
            ((sides.max(axis=1) >= outline.min(axis=0)) & (sides.min(axis=1) <= outline.max(axis=0))).all(
                axis=1
            )
        ]
        along = sides[:, 1] - sides[:, 0]
        lengths, middles = np.linalg.norm(along, axis=1), sides.mean(axis=1)
        i, j = pairs_within(
            KDTree(middles), middles, lengths * (1 + BESIDE)
        )  # the longer of two finds the other
        i, j = np.r_[i, j], np.r_[j, i]
        offsets, turn = sides[j] - sides[i, :1], cross(along[i], along[j])
        with np.errstate(all="ignore"):
            mine, theirs = cross(offsets[:, 0], along[j]) / turn, cross(offsets[:, 0], along[i]) / turn
        is_crossed = (np.abs(theirs - 0.5) < 0.5) & (np.abs(turn) > TOUCHING * lengths[i] * lengths[j])
        # An end of another side may lie on this one, as where two polygons share a stretch.
        squares = lengths[i, None] ** 2
        is_touched = np.abs(cross(along[i, None], offsets)) < TOUCHING * squares
        owners = np.r_[i[is_crossed], np.c_[i, i][is_touched]]
        shares = np.r_[mine[is_crossed], ((offsets * along[i, None]).sum(axis=2) / squares)[is_touched]]
        is_inner = np.abs(shares - 0.5) < 0.5 - BESIDE
        sides = _cut(sides, owners[is_inner], shares[is_inner])

        along = sides[:, 1] - sides[:, 0]
        middles, across = sides.mean(axis=1), BESIDE * along[:, ::-1] * [1, -1]
        sides = sides[self.holds(middles + across) != self.holds(middles - across)]
        counts = (
            np.ceil(np.linalg.norm(sides[:, 1] - sides[:, 0], axis=1) / longest - BESIDE).astype(int).clip(1)
        )
        owners = np.repeat(np.arange(len(sides)), counts)
        return _cut(
            sides, owners, (np.arange(owners.size) - (np.cumsum(counts) - counts)[owners]) / counts[owners]
        )


def _cut(sides: Floats, owners: NDArray[np.intp], shares: Floats) -> Floats:
    """Each of the `owners` is cut at a share of its length."""
    every = np.arange(len(sides))
    owners, shares = np.r_[every, every, owners], np.r_[0 * every, 1 + 0 * every, shares]
    order = np.lexsort([shares, owners])
    owners, shares = owners[order], shares[order, None]
    places = sides[owners, 0] * (1 - shares) + sides[owners, 1] * shares
    return np.stack([places[:-1], places[1:]], axis=1)[np.diff(shares[:, 0]) > TOUCHING]
