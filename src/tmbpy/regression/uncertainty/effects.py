"""The random effects as matrices, for any structure: b = Λu, where u has the precision Q."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tmbpy import _core
from tmbpy.compiler.dsl.model import model
from tmbpy.errors import model_error
from tmbpy.objective import Objective, make_adfun
from tmbpy.objective.evaluator import Point
from tmbpy.objective.recording import symmetric_matrix
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.likelihood import covariance_root, effects_log_density
from tmbpy.regression.structures.term import RandomTerm

#: A matrix, given by its product with a dense one.
Operator = Callable[[np.ndarray], np.ndarray]


@model
def _effects_alone(terms: Any, theta: Any, u: Any) -> Any:
    return -effects_log_density(terms, theta, u)


class Effects:
    def __init__(self, coordinates: Coordinates) -> None:
        self._parameters, self._terms = coordinates.parameters, coordinates._terms_data()
        self.size = self._parameters["u"].size
        densities = (type(term).log_density for term in coordinates.design.terms)
        self._are_independent = all(each is RandomTerm.log_density for each in densities)

    def root(self, theta: np.ndarray) -> sparse.csr_array:
        """Λ"""
        blocks = [
            sparse.kron(sparse.eye_array((own.stop - own.start) // len(root)), root, format="csr")
            for own, root in self._roots(theta)
        ]
        return sparse.csr_array(sparse.block_diag(blocks) if blocks else (0, 0))

    def precision(self, theta: np.ndarray) -> sparse.csc_array:
        """Q"""
        if self._are_independent:
            return sparse.eye_array(self.size, format="csc")
        return inner_hessian(self._objective, self._objective.defined_point(theta))

    def covariance(self, theta: np.ndarray) -> Operator:
        """Λ Q⁻¹ Λᵀ"""
        roots, solve = self._roots(theta), None if self._are_independent else solver(self.precision(theta))

        def times_root(B: np.ndarray, is_transposed: bool) -> np.ndarray:
            product = np.empty(B.shape)
            for own, root in roots:
                shape = (own.stop - own.start) // len(root), len(root), B.shape[1]
                np.matmul(
                    root.T if is_transposed else root, B[own].reshape(shape), product[own].reshape(shape)
                )
            return product

        return lambda B: times_root(solve(times_root(B, True)) if solve else times_root(B, True), False)

    def _roots(self, theta: np.ndarray) -> list[tuple[slice, np.ndarray]]:
        """Square, also where they are of lower rank."""
        found = [(slice(term["first"], term["last"]), covariance_root(term, theta)) for term in self._terms]
        return [
            (own, root @ np.eye(*root.shape[::-1]) if root.shape[0] > root.shape[1] else root)
            for own, root in found
        ]

    @cached_property
    def _objective(self) -> Objective:
        start = {"theta": self._parameters["theta"], "u": np.zeros(self.size)}
        return make_adfun(_effects_alone, {"terms": self._terms}, start, random="u")


def inner_hessian(obj: Objective, point: Point) -> sparse.csc_array:
    """Of the effects alone, where the engine has made further unknowns of sums over many of them."""
    H, size = symmetric_matrix(obj.evaluator.at(point).inner_hessian()), point.mode.size
    if H.shape[0] == size:
        return H
    from scipy.sparse.linalg import spsolve

    return sparse.csc_array(H[:size, :size] - H[:size, size:] @ spsolve(H[size:, size:], H[size:, :size]))


def cholesky(matrix: Any) -> _core.SparseCholesky:
    lower = sparse.csc_array(sparse.tril(matrix))
    lower.sort_indices()
    factor = _core.SparseCholesky(lower.indices, lower.indptr)
    if factor.factorize(lower.data) is not None:
        raise model_error(ValueError, "At these estimates the random effects have no covariance matrix")
    return factor


def solver(matrix: Any) -> Operator:
    """The inverse of a sparse positive definite matrix."""
    factor = cholesky(matrix) if matrix.shape[0] else None
    return lambda B: np.column_stack([*map(factor.solve, B.T)]) if factor and B.size else B


def independent_sets(
    coordinates: Coordinates, without_smooths: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The set of each row, and of each effect. Nothing random joins one set with another."""
    from scipy.sparse.csgraph import connected_components

    rows, count = coordinates.design.rows, coordinates.design.response.y.size
    starts, ends, groups, total = [np.arange(count)], [np.arange(count)], [np.zeros(0, dtype=int)], count
    for k, (term, _, own) in enumerate(rows.slots):
        groups.append(total + np.repeat(term.groups, (own.stop - own.start) // term.groups.size))
        if not (without_smooths and term.is_smooth):
            acting = rows.Z[term.part][:, own].tocoo()
            starts.append(acting.row)
            ends.append(groups[k + 1][acting.col])
        total += term.group_count
    edges = np.concatenate(starts), np.concatenate(ends)
    graph = sparse.coo_array((np.ones(edges[0].size), edges), shape=(total, total))
    sets = connected_components(graph, directed=False)[1]
    return sets[:count], sets[np.concatenate(groups)]


class Blocks:
    """A block-diagonal matrix M is held as M @ `probes`: each row has its entries in its own block."""

    def __init__(self, sets: np.ndarray) -> None:
        self._sets, order, sizes = sets, np.argsort(sets, kind="stable"), np.bincount(sets)
        self.width, self._places = int(sizes.max(initial=0)), np.empty(sets.size, dtype=int)
        self._places[order] = np.arange(sets.size) - (np.cumsum(sizes) - sizes)[sets[order]]

    @cached_property
    def probes(self) -> np.ndarray:
        return 1.0 * (self._places[:, None] == np.arange(self.width))

    @cached_property
    def members(self) -> np.ndarray:
        """The rows of each block, and then -1."""
        members = np.full((self._sets.max(initial=0) + 1, self.width), -1)
        members[self._sets, self._places] = np.arange(self._sets.size)
        return members

    def transposed(self, M: np.ndarray) -> np.ndarray:
        columns = self.members[self._sets]
        return np.where(columns < 0, 0, M[columns, self._places[:, None]])

    def trace(self, M: np.ndarray) -> float:
        return float(M[np.arange(len(M)), self._places].sum())
