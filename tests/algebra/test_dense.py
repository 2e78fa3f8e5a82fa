"""Decompositions, functions of matrices and sparse solvers, as NumPy and SciPy spell them."""

import re
from pathlib import Path

import pytest
from snippets import blocks
from third_order import MOVING, Cases

import tmbpy as tmb

PREAMBLE = """
def positive(a):
    return a @ a.T + np.eye(len(a))

def rooted(a):
    values, vectors = np.linalg.eigh(a)
    return vectors * np.sqrt(values) @ vectors.T

def leslie(p):
    a = np.diag(special.expit(p[:4]), -1)
    a[0, :2] = np.exp(p[4:])
    return a

def drift(L, w):
    return (L + sparse.diags_array([np.exp(w), np.sin(w[1:])], offsets=[0, 1])).tocsc()

def rates(w):
    up, down = np.exp(w[1:] / 2), np.exp(-w[1:] / 3)
    return sparse.diags_array([up, down, -np.r_[up, 0] - np.r_[0, down]], offsets=[1, -1, 0]).tocsr()

def off_start(A):
    '''It is 0 where the derivatives are taken.'''
    return A - START

START = np.array(%s)
"""

SMOOTH = blocks("""
    np.linalg.eigh(B), np.linalg.eigvalsh(B, "U"), np.linalg.eigh([A, A @ A]).eigenvectors

    linalg.eigh(B)[1] ** 2, linalg.eigvalsh(B, lower=False, subset_by_index=[1, 2])
    linalg.eigh(A, positive(T[:3]))

    np.linalg.eig(B), np.linalg.eigvals([A, A.T @ A]), np.roots(p[:4])

    linalg.eigvals(A, positive(T[:3])), linalg.eig(positive(A) + np.tri(3), left=True)

    v, V = np.linalg.eig(B)
    (V @ np.diag(np.exp(v)) @ np.linalg.inv(V)).real, np.abs(v).max(), np.prod(v), np.sort(v)

    v, V = np.linalg.eig(leslie(p))
    k = np.argmax(v.real)
    np.log(v[k]), V[:, k] / V[:, k].sum(), max(v), v.max()

    v, V = np.linalg.eig(positive(A))
    order = np.argsort(-v)
    tmb.dnorm(v[order]), np.tanh(V[:, order])

    np.linalg.svd(T, full_matrices=False), np.linalg.svd(T.T, False).Vh, linalg.svd(A)
    np.linalg.svdvals([B, B @ B]), linalg.svdvals(T)

    U = np.linalg.svd(T).U
    U[:, 3:] @ U[:, 3:].T, np.linalg.cond(A), np.linalg.matrix_rank(T)

    [np.linalg.norm(T, order) for order in (2, -2, "nuc", 1, np.inf)]
    np.linalg.norm([A, A], 2, (1, 2), True)

    np.linalg.qr(T), np.linalg.qr(T.T), np.linalg.qr(T, "complete"), np.linalg.qr(B, "r")

    linalg.qr(T), linalg.qr(T, mode="economic"), linalg.qr(T, mode="r")

    np.linalg.pinv(T), linalg.pinv(T.T, return_rank=True), linalg.pinvh(B), np.linalg.pinv(B, 0.3)

    np.linalg.lstsq(T, p), np.linalg.lstsq(T.T, A), linalg.lstsq(T, y), np.linalg.lstsq(Z[:, :2], T)

    np.polyfit(p, y, 2), np.polyfit(x, p, 1, w=np.exp(p))

    linalg.sqrtm(B + 4 * np.eye(5)), linalg.sqrtm(positive(A))
    linalg.fractional_matrix_power(positive(A), s)

    linalg.logm(B + 4 * np.eye(5)), linalg.logm(linalg.expm(A))

    linalg.solve_sylvester(B + 5 * np.eye(5), A, T[:5])
    linalg.solve_continuous_lyapunov(B - 4 * np.eye(5), B)

    linalg.solve_discrete_lyapunov(B / 5, B @ B), linalg.solve_discrete_lyapunov(A / 4, A)
    linalg.solve_continuous_lyapunov(A[:2, :2], A[1:, 1:])

    np.linalg.det(B), np.linalg.det([A, A.T @ A]), linalg.det(B[1:, 1:])
    linalg.lu_solve(linalg.lu_factor(B), T[:5], 1)

    sla.spsolve(drift(L, w), w), sla.spsolve(L, w), sla.spsolve(L * np.exp(s), np.c_[w, w**2])

    lu = sla.splu(drift(L, w))
    lu.solve(w), lu.solve(np.eye(12, 2), "T"), np.log(abs(lu.U.diagonal() * lu.L.diagonal())).sum()

    sla.factorized(drift(L, w))(w), sla.inv(sparse.triu(drift(L, w), format="csc"))
    sla.spsolve_triangular(sparse.tril(L, format="csr") * s, w)

    M = sparse.block_array([[drift(L, w), None], [L, -L * s]], format="csc")
    sla.spsolve(M, np.r_[w, w]), sla.spsolve(M.T, np.r_[w, w])

    linalg.solve_banded((1, 2), w.reshape(4, 3).repeat(4, 1) + np.c_[[0, 0, 5, 0]], w)

    sla.expm_multiply(drift(L, w) * -0.7, w), sla.expm_multiply(A, T.T), sla.expm(sparse.csc_array(A))

    np.log(sla.expm_multiply(rates(w).T, np.eye(12)[:, 3:5])), sla.expm_multiply(90 * rates(w), w)

    sla.expm_multiply(rates(w), w, start=s, stop=2, num=3)

    v, V = np.linalg.eig(linalg.expm(rates(w[:4]).toarray()).T)
    lasting, roots = V[:, np.isclose(v, 1)].real, np.linalg.eigvals(linalg.leslie(np.exp(p[:3]), [0.5, 0.4]))
    lasting / lasting.sum(), roots[np.isreal(roots)].real.max(), v[np.where(v.real < 0.999)[0][-1]].real

    linalg.eig(A, positive(T[:3]), overwrite_a=False)[0].real.sum(), linalg.qr(T, pivoting=True)
    linalg.orth(T) ** 2, linalg.diagsvd(p[:2], 3, 2), np.linalg.cond(A, 1), linalg.companion(p)
    np.linalg.svd(B, hermitian=True).S, linalg.solve_toeplitz((p + 4 * np.eye(6)[0], w[:6]), y)

    M = sparse.lil_array((4, 4))
    _ = M.setdiag(5 + p[:4])
    M[1, 2] += s
    M[3, 3] -= M[1, 2]
    M[0, 1:] = p[3:]
    M[[2, 3], [0, 1]] = w[:2]
    M.tocsr()[::-1, 1:3], sla.spsolve(M.asformat("csc"), w[:4]), M.nnz

    sparse.spdiags(T.T, [0, -2, 1], 6, 5), sparse.dia_array((T.T, [3, -1, 0]), (5, 7))
    sparse.csr_array((p[:3], [2, 0, 1], [0, 1, 3])), sparse.csc_array((p[:3], [2, 0, 1], [0, 1, 3]), (4, 2))
    [linalg.solveh_banded(T.T + 6 * np.eye(3)[:, [0 if lower else 2]], p, lower=lower) for lower in (0, 1)]

    M = L + sparse.diags_array(np.exp(w))
    [solver(M, w, rtol=1e-15)[0] for solver in (sla.cg, sla.bicgstab, sla.gmres, sla.minres)]
    sla.eigsh(M, 2, which="LA")[0], sla.eigs(leslie(p), 1, which="LR", return_eigenvectors=False)
""")

