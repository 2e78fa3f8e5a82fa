"""Times `glmm` beside R, from a table to estimates with standard errors, in CPU seconds on one thread each.

    python bench_glmm.py                      # every case at 1,000 and 100,000 rows; needs R and its packages
    python bench_glmm.py beta --rows 1000000 --alone

Each fit has a process of its own. Compiling and loading do not count, and a short fit takes the best of
three more runs, here and in R.
"""

import argparse
import math
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from formula_workloads import CASES
from measuring import IN_R, JobError, measure, print_figures

import tmbpy as tmb

#: In seconds: a fit that is timed again, and more than R takes to start and read its table.
SHORT, LOADING = 2, 5


def time_ours(name, rows, nodes):
    def fitted(case):
        matrices = None if case.matrix is None else {"K": case.matrix}
        began = time.process_time()
        fit = tmb.glmm(
            case.formula, case.table, case.family, matrices=matrices, quadrature=int(nodes) or "auto"
        )
        return fit, time.process_time() - began

    warnings.simplefilter("ignore")
    fitted(CASES[name](np.random.default_rng(1), 1000))
    fit, seconds = fitted(case := CASES[name](np.random.default_rng(1), int(rows)))
    if seconds < SHORT:
        seconds = min(fitted(case)[1] for _ in range(3))
    print_figures(seconds=seconds, loglik=fit.loglik, nodes=fit.quadrature, converged=fit.converged)


def time_theirs(case, most_seconds):
    with tempfile.TemporaryDirectory() as folder:
        case.table.to_csv(Path(folder) / "table.csv", index=False)
        if case.matrix is not None:
            case.matrix.to_csv(Path(folder) / "matrix.csv")
        model = [case.peer, folder, case.in_r or case.formula, case.family]
        limited = ["prlimit", "--core=0", f"--cpu={math.ceil(most_seconds + LOADING)}:", *IN_R]
        try:
            return measure([*limited, "formula", *model, str(SHORT)])
        except JobError as error:
            if str(error) != f"exit status {-signal.SIGXCPU}":
                raise
    return {"seconds": most_seconds}


def compare(name, rows, is_alone, most, nodes):
    ours = measure([sys.executable, __file__, "--time", name, str(rows), str(nodes)])
    text = f"{name:18}{rows:>10,}{ours['seconds']:9.3f} s{ours['peak_mb']:6.0f} MB{ours['nodes']:4} nodes"
    text += "" if ours["converged"] else "  not converged"
    if is_alone:
        return text
    case = CASES[name](np.random.default_rng(1), rows)
    try:
        theirs = time_theirs(case, max(most * ours["seconds"], 2 * SHORT))
    except JobError as error:
        return f"{text}  {case.peer} failed: {str(error)[:200]}"
    ratio = f"{'' if 'loglik' in theirs else 'over '}{theirs['seconds'] / ours['seconds']:.1f} times faster"
    gap = f"; our log-likelihood {ours['loglik'] - theirs['loglik']:+.3f}" if "loglik" in theirs else ""
    return f"{text}  {case.peer} {theirs['seconds']:.2f} s: {ratio}{gap}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--alone", action="store_true", help="leave out R")
    parser.add_argument("--most", type=float, default=20, help="stop R at this multiple of our time")
    parser.add_argument("--quadrature", type=int, default=0, help="nodes, in place of the default")
    parser.add_argument("--time", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        time_ours(*options.time)
    else:
        for rows in options.rows:
            for name in options.cases or CASES:
                print(compare(name, rows, options.alone, options.most, options.quadrature), flush=True)
