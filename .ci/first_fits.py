"""A new user's first fits, from an empty cache: the tutorial's beta mixed model in each of its three forms.

The arguments choose among `glmm`, `python` and `template`. By default all are fitted.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.sparse import csc_array

import tmbpy as tmb

ROOT = Path(__file__).parents[1]
MODELS = {"python": "examples/tutorial/beta_mixed.py", "template": "benchmarks/models/beta_mixed.cpp"}
# TMB 1.9.23's log-likelihood, and its estimates and standard errors of the coefficients.
LOGLIK = 231.0468859281452
ESTIMATES = [1.13561021, 0.21885322, 0.30925700, 0.05209579, 0.23700831, 0.16362667]
ERRORS = [0.08832735, 0.09009657, 0.09077108, 0.08765516, 0.07816592, 0.07776386]

water = pd.read_csv(ROOT / "examples/tutorial/water_quality.csv").dropna()
water["location"] = pd.Categorical(water["location"], ["Upstream", "Reservoir", "Downstream"])


def fit(form):
    if form == "glmm":
        result = tmb.glmm("y ~ C(quarter) + location + (1 | id)", water, "beta")
        return result.loglik, result.coef
    X = pd.get_dummies(water[["quarter", "location"]], columns=["quarter", "location"], drop_first=True)
    X.insert(0, "intercept", 1)
    matrix = csc_array if form == "template" else np.asarray
    data = {"Y": water["y"], "X": matrix(X.to_numpy(float)), "Z": matrix(pd.get_dummies(water["id"]) * 1.0)}
    start = {"beta": np.zeros(6), "u": np.zeros(16), "logsigma": 1.0, "logphi": 1.0}
    obj = tmb.make_adfun(ROOT / MODELS[form], data, start, random="u")
    return -tmb.fit(obj).objective, tmb.sdreport(obj).summary("fixed")


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["TMBPY_CACHE_DIR"]:
    for form in sys.argv[1:] or ["glmm", *MODELS]:
        started = time.perf_counter()
        loglik, table = fit(form)
        assert_allclose(loglik, LOGLIK, rtol=1e-9)
        assert_allclose(table.iloc[:6, :2].T, [ESTIMATES, ERRORS], atol=1e-5)
        print(f"{form}: log-likelihood {loglik:.8f}, as TMB's, in {time.perf_counter() - started:.1f} s")
