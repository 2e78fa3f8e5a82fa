"""Fits that tmbpy 0.1.0 pickled open whole, and give the answers that they gave then."""

import gzip
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from stored_fits import answers

STORED = pickle.loads(gzip.decompress(Path(__file__).with_name("stored.pickle.gz").read_bytes()))


@pytest.mark.parametrize("name", STORED)
def test_a_stored_fit_opens_whole(name):
    pickled, summary, expected = STORED[name]
    fit = pickle.loads(pickled)
    assert fit.converged and fit.summary() == summary
    for what, values in answers(fit).items():
        assert_allclose(values, expected[what], rtol=1e-4, atol=1e-6, err_msg=what)
