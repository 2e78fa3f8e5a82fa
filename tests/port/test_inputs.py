"""R's loose inputs, read as TMB's macros read them."""

import numpy as np
import pytest
from scipy import sparse

import tmbpy as tmb


def test_each_reader_gives_its_kind():
    assert tmb.as_scalar([[2]]) == 2.0
    assert type(tmb.as_integer(np.array([3.0]))) is int
    np.testing.assert_array_equal(tmb.as_vector([[1, 2], [3, 4]]), [1.0, 3, 2, 4], strict=True)
    np.testing.assert_array_equal(tmb.as_vector([1.0, np.nan], int), [1, -(2**31)], strict=True)
    np.testing.assert_array_equal(tmb.as_matrix(sparse.eye_array(2)), np.eye(2), strict=True)
    assert tmb.as_array(5).shape == tmb.as_vector(5).shape == (1,)


@pytest.mark.parametrize(
    ("given", "read"),
    [((), (1, 1)), ((0,), (0, 1)), ((3,), (3, 1)), ((1, 3, 1), (1, 3)), ((2, 1, 3), (2, 3))],
)
def test_the_shape_of_a_matrix(given, read):
    assert tmb.as_matrix(np.zeros(given)).shape == read


@pytest.mark.parametrize(
    ("reader", "given"),
    [
        (tmb.as_scalar, []),
        (tmb.as_integer, 1.5),
        (tmb.as_integer, np.inf),
        (tmb.as_matrix, np.zeros((2, 2, 2))),
    ],
)
def test_what_does_not_fit_is_an_error(reader, given):
    with pytest.raises(ValueError, match="expected"):
        reader(given)
