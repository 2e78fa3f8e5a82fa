"""Holds `glmm` against recorded fits: python check_formulas.py FOLDER

The folder has the tables, and an expected.json that lists glmmTMB's results on them.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import tmbpy as tmb

#: Estimates are measured in standard errors; standard errors and deviations relative to themselves.
TOLERANCES = {"loglik": 1e-3, "estimate": 0.01, "std_error": 0.01, "random_sd": 0.01}


def differences(fit, expected):
    def largest(ours, name, unit):
        return np.abs((np.asarray(ours) - expected[name]) / unit).max(initial=0)

    return {
        "loglik": largest(fit.loglik, "loglik", 1),
        "estimate": largest(fit.coef["estimate"], "estimate", expected["std_error"]),
        "std_error": largest(fit.coef["std_error"], "std_error", expected["std_error"]),
        "random_sd": largest(fit.random_sd, "random_sd", expected["random_sd"]),
    }


def agrees(folder, expected):
    options = {name: expected[name] for name in ("family", "zi", "disp", "reml")}
    fit = tmb.glmm(expected["formula"], pd.read_csv(folder / expected["data"]), **options, quadrature=1)
    if list(fit.coef.index) != expected["terms"] or len(fit.random_sd) != len(expected["random_sd"]):
        print(f"FAIL {expected['formula']}: the terms are {[*fit.coef.index, *fit.random_sd.index]}")
        return False
    found = differences(fit, expected)
    is_close = fit.converged and all(found[name] <= limit for name, limit in TOLERANCES.items())
    figures = ", ".join(f"{name} {value:.0e}" for name, value in found.items())
    print(f"{'ok  ' if is_close else 'FAIL'} {expected['formula']} ({expected['family']}): {figures}")
    return is_close


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    verdicts = [agrees(folder, expected) for expected in json.loads((folder / "expected.json").read_text())]
    sys.exit(not all(verdicts))
