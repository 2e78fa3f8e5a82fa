"""Seeded inputs for the models in models/. `scale` multiplies the size of each problem."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.signal import lfilter
from scipy.sparse.linalg import spsolve
from scipy.special import expit

Inputs = tuple[dict[str, Any], dict[str, Any], list[str]]  # data, parameters and the random ones' names


def design(rng, n, columns):
    return np.column_stack([np.ones(n), rng.normal(size=(n, columns - 1))])


def beta_mixed(rng: np.random.Generator, scale: float) -> Inputs:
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


def beta_glmm(rng: np.random.Generator, scale: float) -> Inputs:
    groups = int(2_500 * scale)
    y, X, group = grouped_proportions(rng, int(50_000 * scale), groups)
    parameters = {"beta": np.zeros(6), "log_sigma": 0.0, "log_phi": 1.0, "u": np.zeros(groups)}
    return {"y": y, "X": X, "group": group}, parameters, ["u"]


def crossed_answers(rng, n, subjects, items):
    """The response, the design, and each row's subject and item."""
    subject, item, X = rng.integers(subjects, size=n), rng.integers(items, size=n), design(rng, n, 4)
    effects = rng.normal(0, 0.9, subjects)[subject] + rng.normal(0, 0.5, items)[item]
    return rng.binomial(1, expit(X @ [-0.3, 0.5, -0.4, 0.1] + effects)), X, subject, item


def crossed_logistic(rng: np.random.Generator, scale: float) -> Inputs:
    n, subjects, items = int(50_000 * scale), int(2_500 * scale), int(300 * scale**0.5)
    y, X, subject, item = crossed_answers(rng, n, subjects, items)
    places = np.tile(np.arange(n), 2), np.r_[subject, subjects + item]
    Z = sparse.csc_array((np.ones(2 * n), places), shape=(n, subjects + items))
    data = {"y": y.astype(float), "X": X, "Z": Z, "term": np.repeat([0, 1], [subjects, items])}
    return data, {"beta": np.zeros(4), "log_sigma": np.zeros(2), "u": np.zeros(subjects + items)}, ["u"]


def random_slopes(rng: np.random.Generator, scale: float) -> Inputs:
    n, groups = int(20_000 * scale), int(1_000 * scale)
    x, group = rng.normal(size=n), rng.integers(groups, size=n)
    b = rng.multivariate_normal([0, 0], [[0.36, 0.09], [0.09, 0.09]], groups, method="cholesky")
    mu = np.exp(1.2 + b[group, 0] + (0.4 + b[group, 1]) * x)
    y = rng.negative_binomial(4, 4 / (4 + mu)).astype(float)
    parameters = {"beta": np.zeros(2), "log_sd": np.zeros(2), "theta": np.zeros(1), "log_size": 0.0}
    return {"y": y, "x": x, "group": group}, parameters | {"b": np.zeros((2, groups))}, ["b"]


def ricker_state_space(rng: np.random.Generator, scale: float) -> Inputs:
    x = np.full(int(30_000 * scale), np.log(80.0))
    for t, noise in enumerate(rng.normal(0, 0.2, x.size - 1)):
        x[t + 1] = x[t] + 0.5 * (1 - np.exp(x[t]) / 80) + noise
    y = rng.poisson(np.exp(x)).astype(float)
    return {"y": y}, {"log_r": -1.5, "log_K": 4.0, "log_sigma": -1.0, "x": np.full(x.size, 4.0)}, ["x"]


def lattice(side: int) -> tuple[sparse.csc_array, sparse.csc_array]:
    """The mass and stiffness matrices of a square lattice."""
    path = sparse.diags_array([-np.ones(side - 1), np.ones(side - 1)], offsets=[0, 1], shape=(side - 1, side))
    return sparse.eye_array(side**2, format="csc"), sparse.csc_array(
        sparse.kronsum(path.T @ path, path.T @ path)
    )


