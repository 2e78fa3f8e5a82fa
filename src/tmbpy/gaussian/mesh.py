"""Triangulations, and the matrices that turn a Matérn field on one into a Markov field."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmbpy.gaussian.meshing import equilateral, refined
from tmbpy.gaussian.regions import Floats, Region, coordinates, cross, hull, pairs_within, polygons

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: How far outside a triangle, as a share of its height, rounding may put a point on its edge.
EDGE_TOLERANCE = 1e-7
#: A triangle with less area than this share of its squared sides has no height beyond such rounding.
SLIVER = EDGE_TOLERANCE / 10
#: A little beyond a triangle's farthest corner, so that the search for its points loses none to rounding.
SEARCH_REACH = 1.001


def _sides(corners: Floats) -> Floats:
    """For each triangle, the vector along the side opposite each corner."""
    return np.roll(corners, -2, axis=1) - np.roll(corners, -1, axis=1)


def _areas(sides: Floats) -> Floats:
    if sides.shape[2] == 2:
        return np.abs(cross(sides[:, 0], sides[:, 1])) / 2
    return np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2


def _is_flat(sides: Floats) -> NDArray[np.bool_]:
    return _areas(sides) <= SLIVER * np.square(sides).sum(axis=(1, 2))


def _from_fmesher(given: Mapping[str, Any]) -> tuple[Any, Any]:
    mesh = given.get("mesh", given)
    try:
        return mesh["loc"], mesh["graph"]["tv"]
    except (KeyError, TypeError, IndexError):
        raise ValueError(f"a mesh from fmesher has loc and graph$tv, but this has {list(mesh)}") from None


class Mesh:
    """Triangles that carry a field: it has a value at each vertex, and is linear within each triangle.

    `vertices` has two coordinates in each row, or three for a surface such as a sphere. `triangles` has three
    vertex numbers in each row, counted from 0; without it, the vertices get their Delaunay triangulation.

    A mesh of R's fmesher, INLA or sdmTMB is taken as `read_rds` gives it, or as its `loc` and `graph$tv`.
    """

    def __init__(self, vertices: ArrayLike | Mapping[str, Any], triangles: ArrayLike | None = None) -> None:
        if isinstance(vertices, Mapping):
            vertices, triangles = _from_fmesher(vertices)
        self.vertices = coordinates("vertices", vertices, (2,) if triangles is None else (2, 3))
        if not self.vertices[:, 2:].any():
            self.vertices = self.vertices[:, :2]
        self.triangles = self._checked(self._delaunay() if triangles is None else triangles)
        sides = _sides(self.vertices[self.triangles])
        self.areas = _areas(sides)
        if (flat := np.flatnonzero(_is_flat(sides))).size:
            raise ValueError(
                f"triangle {flat[0]}, of vertices {self.triangles[flat[0]].tolist()}, has no area"
            )
        #: For each triangle, the share of a field's range that holds there. It is below 1 in a barrier.
        self.range_fractions = np.ones(len(self.triangles))

    @classmethod
    def covering(
        cls,
        points: ArrayLike,
        spacing: float,
        margin: float = 0.0,
        *,
        least_spacing: float | None = None,
        outer_spacing: float | None = None,
        boundary: Any = None,
        holes: Any = None,
    ) -> Mesh:
        """Triangles with sides of about `spacing`, over the points' hull and `margin` beyond.

        Without the other arguments they are all equilateral. A polygon is an array of its corners, or has a
        `__geo_interface__`, as those of shapely and geopandas do.

        Args:
            least_spacing: Puts vertices at the points themselves, and at the corners of the polygons, where
                those are at least so far apart. The mesh is then finer where there are more data.
            outer_spacing: That of the triangles beyond the points' hull.
            boundary: One or more polygons, such as a coastline, which take the place of the margin.
            holes: Polygons to leave out, such as islands. They may reach over the edge of the mesh.
        """
        sites = coordinates("points", points)
        if not (len(sites) and 0 < spacing < np.inf and 0 <= margin < np.inf):
            raise ValueError("a mesh needs at least one point, a positive spacing and a margin of at least 0")
        if all(each is None for each in (least_spacing, outer_spacing, boundary, holes)):
            return cls(*equilateral(sites, spacing, margin))
        if not (least_spacing is None or 0 < least_spacing <= spacing):
            raise ValueError(
                f"least_spacing must lie above 0 and up to {spacing:g}, and not at {least_spacing}"
            )
        if not (outer_spacing is None or spacing <= outer_spacing < np.inf):
            raise ValueError(
                f"outer_spacing must be at least the spacing {spacing:g}, and not {outer_spacing}"
            )
        if margin and boundary is not None:
            raise ValueError("a boundary takes the place of the margin, so give only one of them")
        outline = hull(sites, max(margin, spacing / 2)) if boundary is None else boundary
        region = Region(polygons("boundary", outline), polygons("holes", [] if holes is None else holes))
        for k in np.flatnonzero(~region.holds(sites, slack=EDGE_TOLERANCE * spacing))[:1]:
            raise ValueError(f"points[{k}] = {sites[k]} lies outside the boundary, or in a hole")
        return cls(*refined(region, sites, spacing, least_spacing, outer_spacing or spacing))

    def with_barrier(self, land: Any, range_fraction: float = 0.1) -> Mesh:
        """The mesh on which a field has a fraction of its range in some polygons, and so goes round them.

        A triangle belongs to them if its centre does (Bakka et al., 2019).
        """
        if not 0 < range_fraction <= 1:
            raise ValueError(f"range_fraction must lie above 0 and up to 1, and not at {range_fraction}")
        centres = self._flat("a barrier can lie")[self.triangles].mean(axis=1)
        if not (is_land := Region(polygons("land", land), []).holds(centres)).any():
            raise ValueError(
                "the barrier holds the centre of no triangle: check its units, or refine the mesh"
            )
        mesh = copy(self)
        mesh.range_fractions = np.where(is_land, range_fraction, self.range_fractions)
        return mesh

    def plot(self, values: ArrayLike | None = None, ax: Any = None) -> Any:
        """Draws the triangles with any barrier in grey, or the `values` at the vertices. Gives the axes."""
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("Plots need matplotlib: pip install 'tmbpy[plot]'") from error

        grid = (*self._flat("a plot can be drawn").T, self.triangles)
        if values is not None and np.shape(values) != (len(self),):
            raise ValueError(
                f"values must have one entry for each of {len(self)} vertices, not {np.shape(values)}"
            )
        ax = ax or pyplot.subplots()[1]
        if values is None:
            shades = 1 - self.range_fractions
            ax.tripcolor(
                *grid, facecolors=shades, cmap="Greys", vmin=0, vmax=2, edgecolors="0.3", linewidth=0.4
            )
        else:
            ax.figure.colorbar(ax.tripcolor(*grid, np.asarray(values, dtype=float), shading="gouraud"), ax=ax)
        ax.set_aspect("equal")
        return ax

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

        mass, noise, stiffness = self.mass(), self.mass(weighted=True), self.stiffness()
        root, mixed = diags_array(noise**-0.5) @ stiffness, diags_array(mass / noise) @ stiffness
        M0 = diags_array(mass * (mass / noise), format="csc")
        return {"M0": M0, "M1": csc_array((mixed + mixed.T) / 2), "M2": csc_array(root.T @ root)}

    def mass(self, weighted: bool = False) -> Floats:
        """Each vertex's share of the area. If `weighted`, a triangle counts by its squared range fraction."""
        areas = self.areas * self.range_fractions**2 if weighted else self.areas
        return np.asarray(np.bincount(self.triangles.ravel(), np.repeat(areas / 3, 3)), dtype=float)

    def stiffness(self, diffusion: ArrayLike | None = None) -> csc_array:
        """The integrals of ∇φᵀ H ∇ψ for the vertices' functions, where H is the 2 × 2 `diffusion`."""
        from scipy.sparse import csc_array

        sides = turned = _sides(self.vertices[self.triangles])
        if diffusion is not None:
            sides = sides @ [[0, 1], [-1, 0]]  # a gradient is at right angles to the opposite side
            turned = sides @ np.asarray(diffusion)
        local = turned @ sides.swapaxes(1, 2) / (4 * self.areas / self.range_fractions**2)[:, None, None]
        rows, columns = np.repeat(self.triangles, 3, axis=1), np.tile(self.triangles, 3)
        matrix = csc_array((local.ravel(), (rows.ravel(), columns.ravel())), shape=(len(self), len(self)))
        matrix.eliminate_zeros()
        return matrix

    def projection(self, points: ArrayLike) -> csc_array:
        """The matrix A for which `A @ field` is the field at the points, which must lie on the mesh."""
        from scipy.sparse import csc_array

        sites = coordinates("points", points)
        vertices, weights = self.locate(sites)
        if (outside := np.flatnonzero(vertices[:, 0] < 0)).size:
            raise ValueError(
                f"points[{outside[0]}] = {sites[outside[0]]} lies outside the mesh ({outside.size} in all do)"
            )
        rows = np.repeat(np.arange(len(sites)), 3)
        matrix = csc_array((weights.ravel(), (rows, vertices.ravel())), shape=(len(sites), len(self)))
        matrix.eliminate_zeros()
        return matrix

    def locate(self, sites: Floats) -> tuple[NDArray[np.intp], Floats]:
        """For each point, the vertices of its triangle and their weights. Off the mesh they are -1 and 0."""
        from scipy.spatial import KDTree

        corners = self._flat("points can be projected")[self.triangles]
        centres = corners.mean(axis=1)
        radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
        triangle, point = pairs_within(KDTree(sites), centres, SEARCH_REACH * radii)

        # A corner's weight is the share of the area that lies opposite it.
        offsets = corners[triangle] - sites[point, None]
        weights = cross(np.roll(offsets, -1, axis=1), np.roll(offsets, -2, axis=1))
        weights /= weights.sum(axis=1, keepdims=True)
        holds = np.flatnonzero(weights.min(axis=1) >= -EDGE_TOLERANCE)
        found, first = np.unique(point[holds], return_index=True)
        vertices, shares = np.full((len(sites), 3), -1), np.zeros((len(sites), 3))
        weights = weights[holds[first]].clip(0)
        vertices[found], shares[found] = (
            self.triangles[triangle[holds[first]]],
            weights / weights.sum(axis=1)[:, None],
        )
        return vertices, shares

    def _flat(self, action: str) -> Floats:
        if self.vertices.shape[1] != 2:
            raise ValueError(f"{action} only on a flat mesh, whose vertices have two coordinates")
        return self.vertices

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
        if numbers.min() == 1 and numbers.max() == len(self):  # counted from 1, as in R
            numbers = numbers - 1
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
