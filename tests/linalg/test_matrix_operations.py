"""Matrix operations on the tape against NumPy, and their nodes against scalar code swept by CppAD."""

import re

import mpmath as mp
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy import ModelError


def symmetric(a):
    return np.tril(a) + np.tril(a, -1).T


def positive_inverse(a, _):
    result = np.linalg.inv(symmetric(a))
    result[0, 0] += np.linalg.slogdet(symmetric(a))[1]
    return result


PRODUCTS = {
    "product": np.matmul,
    "sparse times dense": np.matmul,
    "dense times sparse": np.matmul,
    "sparse product": np.matmul,
    "sparse sum": lambda a, b: a + 3 * b.T,
    "sparse difference": np.subtract,
    "sparse entries": np.multiply,
    "kronecker": lambda a, b: np.kron(a, b.T),
    "sparse kronecker": np.kron,
}
GENERAL = {
    "solve": np.linalg.solve,
    "solve lower": lambda a, b: np.linalg.solve(np.tril(a), b),
    "solve upper": lambda a, b: np.linalg.solve(np.triu(a), b),
    "inverse": lambda a, _: np.linalg.inv(a),
    "slogdet": lambda a, _: np.array(np.linalg.slogdet(a))[:, None],
    "expm": lambda a, _: scipy.linalg.expm(a),
}
POSITIVE = {
    "cholesky": lambda a, _: np.linalg.cholesky(symmetric(a)),
    "positive inverse": positive_inverse,
    "sparse logdet": lambda a, _: np.linalg.slogdet(symmetric(a))[1],
}
OPERATIONS = PRODUCTS | GENERAL | POSITIVE

PATTERNS = {
    "single": np.ones((1, 1)),
    "tiny": np.ones((3, 3)),
    "full": np.ones((7, 7)),
    "interleaved blocks": np.equal.outer(*[[0, 1, 0, 0, 2, 0, 1, 0]] * 2),
    "band": np.abs(np.subtract.outer(range(7), range(7))) <= 1,
    "triangle": np.tri(6),
}


def operands(name, pattern, rng):
    a, b = rng.normal(size=(2, *pattern.shape)) * pattern
    if name in POSITIVE:
        np.fill_diagonal(a, np.abs(symmetric(a)).sum(axis=0) + 0.1)
    return a, b


def result_of(case):
    return case.model.run(case.start).adreports[0][1]


def assert_close(actual, expected, tolerance=1e-10):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(initial=0), 1))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("name", OPERATIONS)
def test_values_and_derivatives_hold_away_from_the_recorded_point(algebra, name, pattern):
    rng = np.random.default_rng(1)
    start, other = operands(name, PATTERNS[pattern], rng), operands(name, PATTERNS[pattern], rng)
    case = algebra(name, *start)
    assert_close(result_of(case), OPERATIONS[name](*start))

    x, workspace = case.point(*other), case.workspace()
    assert_close(workspace.report_values(x), np.ravel(OPERATIONS[name](*other), "F"))
    scalar = algebra("expm by series", *start) if name == "expm" else case
    value, gradient, hessian, _ = scalar.model.cppad_derivatives(case.start, x)
    assert_close(workspace.joint(x)[0], value)
    assert_close(workspace.joint(x)[1], gradient)
    assert_close(workspace.hessian(x), hessian)


@pytest.mark.parametrize("name", ["product", *GENERAL, *POSITIVE])
def test_large_nodes_match_differences_of_numpy(algebra, name):
    rng = np.random.default_rng(2)
    size = 280
    a, b, da, db = rng.normal(size=(4, size, size)) / np.sqrt(size)
    a += 3 * np.eye(size) * (name != "expm")
    case = algebra(name, a, b)
    assert_close(result_of(case), OPERATIONS[name](a, b))

    workspace, direction, step = case.workspace(), case.point(da, db), 1e-5
    above, below = (OPERATIONS[name](a + h * da, b + h * db) for h in (step, -step))
    slope = np.ravel(above - below, "F") / (2 * step)
    assert_close(workspace.report_tangents(case.start, direction[:, None])[:, 0], slope, 1e-7)
    weights = rng.normal(size=slope.size)
    assert_close(workspace.report_gradient(case.start, weights) @ direction, weights @ slope, 1e-6)


