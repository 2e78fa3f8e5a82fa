"""The fits that the tests of storage open, which stand for what users have kept.

To pickle them afresh with their answers, run this in its folder under tmbpy 0.1.0:

    TMBPY_CACHE_DIR=built python -c "import runpy; runpy.run_path('stored_fits.py', run_name='__main__')"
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
    columns["padded"] = np.where(columns["arm"] == "a", "a ", " b")
    columns["late"] = (time > 0) & (g % 2 == 0)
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


def weibull(y, mu, shape):
    return tmb.dweibull(y, shape, mu / np.exp(tmb.lgamma(1 + 1 / shape)), log=True)


def weibull_variance(mu, shape):
    return mu**2 * np.expm1(tmb.lgamma(1 + 2 / shape) - 2 * tmb.lgamma(1 + 1 / shape))


def weibull_draw(rng, mu, shape):
    return rng.weibull(shape, mu.shape) * mu / np.exp(tmb.lgamma(1 + 1 / shape))


WEIBULL = tmb.Family(weibull, "log", "positive", variance=weibull_variance, draw=weibull_draw)


def pickled(fit, protocol):
    """Without the one path of this machine that it holds even when the cache's is relative."""
    source = fit._working.problem.source
    (code,) = source.files.values()
    vars(source)["files"] = {"model.cpp": code}
    return pickle.dumps(fit, protocol)


if __name__ == "__main__":
    data = table()
    fits = {
        "weights": tmb.glmm("y ~ scale(x) + arm + (1 | g)", data, weights="w"),
        "series": tmb.glmm("y ~ x + ar1(time + 0 | g)", data, disp="~0", reml=True),
        "counts": tmb.glmm("count ~ poly(time, 2) + x + (1 | g)", data, "nbinom2", zi="~1"),
        "slopes": tmb.glmm("y ~ padded + factor(time) * late + (time | g)", data),
        "own family": tmb.glmm("exp(y / 4) ~ x + (1 | g)", data, WEIBULL),
    }
    stored = {
        name: (pickled(fit, protocol), str(fit.summary()), answers(fit))
        for (name, fit), protocol in zip(fits.items(), (4, 3, 5, 2, 4), strict=True)
    }
    Path("storage/stored.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))
