"""Times `glmm` beside glmmTMB, from a table to estimates with standard errors, on one thread each.

    python bench_glmm.py                       # both models at 50,000 rows; needs Rscript with glmmTMB
    python bench_glmm.py beta --rows 1000000 --groups 100000 --alone

Each fit has a process of its own. Both sides first fit a few rows, so compiling and loading do not count.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import workloads
from measuring import IN_R, measure, print_figures


def covariates(X):
    return pd.DataFrame(X).add_prefix("x").drop(columns="x0")


def beta(rng, rows, groups):
    y, X, group = workloads.grouped_proportions(rng, rows, groups)
    return covariates(X).assign(y=y, group=group), "y ~ x1 + x2 + x3 + x4 + x5 + (1 | group)", "beta"


def crossed(rng, rows, groups):
    y, X, group, item = workloads.crossed_answers(rng, rows, groups, 300)
    table = covariates(X).assign(y=y, group=group, item=item)
    return table, "y ~ x1 + x2 + x3 + (1 | group) + (1 | item)", "binomial"


MODELS = {"beta": beta, "crossed": crossed}


def time_ours(path, formula, family):
    import tmbpy as tmb

    table = pd.read_csv(path)
    with warnings.catch_warnings(action="ignore"):
        tmb.glmm(formula, table.head(300), family)
    began, cpu_began = time.perf_counter(), time.process_time()
    fit = tmb.glmm(formula, table, family)
    seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
    print_figures(seconds=seconds, cpu_seconds=cpu_seconds, loglik=fit.loglik)


def compare(name, rows, groups, is_alone):
    table, *model = MODELS[name](np.random.default_rng(1), rows, groups)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv", index=False)
        results = {"tmbpy": measure([sys.executable, __file__, "--time", path, *model])}
        if not is_alone:
            results["glmmTMB"] = measure([*IN_R, "glmmTMB", path, *model])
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
