"""Variances at 0 and correlations at ±1, against the marginal likelihood written with dense matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import tmbpy as tmb

HALF_CHI2 = stats.chi2.ppf(0.95, 1) / 2


@tmb.model
def linear_mixed(form, y, X, group, beta, u, s, c, log_sd):
    if form == "scaled":
        nll, effect = -tmb.dnorm(u, 0, 1, log=True).sum(), s[0] * u[group, 0]
    else:
        sd = s if form == "deviation" else np.exp(s)
        nll, effect = -tmb.dnorm(u[:, 0], 0, sd[0], log=True).sum(), u[group, 0]
        if form == "slopes":
            rho = np.tanh(c)
            mean, rest = rho * sd[1] / sd[0] * u[:, 0], sd[1] * np.sqrt(1 - rho**2)
            nll, effect = nll - tmb.dnorm(u[:, 1], mean, rest, log=True).sum(), effect + u[group, 1] * X[:, 1]
    return nll - tmb.dnorm(y, X @ beta + effect, np.exp(log_sd), log=True).sum()


class Study:
    def __init__(self, form, y, X, group, **options):
        self.y, self.X, self.group, self.terms = y, X, group, 2 if form == "slopes" else 1
        is_log = form in ("log", "slopes")
        self.lower = None if is_log else {"s": 0}
        parameters = {
            "beta": np.zeros(X.shape[1]),
            "u": np.zeros((group.max() + 1, self.terms)),
            "s": np.full(self.terms, 0.0 if is_log else 1.0),
            "c": 0.0,
            "log_sd": 0.0,
        }
        data = {"form": form, "y": y, "X": X, "group": group}
        held = {} if form == "slopes" else {"c": None}
        self.obj = tmb.make_adfun(linear_mixed, data, parameters, "u", held, **options)

    def least(self, held=None, value=0):
        """The least objective, perhaps with one coefficient held. A Cholesky factor has no boundary."""
        y, X, Z, size = self.y, self.X, self.X[:, : self.terms], self.y.size
        if held is not None:
            y, X = y - value * X[:, held], np.delete(X, held, axis=1)

        def objective(entries):
            factor = np.zeros((self.terms, self.terms))
            factor[np.tril_indices(self.terms)] = entries
            shared = (self.group[:, None] == self.group) * (Z @ factor @ factor.T @ Z.T)
            root = np.linalg.cholesky(np.eye(size) + shared)
            squares = np.linalg.lstsq(np.linalg.solve(root, X), np.linalg.solve(root, y), rcond=None)[1][0]
            return size / 2 * (np.log(2 * np.pi * squares / size) + 1) + np.log(root.diagonal()).sum()

        starts = [[1, 0, 1], [0.3, -0.3, 0.1]] if self.terms == 2 else [[0.3]]
        return min(optimize.minimize(objective, start).fun for start in starts)


def intercepts(seed, deviation, unit=1):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(6), 4)
    X = np.column_stack([np.ones(24), rng.normal(size=24)])
    return unit * (X @ [1, 0.5] + deviation * rng.normal(size=6)[group] + rng.normal(size=24)), X, group


def slopes(seed):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(8), 5)
    x = rng.normal(size=40)
    y = rng.normal(size=8)[group] * [0.7, 0.2][seed % 2] + 0.2 * rng.normal(size=8)[group] * x
    return Study("slopes", y + rng.normal(size=40), np.column_stack([np.ones(40), x]), group)


def kinds(result):
    return [finding.kind for finding in result.findings]


@pytest.mark.parametrize("seed", [10, 22])
@pytest.mark.parametrize("start", [0, 1])
def test_a_deviation_does_not_rest_on_its_bound_for_want_of_a_slope(seed, start):
    study = Study("scaled", *intercepts(seed, 0.4, 0.1))
    fit = tmb.fit(study.obj, {"s": start}, study.lower)
    assert fit.message == "Converged." and fit.objective == pytest.approx(study.least(), abs=1e-8)


@pytest.mark.parametrize(("seed", "deviation", "lower"), [(15, 0.4, {"s": 0}), (2, 0.2, None)])
def test_a_deviation_near_zero_runs_to_no_infinity(seed, deviation, lower):
    study = Study("deviation", *intercepts(seed, deviation))
    fit = tmb.fit(study.obj, lower=lower)
    assert fit.converged and "inf" not in fit.message
    assert fit.objective == pytest.approx(study.least(), abs=1e-8)


@pytest.mark.parametrize("form", ["log", "scaled", "deviation"])
@pytest.mark.parametrize("seed", [2, 7])
def test_a_variance_comes_back_along_the_profile_of_a_mean(form, seed):
    study = Study(form, *intercepts(seed, 0.2))
    fit = tmb.fit(study.obj, lower=study.lower)
    assert kinds(fit) == ["bound" if study.lower else "zero variance"]
    for ends in (tmb.tmbprofile(study.obj, 0).confint(), tmb.tmbroot(study.obj, 0)):
        assert_allclose([study.least(0, end) - fit.objective for end in ends], HALF_CHI2, atol=1e-4)


@pytest.mark.parametrize("seed", [0, 3, 4, 6, 12, 32, 55])
def test_a_singular_covariance_of_intercepts_and_slopes(seed):
    study = slopes(seed)
    fit = tmb.fit(study.obj)
    assert fit.objective == pytest.approx(study.least(), abs=1e-6)
    assert fit.converged and "zero variance" in kinds(fit)

    estimates, X = fit.parameters, study.X
    rho, sd = np.tanh(estimates["c"]), np.exp(estimates["s"])
    shared = (study.group[:, None] == study.group) * (X @ (np.outer(sd, sd) * [[1, rho], [rho, 1]]) @ X.T)
    information = X.T @ np.linalg.solve(shared + np.exp(2 * estimates["log_sd"]) * np.eye(40), X)
    # Given the variances, this is the precision of the coefficients; not knowing them adds a little.
    ratios = tmb.sdreport(study.obj).std_errors()["beta"] / np.sqrt(np.linalg.inv(information).diagonal())
    assert ((ratios > 1 - 1e-4) & (ratios < 1.2)).all()


@pytest.mark.parametrize(("seed", "index"), [(2, 1), (6, 0), (9, 1)])
def test_profiles_beside_a_correlation_of_one(seed, index):
    study = slopes(seed)
    rises = [study.least(index, end) - study.least() for end in tmb.tmbroot(study.obj, index)]
    assert_allclose(rises, HALF_CHI2, atol=1e-4)


def test_a_covariate_far_from_zero():
    y, X, group = intercepts(1, 1.0)
    fit = tmb.fit(Study("log", y, X + np.array([0, 3e5]), group).obj)
    assert fit.converged and fit.objective == pytest.approx(Study("log", y, X, group).least(), abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_collinear_columns_that_are_profiled_out(seed):
    """Rounding decides whether the inner Hessian has a factor. Either way the fit must not pass."""
    y, X, group = intercepts(seed, 1.0)
    X = np.column_stack([X, X @ np.random.default_rng(seed).normal(size=2)])
    obj = Study("log", y, X, group, profile="beta").obj
    try:
        fit = tmb.fit(obj)
    except tmb.ModelError as error:
        assert "beta[" in str(error) and "collinear" in str(error)
    else:
        assert not fit.converged
        assert np.isnan(tmb.sdreport(obj).std_errors()["beta"]).all()


@tmb.model
def drifting_walk(y, u, drift, log_step, log_sd):
    nll = -tmb.dnorm(u[1:], u[:-1] + drift, np.exp(log_step), log=True).sum()
    return nll - tmb.dnorm(y, u, np.exp(log_sd), log=True).sum()


@pytest.mark.parametrize(("seed", "size", "unit"), [(6, 20, 1), (9, 200, 1), (15, 200, 1e4)])
def test_a_random_walk_that_takes_no_steps(seed, size, unit):
    rng = np.random.default_rng(seed)
    y = unit * (50 + np.cumsum(0.01 * rng.normal(size=size)) + rng.normal(size=size))
    # The differences are independent along the eigenvectors of their covariance.
    values, vectors = np.linalg.eigh(2 * np.eye(size - 1) - np.eye(size - 1, k=1) - np.eye(size - 1, k=-1))
    rotated, ones = np.diff(y) @ vectors, vectors.sum(axis=0)

    def objective(drift, ratio):
        variances = values + ratio**2
        scale = np.mean((rotated - drift * ones) ** 2 / variances)
        return (np.log(2 * np.pi * scale * variances) + 1).sum() / 2

    parameters = {"u": np.zeros(size), "drift": 0.0, "log_step": 0.0, "log_sd": 0.0}
    fit = tmb.fit(obj := tmb.make_adfun(drifting_walk, {"y": y}, parameters, "u"))
    assert fit.converged and kinds(fit) == ["zero variance"]
    least = objective(np.polyfit(np.arange(size), y, 1)[0], 0)
    assert fit.objective == pytest.approx(least, abs=1e-5)
    for end in tmb.tmbroot(obj, "drift"):
        rise = min(objective(end, ratio) for ratio in np.geomspace(1e-5, 1, 1000)) - least
        assert rise == pytest.approx(HALF_CHI2, abs=1e-3)
