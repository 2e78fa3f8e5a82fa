"""Designs that are held sparse, against the same held dense."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import tmbpy as tmb
from tmbpy.regression.formula import columns


@pytest.mark.filterwarnings("ignore:.*rank-deficient")
@pytest.mark.parametrize("formula", ["y ~ a * b + year + I(year**2) + (1 | g)", "y ~ 0 + a + a:x + (1 | g)"])
def test_a_sparse_design_gives_the_same_fit(formula, monkeypatch, tmp_path):
    rng, size = np.random.default_rng(0), 1500
    table = pd.DataFrame({"a": rng.integers(40, size=size), "b": rng.integers(2, size=size)}).astype(str)
    table = table.assign(
        g=rng.integers(30, size=size), x=rng.normal(size=size), year=rng.uniform(2000, 2020, size)
    )
    table["y"] = rng.poisson(np.exp(2 + 0.2 * table["x"] + np.sin(table["g"]) / 2))
    table = table[(table["a"] != "7") | (table["b"] != "1")].assign(a="a" + table["a"], b="b" + table["b"])
    dense = tmb.glmm(formula, table, "poisson")
    monkeypatch.setattr(columns, "WIDE", 10)
    tmb.save(tmp_path / "wide.tmbfit", tmb.glmm(formula, table, "poisson"))
    wide = tmb.load(tmp_path / "wide.tmbfit")
    assert sparse.issparse(wide.design.rows.held("cond"))
    assert wide.converged
    assert list(wide.coef.index) == list(dense.coef.index)
    assert_allclose(wide.loglik, dense.loglik, atol=1e-7)
    assert_allclose(wide.coef["std_error"], dense.coef["std_error"], rtol=1e-3)
    assert_allclose(wide.coef["z"], dense.coef["z"], atol=1e-3, rtol=1e-3)
    assert_allclose(wide.predict(table[:9], se=True), dense.predict(table[:9], se=True), rtol=1e-4)
