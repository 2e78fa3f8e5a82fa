"""Fits that tmbpy 0.1.0 pickled open whole, and give the answers that they gave then."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from stored_fits import answers, table

STORED = pickle.loads(gzip.decompress(Path(__file__).with_name("stored.pickle.gz").read_bytes()))


@pytest.mark.parametrize("name", STORED)
def test_a_stored_fit_opens_whole(name):
    pickled, summary, expected = STORED[name]
    fit = pickle.loads(pickled)
    assert fit.converged and fit.summary() == summary
    found = answers(fit)
    if name == "series":
        # 0.1.0 took the residuals of disp="~0" for random effects, and so gave the response as its own fit.
        data = table()
        assert_allclose(fit.predict(random=True), expected["predict"], rtol=1e-6)
        line = np.polyval(fit.coef["estimate"].to_numpy()[::-1], data["x"].dropna())
        assert_allclose([found["predict"], data["y"][fit.rows] - found["residuals"]], [line, line], rtol=1e-6)
        found = {
            what: found[what] for what in found if not what.startswith(("predict", "res", "pear", "ranef"))
        }
        assert_allclose(fit.ranef()["estimate"], np.array(expected["ranef"])[:, 0], rtol=1e-6)
    for what, values in found.items():
        assert_allclose(values, expected[what], rtol=1e-4, atol=1e-6, err_msg=what)
