"""The engine asks for fewer orders and arguments than CppAD's sweeps do, and runs the formulas in lanes."""

from itertools import combinations, product

import numpy as np
import pytest
from function_oracles import DENSITIES, QUANTILES, SPECIAL, TAILS
from function_probe import continuous, partials, probe, units_of

from tmbpy import _core
from tmbpy.functions.table import ENTRIES

POINTS = {name: row[1] for name, row in (DENSITIES | TAILS | SPECIAL).items()} | QUANTILES
COPIES = 37


def check(name, point, active, log):
    found, units, count = partials(name, point, active, log=log), units_of(point), len(active)
    gradient, hessian, third = (
        np.reshape(
            [found[tuple(sorted(by))] * np.prod(units[list(by)]) for by in product(active, repeat=order)],
            (count,) * order,
        )
        for order in (1, 2, 3)
    )
    # A log density is accurate absolutely, and everything else relatively.
    size = (
        max(abs(gradient).max(), abs(hessian).max(), abs(third).max(), abs(found[()]), name in DENSITIES) or 1
    )
    close = {"rel": 1e-8, "abs": 1e-8 * size}

    model, x = probe(name, point, active, log=log)
    workspace = _core.Workspace(_core.Plan(model.record(x)))
    assert workspace.joint(x)[0] == pytest.approx(found[()], rel=1e-11, abs=1e-13 * size)
    assert workspace.joint(x)[1] == pytest.approx(gradient, **close)
    assert workspace.hessian(x) == pytest.approx(hessian, **close)

    # The tilt puts the mode at u = 0, where the Laplace gradient follows from the three derivatives.
    stiffness, u = 10 * size, np.zeros(COPIES * count)
    inverse = np.linalg.inv(hessian + stiffness * np.eye(count))
    expected = gradient + stiffness / 2 * np.einsum("ij,ijk,kl", inverse, third, inverse)
    model, x = probe(name, point, active, COPIES, stiffness, gradient, log=log)
    workspace = _core.Workspace(_core.Plan(model.record(np.concatenate([x, u]))))
    assert np.isfinite(workspace.laplace(x, u)), workspace.failure
    assert workspace.gradient() / COPIES == pytest.approx(expected, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("name", POINTS)
def test_the_engine_agrees_with_cppad(name):
    for point in POINTS[name]:
        everything = continuous(point)
        for active in {tuple(everything), *combinations(everything, 1), *combinations(everything, 2)}:
            check(name, point, list(active), log=name in DENSITIES or name in TAILS)


@pytest.mark.parametrize("name", [name for name in POINTS if name in ENTRIES])
def test_data_of_zero_do_not_hide_invalid_parameters(name):
    example = [float(value) or 0.4 for value in POINTS[name][0]]
    for fixed, datum in product(range(len(example)), (0.0, 1.0)):
        start = np.array([*example[:fixed], datum, *example[fixed + 1 :]])
        if not (active := [k for k in range(len(start)) if k != fixed]):
            continue
        model, x = probe(name, start, active, log=True)
        workspace = _core.Workspace(_core.Plan(model.record(x)))
        for position, value in product(active, (-1.5, 1.5)):
            point = np.where(np.arange(len(start)) == position, value, start)
            plain = ENTRIES[name](list(point[:, None]), True, True, 0)[0]
            recorded = workspace.joint((point / units_of(start))[active])[0]
            assert recorded == pytest.approx(plain, rel=1e-9, nan_ok=True), point
