"""The classes of R's Matrix package.

A name such as dsCMatrix spells the entries (double, logical, or positions only), the structure (general,
symmetric or triangular) and the storage. The last two structures store one triangle, and a triangular matrix
may leave out a diagonal of ones.
"""

import re
from typing import Any

import numpy as np


def from_matrix_package(name: str, slots: dict[str, Any]) -> Any:
    """A SciPy CSC array or a NumPy array with every entry in place, or None for another class."""
    from scipy import sparse

    spelled = re.fullmatch(r"([dln][gst][CRT]|[dln](di|ge|sy|sp|tr|tp)|dpo|dpp|cor|cop|ind|p)Matrix", name)
    if not spelled:
        return None
    code, shape = spelled[1], tuple(slots["Dim"])
    if code in ("ind", "p"):
        ones = (np.arange(slots["perm"].size), slots["perm"] - 1)
        by_column = slots.get("margin", [1])[0] == 2
        return sparse.csc_array((np.ones(ones[0].size), ones[::-1] if by_column else ones), shape)

    is_sparse = code[2] in "CRT" or code[1:] == "di"
    stored = _stored_sparse(code, slots, shape) if is_sparse else _stored_dense(code, slots, shape)
    library, diagonal = (sparse, sparse.diags_array) if is_sparse else (np, np.diag)
    if slots.get("diag") == ["U"]:
        stored = stored + diagonal(1.0 - stored.diagonal())
    elif "uplo" in slots and code[1] != "t":
        stored = stored + library.triu(stored, 1).T + library.tril(stored, -1).T
    return sparse.csc_array(stored) if is_sparse else stored


def _stored_sparse(code: str, slots: dict[str, Any], shape: tuple[int, ...]) -> Any:
    from scipy import sparse

    if code[2] == "i":
        return sparse.diags_array(slots["x"].astype(float)) if slots["x"].size else sparse.csc_array(shape)
    indices = slots["j" if code[2] == "R" else "i"]
    values = slots["x"].astype(float) if "x" in slots else np.ones(indices.size)
    if code[2] == "T":
        matrix = sparse.csc_array((values, (indices, slots["j"])), shape)
        # Repeated positions are summed, or, for logical entries, joined by `or`.
        return matrix if code[0] == "d" else matrix.sign()
    matrix = (sparse.csc_array if code[2] == "C" else sparse.csr_array)((values, indices, slots["p"]), shape)
    matrix.check_format()
    return matrix


def _stored_dense(code: str, slots: dict[str, Any], shape: tuple[int, ...]) -> Any:
    values = slots["x"].astype(float)
    if "uplo" not in slots:
        return values.reshape(shape, order="F")
    upper = slots["uplo"] == ["U"]
    if code[2] != "p":
        return (np.triu if upper else np.tril)(values.reshape(shape, order="F"))
    matrix = np.zeros(shape)
    matrix.T[(np.tril_indices if upper else np.triu_indices)(shape[0])] = values  # packed by columns
    return matrix
