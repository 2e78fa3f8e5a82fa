"""Makes triangulations: an even one, or one that follows points and polygons by Ruppert's refinement."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmbpy.gaussian.regions import TOUCHING, Floats, Polygon, Region, cross, hull, pairs_within

Numbers = NDArray[np.intp]

#: A mesh of more takes gigabytes to build, and most likely comes of a spacing in the wrong unit.
MOST_VERTICES = 10_000_000
HEIGHT = np.sqrt(3) / 2
#: A triangle's corners lie 1 / √3 spacings from its centre, and this is a little more.
CORNER_REACH = 0.6
#: A triangle is split if its circumradius exceeds so many spacings, or so many times its shortest side, which
#: is so where it has an angle below 21°.
LARGEST, SKINNIEST = 0.75, 1.4
#: In spacings: how far a point of the lattice keeps from other vertices; and, without a least spacing,
#: the smallest circumradius that is split for its shape.
CLEARANCE, FINEST = 0.7, 0.02
#: The rounds in which triangles are improved, and those after which every side of the edge must be there.
IMPROVING_ROUNDS, MOST_ROUNDS = 40, 80
#: An edge that has been split so many times more than its size explains has two sides that all but coincide.
MOST_SPLITS = 100_000


def equilateral(sites: Floats, spacing: float, margin: float) -> tuple[Floats, Numbers]:
    # Every triangle that comes within the margin has its centre in this outline.
    outline = hull(sites, margin + CORNER_REACH * spacing)
    lattice, columns = _lattice(outline, spacing)
    row, column = np.divmod(np.arange(len(lattice) - columns), columns)
    corner = np.flatnonzero(column < columns - 1)
    shift, above = row[corner] % 2, corner + columns
    upright, inverted = np.c_[corner, corner + 1, above + shift], np.c_[above + 1, above, corner + 1 - shift]
    return _within(Region([[outline]], []), lattice, np.concatenate([upright, inverted]))


def refined(
    region: Region, sites: Floats, spacing: float, least: float | None, outer: float
) -> tuple[Floats, Numbers]:
    from scipy.spatial import KDTree

    core = Region([[hull(sites, spacing)]], [])
    lattices = [(_lattice(core.kept[0][0], spacing)[0], spacing)] * (outer > spacing)
    lattices.append((_lattice(np.concatenate([each[0] for each in region.kept]), outer)[0], outer))
    floor = least or FINEST * spacing
    if least:
        region = _simplified(region, sites, least)
    sides = region.edge(outer)
    vertices, edge = _joined(sides, TOUCHING**0.5 * floor)

    def add(points: Floats, clearance: float) -> Floats:
        points = points[region.holds(points)]
        return np.concatenate([vertices, points[KDTree(vertices).query(points)[0] >= clearance]])

    if least:
        sites = np.unique(sites, axis=0)
        vertices = add(_thinned(sites, np.full(len(sites), least)), least)
    for points, step in lattices:
        vertices = add(points if step == outer else points[core.holds(points)], CLEARANCE * step)
    return _improved(region, vertices, edge, lambda x: np.where(core.holds(x), spacing, outer), floor)


def _improved(
    region: Region, vertices: Floats, edge: Numbers, spacing_at: Any, floor: float
) -> tuple[Floats, Numbers]:
    """Splits the sides of the `edge` that are missing or crowded, and puts vertices in poor triangles."""
    from scipy.spatial import Delaunay, KDTree

    origin, span = vertices.mean(axis=0), np.ptp(vertices, axis=0).max()
    frame = 2 * span * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])  # keeps slivers off a straight outline
    most = MOST_SPLITS + 10 * len(vertices)
    for turn in range(MOST_ROUNDS):
        count = len(vertices)
        triangles = Delaunay(np.concatenate([vertices - origin, frame])).simplices.astype(np.intp)
        sides = np.sort(np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=2).reshape(-1, 2))
        is_split = ~np.isin(np.sort(edge) @ [count + 4, 1], sides @ [count + 4, 1])
        triangles = triangles[(triangles < count).all(axis=1)]
        added, middles = np.empty((0, 2)), vertices[edge].mean(axis=1)
        halves = np.linalg.norm(vertices[edge[:, 0]] - middles, axis=1)
        if turn < IMPROVING_ROUNDS and not is_split.any():
            corners = vertices[triangles]
            added = _circumcentres(corners[region.holds(corners.mean(axis=1))], spacing_at, floor)
            # A side gives way to a vertex, old or new, that lies in the circle on it.
            side, point = pairs_within(
                KDTree(np.concatenate([added, vertices])), middles, halves * (1 - 1e-6)
            )
            is_split[side[halves[side] > floor]] = True
            added = np.delete(added, point[point < len(added)], axis=0)
            added = added[region.holds(added)]
        if not (is_split.any() or added.size):
            return _within(region, vertices, triangles)
        # At a power of two from the older end, so that two sides at a sharp corner do not chase each other.
        ends = np.sort(edge[is_split])
        shares = (2 ** np.log2(halves[is_split]).round() / (2 * halves[is_split]))[:, None]
        new = count + np.arange(len(ends))
        edge = np.concatenate([edge[~is_split], np.c_[ends[:, 0], new], np.c_[new, ends[:, 1]]])
        vertices = np.concatenate(
            [vertices, vertices[ends[:, 0]] * (1 - shares) + vertices[ends[:, 1]] * shares, added]
        )
        if len(edge) > most:
            break
    raise ValueError(f"the polygons all but touch near {vertices[-1]}, so that no triangles fit between them")


def _circumcentres(corners: Floats, spacing_at: Any, floor: float) -> Floats:
    """Of the triangles that are too large or too thin, but only one of those that nearly share a circle."""
    a, b = (corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)
    turned = (a * a).sum(axis=1)[:, None] * b - (b * b).sum(axis=1)[:, None] * a
    offsets = turned[:, ::-1] * [1, -1] / (2 * cross(a, b))[:, None]
    radii, shortest = np.linalg.norm(offsets, axis=1), np.linalg.norm([a, b, a - b], axis=2).min(axis=0)
    is_large = radii > np.maximum(LARGEST * spacing_at(corners.mean(axis=1)), floor)
    poor = np.flatnonzero(is_large | (radii > np.maximum(SKINNIEST * shortest, floor)))
    poor = poor[np.argsort(-radii[poor], kind="stable")]
    return _thinned((corners[:, 0] + offsets)[poor], radii[poor])


def _thinned(points: Floats, radii: Floats) -> Floats:
    """Each point that stays removes the later ones within its radius."""
    from scipy.spatial import KDTree

    tree, is_kept = KDTree(points), np.ones(len(points), dtype=bool)
    for k in range(len(points)):
        if is_kept[k]:
            is_kept[[j for j in tree.query_ball_point(points[k], radii[k]) if j > k]] = False
    return points[is_kept]


def _simplified(region: Region, sites: Floats, least: float) -> Region:
    """Without the corners that follow within the least spacing of another, unless a site needs them."""
    from scipy.spatial import KDTree

    def thin(ring: Floats, is_needed: Any) -> Floats:
        kept = [ring[0]]
        for corner, needed in zip(ring[1:], is_needed[1:], strict=True):
            if needed or min(np.hypot(*(corner - each)) for each in (kept[0], kept[-1])) >= least:
                kept.append(corner)
        return np.array(kept)

    def thinned(polygons: list[Polygon], near: Any, keeps_all: bool) -> list[Polygon]:
        found = []
        for polygon in polygons:
            rings = [thin(ring, near.query(ring)[0] < reach) for ring in polygon]
            if len(rings[0]) > 2 or keeps_all:
                found.append(
                    [rings[0] if len(rings[0]) > 2 else polygon[0], *(x for x in rings[1:] if len(x) > 2)]
                )
        return found

    lost, reach = sites[:0], least
    while True:
        simpler = Region(thinned(region.kept, KDTree(lost), True), thinned(region.holes, KDTree(lost), False))
        if (is_held := simpler.holds(sites, slack=TOUCHING * least)).all() or reach > np.ptp(
            sites
        ) + 64 * least:
            return simpler if is_held.all() else region
        lost, reach = np.concatenate([lost, sites[~is_held]]), 1.5 * reach


def _joined(sides: Floats, tolerance: float) -> tuple[Floats, Numbers]:
    """The distinct ends of the sides, and each distinct side as a pair of those."""
    from scipy.spatial import KDTree

    ends = sides.reshape(-1, 2)
    firsts = [min(each) for each in KDTree(ends).query_ball_point(ends, tolerance)]
    used, numbers = np.unique(firsts, return_inverse=True)
    edge = np.unique(np.sort(numbers.reshape(-1, 2)), axis=0)
    return ends[used], edge[edge[:, 0] != edge[:, 1]]


def _lattice(outline: Floats, spacing: float) -> tuple[Floats, int]:
    """Rows of points over the outline's box, of which every other is shifted; and the length of a row."""
    low, span = outline.min(axis=0) - spacing, np.ptp(outline, axis=0) / spacing + 2
    if (count := np.prod(span) / HEIGHT) > MOST_VERTICES:
        raise ValueError(
            f"a spacing of {spacing:g} would need about {count:.0e} vertices, and the limit is "
            f"{MOST_VERTICES:.0e}; the points span {np.ptp(outline, axis=0)} with their margin"
        )
    columns, rows = np.ceil(span / [1, HEIGHT]).astype(int) + 1
    row, column = np.divmod(np.arange(rows * columns), columns)
    return low + spacing * np.column_stack([column + row % 2 / 2, row * HEIGHT]), int(columns)


def _within(region: Region, vertices: Floats, triangles: Numbers) -> tuple[Floats, Numbers]:
    """The triangles whose centres it holds, with their vertices."""
    used, numbers = np.unique(triangles[region.holds(vertices[triangles].mean(axis=1))], return_inverse=True)
    return vertices[used], numbers.reshape(-1, 3)
