"""Each covariance structure against the dense gaussian likelihood of the matrix that defines it."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import toeplitz
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, gamma, kv
from scipy.stats import multivariate_normal

import tmbpy as tmb

GROUPS, VISITS = 40, ["wk1", "wk2", "wk4", "wk10", "wk11"]
TIMES = np.array([1.0, 2, 4, 10, 11])
PLACES = np.array([[0, 0], [1, 0.2], [0.5, 1.5], [3, 2], [3.2, 2.7]])
GAPS, DISTANCES = np.abs(TIMES[:, None] - TIMES), cdist(PLACES, PLACES)
KNOWN = pd.DataFrame(0.6**GAPS * np.outer(*[[1, 1.2, 0.8, 1, 1.5]] * 2), VISITS, VISITS)
MATRICES = {"K": KNOWN.iloc[::-1, [1, 0, 2, 3, 4]], "Q": (sparse.csr_array(np.linalg.inv(KNOWN)), VISITS)}


def scaled(log_sd, correlations):
    sd = np.exp(log_sd) * np.ones(5)
    return np.outer(sd, sd) * correlations


def signed(x):
    return x / np.sqrt(1 + x * x)


def symmetric(x):
    return np.where(np.eye(5), 1, 1.25 * expit(x) - 0.25)


def matern(x, nu):
    return np.where(x > 0, 2 ** (1 - nu) / gamma(nu) * x**nu * kv(nu, x.clip(1e-9)), 1)


def low_rank(t):
    loadings = np.array([[t[0], *t[2:6]], [0, t[1], *t[6:]]])
    return loadings.T @ loadings


#: By term, the covariance of a group's five effects in glmmTMB's parameters.
COVARIANCES = {
    "homdiag(visit + 0 | id)": lambda t: scaled(t[0], np.eye(5)),
    "cs(factor(time) + 0 | id)": lambda t: scaled(t[:5], symmetric(t[5])),
    "homcs(visit + 0 | id)": lambda t: scaled(t[0], symmetric(t[1])),
    "toep(visit + 0 | id)": lambda t: scaled(t[:5], toeplitz([1, *signed(t[5:])])),
    "homtoep(time + 0 | id)": lambda t: scaled(t[0], toeplitz([1, *signed(t[1:])])),
    "hetar1(visit + 0 | id)": lambda t: scaled(t[:5], signed(t[5]) ** GAPS),
    "rr(factor(time) + 0 | id, d = 2)": low_rank,
    "ou(pos(time) + 0 | id)": lambda t: scaled(t[0], np.exp(-np.exp(t[1]) * GAPS)),
    "exp(pos(east, north) + 0 | id)": lambda t: scaled(t[0], np.exp(-DISTANCES / np.exp(t[1]))),
    "gau(pos(east, north) + 0 | id)": lambda t: scaled(t[0], np.exp(-((DISTANCES / np.exp(t[1])) ** 2))),
    "mat(pos(east, north) + 0 | id)": lambda t: scaled(t[0], matern(DISTANCES / np.exp(t[1]), np.exp(t[2]))),
    "propto(visit + 0 | id, K)": lambda t: scaled(t[0], KNOWN.to_numpy()),
    "propto(visit + 0 | id, precision = Q)": lambda t: scaled(t[0], KNOWN.to_numpy()),
    "equalto(visit + 0 | id, K)": lambda t: KNOWN.to_numpy(),
}
each_term = pytest.mark.parametrize("term", COVARIANCES)


@cache
def table():
    """Each visit twice, so that the residual is identified. The first subject misses one."""
    rng = np.random.default_rng(3)
    effects = rng.multivariate_normal(
        np.zeros(5), scaled([0, 0.2, -0.2, 0, 0.3], matern(DISTANCES, 1)), GROUPS
    )
    group, k = np.divmod(np.arange(10 * GROUPS) // 2, 5)
    data = pd.DataFrame({"id": group, "k": k, "visit": np.array(VISITS)[k], "time": TIMES[k]})
    data[["east", "north"]], data["x"] = PLACES[k], rng.normal(size=k.size)
    data["y"] = 1 + data["x"] + effects[group, k] + rng.normal(0, 0.5, k.size)
    return data[(group > 0) | (k != 2)].sample(frac=1, random_state=1)


@cache
def fitted(term, reml=False):
    return tmb.glmm(f"y ~ x + {term}", table(), matrices=MATRICES, reml=reml)


def between(term, theta, first, second):
    same = first["id"].to_numpy()[:, None] == second["id"].to_numpy()
    return COVARIANCES[term](theta)[np.ix_(first["k"], second["k"])] * same


def dense(term, parameters):
    """The design, and the covariance of the rows."""
    data = table()
    V = between(term, parameters["theta"], data, data) + np.exp(2 * parameters["beta_disp"]) * np.eye(
        len(data)
    )
    return np.column_stack([np.ones(len(data)), data["x"]]), V


def loglik(term, parameters):
    X, V = dense(term, parameters)
    root = np.linalg.cholesky(V)
    z = np.linalg.solve(root, table()["y"] - X @ parameters["beta"])
    return -z @ z / 2 - np.log(root.diagonal() * np.sqrt(2 * np.pi)).sum()


@each_term
def test_the_likelihood_is_that_of_the_defining_matrix(term):
    fit = fitted(term)
    assert fit.converged and not fit.singular_terms
    best = fit.obj.unpack()
    assert fit.loglik == pytest.approx(loglik(term, best), abs=1e-4)
    assert fit.df == 3 + best["theta"].size and np.abs(fit.obj.gr()).max() < 1e-3
    moved = fit.obj.fitted.theta + 0.03 * np.sin(np.arange(fit.df))
    assert -fit.obj.fn(moved) == pytest.approx(loglik(term, fit.obj.unpack(moved)), abs=1e-4)
    if len(fit.random_sd):
        marginal = np.sqrt(COVARIANCES[term](best["theta"]).diagonal())
        wanted = np.exp(best["theta"]) if "precision" in term else marginal[: len(fit.random_sd)]
        assert_allclose(np.sort(fit.random_sd), np.sort(wanted), rtol=1e-4)


@each_term
def test_predictions_are_conditional_means_and_survive_saving(term, tmp_path):
    fit, data = fitted(term), table()
    new = pd.concat([data[data["k"] == 2].head(1)] * 3).assign(id=[0, 1, 999])  # missed, seen, a new subject
    estimates = fit.obj.fitted.theta

    def conditional(p):
        best = fit.obj.unpack(p)
        (X, V), across = dense(term, best), between(term, best["theta"], new, data)
        weights, beta = np.linalg.solve(V, across.T).T, best["beta"]
        variance = COVARIANCES[term](best["theta"])[2, 2] - (weights * across).sum(axis=1)
        return beta[0] + beta[1] * new["x"].to_numpy() + weights @ (data["y"] - X @ beta), variance

    mean, variance = conditional(estimates)
    slopes = np.array([conditional(estimates + step)[0] - mean for step in 1e-5 * np.eye(fit.df)]) / 1e-5
    variance += (slopes * np.linalg.solve(fit.obj.he(estimates), slopes)).sum(axis=0)
    assert_allclose(fit.predict(new), mean, atol=1e-4)
    tmb.save(tmp_path / "fit", fit)
    kept = tmb.load(tmp_path / "fit")
    assert_allclose(kept.predict(new, se=True).T, [mean, np.sqrt(variance)], atol=2e-4)
    assert kept.summary() == fit.summary() and kept.ranef().equals(fit.ranef())


@each_term
def test_simulations_have_the_fitted_covariance(term):
    fit, data = fitted(term), table()
    X, V = dense(term, best := fit.obj.unpack(fit.obj.fitted.theta))
    white = np.linalg.solve(np.linalg.cholesky(V), (fit.simulate(60, seed=1) - X @ best["beta"]).T)
    by_subject = white[np.lexsort([data["k"], data["id"]])][8:].T.reshape(-1, 10)
    assert_allclose(np.cov(by_subject.T), np.eye(10), atol=0.1)
    assert (pickle.loads(pickle.dumps(fit)).simulate(seed=1) == fit.simulate(seed=1)).all()


@each_term
def test_reml_integrates_out_the_coefficients(term):
    fit = fitted(term, reml=True)
    X, V = dense(term, best := fit.obj.unpack())
    volume = np.log(2 * np.pi) - np.linalg.slogdet(X.T @ np.linalg.solve(V, X))[1] / 2
    assert fit.converged and fit.loglik == pytest.approx(loglik(term, best) + volume, abs=1e-4)


@pytest.mark.parametrize(
    ("term", "name", "held"),
    [
        ("homcs(visit + 0 | id)", "cor(visit | id)", lambda t, x: [t[0], np.log((x + 0.25) / (1 - x))]),
        ("ou(pos(time) + 0 | id)", "rate(ou(pos(time)) | id)", lambda t, x: [t[0], np.log(x)]),
        (
            "exp(pos(east, north) + 0 | id)",
            "range(exp(pos(east, north)) | id)",
            lambda t, x: [t[0], np.log(x)],
        ),
        (
            "rr(factor(time) + 0 | id, d = 2)",
            "sd(factor(time)2 | id)",
            lambda t, x: [t[0], x * np.sin(t[1]), x * np.cos(t[1]), *t[3:]],
        ),
    ],
)
def test_a_profile_ends_where_the_dense_likelihood_has_fallen(term, name, held):
    fit, data = fitted(term), table().sort_values(["id", "k"])
    end, best = fit.confint(name, method="profile").iloc[0, 2], fit.obj.unpack(fit.obj.fitted.theta)
    rows, x, y = np.arange(10) // 2, data["x"].to_numpy(), data["y"].to_numpy()

    def loss(p):
        V = COVARIANCES[term](np.array(held(p[3:], end)))[np.ix_(rows, rows)] + np.exp(2 * p[2]) * np.eye(10)
        residuals, seen = y - p[0] - p[1] * x, np.ix_(rows != 2, rows != 2)
        first = multivariate_normal.logpdf(residuals[:8], cov=V[seen])
        return -first - multivariate_normal.logpdf(residuals[8:].reshape(-1, 10), cov=V).sum()

    least = minimize(loss, [*best["beta"], *best["beta_disp"], *best["theta"]]).fun
    assert 2 * (fit.loglik + least) == pytest.approx(3.8415, abs=0.01)


@pytest.mark.parametrize(
    ("smaller", "larger", "is_nested"),
    [
        ("homcs(visit + 0 | id)", "cs(visit + 0 | id)", True),
        ("homdiag(visit + 0 | id)", "homcs(visit + 0 | id)", True),
        ("ar1(visit + 0 | id)", "hetar1(visit + 0 | id)", True),
        ("exp(pos(east, north) + 0 | id)", "mat(pos(east, north) + 0 | id)", True),
        ("(1 | id)", "rr(factor(time) + 0 | id, d = 2)", True),
        ("rr(factor(time) + 0 | id, d = 1)", "rr(factor(time) + 0 | id, d = 2)", True),
        ("homcs(visit + 0 | id)", "hetar1(visit + 0 | id)", False),
        ("homtoep(time + 0 | id)", "cs(visit + 0 | id)", False),
    ],
)
def test_anova_knows_which_structures_are_nested(smaller, larger, is_nested):
    assert np.isfinite(tmb.anova(fitted(smaller), fitted(larger))["p"].iloc[1]) == is_nested


@pytest.mark.parametrize("term", [term for term in COVARIANCES if not term.startswith("equalto")])
@pytest.mark.parametrize("limit", ["none", "intercept"])
def test_a_structure_at_its_limit_is_the_simpler_model(term, limit):
    data = table().sort_values(["id", "k"])
    noise = np.resize([1, -1], len(data)) * np.repeat(np.random.default_rng(0).normal(size=len(data) // 2), 2)
    data["y"] = noise + np.sin(data["id"]) * (limit == "intercept")  # nothing else tells the visits apart
    fit = tmb.glmm(f"y ~ {term}", data, matrices=MATRICES)
    assert fit.converged, fit.message
    if limit == "none" or not term.startswith(("homdiag", "propto")):
        simpler = tmb.glmm("y ~ (1 | id)", data)
        assert fit.loglik == pytest.approx(simpler.loglik, abs=0.01) and fit.singular_terms == ["id"]


@pytest.mark.parametrize("smoothness", [0.2, 1.5, 40])
def test_a_matern_of_many_places_is_exact_between_its_tabulated_distances(smoothness):
    places, y = np.random.default_rng(0).uniform(0, 9, (40, 2)), np.sin(np.arange(40))
    theta, data = np.log([1, smoothness**-0.5, smoothness]), {"a": places[:, 0], "b": places[:, 1], "y": y}
    held = {"map": {"theta": [None] * 3, "beta_disp": [None]}, "start": {"theta": theta}}
    V = (1 - 1e-8) * matern(cdist(places, places) * smoothness**0.5 + 1e-3 * np.eye(40), smoothness)
    np.fill_diagonal(V, 2)
    fit = tmb.glmm("y ~ mat(pos(a, b) + 0 | 1)", data, **held)
    assert fit.loglik == pytest.approx(multivariate_normal.logpdf(y - fit.coef.iloc[0, 0], cov=V), abs=1e-9)


def test_a_gaussian_kernel_of_long_range_has_an_exact_gradient():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(0, 10, (55, 2)), columns=["a", "b"])
    distances, y = cdist(data, data), np.sin(data["a"] / 3) + rng.normal(0, 0.3, 55)
    fit = tmb.glmm("y ~ gau(pos(a, b) + 0 | 1)", data.assign(y=y))

    def loss(p):
        V = np.exp(2 * p[2] - (distances / np.exp(p[3])) ** 2) + np.exp(2 * p[1]) * np.eye(55)
        return -multivariate_normal.logpdf(y - p[0], cov=V)

    p = np.array([0.3, -1, 0, 2])
    assert fit.converged
    assert_allclose(fit.obj.gr(p), [(loss(p + h) - loss(p - h)) / 2e-5 for h in 1e-5 * np.eye(4)], atol=2e-5)


def test_a_pedigree_stays_sparse():
    size, rng = 20_000, np.random.default_rng(0)
    children = np.arange(100, size)
    parents = (np.maximum(children - rng.integers(1, 100, (2, children.size)), 0)).ravel()
    step = sparse.eye_array(size) - sparse.csr_array(
        ([0.5] * parents.size, (np.tile(children, 2), parents)), (size,) * 2
    )
    values = sparse.linalg.spsolve(step.tocsc(), rng.normal(0, 0.7, size), permc_spec="NATURAL")
    data = {"animal": children, "y": values[children] + rng.normal(size=children.size)}
    matrices = {"inverse": (step.T @ step, range(size))}
    fit = tmb.glmm("y ~ propto(animal + 0 | 1, precision = inverse)", data, matrices=matrices)
    assert_allclose([fit.random_sd.iloc[0], fit.dispersion], [0.7, 1], rtol=0.05)
    assert len(fit.ranef()) == size and np.isfinite(fit.predict({"animal": [0]})).all()


def changed(i, j, value):
    matrix = KNOWN.copy()
    matrix.iloc[i, j] = value
    return matrix


@pytest.mark.parametrize(
    ("term", "matrix", "message"),
    [
        (
            "propto(visit + 0 | id, K)",
            KNOWN.iloc[1:, 1:],
            r"visit has the level 'wk1', which matrices\['K'\]",
        ),
        ("propto(visit + 0 | id, K)", KNOWN * 0 + 1, "not positive definite, as its row 'wk2'"),
        ("propto(visit + 0 | id, K)", changed(0, 1, 0.1), "not symmetric: its entry for 'wk[12]' and"),
        ("propto(visit + 0 | id, K)", changed(2, 2, np.nan), "must be finite, but its entry for 'wk4'"),
        ("propto(visit + 0 | id, K)", KNOWN.to_numpy(), "no labels, and visit is text"),
        ("propto(time + 0 | id, K)", np.eye(4), "4 rows where time has 5 levels"),
        ("propto(time + 0 | id, K)", np.ones((5, 2)), "must be square"),
        ("propto(visit + 0 | id, L)", KNOWN, "'L'"),
        ("equalto(visit + 0 | id)", KNOWN, "needs the name of one of the matrices"),
        ("rr(visit + 0 | id, d = 6)", KNOWN, "whole number from 1 to 5, and not 6"),
        ("rr(visit + 0 | id, rank = 2)", KNOWN, "takes the arguments d"),
        ("us(visit + 0 | id, 2)", KNOWN, "takes nothing after its bar"),
        ("cs(time + 0 | id)", KNOWN, "needs from 2 to 200 effects in a group, but has 1"),
        ("hetar1(x + 0 | id)", KNOWN, "but has 398"),
        ("ou(pos(east, north) + 0 | id)", KNOWN, "takes one time"),
        ("exp(visit + 0 | id)", KNOWN, "visit must hold numbers"),
        ("gau(pos(east) + 0 | visit)", KNOWN, "places in its largest group, but has 1"),
    ],
)
def test_bad_input_names_its_cause(term, matrix, message):
    with pytest.raises(tmb.ModelError, match=message):
        tmb.glmm(f"y ~ {term}", table(), matrices={"K": matrix})


def test_quantiles_are_those_of_the_data_of_the_fit():
    data = {"x": np.arange(21.0), "y": np.sin(np.arange(21))}
    for learnt, written in {
        "cut(x, quantile(x, seq(0, 1, 0.5)), include.lowest = TRUE)": "I(x > 10)",
        "ns(x, knots = quantile(x, c(0.25, 0.6)))": "ns(x, knots = c(5, 12))",
        "pmin(x, quantile(x, 0.72))": "pmin(x, 14.4)",
    }.items():
        predictions = [tmb.glmm(f"y ~ {each}", data).predict({"x": [0, 17]}) for each in (learnt, written)]
        assert_allclose(*predictions, atol=1e-8)


@pytest.mark.parametrize("structure", ["hetar1", "toep", "cs"])
def test_visits_may_be_dates_as_text(structure):
    rng, week = np.random.default_rng(0), np.arange(120) % 4
    data = pd.DataFrame({"y": rng.normal(size=120), "week": week, "id": np.arange(120) // 4})
    data["date"] = [f"2024-01-{1 + 7 * k:02}" for k in week]
    dated, counted = (
        tmb.glmm(f"y ~ {structure}({time} + 0 | id)", data, disp="~0") for time in ("date", "factor(week)")
    )
    assert dated.loglik == pytest.approx(counted.loglik)
    assert_allclose(dated.predict(data[:3], random=True), data["y"][:3], atol=1e-5)
