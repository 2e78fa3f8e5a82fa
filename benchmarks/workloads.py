"""Seeded inputs for the models in models/. `scale` multiplies the size of each problem."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter
from scipy.sparse.linalg import spsolve
from scipy.special import expit


def design(rng, n, columns):
    return np.column_stack([np.ones(n), rng.normal(size=(n, columns - 1))])


def beta_mixed(rng, scale):
    """The tutorial's real data, at any scale."""
    water = pd.read_csv(Path(__file__).parents[1] / "examples" / "tutorial" / "water_quality.csv").dropna()
    quarters = [water.quarter == quarter for quarter in (2, 3, 4)]
    locations = [water.location == location for location in ("Reservoir", "Downstream")]
    X, Z = (
        np.column_stack([np.ones(len(water)), *quarters, *locations]),
        pd.get_dummies(water.id, dtype=float),
    )
    data = {"Y": water.y.to_numpy(), "X": sparse.csc_array(X), "Z": sparse.csc_array(Z.to_numpy())}
    return data, {"beta": np.zeros(6), "u": np.zeros(Z.shape[1]), "logsigma": 1.0, "logphi": 1.0}, ["u"]


def grouped_proportions(rng, n, groups):
    """The response, the design and each row's group."""
    X, group = design(rng, n, 6), rng.integers(groups, size=n)
    mu = expit(X @ [1.0, 0.2, 0.3, 0.05, -0.2, 0.15] + rng.normal(0, 0.4, groups)[group])
    return rng.beta(30 * mu, 30 * (1 - mu)).clip(1e-9, 1 - 1e-9), X, group


def beta_glmm(rng, scale):
    groups = int(2_500 * scale)
    y, X, group = grouped_proportions(rng, int(50_000 * scale), groups)
    parameters = {"beta": np.zeros(6), "log_sigma": 0.0, "log_phi": 1.0, "u": np.zeros(groups)}
    return {"y": y, "X": X, "group": group}, parameters, ["u"]


def crossed_answers(rng, n, subjects, items):
    """The response, the design, and each row's subject and item."""
    subject, item, X = rng.integers(subjects, size=n), rng.integers(items, size=n), design(rng, n, 4)
    effects = rng.normal(0, 0.9, subjects)[subject] + rng.normal(0, 0.5, items)[item]
    return rng.binomial(1, expit(X @ [-0.3, 0.5, -0.4, 0.1] + effects)), X, subject, item


def crossed_logistic(rng, scale):
    n, subjects, items = int(50_000 * scale), int(2_500 * scale), int(300 * scale**0.5)
    y, X, subject, item = crossed_answers(rng, n, subjects, items)
    places = np.tile(np.arange(n), 2), np.r_[subject, subjects + item]
    Z = sparse.csc_array((np.ones(2 * n), places), shape=(n, subjects + items))
    data = {"y": y.astype(float), "X": X, "Z": Z, "term": np.repeat([0, 1], [subjects, items])}
    return data, {"beta": np.zeros(4), "log_sigma": np.zeros(2), "u": np.zeros(subjects + items)}, ["u"]


def random_slopes(rng, scale):
    n, groups = int(20_000 * scale), int(1_000 * scale)
    x, group = rng.normal(size=n), rng.integers(groups, size=n)
    b = rng.multivariate_normal([0, 0], [[0.36, 0.09], [0.09, 0.09]], groups, method="cholesky")
    mu = np.exp(1.2 + b[group, 0] + (0.4 + b[group, 1]) * x)
    y = rng.negative_binomial(4, 4 / (4 + mu)).astype(float)
    parameters = {"beta": np.zeros(2), "log_sd": np.zeros(2), "theta": np.zeros(1), "log_size": 0.0}
    return {"y": y, "x": x, "group": group}, parameters | {"b": np.zeros((2, groups))}, ["b"]


def ricker_state_space(rng, scale):
    x = np.full(int(30_000 * scale), np.log(80.0))
    for t, noise in enumerate(rng.normal(0, 0.2, x.size - 1)):
        x[t + 1] = x[t] + 0.5 * (1 - np.exp(x[t]) / 80) + noise
    y = rng.poisson(np.exp(x)).astype(float)
    return {"y": y}, {"log_r": -1.5, "log_K": 4.0, "log_sigma": -1.0, "x": np.full(x.size, 4.0)}, ["x"]


