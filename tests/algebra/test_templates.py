"""Eigen's decompositions of Type against Eigen's own values and to third order, and TMB's maps."""

from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, signal
from third_order import check_laplace, partials_of

import tmbpy as tmb

MOVING = np.random.default_rng(2).normal(size=(10, 10, 3)) * [1, 0.3, 0.3]
#: What Eigen 3.4's own classes give for each case, on doubles. They hold its signs, orders and pivots.
EIGENS = {
    "LLT": 5.447887759286,
    "LDLT": 1.428335223303,
    "PartialPivLU": -38.83234465234,
    "HouseholderQR": -0.9285767333595,
    "SelfAdjointEigenSolver": -42.03489155588,
    "JacobiSVD": -1.033543801601,
    "EigenSolver": 1.492953028701,
    "SparseLU": 18.83830275574,
    "Simplicial": -13.57024891988,
}
SPIKE = np.zeros((9, 9))
SPIKE[4, 4] = 1
#: x, y, the radius, and what TMB 1.9.23 gives on that spike.
POINTS = np.array(
    [
        [4.3, 4.2, 1, 0.912588351807],
        [4.1, 4, 1, 0.99852308467055],
        [4.75, 4, 2, 0.23003196737383],
        [4, 4, 1.3, 0.866523778818],
        [0, 8, 2, 0],
        [8.01, 4, 2, np.nan],
    ]
)


def objective(what, slope=0.0, precision=1e3, theta=0.0, heights=SPIKE, points=POINTS, random=()):
    data = {"what": what, "moving": MOVING, "slope": slope, "precision": precision}
    data |= {"heights": heights, "points": points}
    return tmb.make_adfun(
        Path(__file__).with_name("eigen.cpp"), data, {"theta": theta, "u": 0.0}, random=list(random)
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("what", [*EIGENS, "pair", "maps"])
def test_to_third_order_without_a_branch(what):
    obj = objective(what)
    g = partials_of(lambda theta, u: obj.report([theta, u])["plain"])
    check_laplace(g, lambda slope, precision: objective(what, slope, precision, 0.01, random=["u"]))


@pytest.mark.parametrize("what", EIGENS)
def test_the_values_are_eigens(what):
    assert objective(what, theta=0.01).fn([0, 0]) == pytest.approx(EIGENS[what], rel=1e-10)


def test_the_eigenvalues_of_a_pair():
    a = MOVING[..., 0]
    values, vectors = linalg.eigh(np.triu(a, -1) + 6 * np.eye(10), a @ a.T + np.eye(10))
    expected = sum(x @ np.cos(1 + np.arange(x.size)) for x in (values, vectors.ravel("F") ** 2))
    assert objective("pair").fn([0, 0]) == pytest.approx(expected, rel=1e-10)


def test_maps():
    found, a = objective("maps").report([0, 0]), MOVING[..., 0]
    assert found["found"] == pytest.approx(POINTS[:, 3], abs=1e-11, nan_ok=True)
    assert found["filtered"] == pytest.approx(signal.correlate(a, a[:2, :3], "valid"))
    values, vectors = np.linalg.eigh(a + a.T)
    assert found["size"] == pytest.approx(vectors * np.abs(values) @ vectors.T)


def test_a_map_leaves_out_what_is_missing():
    heights = SPIKE + 1
    heights[3, 4] = np.nan
    obj = objective("maps", heights=heights, points=np.array([[3.0, 4, 2], [2.5, 4, 2]]))
    assert obj.report([0, 0])["found"] == pytest.approx([1.21083651330, 1.02090915093])
