from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from small_models import Y, mixed_object, regression, regression_object

import tmbpy as tmb
from tmbpy.objective.data import Unusable, bare, plain_copy

NAN = np.nan
MATRIX = np.array([[1.0, 0], [1, 1], [0, 2], [1, 3]])


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        ([1, 2], [1, 2]),
        ((1, 2.5), [1, 2.5]),
        (range(3), [0, 1, 2]),
        ([True, False], [True, False]),
        ([1, None], [1, NAN]),
        ([[1, 2], [3, None]], [[1, 2], [3, NAN]]),
        ([Decimal("0.5")], [0.5]),
        (7, 7),
        (np.float32(0.5), 0.5),
        (np.array([1, 255], np.uint8), [1, 255]),
        (np.array([1, 2], ">f8"), [1.0, 2.0]),
        (np.array([1, 2], object), [1, 2]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, NAN]),
        (np.ma.array([1, 2]), [1, 2]),
        (pd.Series([3, 1], index=[9, 2]), [3, 1]),
        (pd.Series([1, 2], dtype="Int32"), [1, 2]),
        (pd.Series([1, None], dtype="Int32"), [1, NAN]),
        (pd.Series([True, False], dtype="boolean"), [True, False]),
        (pd.Series([True, None], dtype="boolean"), [1, NAN]),
        (pd.Series([1.5, pd.NA], dtype=object), [1.5, NAN]),
        (pd.Series([0, 2], dtype="Sparse[int]"), [0, 2]),
        (pd.Categorical(["b", "a"], ["b", "c", "a"]), [0, 2]),
        (pd.Series(["b", None, "a"], dtype="category"), [1, NAN, 0]),
        (pd.DataFrame({"a": [1, 2], "b": [True, False]}), [[1, 1], [2, 0]]),
        (pl.Series([1, None]), [1, NAN]),
        (pl.Series([True, None]), [1, NAN]),
        (pl.Series(["z", "b", "z"], dtype=pl.Categorical), [1, 0, 1]),
        (pl.Series(["a", None], dtype=pl.Enum(["b", "a"])), [1, NAN]),
        (pl.DataFrame({"a": [1.0, 2], "b": [3, 4]}), [[1.0, 3], [2, 4]]),
    ],
)
def test_numbers_keep_their_values_and_kind(held, expected):
    copy = bare(plain_copy(held))
    assert_array_equal(getattr(copy, "codes", getattr(copy, "matrix", copy)), np.array(expected), strict=True)


@pytest.mark.parametrize(
    ("held", "reason"),
    [
        (pd.Series(["a", "b"]), "Categorical"),
        (np.array(["1", "2"]), "Categorical"),
        (pl.Series(["a"]), "Categorical"),
        (np.array([2**53 + 1]), "rounded"),
        ([2**70], "too large"),
        (1j, "complex"),
        (pd.Series(pd.to_datetime(["2020-01-01"])), "datetime"),
        ({1, 2}, "set"),
        ({1: 2}, "keys"),
    ],
)
def test_the_rest_is_unusable_with_a_reason(held, reason):
    copy = plain_copy(held)
    assert isinstance(copy, Unusable) and reason in copy.reason


def test_lists_of_arrays_and_ragged_lists_stay_lists():
    for held in ([np.ones(2), np.ones(2)], [[1, 2], [3]], ["a", "b"]):
        assert type(plain_copy(held)) is list


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda matrix: np.repeat(matrix, 2, axis=0)[::2],
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        sparse.dok_array,
        lambda matrix: sparse.csc_array(matrix.astype(np.int8)),
    ],
)
def test_every_form_of_a_matrix_gives_the_same_objective(convert):
    expected = 0.5 * np.sum((Y - MATRIX @ [1, 2]) ** 2) + 2 * np.log(2 * np.pi)
    assert regression_object(X=convert(MATRIX)).fn([1, 2]) == pytest.approx(expected, rel=1e-14)


def test_repeated_sparse_entries_add_and_the_caller_keeps_them():
    matrix = sparse.csc_array(([1.0, 2.0], [0, 0], [0, 2]), shape=(1, 1))
    assert plain_copy(matrix).toarray() == 3
    assert matrix.data.tolist() == [1, 2]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_a_table_serves_as_data_and_unused_columns_do_no_harm(table):
    data = table({"y": Y, "X": np.ones(4), "site": list("abcd"), "beta": [None] * 4})
    obj = tmb.make_adfun(regression, data, {"beta": np.ones(4), "log_sd": 0})
    assert obj.fn(obj.par) == pytest.approx(regression(Y, np.ones(4), np.ones(4), 0))


def test_later_changes_by_the_caller_do_not_matter():
    y, beta = Y.copy(), np.zeros(1)
    obj = regression_object(y, beta=beta)
    y[:], beta[:], obj.par[:] = 0, 5, 5
    again = obj.with_data()
    assert again.par == 0
    assert again.gr([0]) == obj.gr([0]) == -12


def test_bad_data_that_the_model_uses_are_named():
    with pytest.raises(tmb.ModelError, match=r"(?s)group.*Categorical"):
        mixed_object("normal", Y, pd.Series(list("aabb")), effects=2)
    with pytest.raises(ValueError, match=r"(?s)starting values.*y\[2\].*small_models\.py"):
        regression_object([1, 2, None, 4])