def projection(rng: np.random.Generator, side: int, n: int) -> sparse.csc_array:
    """Interpolates from that lattice to `n` random points."""
    cell, (s, t) = rng.integers(side - 1, size=(2, n)), rng.uniform(size=(2, n))
    corners = (cell[0] * side + cell[1])[:, None] + [0, 1, side, side + 1]
    weights = np.column_stack([(1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t])
    return sparse.csc_array(
        (weights.ravel(), (np.repeat(np.arange(n), 4), corners.ravel())), shape=(n, side**2)
    )


def spatial_field(rng: np.random.Generator, scale: float) -> Inputs:
    side, n = int(50 * scale**0.5), int(8_000 * scale)
    M0, M1 = lattice(side)
    field = spsolve(0.3**2 * M0 + M1, rng.normal(size=side**2)) / 1.3
    A = projection(rng, side, n)
    data = {"y": rng.poisson(np.exp(1 + A @ field)).astype(float), "A": A, "M0": M0, "M1": M1, "M2": M1 @ M1}
    return data, {"intercept": 0.0, "log_tau": 0.0, "log_kappa": -0.5, "field": np.zeros(side**2)}, ["field"]


def separable_ar1(rng: np.random.Generator, scale: float) -> Inputs:
    shape = int(120 * scale**0.5), int(100 * scale**0.5)
    field = rng.normal(size=shape)
    for axis, rho in enumerate([0.8, 0.5]):
        field = lfilter([np.sqrt(1 - rho**2)], [1, -rho], field, axis=axis)
    parameters = {"intercept": 0.0, "atanh_rho": np.zeros(2), "log_sigma": 0.0, "field": np.zeros(shape)}
    return {"y": rng.poisson(np.exp(1.5 + 0.7 * field)).astype(float)}, parameters, ["field"]


def hidden_markov(rng: np.random.Generator, scale: float) -> Inputs:
    n = int(30_000 * scale)
    state = np.cumsum(rng.choice(3, size=n, p=[0.88, 0.08, 0.04])) % 3
    mean, shape = np.array([1.0, 5.0, 20.0])[state], np.array([2.0, 4.0, 6.0])[state]
    parameters = {
        "log_mean": np.log([0.5, 4.0, 30.0]),
        "log_shape": np.zeros(3),
        "logit_move": np.full(6, -2.0),
    }
    return {"y": rng.gamma(shape, mean / shape)}, parameters, []


def catch_at_age(rng: np.random.Generator, scale: float) -> Inputs:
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


def dense_gp(rng: np.random.Generator, scale: float) -> Inputs:
    n = int(250 * scale**0.5)
    sites = rng.uniform(0, 10, (n, 2))
    distance = np.linalg.norm(sites[:, None] - sites, axis=-1)
    u = np.linalg.cholesky(0.6 * np.exp(-distance / 1.5)) @ rng.normal(size=n)
    parameters = {"intercept": 0.0, "log_sigma": 0.0, "log_range": 0.0, "u": np.zeros(n)}
    return {"y": rng.poisson(np.exp(1.5 + u)).astype(float), "distance": distance}, parameters, ["u"]


def ode_mixed(rng: np.random.Generator, scale: float) -> Inputs:
    subjects, times = int(100 * scale), np.array([0.5, 1, 2, 3, 4, 6, 9, 12])
    dose = rng.choice([50.0, 150.0, 400.0], subjects)
    ka, volume, vmax = np.exp(np.log([1.2, 20, 25]) + rng.normal(size=(subjects, 3)) * [0.3, 0.2, 0.25]).T

    def slope(_: float, y: np.ndarray) -> np.ndarray:
        gut, blood = y.reshape(2, -1)
        return np.r_[-ka * gut, ka * gut - vmax * blood / (4 * volume + blood)]

    amount = solve_ivp(slope, (0, 12), np.r_[dose, 0 * dose], t_eval=times, rtol=1e-8).y[subjects:]
    conc = amount / volume[:, None] * np.exp(rng.normal(0, 0.1, amount.shape))
    data = {"conc": conc, "dose": dose, "steps": (4 * np.diff(times, prepend=0)).astype(int), "h": 0.25}
    start = {"mu": np.log([1.0, 25, 20]), "log_km": 1.2, "log_sd": np.full(3, -1.5), "log_cv": -1.5}
    return data, start | {"b": np.zeros((subjects, 3))}, ["b"]


def kalman_filter(rng: np.random.Generator, scale: float) -> Inputs:
    n = int(3_000 * scale)
    trends = np.column_stack([lfilter([1], [1, -phi], rng.normal(size=n)) for phi in (0.9, 0.6)])
    y = trends @ [[1, 0.8, -0.5, 0.3, 0.6], [0, 0.7, 0.9, -1, 0.2]] + rng.normal(0, 0.6, (n, 5))
    return {"y": y}, {"loadings": np.full(9, 0.5), "atanh_phi": [1.0, 0.5], "log_sd": np.zeros(5)}, []


def hmm_mixed(rng: np.random.Generator, scale: float) -> Inputs:
    animals, n = int(100 * scale), 200
    leave, state = expit(rng.normal([-2, -1.5], 0.6, (animals, 2))), np.zeros((animals, n), int)
    for t in range(1, n):
        leaves = rng.uniform(size=animals) < leave[np.arange(animals), state[:, t - 1]]
        state[:, t] = state[:, t - 1] ^ leaves
    shape = np.array([1.5, 4.0])[state]
    start = {
        "log_mean": np.log([0.7, 5]),
        "log_shape": [0.0, 1.0],
        "logit_switch": [-1.0, -1.0],
        "log_sd": [-1.0, -1.0],
    }
    return (
        {"step": rng.gamma(shape, np.array([1.0, 6.0])[state] / shape)},
        start | {"b": np.zeros((animals, 2))},
        ["b"],
    )


def n_mixture(rng: np.random.Generator, scale: float) -> Inputs:
    sites, regions = int(400 * scale), int(40 * scale)
    habitat, wind, region = rng.normal(size=sites), rng.normal(size=(sites, 3)), np.arange(sites) % regions
    N = rng.poisson(np.exp(2 + 0.3 * habitat + rng.normal(0, 0.4, regions)[region]))
    data = {
        "y": rng.binomial(N[:, None], expit(0.3 - 0.6 * wind)) * 1.0,
        "habitat": habitat,
        "wind": wind,
        "region": region,
        "K": 80,
    }
    return data, {"beta": [1.5, 0.0], "alpha": [0.0, 0.0], "log_sd": -1.0, "u": np.zeros(regions)}, ["u"]


def factor_model(rng: np.random.Generator, scale: float) -> Inputs:
    sites, species = int(300 * scale**0.5), int(50 * scale**0.5)
    loadings = np.column_stack([[0.8, 0], [0.2, 0.8], rng.normal(0, 0.5, (2, species - 2))])
    y = rng.poisson(np.exp(rng.normal(1, 0.5, species) + rng.normal(size=(sites, 2)) @ loadings)) * 1.0
    start = {"intercept": np.ones(species), "first": loadings[0] / 2, "second": loadings[1, 1:] / 2}
    return {"y": y}, start | {"u": np.zeros((sites, 2))}, ["u"]


def survey_index(rng: np.random.Generator, scale: float) -> Inputs:
    side, years, n = int(16 * scale**0.5), 9, int(2_200 * scale)
    M0, M1 = lattice(side)
    fields = spsolve(0.5**2 * M0 + M1, rng.normal(size=(side**2, years + 1)))
    A, year = projection(rng, side, n), rng.integers(years, size=n)
    mu = np.exp(
        rng.normal(2, 0.3, years)[year] + (A @ (1.5 * fields[:, :1] + fields[:, 1:]))[np.arange(n), year]
    )
    y = rng.gamma(rng.poisson(np.sqrt(mu) / 2), 2 * np.sqrt(mu))  # Tweedie, with power 1.5 and dispersion 4
    data = {
        "y": y,
        "year": year,
        "A": A,
        "A_grid": projection(rng, side, int(7_000 * scale)),
        "M0": M0,
        "M1": M1,
        "M2": M1 @ M1,
    }
    start = {
        "beta": np.ones(years),
        "log_kappa": -0.5,
        "log_tau": [0.0, 0.0],
        "log_phi": 1.0,
        "logit_power": 0.0,
    }
    return (
        data,
        start | {"omega": np.zeros(side**2), "epsilon": np.zeros((side**2, years))},
        ["omega", "epsilon"],
    )


def smooths(rng: np.random.Generator, scale: float) -> Inputs:
    n, k = int(5_000 * scale), np.arange(1, 16)
    x = rng.uniform(size=(n, 4))
    eta = (
        np.sin(6 * x[:, 0])
        + 4 * (x[:, 1] - 0.5) ** 2
        + np.exp(-30 * (x[:, 2] - 0.3) ** 2)
        + 0.5 * np.cos(11 * x[:, 3])
        - 0.5
    )
    Z = (np.cos(np.pi * x[:, :, None] * k) / k**2).reshape(n, -1)  # a cubic spline's spectrum
    data = {
        "y": rng.binomial(1, expit(eta)) * 1.0,
        "X": np.column_stack([np.ones(n), x]),
        "Z": Z,
        "term": np.repeat(np.arange(4), k.size),
    }
    return data, {"beta": np.zeros(5), "log_sd": np.zeros(4), "u": np.zeros(Z.shape[1])}, ["u"]


def age_assessment(rng: np.random.Generator, scale: float) -> Inputs:
    years, ages, M = int(60 * scale), 12, 0.2
    age = np.arange(ages)
    Sigma = 0.1**2 * 0.85 ** abs(age[:, None] - age)
    changes = rng.multivariate_normal(0 * age, Sigma, years, method="cholesky")
    log_F = np.log(0.35 * expit(age - 2)) + lfilter([1], [1, -0.95], changes, axis=0)
    Z, log_N = np.exp(log_F) + M, np.tile(7 - 0.45 * age, (years, 1))
    for t in range(1, years):
        left = log_N[t - 1] - Z[t - 1]
        log_N[t] = np.r_[
            7 + rng.normal(0, 0.4), np.r_[left[:-2], np.logaddexp(*left[-2:])] + rng.normal(0, 0.1, ages - 1)
        ]
    catches = np.exp(log_F + log_N + rng.normal(0, 0.15, Z.shape)) / Z * -np.expm1(-Z)
    data = {
        "catches": catches,
        "survey": np.exp(log_N - 2 - Z / 2 + rng.normal(0, 0.25, Z.shape)),
        "weight": age / 4 + 0.1,
        "M": M,
    }
    start = {"log_q": np.full(ages, -1.5), "log_sd": np.full(5, -1.0), "logit_rho": 1.0}
    return data, start | {"log_N": np.full(Z.shape, 5.0), "log_F": np.full(Z.shape, -1.5)}, ["log_N", "log_F"]


def by_name(*generators: Callable[..., Inputs]) -> dict[str, Callable[..., Inputs]]:
    return {generator.__name__: generator for generator in generators}


SUITES = {
    "sums": by_name(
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
    ),
    "applied": by_name(
        ode_mixed, kalman_filter, hmm_mixed, n_mixture, factor_model, survey_index, smooths, age_assessment
    ),
}
SEEDS = {"sums": 2016, "applied": 2027}
SUITE_OF = {name: suite for suite, generators in SUITES.items() for name in generators}


def generate(name: str, scale: float = 1.0) -> Inputs:
    suite = SUITE_OF[name]
    return SUITES[suite][name](np.random.default_rng(SEEDS[suite]), scale)
