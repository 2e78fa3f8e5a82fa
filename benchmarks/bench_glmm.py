"""Times `glmm` beside glmmTMB, from a table to estimates with standard errors, on one thread each.

    python bench_glmm.py                       # both models at 50,000 rows; needs Rscript with glmmTMB
    python bench_glmm.py beta --rows 1000000 --groups 100000 --alone

Each fit has a process of its own. Both sides first fit a few rows, so compiling and loading do not count.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def covariates(rng, rows, groups, count):
    table = pd.DataFrame(rng.normal(size=(rows, count)), columns=[f"x{k + 1}" for k in range(count)])
    return table.assign(group=rng.permutation(rows) % groups)


def beta(rng, rows, groups):
    table = covariates(rng, rows, groups, 5)
    eta = 1 + table.iloc[:, :5] @ [0.2, 0.3, 0.05, -0.2, 0.15] + rng.normal(0, 0.4, groups)[table["group"]]
    table["y"] = rng.beta(30 * expit(eta), 30 * expit(-eta)).clip(1e-9, 1 - 1e-9)
    return table, "y ~ x1 + x2 + x3 + x4 + x5 + (1 | group)", "beta"


def crossed(rng, rows, groups):
    table = covariates(rng, rows, groups, 3).assign(item=rng.integers(300, size=rows))
    effects = rng.normal(0, 0.9, groups)[table["group"]] + rng.normal(0, 0.5, 300)[table["item"]]
    table["y"] = rng.binomial(1, expit(-0.3 + table.iloc[:, :3] @ [0.5, -0.4, 0.1] + effects))
    return table, "y ~ x1 + x2 + x3 + (1 | group) + (1 | item)", "binomial"


MODELS = {"beta": beta, "crossed": crossed}


def time_ours(path, formula, family):
    import tmbpy as tmb

    table = pd.read_csv(path)
    with warnings.catch_warnings(action="ignore"):
        tmb.glmm(formula, table.head(300), family)
    began, cpu_began = time.perf_counter(), time.process_time()
    fit = tmb.glmm(formula, table, family)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu_began}
    print(json.dumps(seconds | {"peak_mb": peak, "loglik": fit.loglik}))


def measured(*command):
    one_thread = dict.fromkeys(["TMBPY_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
    run = subprocess.run(command, env=os.environ | one_thread, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(run.stdout.splitlines()[-1])


def compare(name, rows, groups, is_alone):
    table, *model = MODELS[name](np.random.default_rng(1), rows, groups)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv", index=False)
        results = {"tmbpy": measured(sys.executable, __file__, "--time", path, *model)}
        if not is_alone:
            results["glmmTMB"] = measured("Rscript", Path(__file__).with_name("time_glmmtmb.R"), path, *model)
    shown = pd.DataFrame(results).T
    print(f"{name}: {rows:,} rows in {groups:,} groups", shown.round(3).to_string(), sep="\n")
    if not is_alone:
        ratios = shown.loc["glmmTMB"] / shown.loc["tmbpy"]
        print(
            f"{ratios['seconds']:.1f} times faster, and {ratios['cpu_seconds']:.1f} in CPU time\n", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", choices=MODELS)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--groups", type=int, default=2_500)
    parser.add_argument("--alone", action="store_true", help="leave out glmmTMB")
    parser.add_argument("--time", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        time_ours(*options.time)
    else:
        for name in [options.model] if options.model else MODELS:
            compare(name, options.rows, options.groups, options.alone)