def spatial_field(rng, scale):
    side, n = int(50 * scale**0.5), int(8_000 * scale)
    path = sparse.diags_array([-np.ones(side - 1), np.ones(side - 1)], offsets=[0, 1], shape=(side - 1, side))
    M0, M1 = (
        sparse.eye_array(side**2, format="csc"),
        sparse.csc_array(sparse.kronsum(path.T @ path, path.T @ path)),
    )
    field = spsolve(0.3**2 * M0 + M1, rng.normal(size=side**2)) / 1.3
    cell, (s, t) = rng.integers(side - 1, size=(2, n)), rng.uniform(size=(2, n))
    corners = (cell[0] * side + cell[1])[:, None] + [0, 1, side, side + 1]
    weights = np.column_stack([(1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t])
    A = sparse.csc_array((weights.ravel(), (np.repeat(np.arange(n), 4), corners.ravel())), shape=(n, side**2))
    data = {"y": rng.poisson(np.exp(1 + A @ field)).astype(float), "A": A, "M0": M0, "M1": M1, "M2": M1 @ M1}
    return data, {"intercept": 0.0, "log_tau": 0.0, "log_kappa": -0.5, "field": np.zeros(side**2)}, ["field"]


def separable_ar1(rng, scale):
    shape = int(120 * scale**0.5), int(100 * scale**0.5)
    field = rng.normal(size=shape)
    for axis, rho in enumerate([0.8, 0.5]):
        field = lfilter([np.sqrt(1 - rho**2)], [1, -rho], field, axis=axis)
    parameters = {"intercept": 0.0, "atanh_rho": np.zeros(2), "log_sigma": 0.0, "field": np.zeros(shape)}
    return {"y": rng.poisson(np.exp(1.5 + 0.7 * field)).astype(float)}, parameters, ["field"]


def hidden_markov(rng, scale):
    n = int(30_000 * scale)
    state = np.cumsum(rng.choice(3, size=n, p=[0.88, 0.08, 0.04])) % 3
    mean, shape = np.array([1.0, 5.0, 20.0])[state], np.array([2.0, 4.0, 6.0])[state]
    parameters = {
        "log_mean": np.log([0.5, 4.0, 30.0]),
        "log_shape": np.zeros(3),
        "logit_move": np.full(6, -2.0),
    }
    return {"y": rng.gamma(shape, mean / shape)}, parameters, []


def catch_at_age(rng, scale):
    years, ages, M = int(60 * scale**0.5), 15, 0.2
    age = np.arange(ages)
    N, selectivity = 1000 * np.exp(-M * age), expit(1.2 * (age - 3))
    catches, survey = np.empty((2, years, ages))
    for t, log_F in enumerate(-1.5 + lfilter([1], [1, -0.9], rng.normal(0, 0.12, years))):
        N[0] = 1000 * np.exp(rng.normal(0, 0.5))
        F = np.exp(log_F) * selectivity
        survivors = N * np.exp(-F - M)
        catches[t] = F / (F + M) * (N - survivors) * np.exp(rng.normal(0, 0.15, ages))
        survey[t] = 0.3 * N * np.exp(rng.normal(0, 0.3, ages))
        N = np.r_[0, survivors[:-2], survivors[-2:].sum()]
    data = {"catches": catches, "survey": survey, "weight": (1 - np.exp(-0.3 * (age + 1))) ** 3, "M": M}
    parameters = {"log_R0": 6.0, "a50": 2.0, "log_slope": 0.0, "log_q": -1.0, "log_sd": np.full(4, -0.5)}
    return (
        data,
        parameters | {"rec_dev": np.zeros(years), "log_F": np.full(years, -1.5)},
        ["rec_dev", "log_F"],
    )


def dense_gp(rng, scale):
    n = int(250 * scale**0.5)
    sites = rng.uniform(0, 10, (n, 2))
    distance = np.linalg.norm(sites[:, None] - sites, axis=-1)
    u = np.linalg.cholesky(0.6 * np.exp(-distance / 1.5)) @ rng.normal(size=n)
    parameters = {"intercept": 0.0, "log_sigma": 0.0, "log_range": 0.0, "u": np.zeros(n)}
    return {"y": rng.poisson(np.exp(1.5 + u)).astype(float), "distance": distance}, parameters, ["u"]


WORKLOADS = {
    f.__name__: f
    for f in (
        beta_mixed,
        beta_glmm,
        crossed_logistic,
        random_slopes,
        ricker_state_space,
        spatial_field,
        separable_ar1,
        hidden_markov,
        catch_at_age,
        dense_gp,
    )
}


def generate(name, scale=1.0):
    """Returns data, parameters and the names of the random effects."""
    return WORKLOADS[name](np.random.default_rng(2016), scale)
