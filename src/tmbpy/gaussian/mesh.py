"""Triangulations, and the matrices that turn a Matérn field on one into a Markov field."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Floats = NDArray[np.float64]

#: A mesh of more takes gigabytes to build, and most likely comes of a spacing in the wrong unit.
MOST_VERTICES = 10_000_000
#: How far outside a triangle, as a share of its height, rounding may put a point on its edge.
EDGE_TOLERANCE = 1e-7
#: A triangle with less area than this share of its squared sides has no height beyond such rounding.
SLIVER = EDGE_TOLERANCE / 10
#: A triangle's corners lie 1 / √3 spacings from its centre, and this is a little more.
CORNER_REACH = 0.6
#: The margin around a point is a polygon of this many sides, which is within 2% of a circle.
RING_SIDES = 16
#: A little beyond a triangle's farthest corner, so that the search for its points loses none to rounding.
SEARCH_REACH = 1.001


def _coordinates(name: str, values: ArrayLike, dimensions: tuple[int, ...] = (2,)) -> Floats:
    array: Floats = np.array(np.ma.filled(np.ma.asarray(values, dtype=float), np.nan))
    if array.ndim != 2 or array.shape[1] not in dimensions:
        wanted = " or ".join(f"(n, {dimension})" for dimension in dimensions)
        raise ValueError(f"{name} must have shape {wanted}, not {array.shape}")
    if (bad := np.flatnonzero(~np.isfinite(array).all(axis=1))).size:
        raise ValueError(f"{name}[{bad[0]}] is {array[bad[0]]}, which is not finite")
    return array


def _cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _sides(corners: Floats) -> Floats:
    """For each triangle, the vector along the side opposite each corner."""
    return np.roll(corners, -2, axis=1) - np.roll(corners, -1, axis=1)


def _areas(sides: Floats) -> Floats:
    if sides.shape[2] == 2:
        return np.abs(_cross(sides[:, 0], sides[:, 1])) / 2
    return np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2


def _is_flat(sides: Floats) -> NDArray[np.bool_]:
    return _areas(sides) <= SLIVER * np.square(sides).sum(axis=(1, 2))


class Mesh:
    """Triangles that carry a field: it has a value at each vertex, and is linear within each triangle.

    `vertices` has two coordinates in each row, or three for a surface such as a sphere. `triangles` has three
    vertex numbers in each row, counted from 0; without it, the vertices get their Delaunay triangulation.
    """

    def __init__(self, vertices: ArrayLike, triangles: ArrayLike | None = None) -> None:
        self.vertices = _coordinates("vertices", vertices, (2,) if triangles is None else (2, 3))
        self.triangles = self._checked(self._delaunay() if triangles is None else triangles)
        sides = _sides(self.vertices[self.triangles])
        self.areas = _areas(sides)
        if (flat := np.flatnonzero(_is_flat(sides))).size:
            raise ValueError(
                f"triangle {flat[0]}, of vertices {self.triangles[flat[0]].tolist()}, has no area"
            )

    @classmethod
    def covering(cls, points: ArrayLike, spacing: float, margin: float = 0.0) -> Mesh:
        """Equilateral triangles with sides of `spacing`, over the points' hull and `margin` beyond."""
        from scipy.spatial import ConvexHull

        sites = _coordinates("points", points)
        if not (len(sites) and 0 < spacing < np.inf and 0 <= margin < np.inf):
            raise ValueError("a mesh needs at least one point, a positive spacing and a margin of at least 0")
        # Every triangle that comes within the margin has its centre within this many spacings.
        reach = margin / spacing + CORNER_REACH
        origin = sites.min(axis=0)
        angles = np.linspace(0, 2 * np.pi, RING_SIDES + 1)[1:]
        ring = reach / np.cos(np.pi / RING_SIDES) * np.column_stack([np.cos(angles), np.sin(angles)])
        height = np.sqrt(3) / 2
        low, high = ring.min(axis=0) - 1, np.ptp(sites, axis=0) / spacing + ring.max(axis=0) + 1
        if (count := np.prod(high - low) / height) > MOST_VERTICES:
            raise ValueError(
                f"a spacing of {spacing:g} would need about {count:.0e} vertices, and the limit is "
                f"{MOST_VERTICES:.0e}; the points span {np.ptp(sites, axis=0)}"
            )
        hull = ConvexHull(((sites - origin)[:, None] / spacing + ring).reshape(-1, 2))

        columns, rows = np.ceil((high - low) / [1, height]).astype(int) + 1
        row, column = np.divmod(np.arange(rows * columns), columns)
        lattice = low + np.column_stack([column + row % 2 / 2, row * height])
        corner = np.flatnonzero((row < rows - 1) & (column < columns - 1))
        shift, above = row[corner] % 2, corner + columns
        triangles = np.concatenate(
            [
                np.column_stack([corner, corner + 1, above + shift]),
                np.column_stack([above + 1, above, corner + 1 - shift]),
            ]
        )
        centres = lattice[triangles].mean(axis=1)
        inside = np.ones(len(centres), dtype=bool)
        for *normal, offset in hull.equations:
            inside &= centres @ normal + offset <= 0
        used, numbers = np.unique(triangles[inside], return_inverse=True)
        return cls(origin + spacing * lattice[used], numbers.reshape(-1, 3))

    def __len__(self) -> int:
        return len(self.vertices)

    def __repr__(self) -> str:
        return f"<Mesh of {len(self)} vertices and {len(self.triangles)} triangles>"

    def spde(self) -> dict[str, csc_array]:
        """M0, M1 and M2, for the precision κ⁴ M0 + 2 κ² M1 + M2 of a Matérn field of smoothness 1.

        M0 is the lumped mass matrix, M1 the stiffness matrix, and M2 = M1 M0⁻¹ M1 (Lindgren, Rue and
        Lindström, 2011). The field has range √8 / κ and variance 1 / (4 π κ²).
        """
        from scipy.sparse import csc_array, diags_array

        sides = _sides(self.vertices[self.triangles])
        local = sides @ sides.swapaxes(1, 2) / (4 * self.areas[:, None, None])
        rows, columns = np.repeat(self.triangles, 3, axis=1), np.tile(self.triangles, 3)
        stiffness = csc_array((local.ravel(), (rows.ravel(), columns.ravel())), shape=(len(self), len(self)))
        stiffness.eliminate_zeros()
        mass = np.bincount(self.triangles.ravel(), np.repeat(self.areas / 3, 3))
        root = diags_array(mass**-0.5) @ stiffness
        return {"M0": diags_array(mass, format="csc"), "M1": stiffness, "M2": csc_array(root.T @ root)}

    def projection(self, points: ArrayLike) -> csc_array:
        """The matrix A for which `A @ field` is the field at the points, which must lie on the mesh."""
        from scipy.sparse import csc_array
        from scipy.spatial import KDTree

        if self.vertices.shape[1] != 2:
            raise ValueError(
                "points can be projected only on a flat mesh, whose vertices have two coordinates"
            )
        sites = _coordinates("points", points)
        corners = self.vertices[self.triangles]
        centres = corners.mean(axis=1)
        radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
        nearby = KDTree(sites).query_ball_point(centres, SEARCH_REACH * radii)
        point = np.fromiter(chain.from_iterable(nearby), dtype=np.intp)
        triangle = np.repeat(np.arange(len(corners)), [len(found) for found in nearby])

        # A corner's weight is the share of the area that lies opposite it.
        offsets = corners[triangle] - sites[point, None]
        weights = _cross(np.roll(offsets, -1, axis=1), np.roll(offsets, -2, axis=1))
        weights /= weights.sum(axis=1, keepdims=True)
        holds = np.flatnonzero(weights.min(axis=1) >= -EDGE_TOLERANCE)
        found, first = np.unique(point[holds], return_index=True)
        if (outside := np.setdiff1d(np.arange(len(sites)), found)).size:
            raise ValueError(
                f"points[{outside[0]}] = {sites[outside[0]]} lies outside the mesh ({outside.size} in all do)"
            )
        weights, vertices = weights[holds[first]].clip(0), self.triangles[triangle[holds[first]]]
        weights /= weights.sum(axis=1, keepdims=True)
        matrix = csc_array(
            (weights.ravel(), (np.repeat(found, 3), vertices.ravel())), shape=(len(sites), len(self))
        )
        matrix.eliminate_zeros()
        return matrix

    def _delaunay(self) -> NDArray[np.intp]:
        from scipy.spatial import Delaunay, QhullError

        if len(self) < 3:
            raise ValueError("a mesh needs at least three vertices")
        try:
            triangulation = Delaunay(self.vertices - self.vertices.mean(axis=0))
        except QhullError as error:
            raise ValueError("the vertices lie on one line, so they form no triangle") from error
        if len(triangulation.coplanar):
            vertex, _, twin = triangulation.coplanar[0]
            raise ValueError(
                f"vertices {min(vertex, twin)} and {max(vertex, twin)} coincide; keep one of them"
            )
        # Rounding leaves slivers along a straight stretch of the boundary.
        return triangulation.simplices[~_is_flat(_sides(self.vertices[triangulation.simplices]))]

    def _checked(self, triangles: ArrayLike) -> NDArray[np.intp]:
        numbers = np.asarray(triangles, dtype=float)
        if numbers.ndim != 2 or numbers.shape[1] != 3 or not len(numbers):
            raise ValueError(f"triangles must have shape (n, 3) with n > 0, not {numbers.shape}")
        if (bad := np.argwhere(~np.isin(numbers, np.arange(len(self))))).size:
            raise ValueError(
                f"triangles[{bad[0, 0]}] names vertex {numbers[tuple(bad[0])]:g}, "
                f"but the vertices are numbered from 0 to {len(self) - 1}"
            )
        if (unused := np.setdiff1d(np.arange(len(self)), numbers)).size:
            raise ValueError(f"vertex {unused[0]} is in no triangle, so the field would be undefined there")
        distinct = np.unique(np.sort(numbers, axis=1), axis=0, return_index=True)[1]
        if (repeated := np.setdiff1d(np.arange(len(numbers)), distinct)).size:
            raise ValueError(f"triangle {repeated[0]} repeats an earlier one")
        return numbers.astype(np.intp)