#: At repeated eigenvalues and singular values, and at singular matrices.
DEGENERATE = blocks("""
    M = np.eye(3) + off_start(A)
    linalg.sqrtm(M), linalg.logm(M), np.linalg.pinv(M), np.linalg.lstsq(M, p[:3])[0]

    M = np.eye(3) + off_start(A)
    linalg.solve_continuous_lyapunov(M, A), linalg.solve_sylvester(M, M + np.eye(3, k=1), A)

    M = 3 * np.eye(3) + np.eye(3, k=1) + off_start(A)
    linalg.sqrtm(M), linalg.logm(M)

    M = np.exp(s) * np.eye(6) + np.outer(p, p)
    rooted(M), np.linalg.eigvalsh(M)

    M = np.exp(s) * np.eye(6) + np.outer(p, p)
    U, S, Vh = np.linalg.svd(M)
    U / S @ Vh

    M = T[:, :2] @ B[:2]
    U, S, Vh = np.linalg.svd(M, False)
    np.linalg.pinv(M, 1e-12), U[:, :2] ** 2, S, Vh[:2] ** 2, Vh[2:].T @ Vh[2:]

    null = np.linalg.svd(rates(w[:4]).toarray().T).Vh[-1]
    null / null.sum(), linalg.null_space(rates(w[:4]).toarray().T) ** 2

    basis = linalg.null_space(T.T)
    basis @ basis.T, linalg.eigh_tridiagonal(p, w[:5])[1] ** 2, linalg.eigvalsh_tridiagonal(p, w[:5])

    np.linalg.det(off_start(A)), np.linalg.det(np.ones((3, 3)) + off_start(A))

    [np.linalg.det(Z[:, :rank] @ Z[:rank] + np.tile(off_start(A), (2, 2)) * Z) for rank in (0, 2, 3, 4, 5)]
""")

