"""The sparse factorisation against dense NumPy."""

import sys

import numpy as np
import pytest
from scipy import sparse

from tmbpy import _core


def band(size, width):
    return sparse.diags_array([1.0] * (width + 1), offsets=range(width + 1), shape=(size, size))


def lattice(*sides):
    pattern = sparse.eye_array(1)
    for side in sides:
        pattern = sparse.kron(pattern, band(side, 1) + band(side, 1).T)
    return pattern


def blocks(*sizes):
    return sparse.block_diag([sparse.coo_matrix(np.ones((size, size))) for size in sizes])


def with_dense_rows(pattern, rows):
    pattern = sparse.lil_array(pattern)
    pattern[rows, :] = 1
    return pattern


def scattered(size, per_row, seed=1):
    return sparse.random_array((size, size), density=min(per_row / size, 1), rng=np.random.default_rng(seed))


def crossed(subjects, items, effects):
    seen = sparse.random_array((items, subjects), density=0.1, rng=np.random.default_rng(2))
    coupling = sparse.kron(seen, np.ones((1, effects)))
    return sparse.block_array([[sparse.eye_array(items), coupling], [None, blocks(*[effects] * subjects)]])


CASES = {
    "empty": (sparse.csc_array((0, 0)), "diagonal"),
    "single": (band(1, 0), "diagonal"),
    "diagonal": (band(50, 0), "diagonal"),
    "series": (band(200, 1), "tridiagonal"),
    "broken series": (sparse.block_diag([band(7, 1), band(1, 0), band(2, 1), band(30, 1)]), "tridiagonal"),
    "small blocks": (blocks(3, 1, 4, 2, 3, 3), "simplicial"),
    "narrow band": (band(150, 3), "simplicial"),
    "arrow": (with_dense_rows(band(400, 1), [0, 77]), "simplicial"),
    "forest": (scattered(300, 0.6), "simplicial"),
    "large blocks": (blocks(30, 1, 17, 45, 2), "supernodal"),
    "wide band": (band(300, 37), "supernodal"),
    "dense": (blocks(333), "supernodal"),
    "too large for a front": (sparse.block_diag([band(460, 410), blocks(401)]), "supernodal"),
    "lattice": (lattice(31, 26), "supernodal"),
    "lattice with dense rows": (with_dense_rows(lattice(25, 20), [3, 250]), "supernodal"),
    "space and time": (lattice(11, 10, 9), "supernodal"),
    "scattered": (scattered(900, 4), "supernodal"),
    "crossed": (crossed(500, 150, 1), "supernodal"),
    "crossed with slopes": (crossed(200, 90, 3), "supernodal"),
}


def positive_definite(pattern, rng):
    """The lower triangle of a matrix with that pattern, made symmetric."""
    below = sparse.tril(abs(pattern) + abs(pattern).T, -1, format="csc")
    below.eliminate_zeros()
    below.data = rng.normal(size=below.nnz)
    diagonal = np.ravel(abs(below + below.T).sum(axis=0)) + rng.uniform(0.01, 1, below.shape[0])
    lower = sparse.csc_array(below + sparse.diags_array(diagonal))
    lower.sort_indices()
    return lower


def factorized(lower, threads=1):
    factor = _core.SparseCholesky(lower.indices, lower.indptr, threads)
    assert factor.factorize(lower.data) is None
    return factor


