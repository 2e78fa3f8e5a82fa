"""Eigenvalues, singular values, least squares and functions of a matrix."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import (
    as_recorded,
    named_tuple,
    nan_where,
    triangular_solution,
    varies,
)
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

symmetric_eigen = Prebuilt("internal.symmetric_eigen")
general_eigen = Prebuilt("internal.general_eigen")
singular_values = Prebuilt("internal.singular_values")
orthogonal_factors = Prebuilt("internal.orthogonal_factors")
pseudo_inverse = Prebuilt("internal.pseudo_inverse")
sylvester = Prebuilt("scipy.linalg.solve_sylvester")
exponential, logarithm = Prebuilt("scipy.linalg.expm"), Prebuilt("scipy.linalg.logm")

EIGEN = ("eigenvalues", "eigenvectors")
EPSILON = 2.0**-52


def for_each_matrix(function: Any, a: Any, *options: Any) -> Any:
    """The results of a function of one matrix, each stacked as the matrices are."""
    if np.ndim(a) <= 2:
        return function(a, *options)
    results = [for_each_matrix(function, part, *options) for part in a]
    return tuple([np.array(parts) for parts in zip(*results, strict=True)])


def symmetric(a: Any, lower: Any) -> Any:
    """From one triangle."""
    return np.where(np.tri(np.shape(a)[-1], dtype=bool) == bool(lower), a, np.swapaxes(a, -1, -2))


@provides("numpy.linalg.eigh", fields=EIGEN)
def eigh(a: Any, UPLO: Any = "L") -> Any:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError("UPLO must be 'L' or 'U'")
    a = a if UPLO.upper() == "L" else np.swapaxes(a, -1, -2)
    return named_tuple(EIGEN, for_each_matrix(symmetric_eigen, a, False))


@provides("numpy.linalg.eigvalsh")
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return eigh(a, UPLO)[0]


@provides("scipy.linalg.eigh")
def scipy_eigh(
    a: Any,
    b: Any = None,
    *,
    lower: Any = True,
    eigvals_only: Any = False,
    subset_by_index: Any = None,
    check_finite: Any = True,
) -> Any:
    if b is None:
        values, vectors = for_each_matrix(symmetric_eigen, a if lower else np.swapaxes(a, -1, -2), True)
    else:
        root = np.linalg.cholesky(symmetric(b, lower))
        half = triangular_solution(root, symmetric(a, lower), True)
        values, vectors = eigh(triangular_solution(root, half.mT, True))
        vectors = triangular_solution(root.mT, vectors, False)
    first, last = (0, values.shape[-1] - 1) if subset_by_index is None else subset_by_index
    if subset_by_index is not None and not 0 <= first <= last < values.shape[-1]:
        raise ValueError("subset_by_index must hold the first and the last of the wanted eigenvalues")
    values, vectors = values[..., first : last + 1], vectors[..., first : last + 1]
    return values if eigvals_only else (values, vectors)


@provides("scipy.linalg.eigvalsh")
def scipy_eigvalsh(
    a: Any, b: Any = None, *, lower: Any = True, subset_by_index: Any = None, check_finite: Any = True
) -> Any:
    return scipy_eigh(a, b, lower=lower, eigvals_only=True, subset_by_index=subset_by_index)


@provides("scipy.linalg.eigh_tridiagonal")
def eigh_tridiagonal(d: Any, e: Any, eigvals_only: Any = False) -> Any:
    values, vectors = symmetric_eigen(np.diag(d) + np.diag(e, -1), False)
    return values if eigvals_only else (values, vectors)


@provides("scipy.linalg.eigvalsh_tridiagonal")
def eigvalsh_tridiagonal(d: Any, e: Any) -> Any:
    return eigh_tridiagonal(d, e, True)


@provides("numpy.linalg.eig", fields=EIGEN)
def eig(a: Any) -> Any:
    return named_tuple(EIGEN, for_each_matrix(general_eigen, a, True))


@provides("numpy.linalg.eigvals")
def eigvals(a: Any) -> Any:
    return for_each_matrix(general_eigen, a, False)[0]


@provides("scipy.linalg.eigvals")
def scipy_eigvals(a: Any, b: Any = None, *, check_finite: Any = True) -> Any:
    return eigvals(a if b is None else np.linalg.solve(b, a)) + 0j


@provides("scipy.linalg.eig")
def scipy_eig(
    a: Any, b: Any = None, left: Any = False, right: Any = True, *, check_finite: Any = True
) -> Any:
    if b is not None and left:
        raise ValueError("in a model, a generalised problem has no left eigenvectors")
    values, vectors = eig(a if b is None else np.linalg.solve(b, a))
    results = [values + 0j]
    if left:
        others, duals = general_eigen(np.transpose(a), True)
        duals = duals[:, np.abs(values[:, None] - others).argmin(1)]
        results.append(np.conj(duals) * np.where((duals * vectors).sum(0).real < 0, -1, 1))
    if right:
        results.append(vectors)
    return tuple(results) if left or right else results[0]


@provides("numpy.roots")
def roots(p: Any) -> Any:
    companion = np.eye(len(p) - 1, k=-1)
    companion[:1] = -np.asarray(p)[1:] / p[0]
    return eigvals(companion)


@provides("numpy.linalg.svd", fields=("U", "S", "Vh"))
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    parts = for_each_matrix(
        singular_values, symmetric(a, True) if hermitian else a, full_matrices and compute_uv
    )
    return named_tuple(("U", "S", "Vh"), parts) if compute_uv else parts[1]


@provides("scipy.linalg.svd")
def scipy_svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, *, check_finite: Any = True) -> Any:
    return svd(a, full_matrices, compute_uv)


@provides("numpy.linalg.svdvals", "scipy.linalg.svdvals")
def svdvals(a: Any, *, check_finite: Any = True) -> Any:
    return for_each_matrix(singular_values, a, False)[1]


@provides("numpy.linalg.cond")
def cond(x: Any, p: Any = None) -> Any:
    if p not in (None, 2):
        return (
            np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(np.linalg.inv(x), p, (-2, -1))
            if p != -2
            else 1 / cond(x)
        )
    values = svdvals(x)
    return values[..., 0] / values[..., -1]


@provides("numpy.linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None) -> Any:
    values = svdvals(A)
    return (values > (values[..., :1] * max(np.shape(A)[-2:]) * EPSILON if tol is None else tol)).sum(-1)


@provides("scipy.linalg.null_space")
def null_space(A: Any, rcond: Any = None) -> Any:
    _, values, vectors = singular_values(A, np.shape(A)[0] < np.shape(A)[1])
    rank = rank_of(A, values, rcond)
    basis = vectors[as_recorded(rank) :].T
    return nan_where(rank != as_recorded(rank), basis, "a null space whose dimension has changed")


@provides("scipy.linalg.orth")
def orth(A: Any, rcond: Any = None) -> Any:
    vectors, values, _ = singular_values(A, False)
    rank = rank_of(A, values, rcond)
    return nan_where(
        rank != as_recorded(rank), vectors[:, : as_recorded(rank)], "a range whose dimension has changed"
    )


def rank_of(A: Any, values: Any, rcond: Any) -> Any:
    return (values > values[0] * (max(np.shape(A)) * EPSILON if rcond is None else rcond)).sum()


@provides("scipy.linalg.diagsvd")
def diagsvd(s: Any, M: Any, N: Any) -> Any:
    return np.eye(M, len(s)) * s @ np.eye(len(s), N)


@provides("numpy.linalg.qr", fields=("Q", "R"))
def qr(a: Any, mode: Any = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError("in a model, np.linalg.qr has the modes 'reduced', 'complete' and 'r'")
    q, r = for_each_matrix(orthogonal_factors, a, mode == "complete")
    return r if mode == "r" else named_tuple(("Q", "R"), (q, with_rows(r, q.shape[-1])))


@provides("scipy.linalg.qr")
def scipy_qr(a: Any, *, mode: Any = "full", pivoting: Any = False, check_finite: Any = True) -> Any:
    if pivoting:
        order = longest_first(np.asarray(a, float))
        return (*scipy_qr(np.asarray(a)[:, order], mode=mode), order)
    if mode not in ("full", "economic", "r"):
        raise ValueError("in a model, scipy.linalg.qr has the modes 'full', 'economic' and 'r'")
    if mode == "r":
        return (with_rows(qr(a, "r"), np.shape(a)[-2]),)
    return qr(a, "complete" if mode == "full" else "reduced")


def longest_first(a: Any) -> Any:
    """The order of the columns, in which each is the furthest from the span of those before it."""
    columns = np.arange(a.shape[1])
    order = columns
    for k in range(min(a.shape)):
        sizes = np.square(a).sum(0)
        best = k + sizes[order[k:]].argmax()
        order = order[np.where(columns == k, best, np.where(columns == best, k, columns))]
        a = a - np.outer(a[:, order[k]], a[:, order[k]] @ a) / sizes[order[k]]
    return order


def with_rows(r: Any, count: Any) -> Any:
    return np.concatenate((r, np.zeros((*r.shape[:-2], count - r.shape[-2], r.shape[-1]))), -2)


@provides("numpy.linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: Any = False, *, rtol: Any = 1e-15) -> Any:
    rtol = max(np.shape(a)[-2:]) * EPSILON if rtol is None else rtol
    a = symmetric(a, True) if hermitian else a
    return for_each_matrix(pseudo_inverse, a, rtol if rcond is None else rcond, 0)[0]


@provides("scipy.linalg.pinv")
def scipy_pinv(
    a: Any, *, atol: Any = None, rtol: Any = None, return_rank: Any = False, check_finite: Any = True
) -> Any:
    rtol = max(np.shape(a)[-2:]) * EPSILON if rtol is None else rtol
    both = for_each_matrix(pseudo_inverse, a, rtol, atol or 0)
    return both if return_rank else both[0]


@provides("scipy.linalg.pinvh")
def pinvh(a: Any, atol: Any = None, rtol: Any = None, lower: Any = True) -> Any:
    return scipy_pinv(symmetric(a, lower), atol=atol, rtol=rtol)


@provides("numpy.linalg.lstsq", labels="pairs")
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    rcond = max(a.shape) * EPSILON if rcond is None else EPSILON if rcond < 0 else rcond
    inverse, rank = pseudo_inverse(a, rcond, 0)
    x = inverse @ b
    # A shape cannot follow the parameters, so a matrix that does is taken to have full rank.
    has_residuals = len(a) > len(x) and (varies(a) or rank == len(x))
    return x, np.ravel(np.square(b - a @ x).sum(0) if has_residuals else []), rank, svdvals(a)


@provides("scipy.linalg.lstsq", labels="pairs")
def scipy_lstsq(a: Any, b: Any, cond: Any = None, *, check_finite: Any = True) -> Any:
    x, residuals, rank, values = lstsq(a, b, EPSILON if cond is None else cond)
    return x, residuals[0] if np.ndim(b) == len(residuals) == 1 else residuals, rank, values


@provides("numpy.polyfit", labels="pairs")
def polyfit(x: Any, y: Any, deg: Any, *, w: Any = None) -> Any:
    weights = np.ones(len(x)) if w is None else np.asarray(w)
    powers = np.vander(x, deg + 1) * weights[:, None]
    scales = np.sqrt(np.square(powers).sum(0))
    return (pinv(powers / scales, len(x) * EPSILON) / scales[:, None] * weights) @ y


@provides("scipy.linalg.fractional_matrix_power")
def fractional_matrix_power(A: Any, t: Any) -> Any:
    return exponential(t * logarithm(A))


@provides("scipy.linalg.solve_continuous_lyapunov")
def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    return sylvester(np.atleast_2d(a), np.atleast_2d(a).T, np.atleast_2d(q))


@provides("scipy.linalg.solve_discrete_lyapunov")
def solve_discrete_lyapunov(a: Any, q: Any, method: Any = None) -> Any:
    if np.size(q) <= 9:
        return np.linalg.solve(np.eye(np.size(q)) - np.kron(a, a), np.ravel(q)).reshape(np.shape(q))
    # Cayley's transformation makes it a continuous equation.
    unit = np.eye(len(a))
    inverse = np.linalg.inv(a + unit)
    return solve_continuous_lyapunov(unit - 2 * inverse, -2 * inverse @ q @ inverse.T)
