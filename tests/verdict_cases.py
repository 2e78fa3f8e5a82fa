"""Seeded problems whose verdicts are known, in many spellings."""

import numpy as np

import tmbpy as tmb


@tmb.model
def deviation(scale, s):
    if scale == "log":
        return np.exp(s)
    if scale == "log variance":
        return np.exp(s / 2)
    if scale == "log precision":
        return np.exp(-s / 2)
    if scale == "variance":
        return np.sqrt(s)
    if scale == "precision":
        return 1 / np.sqrt(s)
    if scale == "softplus":
        return np.log1p(np.exp(s))
    return s


SCALES = ["log", "log variance", "log precision", "variance", "precision", "softplus", "raw"]


def unit(scale):
    """Where the deviation is about 1."""
    return 0.0 if "log" in scale else 1.0


@tmb.model
def state_space(scale, centred, y, x, phi, drift, process, noise):
    step = deviation(scale, process)
    if centred:
        nll, state = -tmb.dnorm(x[1:], drift + phi * x[:-1], step, log=True).sum(), x
    else:
        nll, state = -tmb.dnorm(x[1:], 0, 1, log=True).sum(), np.zeros(len(y))
        state[0] = x[0]
        for t in range(1, len(y)):
            state[t] = drift + phi * state[t - 1] + step * x[t]
    return nll - tmb.dnorm(y, state, deviation(scale, noise), log=True).sum()


def series(seed, phi, process, noise, size=30):
    rng, x = np.random.default_rng(seed), [2.0]
    for _ in range(size - 1):
        x.append(0.2 + phi * x[-1] + process * rng.normal())
    return np.array(x) + noise * rng.normal(size=size)


def state_space_object(y, scale="log", centred=True, phi=0.9):
    start = {"x": np.zeros(len(y)), "phi": phi, "drift": 0.0, "process": unit(scale), "noise": unit(scale)}
    return tmb.make_adfun(state_space, {"scale": scale, "centred": centred, "y": y}, start, "x")


def state_space_objective(y, phi, drift, process, noise):
    """With dense matrices. The first state has a flat prior, so the others are taken given y[0]."""
    size = len(y) - 1
    difference = np.eye(size, size + 1, 1) - phi * np.eye(size, size + 1)
    covariance = process**2 * np.eye(size) + noise**2 * difference @ difference.T
    residual = difference @ y - drift
    return (
        np.linalg.slogdet(2 * np.pi * covariance)[1] + residual @ np.linalg.solve(covariance, residual)
    ) / 2


@tmb.model
def location(loss, y, X, beta):
    size = np.abs(y - X @ beta)
    if loss == "huber":
        return np.where(size < 1, size**2 / 2, size - 0.5).sum()
    if loss == "dead zone":
        return (np.maximum(size - 1, 0) ** 2).sum()
    if loss == "tube":
        return np.maximum(size - 1, 0).sum()
    if loss == "hinge":
        return np.maximum(1 - y * (X @ beta), 0).sum()
    if loss == "squared hinge":
        return (np.maximum(1 - y * (X @ beta), 0) ** 2).sum()
    if loss == "quartic":
        return (size**4).sum()
    return size.sum()


def location_object(loss, y, X=None, start=0.0):
    X = np.ones((len(y), 1)) if X is None else np.array(X, float)
    return tmb.make_adfun(location, {"loss": loss, "y": y, "X": X}, {"beta": start + np.zeros(X.shape[1])})


@tmb.model
def grouped(link, scale, centred, y, X, group, beta, u, s, log_sd):
    sd = deviation(scale, s)
    nll = -tmb.dnorm(u, 0, sd if centred else 1, log=True).sum()
    eta = X @ beta + (1 if centred else sd) * u[group]
    if link == "identity":
        return nll - tmb.dnorm(y, eta, np.exp(log_sd), log=True).sum()
    if link == "log":
        return nll - tmb.dpois(y, np.exp(eta), log=True).sum()
    if link == "robust logit":
        return nll - tmb.dbinom_robust(y, 1, eta, log=True).sum()
    if link == "robust cloglog":
        return nll - np.where(y > 0, tmb.logspace_sub(0, -np.exp(eta)), -np.exp(eta)).sum()
    if link == "probit":
        p = tmb.pnorm(eta)
    elif link == "cloglog":
        p = 1 - np.exp(-np.exp(eta))
    elif link == "loglog":
        p = np.exp(-np.exp(-eta))
    elif link == "cauchit":
        p = 0.5 + np.arctan(eta) / np.pi
    else:
        p = 1 / (1 + np.exp(-eta))
    if link == "logit by hand":  # NaN once p rounds to 1
        return nll - (y * np.log(p) + (1 - y) * np.log(1 - p) + np.log(1 - p) - np.log1p(-p)).sum()
    return nll - tmb.dbinom(y, 1, p, log=True).sum()