@pytest.mark.parametrize(("name", "columns"), [("solve", 260), ("slogdet", 1)])
def test_a_matrix_that_is_factorised_in_pieces(algebra, name, columns):
    rng = np.random.default_rng(4)
    a, b = rng.normal(size=(1501, 1501)), rng.normal(size=(1501, columns))
    assert_close(result_of(algebra(name, a, b)), OPERATIONS[name](a, b), 1e-8)


@pytest.mark.parametrize("size", [5, 8, 9])
@pytest.mark.parametrize("name", ["solve", "inverse", "slogdet"])
def test_small_matrices_whose_rows_are_exchanged(algebra, name, size):
    for a, b in np.random.default_rng(size).normal(size=(4, 2, size, size)):
        assert_close(result_of(algebra(name, a, b)), OPERATIONS[name](a, b), 1e-11)


@pytest.mark.parametrize("shape", [(9, 5, 13), (6, 20, 1), (1, 7, 8), (3, 0, 4), (0, 3, 2)])
def test_rectangular_products(algebra, shape):
    rng = np.random.default_rng(3)
    a, b = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    case = algebra("product", a, b)
    assert_close(result_of(case), a @ b)
    assert_close(
        case.workspace().hessian(case.start), case.model.cppad_derivatives(case.start, case.start)[2]
    )


@pytest.mark.parametrize("random", ["", "a"])
@pytest.mark.parametrize("name", ["solve", "inverse", "slogdet"])
def test_pivots_follow_the_parameters(algebra, name, random):
    b = np.array([[1.0], [2.0], [3.0]])
    case = algebra(name, 10 * np.eye(3) + 1, b, random=random)
    permutation = np.array([[0.0, 0, 2], [1e-20, 3, 0], [-1, 0, 0]])
    values = case.workspace().report_values(case.point(permutation, b))
    assert_close(values, np.ravel(GENERAL[name](permutation, b), "F"), 1e-14)


@pytest.mark.parametrize("random", ["", "a"])
@pytest.mark.parametrize(
    "a",
    [
        [[0, 0], [0, 0]],
        [[-1e4, 1e4], [3e4, -3e4]],
        [[-60, 0], [5, -200]],
        [[1, 1e8], [0, -1]],
        [[0, 40], [-40, 0]],
    ],
)
def test_the_exponential_rescales_with_the_parameters(algebra, a, random):
    a, b = np.array(a, dtype=float), np.ones((1, 1))
    case = algebra("expm", np.full((2, 2), 0.01), b, random=random)
    values = case.workspace().report_values(case.point(a, b))
    assert_allclose(values, scipy.linalg.expm(a).ravel("F"), rtol=1e-10)


@tmb.model
def transition(fast, slow, row, column, log_rates):
    return scipy.linalg.expm(np.exp(log_rates[0]) * fast + np.exp(log_rates[1]) * slow)[row, column]


LEAVE_FIRST, LEAVE_SECOND = [[-1, 1, 0], [0, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, -1, 1], [0, 0, 0]]
STIFF = {
    "fast then slow": (LEAVE_FIRST, LEAVE_SECOND, 0, 2),
    "slow then fast": (LEAVE_SECOND, LEAVE_FIRST, 0, 2),
    "fast return": (LEAVE_FIRST, [[0, 0, 0], [2, -3, 1], [0, 0, 0]], 0, 1),
    "tiny result": (LEAVE_FIRST, np.multiply(LEAVE_SECOND, 200).tolist(), 1, 1),
    "fast coupling": ([[0, 1, 0], [0, 0, 0], [0, 0, 0]], [[1, 0, 0], [0, -1, 1], [0, 0, -2]], 0, 2),
}


@pytest.mark.parametrize("log_rate", [3, 25, 40, 200])
@pytest.mark.parametrize("case", STIFF)
def test_the_exponential_keeps_a_slow_rate_beside_a_fast_one(case, log_rate):
    fast, slow, row, column = STIFF[case]
    data = {"fast": np.array(fast), "slow": np.array(slow), "row": row, "column": column}
    obj, at = tmb.make_adfun(transition, data, {"log_rates": [0.0, 0.0]}), [log_rate, 0.1]

    def exact(a, b):
        return mp.expm(mp.exp(a) * mp.matrix(fast) + mp.exp(b) * mp.matrix(slow))[row, column]

    orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    with mp.workdps(30):
        expected = np.array([float(mp.diff(exact, at, order)) for order in orders])
    found = [obj.fn(at), *obj.gr(at), *obj.he(at)[np.triu_indices(2)]]
    assert_allclose(found, expected, rtol=1e-11, atol=1e-12 * abs(expected[0]))


