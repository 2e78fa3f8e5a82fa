"""Meshes that follow points and polygons, and barriers."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from tmbpy import Mesh

POINTS = np.random.default_rng(0).uniform(0, 4, (300, 2))


def box(left, bottom, right, top):
    return np.array([[left, bottom], [right, bottom], [right, top], [left, top]], dtype=float)


def sorted_sides(mesh):
    corners = mesh.vertices[mesh.triangles]
    return np.sort(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2), axis=1)


def least_angle(mesh):
    return np.degrees(np.arcsin(2 * mesh.areas / sorted_sides(mesh)[:, 1:].prod(axis=1))).min()


def test_vertices_follow_the_points_and_the_outer_ring_is_coarse():
    mesh = Mesh.covering(POINTS, 0.5, 4, least_spacing=0.2, outer_spacing=2)
    assert pdist(mesh.vertices).min() >= 0.2 > cdist(POINTS, mesh.vertices).min(axis=1).max()
    is_inner = (np.abs(mesh.vertices[mesh.triangles].mean(axis=1) - 2) < 1.8).all(axis=1)
    assert sorted_sides(mesh)[is_inner].max() <= 0.75 and 1.8 < sorted_sides(mesh).max() <= 3
    assert least_angle(mesh) > 20 and len(mesh) < len(Mesh.covering(POINTS, 0.5, 4)) * 0.7
    mesh.projection(np.concatenate([np.add(POINTS, [4, 0]), POINTS - 2.8]))


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1000, np.array([5e5, 6e6]))])
def test_the_mesh_fills_the_boundary_without_the_holes(unit, origin):
    # An island, two that overlap, a headland over the edge, and a hole that shares a stretch of that.
    holes = [box(5, 5, 6, 6), box(6.5, 1, 8, 2), box(7, 1.5, 9, 3), box(2, 8, 3, 99), box(9, 5, 10, 6)]
    moved = [origin + unit * each for each in (POINTS, box(0, 0, 10, 10), *holes)]
    mesh = Mesh.covering(moved[0], 0.7 * unit, boundary=moved[1], holes=moved[2:])
    assert mesh.areas.sum() / unit**2 == pytest.approx(100 - 1 - 4 - 2 - 1) and least_angle(mesh) > 20
    with pytest.raises(ValueError, match="outside the mesh"):
        mesh.projection([origin + unit * np.array([5.5, 5.5])])


@pytest.mark.parametrize("seed", range(4))
def test_a_ragged_coast_keeps_its_area_or_is_thinned_around_the_points(seed):
    angles, rng = np.linspace(0, 2 * np.pi, 600, endpoint=False), np.random.default_rng(seed)
    radii = 10 + np.cos(np.outer(angles, np.arange(1, 99)) + rng.uniform(0, 7, 98)) @ (1 / np.arange(2, 100))
    coast = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    area = (radii * np.roll(radii, 1)).sum() * np.sin(angles[1]) / 2

    shape = SimpleNamespace(
        __geo_interface__={"type": "Polygon", "coordinates": [[*coast.tolist(), coast[0].tolist()]]}
    )
    whole, inshore = Mesh.covering(POINTS, 2, boundary=shape), 0.999 * coast[::100]
    thinned = Mesh.covering(inshore, 2, least_spacing=1, boundary=coast)
    assert whole.areas.sum() == pytest.approx(area) and len(thinned) < len(whole) / 3
    assert_allclose(thinned.projection(inshore) @ thinned.vertices, inshore, atol=1e-12)


def test_a_field_goes_round_a_barrier():
    plain = Mesh.covering(box(-6, -6, 6, 6), 0.4)
    mesh = plain.with_barrier(box(-0.5, -9, 0.5, 9))

    def covariances(mesh, kappa=1.0):
        M = mesh.spde()
        Q = (kappa**4 * M["M0"] + 2 * kappa**2 * M["M1"] + M["M2"]).toarray() / (4 * np.pi * kappa**2)
        A = mesh.projection([[-1, 0], [1, 0], [-3, 0]]).toarray()
        return A @ np.linalg.solve(Q, A.T)

    open_sea, barred = covariances(plain), covariances(mesh)
    assert barred[0, 1] < 0.02 * open_sea[0, 1] and barred[0, 2] > open_sea[0, 2]
    assert barred[2, 2] == pytest.approx(1, abs=0.1) and (plain.range_fractions == 1).all()
    # A barrier that covers all only shortens the range.
    assert_allclose(covariances(plain.with_barrier(box(-9, -9, 9, 9), 0.5)), covariances(plain, 2.0))


def test_a_mesh_of_fmesher_is_taken_as_it_is():
    mesh = Mesh(POINTS)
    given = {"manifold": "R2", "loc": np.c_[POINTS, np.zeros(300)], "graph": {"tv": mesh.triangles + 1}}
    for other in (Mesh(given), Mesh({"mesh": given}), Mesh(given["loc"], given["graph"]["tv"])):
        assert (other.vertices == POINTS).all() and (other.triangles == mesh.triangles).all()


def test_a_plot_shows_the_barrier_or_the_values():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    mesh, (left, right) = Mesh(POINTS).with_barrier(box(0, 0, 1, 4)), figure.subplots(1, 2)
    assert_allclose(mesh.plot(ax=left).collections[0].get_array() > 0, mesh.range_fractions < 1)
    assert_allclose(mesh.plot(POINTS[:, 0], right).collections[0].get_array(), POINTS[:, 0])