#: Each fails where theta is 0, and not at 0.37.
FAILURES = {
    "rooted(np.eye(3) + off_start(A) @ off_start(A).T)": "the eigenvector of a repeated eigenvalue is NaN",
    "np.linalg.eig(np.eye(3) + off_start(A))[1]": "the eigenvector of a repeated eigenvalue is NaN",
    "np.linalg.svd(np.eye(3) + off_start(A))": "the vector of a repeated singular value is NaN",
    "linalg.sqrtm(np.ones((2, 2)) + (s - 0.45) * np.eye(2))": "a matrix that has no real one",
    "linalg.logm(np.ones((2, 2)) + (s - 0.45) * np.eye(2))": "an eigenvalue that is 0 or negative",
    "sla.spsolve(L * (s - 0.4), w)": "the solution for a singular matrix",
    "sla.expm_multiply(-L / (s - 0.399999), w)": "whose norm exceeds 100,000",
    "tmb.dnorm(np.linalg.eigvals([[0, 1], [s - 0.45, 0]]))": "a complex number where a real one is needed",
}
REPEATED = """
    v, V = np.linalg.eig(np.exp(s) * np.eye(5) + np.outer(p[1:], w[:5]))
    (V * np.exp(v) @ np.linalg.inv(V)).real
"""
SAMPLED = """
    M = positive(A)
    sizes = np.linalg.eigvalsh(M)[-1], abs(np.linalg.eigvals(leslie(p))).max(), linalg.svdvals(T)[0]
    rest = np.linalg.qr(T).R[0, 0] ** 2 + linalg.sqrtm(M).sum() + sla.spsolve(drift(L, w), w)[0]
    300 * np.sum(off_start(A) ** 2) + sum(sizes) + rest
"""
ACCIDENT = "np.log(np.linalg.eigvalsh(2 * np.eye(3) + off_start(A))).sum()"


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    snippets = [*SMOOTH, *DEGENERATE, *FAILURES, REPEATED, ACCIDENT, SAMPLED]
    return Cases(tmp_path_factory.mktemp("dense"), snippets, PREAMBLE % MOVING["A"][0].tolist())


@pytest.mark.parametrize("snippet", SMOOTH + DEGENERATE)
def test_to_third_order(cases, snippet):
    cases.agree(snippet)


@pytest.mark.parametrize(("snippet", "reason"), FAILURES.items())
def test_a_failure_is_nan_with_its_line_and_reason(cases, snippet, reason):
    cases.fails(snippet, reason)


@pytest.mark.parametrize("snippet", DEGENERATE[3:6])
def test_lasting_repeats_are_told_from_accidents_at_the_start(cases, snippet):
    cases.agree(snippet, recorded_at=0)


def test_lasting_repeats_of_a_general_matrix_serve_fixed_effects_only(cases):
    g, obj = cases.partials(REPEATED), cases.objective(REPEATED, 0.37, precision=0, random=())
    assert obj.gr([0, 0]) == pytest.approx([g[1, 0], g[0, 1]], rel=1e-8)
    assert obj.he([0, 0]).ravel() == pytest.approx([g[2, 0], g[1, 1], g[1, 1], g[0, 2]], rel=1e-6)
    with pytest.raises(ValueError, match="the eigenvector of a repeated eigenvalue"):
        cases.objective(REPEATED)


def test_a_symmetric_function_of_eigenvalues_that_meet_has_its_curvature(cases):
    g, obj = cases.partials(ACCIDENT), cases.objective(ACCIDENT, precision=0, random=())
    assert obj.fn([0, 0]) == pytest.approx(g[0, 0], abs=1e-11)
    assert obj.gr([0, 0]) == pytest.approx([g[1, 0], g[0, 1]], rel=1e-5)
    assert obj.he([0, 0]).ravel() == pytest.approx([g[2, 0], g[1, 1], g[1, 1], g[0, 2]], rel=1e-5)


def test_draws_through_decompositions_are_centred_on_the_fit(cases):
    pytest.importorskip("nutpie")
    obj = cases.objective(SAMPLED, precision=100)
    assert tmb.fit(obj).converged
    estimate, error = tmb.sdreport(obj).summary().loc["theta", ["estimate", "std_error"]]
    draws = tmb.sample(obj, chains=1, draws=60, tune=80, seed=1, progress=False).posterior["theta"]
    assert abs(float(draws.mean()) - estimate) < error
    assert error / 2 < float(draws.std()) < 2 * error


def test_every_operation_is_a_node_of_some_case(cases):
    sources = "".join(
        path.read_text() for path in Path(__file__).parents[2].glob("cpp/library/linalg/*/*.cpp")
    )
    calls = re.findall(r"\b(?:apply|decompose|act|function_of)\((?:a,)?([^,]*),", sources)
    recorded = {name for call in calls for name in re.findall(r'"([^"]+)"', call)}
    objectives = [cases.objective(snippet, random=()) for snippet in [*SMOOTH, *DEGENERATE, REPEATED]]
    reached = {
        name for obj in objectives for name in obj.evaluator.recording.plan.describe()["matrix_operations"]
    }
    # The tests of templates and of curves have these.
    assert recorded - reached == {"LDL factor", "Fourier transform", "inverse Fourier transform"}
