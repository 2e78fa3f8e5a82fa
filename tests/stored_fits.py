"""The fits that regression/test_stored.py opens, which stand for what users have kept.

Run with tmbpy 0.1.0, this pickles them afresh with their answers.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import tmbpy as tmb


def table():
    rng, (g, time) = np.random.RandomState(3), np.divmod(np.arange(60), 4)
    x, effects = rng.normal(size=60), rng.normal(size=15)[g]
    columns = {"x": x, "arm": rng.choice(["a", "b"], 60), "g": g, "time": time, "w": rng.randint(1, 4, 60)}
    columns["y"] = 1 + x + effects + rng.normal(size=(15, 4)).cumsum(axis=1).ravel()
    columns["count"] = rng.poisson(np.exp(1.5 + 0.3 * x + 0.6 * effects) * rng.gamma(4, 1 / 4, 60))
    columns["count"] *= rng.uniform(size=60) > 0.25
    return pd.DataFrame(columns).assign(x=lambda data: data["x"].drop(7))


def answers(fit):
    found = {
        "figures": [fit.loglik, fit.aic, fit.bic, fit.df, fit.nobs],
        "coef": fit.coef,
        "variance_components": fit.variance_components,
        "ranef": fit.ranef(se=True)[["estimate", "std_error"]],
        "predict": fit.predict(),
        "predict with errors": fit.predict(se=True),
        "predict new": fit.predict(table().head(9).assign(g=[0] * 8 + [99]), se=True),
        "residuals": fit.residuals(),
        "pearson": fit.residuals("pearson"),
        "wald": fit.confint(),
        "profile": fit.confint(f"sd({fit.random_sd.index[0]})", method="profile"),
        "simulate": fit.simulate(2, seed=1),
        "obj": fit.obj.fn(),
    }
    return {name: np.asarray(values, dtype=float).tolist() for name, values in found.items()}


def pickled(fit):
    """Without the paths of this machine's cache, which a reader does not use."""
    problem = fit._working.problem
    (code,) = problem.source.files.values()
    vars(problem.source)["files"] = {"model.cpp": code}
    vars(problem.program)["library"] = Path(problem.program.library.name)
    return pickle.dumps(fit)


if __name__ == "__main__":
    data = table()
    fits = {
        "weights": tmb.glmm("y ~ scale(x) + arm + (1 | g)", data, weights="w"),
        "series": tmb.glmm("y ~ x + ar1(time + 0 | g)", data, disp="~0", reml=True),
        "counts": tmb.glmm("count ~ poly(time, 2) + x + (1 | g)", data, "nbinom2", zi="~1"),
    }
    stored = {name: (pickled(fit), str(fit.summary()), answers(fit)) for name, fit in fits.items()}
    Path(__file__).with_name("regression").joinpath("stored.pickle.gz").write_bytes(
        gzip.compress(pickle.dumps(stored), mtime=0)
    )
