"""Reads a model's inputs as TMB's DATA_ and PARAMETER macros do.

R has loose kinds: counts arrive as whole floats, a number as a 1 × 1 matrix, and a vector of length 1 as a
number. These functions give each the kind that a model expects. They work in a model and as plain Python.
"""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.table import provides

__all__ = ["as_array", "as_integer", "as_matrix", "as_scalar", "as_vector"]


def _converted(x: Any, dtype: Any) -> Any:
    values = np.asarray(x, dtype=float)
    if dtype is float:
        return values
    whole = np.where(np.isnan(values), -(2**31), values)  # R's missing integer
    wrong = np.flatnonzero(((whole != np.floor(whole)) | (np.abs(values) >= 2**31)).ravel("F"))
    if len(wrong):
        raise ValueError(f"expected 32-bit integers, but element {wrong[0]} is {whole.ravel('F')[wrong[0]]}")
    return whole.astype(int)


@provides("tmbpy.as_scalar")
def as_scalar(x: Any) -> Any:
    """One real number, from an array of any rank."""
    values = np.ravel(x)
    if len(values) != 1:
        raise ValueError(f"expected one number, but got the shape {np.shape(x)}")
    return np.float64(values[0])


@provides("tmbpy.as_integer")
def as_integer(x: Any) -> Any:
    """One integer, which may be given as a whole float."""
    return int(as_vector(as_scalar(x), int)[0])


@provides("tmbpy.as_vector")
def as_vector(x: Any, dtype: Any = float) -> Any:
    """The values of `x`, column by column. With `dtype=int` they must be whole, and NaN becomes −2³¹."""
    return _converted(x, dtype).ravel("F")


@provides("tmbpy.as_array")
def as_array(x: Any, dtype: Any = float) -> Any:
    """A dense array with at least one axis."""
    from scipy.sparse import issparse

    return np.atleast_1d(_converted(x.toarray() if issparse(x) else x, dtype))


@provides("tmbpy.as_matrix")
def as_matrix(x: Any, dtype: Any = float) -> Any:
    """A dense array with two axes. A vector becomes one column, and surplus axes of length 1 are dropped."""
    values = as_array(x, dtype)
    for axis in reversed(range(values.ndim)):
        if values.ndim > 2 and values.shape[axis] == 1:
            values = np.squeeze(values, axis)
    if values.ndim > 2:
        raise ValueError(f"expected a matrix, but got the shape {np.shape(x)}")
    return values if values.ndim == 2 else values[:, None]
