"""models/behaviour.cpp against closed forms."""

from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, special

import tmbpy

MODEL = Path(__file__).parent / "models" / "behaviour.cpp"


def build(what, p=(0.0,), data=None, parameters=None, **options):
    return tmbpy.make_adfun(MODEL, {"what": what, **(data or {})}, {"p": p, **(parameters or {})}, **options)


@pytest.mark.parametrize("what", ["if", "asDouble", "Integer"])
def test_a_branch_on_a_parameter_is_followed_with_one_notice(what):
    obj = build(what)
    with pytest.warns(tmbpy.BranchWarning) as notices:
        assert (obj.fn([3]), obj.gr([3])) == (5, [2])
        assert (obj.fn([0.5]), obj.gr([0.5])) == (0.25, [1])
    assert len(notices) == 1


@pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")
def test_a_branch_on_a_random_effect_is_taken_at_its_mode():
    obj = build("branch on effect", parameters={"u": 0}, random="u")
    assert_allclose([obj.fn([2.1]), obj.fn([0.3])], np.array([6.3, 0.3]) - np.log(2 * np.pi) / 2)


def test_what_needs_no_branch_gives_no_notice():
    assert build("classify").fn([3]) == 9
    assert_array_equal(build("largest", [0, 1]).gr([5, 4]), [1, 2])
    # A pivot frozen at the start would be 0 here.
    assert_allclose(build("pivot", [5]).fn([0]), -1)


@pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")
def test_eigens_own_decompositions_hold_when_their_pivots_change():
    obj = build("decompositions", [3, 2])
    for a, b in [(3, 2), (2, 5)]:
        determinant = a * b - 1
        solved = (2 * a * b - a - b) / determinant
        assert_allclose(obj.fn([a, b]), 3 * solved + determinant + np.log(determinant) + min(a, b))


def test_double_mixes_with_type_but_never_drops_a_derivative():
    obj = build("plain", [1])
    assert_allclose([obj.fn(), *obj.gr()], [2.5 + np.exp(-1), 2])
    with pytest.raises(TypeError, match="double or int depends on parameters"):
        build("lost derivative")


def test_elements_never_set_are_zero():
    obj = build("unset")
    assert obj.fn() == obj.report()["total"] == 2


def test_the_sides_of_an_assignment_may_overlap():
    report = build("overlap").report()
    assert_array_equal(report["m"], [[1, 4], [2, 5], [3, 6]])
    assert_array_equal(report["x"], [6, 5, 4, 3])


def test_an_expression_keeps_the_products_in_it():
    m = np.array([[1, 3], [2, 4]])
    assert_array_equal(build("kept product", m.ravel("F")).report()["result"], (m @ m).T + m)


def test_equal_extremes_have_the_derivatives_of_a_nearby_point():
    assert sorted(build("ties", [0, 0, 0]).gr()) == [0, 1, 2]


def test_distributions_at_a_shape_scale_or_rate_of_zero():
    obj = build("point masses")
    assert_array_equal(obj.simulate(seed=1)["limits"], [0, 0, 1, 2, 0, 1, 2])
    assert_allclose([obj.fn([0]), *obj.gr([0]), obj.fn([1])], [0, 2, 1 - np.exp(-2)])


def test_conventions_of_sparse_matrices():
    indefinite, x = np.array([[1.0, 3], [3, 2]]), np.array([1.0, 2])
    obj = build("sparse conventions", x, {"Q": indefinite, "flag": 0})
    assert_allclose(obj.fn(), x @ indefinite @ x / 2 + np.log(2 * np.pi))
    assert_allclose(obj.report()["inverse"], np.linalg.inv(indefinite))
    assert_allclose(obj.report()["series"], x + x @ indefinite + x @ indefinite @ indefinite / 2)


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 0, 1, 3)])
def test_the_axes_of_an_array_can_be_moved(shape):
    x = np.arange(np.prod(shape), dtype=float).reshape(shape)
    report = build("axes", data={"x": x}).report()
    for name, order in {"back": (1, 2, 3, 0), "far": (2, 3, 0, 1), "reversed": (3, 2, 1, 0)}.items():
        assert_array_equal(report[name], x.transpose(order), strict=True)