@pytest.mark.parametrize("size", [2, 6])
def test_a_singular_matrix_is_not_finite_and_has_determinant_zero(algebra, size):
    a = b = np.ones((size, size))
    assert not np.isfinite(result_of(algebra("inverse", a, b))).any()
    assert result_of(algebra("slogdet", a, b)).ravel().tolist() == [0, -np.inf]


@pytest.mark.parametrize("size", [2, 6])
@pytest.mark.parametrize("name", POSITIVE)
def test_an_indefinite_matrix_gives_nan_and_leaves_no_trace(algebra, name, size):
    a, b = np.eye(size) + 0.5, np.ones((1, 1))
    case = algebra(name, a, b)
    workspace = case.workspace()
    value, gradient = workspace.joint(case.start)
    assert np.isnan(workspace.joint(case.point(-a, b))[0])
    assert workspace.joint(case.start)[0] == value
    assert_close(workspace.joint(case.start)[1], gradient)


@pytest.mark.parametrize("pattern", [np.ones((3, 3)), np.ones((8, 8)), np.tri(8), np.eye(8) + np.eye(8, k=1)])
def test_a_solve_is_linear_in_random_effects(algebra, pattern):
    """½ ‖A⁻¹ u - c‖² has its Laplace approximation in closed form."""
    size, free = len(pattern), pattern.T != 0
    a, b = (
        (np.random.default_rng(4).normal(size=pattern.shape) + 4 * np.eye(size)) * pattern,
        np.ones((size, 1)),
    )
    case = algebra("solve", np.eye(size) + 0.1 * pattern, b, random="b")
    workspace = case.workspace()
    value = workspace.laplace(a.T[free], b.ravel())
    assert_close(value, -np.linalg.slogdet(a)[1] - size / 2 * np.log(2 * np.pi))
    assert_close(workspace.gradient(), -np.linalg.inv(a)[free], 1e-8)


@pytest.mark.parametrize(
    ("name", "shapes", "message"),
    [
        ("product", [(2, 3), (2, 3)], r"cannot multiply matrices of shapes \(2, 3\) and \(2, 3\)"),
        ("sparse product", [(2, 3), (2, 3)], "cannot multiply"),
        ("sparse difference", [(2, 3), (3, 2)], "cannot subtract"),
        ("solve", [(2, 2), (3, 1)], "2 equations for a right-hand side of 3 rows"),
        *[
            (name, [(2, 3), (2, 1)], r"square matrix, not one of shape \(2, 3\)")
            for name in GENERAL | POSITIVE
        ],
    ],
)
def test_shapes_that_do_not_fit_are_named(algebra, name, shapes, message):
    with pytest.raises(ModelError, match=message):
        result_of(algebra(name, *map(np.ones, shapes)))


@tmb.model
def of_matrix(name, base, shift):
    a, x = base + shift * np.eye(len(base)), np.arange(len(base)) + 1.0
    if name == "solve":
        return np.linalg.solve(a, x).sum()
    if name == "slogdet":
        return np.linalg.slogdet(a)[1]
    if name == "cholesky":
        return np.linalg.cholesky(a).sum()
    return tmb.dmvnorm(x, 0, a, log=True) if name == "dmvnorm" else tmb.dgmrf(x, Q=a, log=True)


@pytest.mark.parametrize("size", [3, 7])
@pytest.mark.parametrize(
    ("name", "shift", "cause"),
    [(name, 0.0, "a singular matrix") for name in ("solve", "slogdet")]
    + [
        (name, shift, "not positive definite")
        for name in ("cholesky", "dmvnorm", "dgmrf")
        for shift in (0, -0.5)
    ],
)
def test_a_failure_names_what_is_wrong_with_the_matrix(name, shift, cause, size):
    obj = tmb.make_adfun(of_matrix, {"name": name, "base": np.ones((size, size))}, {"shift": 1.0})
    assert not np.isfinite(obj.fn([shift]))
    assert re.search(f"{cause} is .* in {name}", str(obj.failure))
