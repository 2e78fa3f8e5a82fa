"""The covariances that random terms can give to the rows of a predictor.

They are the sums of some matrices, one for each variance and covariance. Each matrix is known by its products
with a few arbitrary vectors, which keep all the linear relations between them.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.formula.rank import Span
from tmbpy.regression.model.design import Design
from tmbpy.regression.structures.term import RandomTerm, effect_matrix

#: A correlation from step to step that stands for any other.
SOME_CORRELATION = 0.6


def term_rows(design: Design, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cell in a term, and what it multiplies the cell's effects by."""
    term, first = design.terms[position], sum(each.size for each in design.terms[:position])
    share = design.rows.Z[term.part][:, first : first + term.size].tocoo()
    cells, values = np.zeros(share.shape[0], dtype=int), np.zeros((share.shape[0], term.width))
    cells[share.row], values[share.row, share.col % term.width] = share.col // term.width, share.data
    return cells, values


def probes(terms: list[RandomTerm], rows: int, coefficients: int = 0) -> np.ndarray:
    """Enough vectors to tell matrices apart, since each gives an equation for each effect of each group."""
    count = 2 + max((term.width // max(term.group_count - coefficients, 1) for term in terms), default=0)
    return np.random.default_rng(0).standard_normal((rows, count))


def products(
    design: Design, position: int, vectors: np.ndarray, correlation: float = SOME_CORRELATION
) -> Iterator[np.ndarray]:
    """Of a term's matrices with the `vectors`. A series has the one matrix of its `correlation`."""
    term, (cells, values) = design.terms[position], term_rows(design, position)
    values = values @ design.term_bases[position]
    sums = effect_matrix(cells, values, 0, term.size).T @ vectors
    if term.clock:
        sums = _correlated(term, sums, correlation)
    sums = sums.reshape(len(term.cells), term.width, -1)
    for j, k in [*((j, j) for j in range(term.width)), *term.pairs]:
        yield values[:, [j]] * sums[cells, k] + values[:, [k]] * sums[cells, j]


def _correlated(term: RandomTerm, vectors: np.ndarray, correlation: float) -> np.ndarray:
    """A cell's effect is a share of the one before it, and an innovation."""
    links, size = term.links, len(term.cells)
    shares, innovations = (correlation ** links["gaps"])[links["gap_codes"]], np.ones(size)
    innovations[links["later"]] = 1 - shares**2
    lagged = sparse.csc_array((shares, (links["later"], links["earlier"])), shape=(size, size))
    recursion = splu(sparse.eye_array(size, format="csc") - lagged, permc_spec="NATURAL")
    return recursion.solve(innovations[:, None] * recursion.solve(vectors, trans="T"))


def check_restricted(design: Design) -> None:
    """REML sees only the residuals of the fixed effects, which may hold no trace of a variance."""
    if (counted := design.response.counted(design.family)) is not None and design.names("cond"):
        span = Span(design.rows.X["cond"][counted], design.columns["cond"].has_intercept)
        for k in span.dropped[:1]:
            reason = f"{span.explain(k, design.names('cond'))} where {design.response_name} is not 0"
            raise model_error(ValueError, f"With reml, every coefficient must be identified, but {reason}")
    places = [k for k, term in enumerate(design.terms) if term.part == "cond"]
    X = design.rows.X["cond"] @ design.spans["cond"].basis / np.sqrt(design.rows.positions.size)
    if not (places and X.size):
        return
    vectors = probes(design.terms, *X.shape)
    residuals = vectors - X @ (X.T @ vectors)
    whole = [each for k in places for each in products(design, k, vectors)]
    restricted = [each - X @ (X.T @ each) for k in places for each in products(design, k, residuals)]
    owners = [
        design.terms[k] for k in places for _ in range(design.terms[k].width + len(design.terms[k].pairs))
    ]
    if design.has_plain_residual:
        whole, restricted = [*whole, vectors], [*restricted, residuals]
    # In units of the whole matrices, so that one which the fixed effects take up is a column of zeros.
    sizes = np.array([np.linalg.norm(each) or 1 for each in whole])
    before, after = (
        _null_space(np.column_stack([each.ravel() for each in matrices]) / sizes)
        for matrices in (whole, restricted)
    )
    if len(after) > len(before):
        shares = np.linalg.norm(after - after @ before.T @ before, axis=0)
        blamed = [term.group for term, share in zip(owners, shares, strict=False) if share > 1e-3]
        groups = listed(list(dict.fromkeys(blamed)))
        raise model_error(
            ValueError,
            f"With reml, a variance of {groups} cannot be estimated: it is not identified, since the fixed "
            f"effects take up the differences that would show it. Leave out that random effect of {groups}, "
            "or the fixed terms that tell its levels apart.",
        )


def _null_space(columns: np.ndarray) -> np.ndarray:
    """As orthonormal rows."""
    _, sizes, axes = np.linalg.svd(np.linalg.qr(columns, mode="r"))
    return axes[(sizes > 1e-10).sum() :]


def check_replaces_residual(design: Design) -> None:
    """With disp="~0", the random effects must be able to give each row a value of its own."""
    from scipy.sparse.csgraph import structural_rank

    Z, response = design.rows.Z["cond"], design.response
    if response.scales is not None or (response.weights != 1).any():
        raise model_error(ValueError, "With disp='~0' there is no residual for weights to act on")
    sums = Z @ np.random.default_rng(0).standard_normal(Z.shape[1])
    if np.unique(sums).size < sums.size or structural_rank(sparse.csr_matrix(Z)) < sums.size:
        groups = listed(list(dict.fromkeys(term.group for term in design.terms)))
        raise model_error(
            ValueError,
            f"disp='~0' needs a random effect for each row, as in us(visit + 0 | id), but rows of "
            f"{groups} share theirs. Look for a visit that is there twice, or give disp='~1'.",
        )
