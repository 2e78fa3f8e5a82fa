"""A linear mixed model on fewer rows, with the same likelihood.

The engine merges the rows of Gaussian terms in any model. Doing that first spares it from recording them.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from tmbpy._core import merge_rows
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.response import Response

#: Fewer rows take no time as they are, and merging must leave at most this share of the entries.
LEAST_ROWS, WORTHWHILE = 2000, 0.5


def merged(design: Design) -> Design:
    """Its response and matrices serve only the objective. It is the same design if nothing is gained."""
    rows, response, count = design.rows, design.response, design.response.y.size
    if count < LEAST_ROWS or not (design.has_gaussian_residual and design.is_constant("disp")):
        return design
    if sparse.issparse(X := rows.held("cond")):
        return design
    Z = rows.Z.get("cond", sparse.csr_array((count, rows.effect_count)))
    values, columns = Z.data, [*X.T, response.y - rows.offsets["cond"]]
    scales = 1.0 if response.scales is None else response.scales
    if response.is_weighted:
        roots = np.sqrt(response.weights) / scales
        values, columns = values * roots.repeat(np.diff(Z.indptr)), [each * roots for each in columns]
    found = merge_rows(values, Z.indices, Z.indptr, columns, WORTHWHILE * (Z.nnz + count * len(columns)))
    if found is None or (lost := response.weights.sum() - (size := found[3].shape[1])) < 1:
        return design

    # One more row, of zeros, has the log deviations of all that are gone.
    values, places, starts, shared = found
    shared, scale = (
        np.c_[shared, np.zeros(len(shared))],
        np.exp((response.weights * np.log(scales)).sum() / lost),
    )
    fewer = replace(
        rows, X=rows.X | {"cond": shared[:-1].T}, offsets=rows.offsets | {"cond": np.zeros(size + 1)}
    )
    vars(fewer)["Z"] = {
        part: sparse.csr_array((values, places, np.r_[starts, starts[-1]]), (size + 1, Z.shape[1]))
        for part in rows.Z
    }
    last = None if response.scales is None else np.r_[np.ones(size), scale]
    return replace(design, rows=fewer, response=Response(shared[-1], None, np.r_[np.ones(size), lost], last))
