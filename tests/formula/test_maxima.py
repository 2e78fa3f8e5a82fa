"""Of a variance's two maxima, a fit reaches the higher."""

import runpy
from itertools import islice
from pathlib import Path

import pytest
from formula_cases import fitted

import tmbpy as tmb
from tmbpy.formula.rivals import rivals

SIMULATED = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "two_maxima.py"))


def test_a_random_intercept_against_its_profile():
    for data, reml, maxima in islice(SIMULATED["cases"](seed=2), 20):
        fit = tmb.glmm("y ~ x + (1 | group)", data, reml=reml)
        assert fit.converged and fit.loglik == pytest.approx(max(height for _, height in maxima), abs=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "poisson", "beta", "binary logit", "crossed", "three slopes"])
def test_ordinary_data_need_no_second_descent(name):
    fit = fitted(name)
    assert not list(rivals(fit._coordinates, fit._estimates))