def test_loose_inputs_come_back_in_their_declared_shapes():
    table, cube = np.arange(6.0).reshape(2, 3), np.arange(24).reshape(2, 3, 4)
    data = {
        "number": [[2.5]],
        "count": 3.0,
        "values": [[7, 8, 9]],
        "table": table[:, None, :],
        "cube": cube.astype(float),
        "group": pd.Categorical(["b", "a", None], ["a", "b", "unused"]),
        "Z": table,
    }
    obj = build("shapes", [2], data)
    report = obj.report()
    expected = {"number": 2.5, "count": 3, "values": [7, 8, 9], "table": table, "cube": cube, "levels": 3}
    expected |= {"missing": 1, "listed": [2, 2], "table.row(0)": table[0], "a * table": 2 * table}
    for name, value in expected.items():
        assert_array_equal(report[name], np.array(value, float), strict=True, err_msg=name)
    assert sparse.issparse(report["Z"])
    assert_array_equal(report["Z"].toarray(), table)
    assert [list(piece) for piece in report["pieces"]] == [[8, 9], [7]]
    assert [item.shape for item in report["tables"]] == [(0, 0), (2, 3)]
    assert report["exp(a)"] == pytest.approx(np.exp(2))


def test_is_double_tells_a_plain_run_from_a_recording():
    obj = build("passes")
    assert (obj.fn(), obj.report()["plain"]) == (0, 1)


def test_simulate():
    obj = build("simulate", [1, 20])
    assert "normal" not in obj.report()
    drawn = obj.simulate(seed=1)
    assert_allclose(
        [drawn["normal"].mean(), drawn["normal"].std(), drawn["waits"].mean()], [1, 2, 3], atol=0.08
    )
    assert_allclose(drawn["counts"][1], np.exp(20), rtol=1e-3)
    assert_allclose(np.cov(drawn["field"]), [[4, 1], [1, 1]], rtol=0.08)
    assert_allclose(np.corrcoef(drawn["field"][0, 1:], drawn["field"][0, :-1])[0, 1], 0.5, atol=0.03)
    assert drawn["single"].shape == (2,)
    assert_array_equal(obj.simulate(seed=1)["field"], drawn["field"])
    assert obj.simulate(seed=2)["normal"][0] != drawn["normal"][0]


def test_indicators_and_observations_can_be_parameters():
    assert build("indicator", data={"y": [1, 2]}).fn() == 3
    assert build("indicator", parameters={"y": [1, 2], "keep": [1, 0, 0, 1, 1, 0]}).fn() == 121


def test_an_atomic_function_of_a_random_effect_equals_its_formula():
    atomic, inline = (
        build(what, [0.7, 1.2], parameters={"u": 0}, random="u") for what in ("atomic", "inline")
    )
    assert_allclose(atomic.fn([1.1, 0.8]), inline.fn([1.1, 0.8]), rtol=1e-12)
    assert_allclose(atomic.gr([1.1, 0.8]), inline.gr([1.1, 0.8]), rtol=1e-9)


def test_reverse_code_follows_its_branches_in_batched_terms():
    atomic, inline = (
        build(f"{what} that bends", [1], parameters={"u": np.ones(20)}, random="u")
        for what in ("atomic", "inline")
    )
    assert tmbpy.performance(atomic).plan["general_summands"] == 0
    assert_allclose(atomic.fn([0.8]), inline.fn([0.8]), rtol=1e-12)
    assert_allclose(atomic.gr([0.8]), inline.gr([0.8]), rtol=1e-9)


def test_an_atomic_function_of_many_values():
    obj, x, powers = build("atomic vector", np.ones(4)), np.array([2.0, 3, 4, 5]), np.array([1, 1, 1, 2])
    value, slopes = np.prod(x**powers), powers / x
    assert_allclose(obj.gr(x), value * slopes)
    assert_allclose(obj.he(x), value * (np.outer(slopes, slopes) - np.diag(slopes / x)), atol=1e-9)


def test_an_atomic_function_of_many_random_effects_equals_its_formula():
    atomic, inline = (
        build(f"{what} of effects", np.ones(4), parameters={"u": np.ones(4)}, random="u")
        for what in ("atomic", "inline")
    )
    p = [1.1, 0.8, 0.6, 0.9]
    assert_allclose(atomic.fn(p), inline.fn(p), rtol=1e-12)
    assert_allclose(atomic.gr(p), inline.gr(p), rtol=1e-9)


def test_newton_and_laplace_are_operations_without_branches():
    @tmbpy.model
    def closed(p, u):
        least = np.exp(u) * (1 - u)
        return (p[0] * u - 1) ** 2 + u * u / 2 + p[1] * (least + (u + np.log(p[0])) / 2 - np.log(2 * np.pi))

    obj = build("newton", [1, 0.1], parameters={"u": 0.0}, random="u")
    wanted = tmbpy.make_adfun(closed, {}, {"p": [1, 0.1], "u": 0.0}, random="u")
    assert obj.fn([1.4, 0.2]) == pytest.approx(wanted.fn([1.4, 0.2]), rel=1e-11)
    assert_allclose(obj.gr([1.4, 0.2]), wanted.gr([1.4, 0.2]), 1e-9)


