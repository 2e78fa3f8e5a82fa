"""Large designs in forms that are quicker to record, with the same likelihood.

The engine merges the rows of Gaussian terms in any model. Doing that first spares it from recording them.
Crossed effects have few rows alike, and take their cross-products instead.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from tmbpy._core import SparseCholesky, merge_rows
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.response import Response

#: Fewer rows take no time as they are, and merging must leave at most this share of the entries.
LEAST_ROWS, WORTHWHILE = 2000, 0.5
#: Cross-products lose the digits of this ratio of all the variance to that of the residuals.
MOST_CANCELLED = 300
RIDGE = 1e-9  # as a share of their diagonal, it makes them definite
#: With more coefficients than this, their rows of the cross-products outweigh what is saved.
MOST_COLUMNS = 100


def with_offset_column(part: dict[str, Any]) -> dict[str, Any]:
    """As one more column of a tall design, the offset takes no operations of its own."""
    if sparse.issparse(part["X"]) or len(part["X"]) < LEAST_ROWS or not part["X"].size:
        return part
    return part | {"X": np.vstack([part["X"].T, part["offset"]]).T, "offset": None}


def shortened(
    design: Design, origins: dict[str, np.ndarray], bases: dict[str, np.ndarray]
) -> tuple[Design, sparse.csr_array | None]:
    """A design that serves only the objective, and any cross-products that stand for its sum of squares."""
    is_linear = design.has_gaussian_residual and design.is_constant("disp")
    if design.response.y.size < LEAST_ROWS or not is_linear or sparse.issparse(design.rows.held("cond")):
        return design, None
    if fewer := _merged(design):
        return fewer, None
    if (products := _cross_products(design, origins["cond"], bases["cond"])) is None:
        return design, None
    return _with_rows(design, np.empty((design.rows.X["cond"].shape[1] + 1, 0)), None), products


def _merged(design: Design) -> Design | None:
    rows, response, count, X = design.rows, design.response, design.response.y.size, design.rows.X["cond"]
    Z = rows.Z.get("cond", sparse.csr_array((count, rows.effect_count)))
    values, columns = Z.data, [*X.T, response.y - rows.offsets["cond"]]
    if response.is_weighted:
        roots = _roots(response)
        values, columns = values * roots.repeat(np.diff(Z.indptr)), [each * roots for each in columns]
    found = merge_rows(values, Z.indices, Z.indptr, columns, WORTHWHILE * (Z.nnz + count * len(columns)))
    if found is None or response.weights.sum() < found[3].shape[1] + 1:
        return None
    values, places, starts, shared = found
    Z = sparse.csr_array((values, places, np.r_[starts, starts[-1]]), (starts.size, Z.shape[1]))
    return _with_rows(design, shared, Z if rows.Z else None)


def _roots(response: Response) -> np.ndarray:
    return np.asarray(np.sqrt(response.weights) / (1.0 if response.scales is None else response.scales))


def _with_rows(design: Design, columns: np.ndarray, Z: sparse.csr_array | None) -> Design:
    """The `columns` of X and y gain a row of zeros, which has the log deviations of all that are gone."""
    rows, response, ones = design.rows, design.response, np.ones(columns.shape[1])
    columns, lost, scales = np.c_[columns, np.zeros(len(columns))], response.weights.sum() - ones.size, None
    if response.scales is not None:
        scales = np.r_[ones, np.exp(response.weights @ np.log(response.scales) / lost)]
    fewer = replace(
        rows, X=rows.X | {"cond": columns[:-1].T}, offsets=rows.offsets | {"cond": 0 * columns[-1]}
    )
    vars(fewer)["Z"] = {} if Z is None else {"cond": Z}
    return replace(design, rows=fewer, response=Response(columns[-1], None, np.r_[ones, lost], scales))


def _cross_products(design: Design, origin: np.ndarray, basis: np.ndarray) -> sparse.csr_array | None:
    """A triangle P for which vᵀ P v is half the sum of squares, where v has the effects, `beta` and 1."""
    rows, response = design.rows, design.response
    is_plain = all(term.name in ("us", "diag") for term in design.terms) and len(design.terms) > 1
    if not is_plain or design.options.quadrature not in (1, "auto") or basis.shape[1] > MOST_COLUMNS:
        return None
    X, Z = rows.X["cond"], rows.Z["cond"]
    T = np.column_stack([X @ basis, rows.offsets["cond"] + X @ origin - response.y])
    if response.is_weighted:
        T, Z = T * _roots(response)[:, None], sparse.diags_array(_roots(response)) @ Z
    beside, ZZ = Z.T @ T, Z.T.tocsr() @ Z
    products = sparse.block_array(
        [[ZZ, sparse.csr_array(beside)], [None, sparse.csr_array(T.T @ T)]], format="csr"
    )
    products, sizes = sparse.triu(products, 1, format="csr"), products.diagonal()

    # The last entry of the inverse is 1 over the least sum of squares.
    definite = products + sparse.diags_array(sizes * (1 + RIDGE) + (sizes == 0), format="csr")
    definite.sort_indices()
    factor = SparseCholesky(definite.indices, definite.indptr)
    if not sizes[-1] or factor.factorize(definite.data) is not None:
        return None
    if not factor.solve(np.eye(1, sizes.size, sizes.size - 1)[0])[-1] * sizes[-1] < MOST_CANCELLED:
        return None
    return sparse.csr_array(products + sparse.diags_array(sizes / 2, format="csr"))
