"""Solves and exponentials of sparse matrices, and solves that keep a factorisation."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import is_sparse, named_tuple, sparse_solution
from tmbpy.compiler.dsl.library.sparse import from_bands, sparse_array, tril, triu
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

exponential, exponential_action = Prebuilt("scipy.linalg.expm"), Prebuilt("internal.expm_multiply")
sparse_log_determinant = Prebuilt("internal.sparse_log_determinant")


def dense(a: Any) -> Any:
    return a.toarray() if is_sparse(a) else np.asarray(a)


@provides("scipy.sparse.linalg.spsolve")
def spsolve(A: Any, b: Any, permc_spec: Any = None, use_umfpack: Any = True) -> Any:
    x = sparse_solution(A, dense(b))
    return x.ravel() if x.shape[1:] in ((), (1,)) else sparse_array(x) if is_sparse(b) else x


@provides(*[f"scipy.sparse.linalg.{name}" for name in ("cg", "bicgstab", "gmres", "minres")])
def iterative(
    A: Any, b: Any, x0: Any = None, *, rtol: Any = 1e-5, atol: Any = 0.0, maxiter: Any = None, M: Any = None
) -> Any:
    """The exact solution, at which they all aim."""
    return sparse_solution(A, np.ravel(b)), 0


def chosen(values: Any, k: Any, which: Any, sigma: Any) -> Any:
    """The places of the k eigenvalues that ARPACK would find, from the best on."""
    if which not in ("LM", "SM", "LR", "SR", "LA", "SA"):
        raise ValueError(f"in a model, eigenvalues are not chosen by {which!r}")
    values = values if sigma is None else 1 / (values - sigma)
    merits = np.abs(values) if which.endswith("M") else values.real
    return np.argsort(-merits if which.startswith("L") else merits)[:k]


@provides("scipy.sparse.linalg.eigs")
def eigs(
    A: Any,
    k: Any = 6,
    *,
    sigma: Any = None,
    which: Any = "LM",
    v0: Any = None,
    maxiter: Any = None,
    tol: Any = 0,
    return_eigenvectors: Any = True,
) -> Any:
    values, vectors = np.linalg.eig(dense(A)) if return_eigenvectors else (np.linalg.eigvals(dense(A)), None)
    places = chosen(values, k, which, sigma)
    return values[places] + 0j if vectors is None else (values[places] + 0j, vectors[:, places] + 0j)


@provides("scipy.sparse.linalg.eigsh")
def eigsh(
    A: Any,
    k: Any = 6,
    *,
    sigma: Any = None,
    which: Any = "LM",
    v0: Any = None,
    maxiter: Any = None,
    tol: Any = 0,
    return_eigenvectors: Any = True,
) -> Any:
    values, vectors = np.linalg.eigh(dense(A))
    places = np.sort(chosen(values, k, which, sigma))
    return (values[places], vectors[:, places]) if return_eigenvectors else values[places]


@provides("scipy.sparse.linalg.spsolve_triangular")
def spsolve_triangular(A: Any, b: Any, lower: Any = True) -> Any:
    return sparse_solution(tril(A) if lower else triu(A), b)


@provides("scipy.sparse.linalg.splu", fields=("solve", "shape", "L", "U"))
def splu(
    A: Any,
    permc_spec: Any = None,
    diag_pivot_thresh: Any = None,
    relax: Any = None,
    panel_size: Any = None,
    options: Any = None,
) -> Any:
    A = sparse_array(A)

    def solve(rhs: Any, trans: Any = "N") -> Any:
        return sparse_solution(A if trans == "N" else A.T, rhs)

    def pivots() -> Any:
        """They depend on the order of elimination, and only the size of their product does not."""
        return np.full(A.shape[0], np.exp(sparse_log_determinant(A) / A.shape[0]))

    factors = [named_tuple(["diagonal"], [part]) for part in (lambda: np.ones(A.shape[0]), pivots)]
    return named_tuple(("solve", "shape", "L", "U"), (solve, A.shape, *factors))


@provides("scipy.sparse.linalg.factorized")
def factorized(A: Any) -> Any:
    A = sparse_array(A)
    return lambda rhs: sparse_solution(A, rhs)


@provides("scipy.sparse.linalg.inv")
def sparse_inverse(A: Any) -> Any:
    return sparse_array(sparse_solution(A, np.eye(A.shape[0])))


@provides("scipy.sparse.linalg.expm")
def sparse_exponential(A: Any) -> Any:
    return sparse_array(exponential(A.toarray())) if is_sparse(A) else exponential(A)


@provides("scipy.sparse.linalg.expm_multiply")
def expm_multiply(
    A: Any,
    B: Any,
    start: Any = None,
    stop: Any = None,
    num: Any = None,
    endpoint: Any = None,
    traceA: Any = None,
) -> Any:
    A = sparse_array(A)
    if start is None and stop is None and num is None and endpoint is None:
        result = exponential_action(A, dense(B))
        return sparse_array(result) if is_sparse(B) else result
    times, step = np.linspace(start, stop, 50 if num is None else num, endpoint in (None, True), retstep=True)
    states, stride = [exponential_action(A * start, dense(B))], A * step
    for _ in times[1:]:
        states.append(exponential_action(stride, states[-1]))
    return np.array(states)


@provides("scipy.linalg.solve_banded")
def solve_banded(l_and_u: Any, ab: Any, b: Any, *, check_finite: Any = True) -> Any:
    ab, (below, above) = np.asarray(ab), l_and_u
    if len(ab) != below + above + 1:
        raise ValueError("ab must have one row for each diagonal")
    return sparse_solution(from_bands((ab, np.arange(above, -below - 1, -1)), (ab.shape[1],) * 2), b)


@provides("scipy.linalg.solveh_banded")
def solveh_banded(ab: Any, b: Any, *, lower: Any = False) -> Any:
    steps = np.arange(len(ab))
    half = from_bands((ab, -steps if lower else steps[::-1]), (np.shape(ab)[1],) * 2)
    return sparse_solution(half + (tril(half, -1) + triu(half, 1)).T, b)


@provides("scipy.linalg.lu_factor")
def lu_factor(a: Any, *, check_finite: Any = True) -> Any:
    """The engine factorises a matrix where it solves with it, so this only holds it for `lu_solve`."""
    a = np.array(a)
    return lambda: a, None


@provides("scipy.linalg.lu_solve")
def lu_solve(lu_and_piv: Any, b: Any, trans: Any = 0, *, check_finite: Any = True) -> Any:
    if not callable(lu_and_piv[0]):
        raise TypeError("in a model, lu_solve takes what lu_factor has given in that model")
    return np.linalg.solve(lu_and_piv[0]().mT if trans else lu_and_piv[0](), b)
