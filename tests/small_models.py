"""Small models with known answers, for the tests of objectives and of inference."""

import numpy as np

import tmbpy as tmb

Y = np.array([1.0, 2.0, 3.0, 6.0])
ONES = np.ones((4, 1))


@tmb.model
def regression(y, X, beta, log_sd):
    mean = X @ beta
    tmb.report(residual=y - mean)
    tmb.adreport(mean=mean)
    return -tmb.dnorm(y, mean, np.exp(log_sd), log=True).sum()


@tmb.model
def mixed(family, y, X, group, beta, u, log_sigma, log_sd):
    """Random intercepts, in which the data need not take part."""
    sigma = np.exp(log_sigma)
    if family == "scaled normal":
        nll, eta = -tmb.dnorm(u, 0, 1, log=True).sum(), X @ beta + sigma * u[group]
    elif family == "unlinked poisson":
        nll, eta = -tmb.dnorm(u, 0, sigma, log=True).sum(), X @ beta
    else:
        nll, eta = -tmb.dnorm(u, 0, sigma, log=True).sum(), X @ beta + u[group]
    tmb.adreport(sigma=sigma, ratio=np.exp(u))
    if family == "normal" or family == "scaled normal":
        return nll - tmb.dnorm(y, eta, np.exp(log_sd), log=True).sum()
    if family == "binary":
        return nll - tmb.dbinom_robust(y, 1, eta, log=True).sum()
    return nll - tmb.dpois(y, np.exp(eta), log=True).sum()


@tmb.model
def shape(name, units, x):
    """Surfaces that are hard for an optimiser."""
    a, b = x[0] / units[0], x[1] / units[1]
    if name == "banana":
        return 100 * (b - a * a) ** 2 + (1 - a) ** 2
    if name == "barrier":  # undefined unless both are positive
        return 1000 * a - np.log(a) + b - 3 * np.log(b)
    if name == "saddle":
        return (a * a - 1) ** 2 + b * b
    if name == "two wells":
        return (a * a - 4) ** 2 + a + b * b
    if name == "product":
        return (a * b - 3) ** 2
    if name == "slope":
        return a + b * b
    if name == "cliff":  # falls until it is undefined
        return np.sqrt(a) + b * b
    if name == "edge":  # falls towards a = 0, where it is undefined
        return (a * a + a**3) / a + (b - 1 - a) ** 2
    return a**4 + b * b


def regression_object(y=Y, X=ONES, beta=None, **options):
    """With a known deviation of 1, unless `map` says otherwise."""
    beta = np.zeros(np.shape(X)[1]) if beta is None else beta
    options.setdefault("map", {"log_sd": None})
    return tmb.make_adfun(regression, {"y": y, "X": X}, {"beta": beta, "log_sd": 0.0}, **options)


def mixed_object(family, y, group, X=None, held=(), effects=None, **options):
    X = np.ones((len(y), 1)) if X is None else X
    data = {"family": family, "y": y, "X": X, "group": group}
    u = np.zeros(max(group) + 1 if effects is None else effects)
    parameters = {"beta": np.zeros(X.shape[1]), "u": u, "log_sigma": 0.0, "log_sd": 0.0}
    held = [*held, *([] if "normal" in family else ["log_sd"])]
    return tmb.make_adfun(mixed, data, parameters, **{"random": "u", "map": dict.fromkeys(held)} | options)


def shape_object(name, start, units=(1.0, 1.0)):
    return tmb.make_adfun(shape, {"name": name, "units": units}, {"x": np.multiply(start, units)})


def grouped_data(family, groups=12, each=5, seed=1):
    """(y, group, X), with an intercept and one covariate."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), each)
    X = np.column_stack([np.ones(group.size), rng.normal(size=group.size)])
    eta = X @ [1.0, 0.5] + rng.normal(0, 0.8, groups)[group]
    return rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta, 0.5), group, X
