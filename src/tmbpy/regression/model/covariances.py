"""The covariances that random terms can give to the rows of a predictor.

They are the sums of some matrices, one for each variance and covariance. Each matrix is known by its products
with a few arbitrary vectors, which keep all the linear relations between them.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.formula.rank import Span, relations
from tmbpy.regression.model.design import Design
from tmbpy.regression.structures.term import RandomTerm

#: Among matrices of size 1: a singular value that is only rounding, and a share of a relation that counts.
ROUNDING, BLAMED = 1e-10, 1e-3


def probes(terms: list[RandomTerm], rows: int, coefficients: int = 0) -> np.ndarray:
    """Enough vectors to tell matrices apart, since each gives an equation for each effect of each group."""
    count = 2 + max((term.width // max(term.group_count - coefficients, 1) for term in terms), default=0)
    return np.random.default_rng(0).standard_normal((rows, count))


def products(design: Design, position: int, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Of the `vectors` with each list of a term's `covariances`."""
    term = design.terms[position]
    Z = design.rows.placements[position].along(term.basis).matrix(term.effect_count)
    for matrices in term.covariances((Z.T @ vectors).reshape(len(term.cells), term.width, -1)):
        yield [Z @ each.reshape(Z.shape[1], -1) for each in matrices]


def check_restricted(design: Design) -> None:
    """REML sees only the residuals of the fixed effects, which may hold no trace of a variance."""
    X, cond = design.rows.held("cond"), design.parts["cond"]
    if (counted := design.response.counted(design.family)) is not None and X.size:
        span = Span.of(X[counted], cond.columns.has_intercept)
        for k in span.dropped[:1]:
            reason = f"{span.explain(k, design.names('cond'))} where {design.response_name} is not 0"
            raise model_error(ValueError, f"With reml, every coefficient must be identified, but {reason}")
    if not (cond.terms.bars and X.size):
        return
    vectors, basis = probes(design.terms, *X.shape), cond.span.basis / np.sqrt(X.shape[0])
    if not sparse.issparse(X):
        X, basis = X @ basis, np.eye(len(basis))

    def left_of(each: np.ndarray) -> np.ndarray:
        return np.asarray(each - X @ (basis @ (basis.T @ (X.T @ each))))

    residuals = left_of(vectors)
    whole, restricted, owners = list[np.ndarray](), list[np.ndarray](), list[str]()
    for k, term in enumerate(design.terms[: len(cond.terms.bars)]):
        if not term.start:
            continue
        whole += next(products(design, k, vectors))
        restricted += map(left_of, next(products(design, k, residuals)))
        owners += [term.group] * (len(whole) - len(owners))
    if design.has_plain_residual:
        whole, restricted = [*whole, vectors], [*restricted, residuals]
    if not whole:
        return
    # In units of the whole matrices, so that one which the fixed effects take up is a column of zeros.
    columns = [np.column_stack([each.ravel() for each in matrices]) for matrices in (whole, restricted)]
    sizes = np.linalg.norm(columns[0], axis=0)
    before, after = (relations(each / np.where(sizes, sizes, 1), ROUNDING) for each in columns)
    if len(after) > len(before):
        shares = np.linalg.norm(after - after @ before.T @ before, axis=0)
        groups = listed([*{group: 0 for group, share in zip(owners, shares, strict=False) if share > BLAMED}])
        raise model_error(
            ValueError,
            f"With reml, a variance of {groups} cannot be estimated: it is not identified, since the fixed "
            f"effects take up the differences that would show it. Leave out that random effect of {groups}, "
            "or the fixed terms that tell its levels apart.",
        )


def check_replaces_residual(design: Design) -> None:
    """With disp="~0", the random effects must be able to give each row a value of its own."""
    from scipy.sparse.csgraph import structural_rank

    if design.response.is_weighted:
        raise model_error(ValueError, "With disp='~0' there is no residual for weights to act on")
    Z = design.rows.Z["cond"]
    sums = Z @ np.random.default_rng(0).standard_normal(Z.shape[1])
    if np.unique(sums).size < sums.size or structural_rank(sparse.csr_matrix(Z)) < sums.size:
        groups = listed(list(dict.fromkeys(term.group for term in design.terms)))
        raise model_error(
            ValueError,
            f"disp='~0' needs a random effect for each row, as in us(visit + 0 | id), but rows of "
            f"{groups} share theirs. Look for a visit that is there twice, or give disp='~1'.",
        )
