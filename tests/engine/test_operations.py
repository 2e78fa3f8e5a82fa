"""Seeded random graphs that hold every kind of operation, against CppAD's sweeps of scalar code.

The Laplace gradient takes third derivatives, and its value the pattern of the second.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tapes import build, f, laplace_by_cppad, on_matrices, to_dense, workspace

from tmbpy import _core

FIXED, RANDOM = 3, 7
SIZE = FIXED + RANDOM
N = 15  # large enough that a matrix of random effects is one node


def lower_from(a):
    return np.where(np.tri(len(a)), a, 0)


def positive_from(a):
    return np.where(np.tri(len(a)), a, a.T) + 2 * np.eye(len(a))


def exponential_series(a):
    total = term = np.eye(len(a))
    for k in range(1, 18):
        term = term @ a / k
        total = total + term
    return total


def square(name, *arrays):
    return on_matrices(name, *arrays, shape=(N, N))


def number(name, a):
    return np.full((N, N), on_matrices(name, a).item() / N**2)


# Each takes two matrices of small entries to another. `expm` is the exponential to use.
OPERATIONS = {
    "product": lambda a, b, expm: square("product", a, b),
    "solve": lambda a, b, expm: square("solve", a + 2 * np.eye(N), b),
    "solve for a column": lambda a, b, expm: b + on_matrices("solve", a - np.eye(N), b[:, :1], shape=(N, 1)),
    "inverse": lambda a, b, expm: square("inverse", a + 2 * np.eye(N)),
    "determinant": lambda a, b, expm: b + number("log_determinant", a - np.eye(N)),
    "lower solve": lambda a, b, expm: square("solve_lower", lower_from(a) + 2 * np.eye(N), b),
    "upper solve": lambda a, b, expm: square("solve_upper", lower_from(a).T - 2 * np.eye(N), b),
    "cholesky": lambda a, b, expm: square("cholesky", positive_from(a)) - np.eye(N) + b / 4,
    "positive inverse": lambda a, b, expm: square("positive_inverse", positive_from(a)),
    "positive determinant": lambda a, b, expm: b + number("positive_log_determinant", positive_from(a)),
    "sparse determinant": lambda a, b, expm: b + number("sparse_log_determinant", positive_from(a)),
    "exponential": lambda a, b, expm: b + np.tile(expm(3 * a[:3, :3]) - np.eye(3), (N // 3, N // 3)) / 4,
}
# Functions in pieces, which the planner treats apart, and the rest of the kinds of node.
NUMBERS = [
    lambda a, b: f.abs(a + 0.1) * b,
    lambda a, b: f.sqrt(a * a + b * b),
    lambda a, b: f.less(a, b) * a * a + f.floor(b) / 8,
    lambda a, b: f.where(a > b, f.sin(a), -b),
    lambda a, b: (2 + f.sin(a)) ** b / (3 + f.cos(b)),
    lambda a, b: f.sign(a) * a * a - f.tanh(b),
]


def random_graph(names, seed, expm, random=tuple(range(RANDOM))):
    """The named operations in a chain, between scalar code, and beside terms on a linear map."""
    rng = np.random.default_rng(seed)

    def objective(x):
        def matrix():
            # Rows that read few effects leave zeros in the Hessian, which a pattern must not overstep.
            reads = rng.choice(SIZE, 3, replace=False)
            pool = [f.sin(rng.choice(NUMBERS)(x[a], x[rng.choice(reads)])) / N for a in reads]
            return np.array(
                [[pool[(i + rng.integers(2)) % 3] * rng.normal() for _ in range(N)] for i in range(N)]
            )

        a = matrix()
        for name in names:
            a = OPERATIONS[name](*rng.permutation([a, matrix()]), expm)
        eta = on_matrices("product", rng.normal(size=(9, SIZE)), np.array(x)[:, None], shape=(9, 1))
        weights = rng.normal(size=(N, N))
        total = f.sin((a * weights).sum()) + (a[:, 0] ** 2).sum() + sum(map(f.log1p_exp, eta.ravel())) / 4
        reports[:] = a[-1, :3]
        return total + sum(20 * (each - 0.3) * (each - 0.3) for each in x)

    reports = []
    return build(objective, SIZE, random, lambda x: reports)


def both_graphs(names, seed, **options):
    """With every operation as a node, and for CppAD, which has no exponential."""
    return (
        random_graph(names, seed, lambda a: on_matrices("expm", a, shape=a.shape), **options),
        random_graph(names, seed, exponential_series, **options),
    )


CHAINS = [[name] for name in OPERATIONS]
CHAINS += [list(np.random.default_rng(seed).choice(list(OPERATIONS), 3)) for seed in range(8)]


@pytest.mark.parametrize(("seed", "names"), list(enumerate(CHAINS)))
def test_the_laplace_value_and_gradient(seed, names):
    model, scalar = both_graphs(names, seed)
    recorded_at, x = np.random.default_rng(seed).normal(0, 0.4, (2, SIZE))
    random = np.arange(RANDOM)
    space = workspace(model, recorded_at, tolerance=1e-12)
    value = space.laplace(x[RANDOM:], x[random])
    x[random] = space.mode

    want, gradient, hessian = laplace_by_cppad(scalar, recorded_at, x, random)
    inner = hessian[:RANDOM, :RANDOM]
    assert_allclose(to_dense(space.inner_hessian()), inner, rtol=1e-10, atol=1e-12)
    assert value == pytest.approx(want, rel=1e-12)
    assert_allclose(space.gradient(), gradient, rtol=1e-10, atol=1e-11)

    slopes = workspace(scalar, x).report_tangents(x, np.eye(SIZE))[:, random]
    assert_allclose(space.report_variances(), np.diag(slopes @ np.linalg.solve(inner, slopes.T)), atol=1e-14)


@pytest.mark.parametrize(("seed", "names"), list(enumerate(CHAINS)))
def test_the_hessian_without_random_effects(seed, names):
    model, scalar = both_graphs(names, 100 + seed, random=())
    recorded_at, x = np.random.default_rng(seed).normal(0, 0.4, (2, SIZE))
    assert_allclose(
        workspace(model, recorded_at).hessian(x), scalar.cppad_derivatives(recorded_at, x)[2], atol=1e-11
    )


def operations_in(model):
    return _core.Plan(model.record(np.full(SIZE, 0.2))).describe()["matrix_operations"]


def test_every_matrix_operation_of_random_effects_is_a_node_of_some_graph():
    sources = "".join(path.read_text() for path in Path(__file__).parents[2].glob("cpp/library/linalg/*.cpp"))
    calls = re.findall(r"\bapply\(([^{]*?)(?:\{|, [a-z])", sources)
    recorded = {name for call in calls for name in re.findall(r'"([^"]+)"', call)}
    reached = {each for name in OPERATIONS for each in operations_in(next(iter(both_graphs([name], 0))))}
    assert reached == recorded


def test_a_product_ties_only_the_effects_of_a_row_and_a_column():
    def objective(x):
        a = np.array([[f.sin(x[i] + k) for k in range(N)] for i in range(N)])
        b = np.array([[f.cos(x[N + j] * k) for j in range(N)] for k in range(1, N + 1)])
        return sum(map(f.sin, square("product", a / N, b).ravel())) / N + sum(9 * each * each for each in x)

    model, x = build(objective, 2 * N + 1, range(2 * N)), np.zeros(2 * N + 1)
    plan = _core.Plan(model.record(x)).describe()
    assert (plan["matrix_operations"], plan["hessian_entries"]) == (["matrix product"], 2 * N + N * N)
    space = workspace(model, x, tolerance=1e-12)
    value = space.laplace(x[-1:], x[:-1])
    assert value == pytest.approx(laplace_by_cppad(model, x, np.r_[space.mode, 0], np.arange(2 * N))[0])


@pytest.mark.parametrize("name", ["solve", "log_determinant", "sparse_log_determinant"])
def test_independent_blocks_keep_their_effects_apart(name):
    def objective(x):
        group = np.arange(2 * N) % 2
        a = np.where(np.equal.outer(group, group), np.array([f.exp(x[k]) for k in group]), 0) + np.eye(2 * N)
        result = on_matrices(name, a, np.ones((2 * N, 1)), shape=(2 * N, 1) * (name == "solve"))
        return (result**2 if name == "solve" else result).sum() + x[0] * x[0] + x[1] * x[1]

    plan = _core.Plan(build(objective, 3, [0, 1]).record(np.zeros(3))).describe()
    assert (len(plan["matrix_operations"]), plan["hessian_entries"]) == (2, 2)


def test_a_node_in_a_branch_not_taken_passes_on_no_nan():
    def objective(x):
        indefinite = np.full((N, N), f.exp(x[0] * x[1])) - np.eye(N)
        unused = square("cholesky", indefinite)[3, 1] * x[0]
        return f.where(x[1] > 5, unused, f.cos(x[0] * x[1])) + 2 * (x[0] - 1) * (x[0] - 1)

    model, x = build(objective, 2, [0]), np.array([0.0, 0.7])
    space = workspace(model, x, tolerance=1e-12)
    found = space.laplace(x[1:], x[:1]), space.gradient()
    plain = build(lambda x: f.cos(x[0] * x[1]) + 2 * (x[0] - 1) * (x[0] - 1), 2, [0])
    assert_allclose(np.hstack(found), np.hstack(laplace_by_cppad(plain, x, np.r_[space.mode, 0.7], [0])[:2]))


@pytest.mark.parametrize("random", [[], [0, 1]])
def test_many_small_nodes_take_turns_in_one_frame(random):
    size, steps = 7, 150
    # Each step exchanges other rows, and each matrix depends on the solution before.
    rng = np.random.default_rng(1)
    shuffled = [rng.permutation(3 * np.eye(size)) + 0.1 for _ in range(steps)]

    def objective(x):
        total, state = sum(5 * each * each for each in x), np.full((size, 1), x[0])
        for step, fixed in enumerate(shuffled):
            across, below = (np.full(size, each) for each in (x[1] / 4, x[2] * f.sin(x[0] + step) / 9))
            a = fixed + state.T * across + np.tri(size) * below
            state = on_matrices("solve", a, state + np.arange(size)[:, None] / size, shape=(size, 1))
            total += (on_matrices("log_determinant", a).item() + (state * state).sum()) / steps
        return total

    model, x = build(objective, 4, random), np.array([0.3, -0.4, 0.5, 0.2])
    assert len(_core.Plan(model.record(x)).describe()["matrix_operations"]) == 2 * steps
    space = workspace(model, x + 0.1, tolerance=1e-12)
    if random:
        found = space.laplace(x[2:], x[:2]), space.gradient()
        wanted = laplace_by_cppad(model, x, np.r_[space.mode, x[2:]], random)[:2]
    else:
        found, wanted = (*space.joint(x), space.hessian(x)), model.cppad_derivatives(x, x)[:3]
    for got, want in zip(found, wanted, strict=True):
        assert_allclose(got, want, rtol=1e-10, atol=1e-11)