LINKS = ["logit", "logit by hand", "robust logit", "probit", "cloglog", "robust cloglog", "loglog", "cauchit"]


def grouped_object(link, y, X, group, random=("u",), scale="log", centred=True):
    data = {"link": link, "scale": scale, "centred": centred, "y": y, "X": X, "group": group}
    start = {"beta": np.zeros(X.shape[1]), "u": np.zeros(group.max() + 1), "s": unit(scale), "log_sd": 0.0}
    held = [*([] if link == "identity" else ["log_sd"]), *([] if "u" in random else ["u", "s"])]
    return tmb.make_adfun(grouped, data, start, random, dict.fromkeys(held))


def binary(seed, separation):
    """(y, X, group). The last column marks the rows that are alike ("level"), or the rest ("reference")."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(15), 12)
    X = np.column_stack([np.ones(180), rng.normal(size=180), np.arange(180) % 3 == 0])
    y = rng.logistic(size=180) < 0.7 * X[:, 1] + 1.2 * rng.normal(size=15)[group]
    if separation == "complete":
        return X[:, 1] > 0, X[:, :2], group
    if separation == "reference":
        X[:, 2] = 1 - X[:, 2]
        y[X[:, 2] == 0] = seed % 2
    if separation == "level":
        y[X[:, 2] == 1] = seed % 2
    return y, X, group


def confounded(seed, groups=4, each=6):
    """(y, X, group), where the columns of X span the groups."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(groups), each)
    X = np.column_stack([np.ones(group.size), np.eye(groups)[group][:, 1:], rng.normal(size=group.size)])
    return rng.normal(size=groups)[group] + rng.normal(size=group.size), X, group


@tmb.model
def dispersed(form, y, group, mean, log_scale, alpha, u):
    """Each group has its own alpha, and at 0 the distribution is the normal or the Poisson."""
    nll, centre, a = 50 * (u**2).sum(), mean + u[np.arange(len(y)) % len(u)], alpha[group]
    if form == "t":
        return nll - (tmb.dt((y - centre) / np.exp(log_scale), 1 / a, log=True) - log_scale).sum()
    if form == "robust":
        return nll - tmb.dnbinom_robust(y, centre, np.log(a) + 2 * centre, log=True).sum()
    if form == "upper":
        return nll - tmb.dnbinom_robust(y, centre, np.log(-a) + 2 * centre, log=True).sum()
    if form == "root":
        return nll - tmb.dnbinom_robust(y, centre, np.log(a**2) + 2 * centre, log=True).sum()
    rate = np.exp(centre)
    if form == "variance":
        return nll - tmb.dnbinom2(y, rate, rate + a * rate**2, log=True).sum()
    gammas = tmb.lgamma(y + 1 / a) - tmb.lgamma(1 / a) - tmb.lgamma(y + 1)
    return nll - (gammas + y * np.log(a * rate) - (y + 1 / a) * np.log1p(a * rate)).sum()


FORMS = ["t", "robust", "upper", "root", "variance", "by hand"]


def dispersed_data(form, seed, inside):
    """(y, group), with a group for each of `inside`, which says whether its alpha is above 0."""
    rng = np.random.default_rng(seed)
    if form == "t":
        parts = [
            3 + 0.2 * (rng.standard_t(4, 150) if each else rng.uniform(-1.5, 1.5, 150)) for each in inside
        ]
    else:
        parts = [
            rng.negative_binomial(10, 10 / 18, 150) if each else rng.binomial(20, 0.4, 150) for each in inside
        ]
    return np.concatenate(parts), np.repeat(np.arange(len(inside)), 150)


def dispersed_object(form, y, group, random=False):
    """The object, and its bounds."""
    alpha = np.full(group.max() + 1, -0.5 if form == "upper" else 0.5)
    start = {"mean": 0.0, "log_scale": 0.0, "alpha": alpha, "u": np.zeros(3)}
    held = dict.fromkeys([*([] if form == "t" else ["log_scale"]), *([] if random else ["u"])])
    obj = tmb.make_adfun(dispersed, {"form": form, "y": y, "group": group}, start, ["u"] * random, held)
    return obj, {"upper" if form == "upper" else "lower": {"alpha": 0}}
