#!/usr/bin/env python3
"""Simulates the water-quality data from the fitted beta mixed model, and refits them here and in TMB.

Prints how often the 95% Wald intervals cover the truth. Needs Rscript with TMB on PATH. Exits 1 if the two
disagree on more than 1% of the intervals.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

import tmbpy as tmb

HERE = Path(__file__).resolve().parent
TUTORIAL = HERE.parent / "examples" / "tutorial"


def water_quality():
    water = pd.read_csv(TUTORIAL / "water_quality.csv").dropna()
    X = pd.get_dummies(water[["quarter", "location"]], columns=["quarter", "location"], drop_first=True)
    X = np.c_[np.ones(len(X)), X].astype(float)
    Z = pd.get_dummies(water["id"]).to_numpy(float)
    start = {"beta": np.zeros(X.shape[1]), "u": np.zeros(Z.shape[1]), "logsigma": 1.0, "logphi": 1.0}
    return {"Y": water["y"].to_numpy(), "X": X, "Z": Z}, start


def refit_here(obj, responses):
    rows = []
    for Y in responses:
        replicate = obj.with_data(Y=Y)
        objective = tmb.fit(replicate).objective
        table = tmb.sdreport(replicate).summary("fixed")
        rows.append([objective, *table["estimate"], *table["std_error"]])
    return np.array(rows)


def refit_in_tmb(data, responses):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(HERE / "models" / "beta_mixed.cpp", folder)
        for file, values in {"X": data["X"], "Z": data["Z"], "Y": responses}.items():
            np.savetxt(folder / file, values)
        subprocess.run(
            ["Rscript", HERE / "interval_coverage.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        return np.genfromtxt(folder / "results", ndmin=2), float((folder / "seconds").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    count = parser.parse_args().replicates

    data, start = water_quality()
    obj = tmb.make_adfun(TUTORIAL / "beta_mixed.py", data, start, random="u", threads=1)
    truth = tmb.fit(obj).par
    responses = np.array([obj.simulate(seed=seed)["Y"] for seed in range(count)])
    began = process_time()
    ours = refit_here(obj, responses)
    our_seconds = process_time() - began
    theirs, their_seconds = refit_in_tmb(data, responses)

    estimates, errors = np.split(np.array([ours, theirs])[:, :, 1:], 2, axis=2)
    covers = np.abs(estimates - truth) < 1.959964 * errors
    table = {
        "truth": truth,
        "tmbpy": covers[0].mean(axis=0),
        "TMB": covers[1].mean(axis=0),
        "disagree": (covers[0] != covers[1]).sum(axis=0),
        "median gap / error": np.nanmedian(np.abs(estimates[0] - estimates[1]) / errors[1], axis=0),
    }
    print(pd.DataFrame(table, index=obj.names).to_string(float_format="{:.3g}".format))
    gaps = ours[:, 0] - theirs[:, 0]
    print(f"Our objective less TMB's: from {np.nanmin(gaps):.1e} to {np.nanmax(gaps):.1e}")
    print(f"Fits without all errors: tmbpy and TMB {np.isnan(errors).any(axis=2).sum(axis=1)}")
    print(f"CPU seconds for {count} data sets: tmbpy {our_seconds:.1f}, TMB {their_seconds:.1f}")
    return int((covers[0] != covers[1]).mean() > 0.01)


if __name__ == "__main__":
    sys.exit(main())