def assert_matches_dense(factor, lower, rng):
    size = lower.shape[0]
    matrix = (lower + sparse.tril(lower, -1).T).toarray()
    inverse = np.linalg.inv(matrix)
    columns = np.repeat(np.arange(size), np.diff(lower.indptr))
    b = rng.normal(size=size)
    assert factor.log_determinant() == pytest.approx(np.linalg.slogdet(matrix)[1], rel=1e-12, abs=1e-12)
    np.testing.assert_allclose(factor.inverse_subset(), inverse[lower.indices, columns], atol=1e-12)
    np.testing.assert_allclose(factor.solve(b), inverse @ b, atol=1e-11)
    # R Rᵀ = H⁻¹ for a square R exactly when Rᵀ H R = I.
    draws = rng.normal(size=(3, size))
    roots = np.array([factor.solve_root(draw) for draw in draws])
    np.testing.assert_allclose(roots @ matrix @ roots.T, draws @ draws.T, atol=1e-9)
    for count in (0, 1, 2, 3, 10, size):
        for rows in (rng.permutation(size)[:count], np.arange(size)[size // 2 :][:count]):
            a = rng.normal(size=rows.size)
            assert factor.inverse_form(rows, a) == pytest.approx(
                a @ inverse[np.ix_(rows, rows)] @ a, rel=1e-11
            )


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_dense_algebra_each_time_it_is_used(name):
    pattern, method = CASES[name]
    rng = np.random.default_rng(0)
    factor = factorized(positive_definite(pattern, rng))
    assert factor.method == method
    for _ in range(2):
        lower = positive_definite(pattern, rng)
        assert factor.factorize(lower.data) is None
        assert_matches_dense(factor, lower, rng)


@pytest.mark.parametrize("seed", range(40))
def test_random_patterns(seed):
    rng = np.random.default_rng(seed)
    lower = positive_definite(scattered(int(rng.integers(2, 120)), rng.exponential(4), seed), rng)
    assert_matches_dense(factorized(lower), lower, rng)


@pytest.mark.parametrize("name", ["diagonal", "series", "arrow", "dense", "lattice", "crossed"])
@pytest.mark.parametrize("bad", [-1.0, 0.0, np.nan, np.inf])
def test_a_bad_diagonal_is_blamed_and_leaves_no_trace(name, bad):
    lower = positive_definite(CASES[name][0], np.random.default_rng(0))
    factor = factorized(lower)
    expected = factor.inverse_subset()
    values = lower.data.copy()
    values[lower.indptr[41]] = bad
    assert factor.factorize(values) == 41
    with pytest.raises(ValueError, match="no matrix has been factorised"):
        factor.log_determinant()
    assert factor.factorize(lower.data) is None
    np.testing.assert_array_equal(factor.inverse_subset(), expected)


@pytest.mark.parametrize("name", ["series", "arrow", "dense", "lattice"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_entry_off_the_diagonal_fails(name, bad):
    lower = positive_definite(CASES[name][0], np.random.default_rng(0))
    factor = factorized(lower)
    lower.data[lower.indptr[41] + 1] = bad
    assert factor.factorize(lower.data) is not None


@pytest.mark.parametrize("name", ["series", "arrow", "lattice"])
@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_extreme_units(name, scale):
    lower = positive_definite(CASES[name][0], np.random.default_rng(0))
    plain, scaled = factorized(lower), factorized(lower * scale)
    shift = lower.shape[0] * np.log(scale)
    assert scaled.log_determinant() == pytest.approx(plain.log_determinant() + shift, rel=1e-13)
    np.testing.assert_allclose(scaled.inverse_subset() * scale, plain.inverse_subset(), atol=1e-12)


@pytest.mark.parametrize("pattern", [lattice(16, 15, 14), blocks(900), crossed(3000, 500, 1)])
def test_threads_change_no_bit(pattern):
    lower = positive_definite(pattern, np.random.default_rng(0))
    one, three = factorized(lower, 1), factorized(lower, 3)
    assert one.log_determinant() == three.log_determinant()
    inverse = one.inverse_subset()
    np.testing.assert_array_equal(inverse, three.inverse_subset())
    trace = 2 * inverse @ lower.data - inverse[lower.indptr[:-1]] @ lower.diagonal()
    assert trace == pytest.approx(lower.shape[0], rel=1e-12)
    x = np.cos(np.arange(lower.shape[0]))
    np.testing.assert_allclose(three.solve(lower @ x + sparse.tril(lower, -1).T @ x), x, atol=1e-11)


def test_a_long_series_has_its_closed_form():
    size, phi = 1_000_000, 0.9
    diagonal = np.r_[1, np.full(size - 2, 1 + phi**2), 1]
    factor = factorized(
        sparse.diags_array([diagonal, np.full(size - 1, -phi)], offsets=[0, -1], format="csc")
    )
    assert factor.log_determinant() == pytest.approx(np.log(1 - phi**2), abs=1e-8)
    assert factor.inverse_form([500, 512], [1, -1]) == pytest.approx(2 * (1 - phi**12) / (1 - phi**2))


def test_dense_rows_cause_no_fill():
    lower = positive_definite(with_dense_rows(band(20_000, 1), [0, 5000]), np.random.default_rng(0))
    assert factorized(lower).entry_count <= lower.nnz + 1


def test_dissection_beats_minimum_degree_in_three_dimensions(monkeypatch):
    pytest.importorskip("pymetis")
    lower = positive_definite(lattice(14, 14, 14), np.random.default_rng(0))
    dissected = factorized(lower)
    monkeypatch.setitem(sys.modules, "pymetis", None)
    plain = factorized(lower)
    assert dissected.flops < plain.flops
    assert dissected.log_determinant() == pytest.approx(plain.log_determinant(), rel=1e-13)


@pytest.mark.parametrize(
    ("rows", "starts"), [([1, 1], [0, 1, 2]), ([0, 2, 1], [0, 2, 3]), ([0], [0, 1, 1]), ([], [])]
)
def test_a_malformed_pattern_is_refused(rows, starts):
    with pytest.raises(ValueError, match="start at its diagonal"):
        _core.SparseCholesky(rows, starts)
