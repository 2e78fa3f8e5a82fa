"""Simulated data, and the models that regression/record.py fits to them in R."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import tmbpy as tmb

RECORDED = Path(__file__).parent / "regression" / "recorded.json"
TUTORIAL = Path(__file__).parents[1] / "examples" / "tutorial"


@cache
def _simulated():
    # NumPy promises that RandomState's draws never change.
    rng, n = np.random.RandomState(7), 360
    g, h, time = np.repeat(np.arange(30), 12), rng.randint(9, size=n), np.tile(np.arange(12), 30)
    x, z, a = rng.normal(size=n), rng.uniform(0.5, 3, n), rng.randint(3, size=n)
    series = rng.normal(size=(30, 12))
    for t in range(1, 12):
        series[:, t] = 0.7 * series[:, t - 1] + 0.71 * series[:, t]
    u = rng.multivariate_normal(np.zeros(3), np.eye(3), 30) @ [[0.5, 0.15, 0], [0, 0.3, 0.1], [0, 0, 0.3]]
    eta = 0.3 + 0.4 * x + 0.3 * (a == 1) + u[g, 0] + u[g, 1] * x
    mu, p, trials = np.exp(eta + 0.7), expit(eta), rng.randint(1, 15, n)
    is_kept = rng.uniform(size=n) > expit(-1 + 0.6 * x + np.linspace(-1.2, 1.2, 9)[h])
    nested = rng.normal(0, 0.6, (30, 3))[g, a] + rng.normal(0, 0.5, 9)[h]
    table = {
        "x": x,
        "z": z,
        "w": rng.randint(1, 4, n) * 0.75,
        "a": np.array(["low", "Mid", "high"])[a],
        "b": rng.choice(["b-1", "B2", "b10", "_b"], n),
        "c": rng.choice(["no", "yes"], n),
        "k": rng.choice([1, 2, 10], n),
        "flag": rng.uniform(size=n) < 0.4,
        "my var": rng.normal(size=n),
        "région": rng.choice(["Évora", "Faro", "Elvas"], n),
        "x.1": np.where(rng.uniform(size=n) < 0.05, np.nan, rng.normal(size=n)),
        "g": [f"g{k}" for k in g],
        "h": h,
        "time": time,
        "trials": trials,
        "y": 10 + 2 * (eta + nested + 2 * u[g, 2] * z) + rng.normal(size=n) * np.exp(0.2 * x),
        "serial": eta + series.ravel() + rng.normal(0, 0.5, n),
        "serial_count": rng.poisson(np.exp(1 + 0.3 * x + 0.7 * series.ravel())),
        "heavy": eta + rng.standard_t(4, n) * 0.5,
        "positive": rng.gamma(5, mu / 5),
        "share": rng.beta(12 * p, 12 * (1 - p)),
        "binary": rng.binomial(1, p),
        "successes": rng.binomial(trials, rng.beta(6 * p, 6 * (1 - p))),
        "count": rng.poisson(mu * z),
        "spread": rng.poisson(rng.gamma(2, mu / 2)),
        "amount": rng.gamma(rng.poisson(mu**0.5) * 2 + 1e-300, mu**0.5 / 2),
    }
    for name in ("positive", "share", "count", "spread", "successes"):
        table[f"zero_{name}"] = table[name] * is_kept
    place = rng.logistic(size=n) + eta
    table["cover"] = np.where(place < -1.5, 0, np.where(place > 2, 1, table["share"]))
    table["skewed"] = eta + np.abs(rng.normal(size=n)) + 0.3 * rng.normal(size=n)
    table["clutch"] = rng.binomial(9, p)
    table["clumped"] = rng.poisson(rng.gamma(4 * mu / (1.5 + 0.8 * mu), 1.5 + 0.8 * mu))
    return pd.DataFrame(table).round(6)


def simulated():
    return _simulated().copy()


def new_rows():
    """Known groups with other covariates, and then a new group."""
    rows = simulated().iloc[[0, 50, 123, 200]].assign(x=[-1.0, 0.2, 1.5, 0.7], z=[1.0, 2.0, 2.5, 0.8])
    rows.loc[200, "g"] = "new"
    return rows


def water():
    table = pd.read_csv(TUTORIAL / "water_quality.csv")
    return table.assign(
        quarter=pd.Categorical(table["quarter"]),
        location=pd.Categorical(table["location"], ["Upstream", "Reservoir", "Downstream"]),
    )


def _case(formula, family="gaussian", **options):
    return {"formula": formula, "family": family, **options}


_PLAIN, _TRIALS = "x + a + (1 | g)", "cbind(successes, trials - successes)"
_RESPONSES = {
    "gaussian": "y",
    "t": "heavy",
    "gamma": "positive",
    "lognormal": "positive",
    "tweedie": "amount",
    "beta": "share",
    "binomial": _TRIALS,
    "betabinomial": _TRIALS,
    "poisson": "count",
    "nbinom1": "spread",
    "nbinom2": "spread",
}
FITS = {
    **{family: _case(f"{y} ~ {_PLAIN}", family) for family, y in _RESPONSES.items()},
    **{
        f"{family} with disp": _case(f"{y} ~ {_PLAIN}", family, disp="~x + c")
        for family, y in _RESPONSES.items()
        if family not in ("binomial", "poisson")
    },
    **{
        f"{family} with zi": _case(f"zero_{y} ~ {_PLAIN}", family, zi="~x")
        for family, y in [
            *(("gamma", "positive"), ("lognormal", "positive"), ("beta", "share"), ("poisson", "count")),
            *(("nbinom2", "spread"), ("truncated_poisson", "count"), ("truncated_nbinom2", "spread")),
        ]
    },
    **{
        f"binary {link}": _case(f"binary ~ {_PLAIN}", "binomial", link=link)
        for link in ("logit", "probit", "cloglog")
    },
    "binomial with zi": _case("cbind(zero_successes, trials - zero_successes) ~ x", "binomial", zi="~1"),
    "beta probit": _case(f"share ~ {_PLAIN}", "beta", link="probit"),
    "gaussian log": _case(f"positive ~ {_PLAIN}", link="log"),
    "gamma inverse": _case("positive ~ c + z", "gamma", link="inverse"),
    "poisson sqrt": _case(f"count ~ {_PLAIN}", "poisson", link="sqrt"),
    "poisson identity": _case("count ~ z + a", "poisson", link="identity"),
    "proportions": _case(f"successes/trials ~ {_PLAIN}", "binomial", weights="trials"),
    "betabinomial proportions": _case(f"successes/trials ~ {_PLAIN}", "betabinomial", weights="trials"),
    "factor response": _case("factor(c) ~ x", "binomial"),
    "weights": _case(f"y ~ {_PLAIN}", frequency_weights="w"),
    "weights with cbind": _case(f"{_TRIALS} ~ {_PLAIN}", "binomial", weights="w"),
    "weights with zi": _case(f"zero_count ~ {_PLAIN}", "poisson", zi="~1", weights="w"),
    "offset": _case("count ~ x + offset(log(z)) + (x | g)", "poisson"),
    "no coefficients": _case("count ~ 0 + offset(log(z)) + (1 | g)", "poisson"),
    "three slopes": _case("y ~ x + z + (1 + x + z | g)"),
    "factor slopes": _case("y ~ x + (0 + a | g)"),
    "independent slopes": _case("y ~ x + (x || g)"),
    "independent factor slopes": _case("y ~ x + (a || g)"),
    "split slopes": _case("y ~ x + (1 | g) + (0 + x | g)"),
    "crossed": _case("y ~ x + (1 | h) + (1 | g) + (1 | g:a)"),
    "nested": _case("y ~ x + (1 | g/a)"),
    "nested twice": _case("y ~ x + (1 | h/g/a)"),
    "random zi": _case("zero_count ~ x + offset(log(z)) + (1 | g)", "poisson", zi="~x + (1 | h)"),
    "zi repeats": _case("zero_count ~ x + (1 | h)", "poisson", zi="~."),
    "random disp": _case("positive ~ x", disp="~1 + (1 | g)"),
    "missing": _case("log(positive) ~ scale(x) + x.1 + poly(z, 2) + (1 | g)"),
    "splines": _case("y ~ ns(x, 3) + bs(z, df = 4) + (1 | g)"),
    "reml": _case("y ~ x * a + (x | g)", reml=True),
    "reml poisson": _case(f"zero_count ~ {_PLAIN}", "poisson", zi="~x", reml=True),
    "ordbeta": _case(f"cover ~ {_PLAIN}", "ordbeta", disp="~x"),
    "ordbeta probit": _case(f"cover ~ {_PLAIN}", "ordbeta", link="probit"),
    "skewnormal": _case(f"skewed ~ {_PLAIN}", "skewnormal", start={"psi": [2]}),
    "genpois": _case(f"spread ~ {_PLAIN}", "genpois", disp="~x"),
    "compois": _case("clutch ~ x + (1 | g)", "compois"),
    "nbinom12": _case(f"clumped ~ {_PLAIN}", "nbinom12"),
    "bell": _case(f"spread ~ {_PLAIN}", "bell"),
    "truncated_nbinom1": _case(f"zero_spread ~ {_PLAIN}", "truncated_nbinom1", zi="~x"),
    "truncated_genpois": _case(f"zero_spread ~ {_PLAIN}", "truncated_genpois", zi="~1"),
    "truncated_compois": _case("clutch ~ x", "truncated_compois", zi="~1"),
    "fixed coefficient": _case(
        f"count ~ {_PLAIN}", "poisson", map={"beta": [0, None, 1, 2]}, start={"beta": [1, 0.4, 0, 0]}
    ),
    "fixed correlation": _case("y ~ x + (x | g)", map={"theta": [0, 1, None]}, start={"theta": [0, 0, 0.5]}),
    "shared deviations": _case("y ~ x + (1 | g) + (1 | h)", map={"theta": [0, 0]}, reml=True),
    "fixed dispersion": _case(f"spread ~ {_PLAIN}", "nbinom2", map={"beta_disp": [None]}),
    "ar1": _case("serial ~ x + ar1(factor(time) + 0 | g)"),
    "ar1 poisson": _case("serial_count ~ x + ar1(factor(time) + 0 | g)", "poisson"),
}

#: Right-hand sides whose columns must be those of R's model.matrix.
DESIGNS = [
    *("a * b", "b:a + a", "x:a", "a:x + x", "a/x", "a/b/c", "(a + c)/x", "b %in% a + a", "(a + c + x)^2"),
    *("(a + c + x)^3 - a:c", "0 + a * c", "x + a + c - 1", "-1 + x:a + c", "0 + a:c", "a:c", "c:x + a:x"),
    *("a:c + a:b", "x:z:a + c", "z:x + x * z", "(a + b) * (x + z)", "a + a - b", "0 + x + 1", "x - 0"),
    *("flag * x", "0 + flag", "factor(k)", "k:a", "as.factor(k):x", "`my var` * région", "x.1 + scale(x)"),
    *("I(x^2) + I(x**3)", "I(x*z/2+1e5) + I(-x^2) + I(2^-z)", "I((x - mean(x))/sd(x))", "I(x > 0 & z <= 2)"),
    *("I(k %% 3) + I(k %/% 2) + I(k %in% c(1, 10))", "I(a == 'low' | !flag)", "log(z + .001) + log(z, 2)"),
    *("sqrt(z):exp(x) + abs(x) + sin(2*pi*z)", "poly(x, 3) * c", "poly(x, 1)", "poly(x, 2, raw=TRUE)"),
    *("scale(x, scale=FALSE) + scale(z, 1, 2)", "ns(x, df=4)", "ns(z, knots=c(1, 2))", "ns(x, 1)"),
    *("bs(x, 5)", "bs(z, degree=2, knots=1.5)", "ordered(b)", "ordered(h)", "C(factor(b), contr.sum) * x"),
    *(
        "C(factor(b), helmert)",
        "C(factor(a), contr.SAS)",
        "relevel(factor(a), ref='Mid')",
        "cbind(x + 1, z^2)",
    ),
    *("factor(a, levels=c('Mid', 'low'))", "cut(x, c(-Inf, 0, 0.5, Inf))", "interaction(a, c)", "factor(w)"),
    *("ifelse(x > 0, x, 0) + pmin(z, 2)", "ifelse(flag, 'u', 'v')", "as.numeric(factor(b))", "is.na(x.1)"),
    *("factor(k, levels=1:2, labels=c('one', 'two'))", "cbind(x, z)", "as.character(k)"),
]


@cache
def recorded():
    return json.loads(RECORDED.read_text(encoding="utf-8"))


@cache
def fitted(name):
    return tmb.glmm(data=simulated(), **FITS[name], quadrature=1)
