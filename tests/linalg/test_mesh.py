"""Meshes against the closed forms of finite elements and of the Matérn field."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.linalg import spsolve
from scipy.spatial import ConvexHull
from scipy.special import k1

from tmbpy import Mesh

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
HALVES = [[0, 1, 2], [0, 3, 2]]


def irregular():
    return Mesh(np.vstack([SQUARE, np.random.default_rng(0).uniform(size=(200, 2))]))


def test_the_matrices_of_a_square_in_two_triangles():
    matrices = {name: matrix.toarray() for name, matrix in Mesh(SQUARE, HALVES).spde().items()}
    stiffness = np.array([[2, -1, 0, -1], [-1, 2, -1, 0], [0, -1, 2, -1], [-1, 0, -1, 2]]) / 2
    assert_allclose(matrices["M0"], np.diag([2, 1, 2, 1]) / 6)
    assert_allclose(matrices["M1"], stiffness)
    assert_allclose(matrices["M2"], stiffness @ np.diag([3, 6, 3, 6]) @ stiffness)


def test_linear_fields_are_integrated_and_projected_exactly():
    mesh = irregular()
    field, matrices = 1 + mesh.vertices @ [2, -3], mesh.spde()
    assert (matrices["M0"] @ field).sum() == pytest.approx(0.5)
    assert field @ matrices["M1"] @ field == pytest.approx(13)
    inside, edge = np.random.default_rng(1).uniform(size=(500, 2)), [[0.3, 0], [1, 0.7]]
    points = np.vstack([inside, edge, mesh.vertices])
    projection = mesh.projection(points)
    assert_allclose(projection @ field, 1 + points @ [2, -3], atol=1e-12)
    assert projection.min() >= 0
    assert np.diff(projection.tocsr().indptr).max() == 3
    assert mesh.projection(np.empty((0, 2))).shape == (0, len(mesh))


def test_a_surface_has_its_own_areas():
    points = np.random.default_rng(2).normal(size=(3000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    matrices = Mesh(points, ConvexHull(points).simplices).spde()
    assert matrices["M0"].sum() == pytest.approx(4 * np.pi, rel=0.01)
    assert points[:, 2] @ matrices["M1"] @ points[:, 2] == pytest.approx(8 * np.pi / 3, rel=0.01)


def test_the_field_has_the_matern_covariance():
    kappa, distances = 2.0, np.array([0.5, 1.0, 1.5])
    points = np.array([5e5, 6e6]) + np.outer(np.r_[0, distances], [0.6, 0.8])
    mesh = Mesh.covering(points, spacing=0.08, margin=3)
    matrices, projection = mesh.spde(), mesh.projection(points)
    precision = kappa**4 * matrices["M0"] + 2 * kappa**2 * matrices["M1"] + matrices["M2"]
    covariance = projection @ spsolve(precision, projection.toarray()[0])
    expected = np.r_[1, kappa * distances * k1(kappa * distances)] / (4 * np.pi * kappa**2)
    assert_allclose(covariance, expected, rtol=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_a_covering_holds_its_points_and_their_margin(seed):
    rng = np.random.default_rng(seed)
    points, margin = rng.normal(size=(seed * 5 + 1, 2)) * [3, seed % 3], seed % 2 * rng.uniform(0, 2)
    mesh = Mesh.covering(points, spacing=(spacing := rng.uniform(0.2, 3)), margin=margin)
    angles = rng.uniform(0, 2 * np.pi, len(points))
    moved = points + margin * np.column_stack([np.cos(angles), np.sin(angles)])
    assert_allclose(mesh.projection(moved) @ mesh.vertices, moved, atol=1e-12)
    assert_allclose(mesh.areas, np.sqrt(3) / 4 * spacing**2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: Mesh(SQUARE, [*HALVES, [1, 2, 4]]),
            "names vertex 4, but the vertices are numbered from 0 to 3",
        ),
        (lambda: Mesh(SQUARE, [[0, 1, 2.5]]), "names vertex 2.5"),
        (lambda: Mesh(SQUARE, HALVES[:1]), "vertex 3 is in no triangle"),
        (lambda: Mesh(SQUARE, [*HALVES, [0, 1, 1]]), "triangle 2, .* has no area"),
        (lambda: Mesh(SQUARE, [*HALVES, [2, 1, 0]]), "triangle 2 repeats an earlier one"),
        (lambda: Mesh([*SQUARE, [1, 0]]), "vertices 1 and 4 coincide"),
        (lambda: Mesh([[0, 0], [1, 1], [2, 2]]), "on one line"),
        (lambda: Mesh([*SQUARE, [np.nan, 0]]), r"vertices\[4\] .* not finite"),
        (lambda: Mesh(np.transpose(SQUARE)), r"shape \(n, 2\)"),
        (lambda: Mesh(SQUARE).projection([[0.5, 0.5], [1.01, 0.5]]), r"points\[1\] .* outside the mesh"),
        (lambda: Mesh.covering(SQUARE, 1e-6), "would need about 1e.12 vertices"),
        (lambda: Mesh.covering(SQUARE, 0), "positive spacing"),
        (lambda: Mesh.covering(SQUARE, 0.5, least_spacing=1), "least_spacing must lie above 0 and up to 0.5"),
        (lambda: Mesh.covering(SQUARE, 0.5, outer_spacing=0.1), "outer_spacing must be at least"),
        (lambda: Mesh.covering(SQUARE, 1e-6, least_spacing=1e-7), "would need about"),
        (lambda: Mesh.covering(SQUARE, 0.5, 1, boundary=SQUARE), "give only one"),
        (lambda: Mesh.covering([[0.5, 0.5]], 0.5, holes=[SQUARE]), r"points\[0\] .* or in a hole"),
        (lambda: Mesh.covering(SQUARE, 0.5, holes=[SQUARE[:2]]), "fewer than three corners"),
        (lambda: Mesh.covering(SQUARE, 0.5, boundary={"type": "LineString"}), "not a LineString"),
        (lambda: Mesh(SQUARE).with_barrier(np.add(SQUARE, 5)), "centre of no triangle"),
        (lambda: Mesh(SQUARE).with_barrier(SQUARE, 0), "range_fraction must lie above 0"),
        (lambda: Mesh({"loc": SQUARE}), r"has loc and graph\$tv"),
    ],
)
def test_bad_geometry_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_rotated_grid_is_triangulated_without_slivers():
    grid = np.stack(np.meshgrid(np.arange(12.0), np.arange(9.0)), axis=-1).reshape(-1, 2)
    rotation = np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
    assert_allclose(Mesh(grid @ rotation + [5e5, 6e6]).areas, np.full(176, 0.5), rtol=1e-7)