def test_adaptive_integration_follows_the_integrand():
    obj = build("integrate", [1, 1])
    for rate, end in [(1, 1), (900, 5)]:
        assert_allclose(
            obj.fn([rate, end]), np.sqrt(np.pi / rate) * (1 + special.erf(end * rate**0.5) / 2), 1e-10
        )


def test_autodiff_through_densities():
    obj = build("autodiff", [0, 0])
    precision = np.linalg.inv([[1, 0.5], [0.5, 1]])
    assert_allclose(obj.report([1, 2])["H"], precision + np.diag([np.e, 0]))
    assert_allclose(obj.gr([1, 2]), [np.e, 0], atol=1e-12)


def test_autodiff_through_a_special_function():
    obj = build("autodiff of bessel", [1])
    found = [obj.fn([2.5]), obj.gr([2.5])[0], obj.he([2.5])[0, 0]]
    assert_allclose(found, [special.kvp(1, 2.5, order) for order in (1, 2, 3)], rtol=1e-10)


@pytest.mark.parametrize("x", [1e-9, 1e-3, 1.5, 1e6])
def test_a_fourth_derivative_holds_beside_a_pole_and_far_from_it(x):
    assert_allclose(build("autodiff of shape", [1]).he([x]), special.polygamma(3, x), rtol=1e-10)


def test_autodiff_through_matrix_operations():
    obj, x, k = build("autodiff of algebra", [1, 1]), [0.7, 1.3], np.array([*range(0, 36, 7), 1])
    assert_allclose(obj.fn(x), np.sin(x[0] * k).sum() / 4, rtol=1e-10)
    assert_allclose(obj.gr(x), [k @ np.cos(x[0] * k) / 4, 0], atol=1e-9)
    assert_allclose(obj.he(x), np.diag([-(k**2) @ np.sin(x[0] * k) / 4, 0]), atol=1e-7)


def test_autodiff_under_the_laplace_approximation_takes_five_orders():
    def laplace(rate):
        def joint(u):
            return mpmath.psi(1, mpmath.exp(u)) + rate * mpmath.exp(-u) + u * u

        mode = mpmath.findroot(lambda u: mpmath.diff(joint, u), 0.5)
        return joint(mode) + mpmath.log(mpmath.diff(joint, mode, 2) / (2 * mpmath.pi)) / 2

    obj = build("autodiff under laplace", [1], parameters={"u": [0]}, random="u")
    with mpmath.workdps(30):
        value, slope = laplace(mpmath.mpf(0.75)), mpmath.diff(laplace, 0.75, h=1e-8)
    assert_allclose(obj.fn([0.75]), float(value), rtol=1e-10)
    assert_allclose(obj.gr([0.75]), float(slope), rtol=1e-7)


@pytest.mark.parametrize("rate", [1, 30, 2000])
def test_the_exponential_of_a_sparse_generator(rate):
    def exact(a):
        return ([a, 3] @ linalg.expm([[-a, a], [2, -2]]))[1]

    obj = build("generator", [rate, 3])
    assert_allclose(obj.fn(), exact(rate), rtol=1e-11)
    assert_allclose(obj.gr()[0], (exact(rate + 1e-4) - exact(rate - 1e-4)) / 2e-4, rtol=1e-5)


def test_an_anisotropic_field_on_one_triangle():
    corners, h = np.array([[0, 0], [2, 0], [0.5, 1]]), np.array([[2, 0.3], [0.3, 0.7]])
    edges = {f"E{k}": [corners[(k + 2) % 3] - corners[(k + 1) % 3]] for k in range(3)}
    mesh = {
        "n_s": 3,
        "n_tri": 1,
        "Tri_Area": [1],
        "TV": [[0, 1, 2]],
        "G0": np.eye(3) / 3,
        "G0_inv": 3 * np.eye(3),
    }
    slopes = np.linalg.inv(np.c_[np.ones(3), corners])[1:]  # of the three hat functions
    operator = 4 * mesh["G0"] + slopes.T @ h @ slopes
    report = build(
        "triangle", h.ravel(), {"mesh": mesh | {k: np.array(v) for k, v in edges.items()}}
    ).report()
    assert_allclose(report["Q"].toarray(), operator @ mesh["G0_inv"] @ operator)
