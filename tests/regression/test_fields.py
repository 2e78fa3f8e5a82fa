"""Spatial fields and totals over a grid, against the dense gaussian model on the same mesh."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

import tmbpy as tmb

MESH = tmb.Mesh.covering([[0, 0], [10, 0], [0, 10], [10, 10]], 1.6, 1)
YEARS = [2001, 2002, 2004, 2005]
GRID = pd.DataFrame(
    [(east, north, year) for east in (1, 4, 9) for north in (2, 7) for year in (2002, 2003, 2007)],
    columns=["east", "north", "year"],
).assign(depth=lambda grid: grid["east"] / 5 - 1, area=lambda grid: grid["north"] + 1.0)


def in_space(first, second, log_range, stretch=(0, 0)):
    (h1, h2), kappa = stretch, np.sqrt(8) / np.exp(log_range)
    corners = MESH.vertices[MESH.triangles]
    slopes = np.linalg.inv(np.concatenate([corners, np.ones((len(corners), 3, 1))], axis=2))[:, :2]
    local = slopes.mT @ np.array([[np.exp(h1), h2], [h2, (1 + h2**2) / np.exp(h1)]]) @ slopes
    mass = MESH.spde()["M0"].toarray()
    K = kappa**2 * mass
    np.add.at(K, (MESH.triangles[:, :, None], MESH.triangles[:, None]), local * MESH.areas[:, None, None])
    A, B = (
        np.linalg.solve(K, MESH.projection(rows[["east", "north"]]).toarray().T) for rows in (first, second)
    )
    return 4 * np.pi * kappa**2 * A.T @ mass @ B


def outer(function, name, first, second):
    return function(first[name].to_numpy()[:, None], second[name].to_numpy())


def gaps(first, second):
    return np.abs(outer(np.subtract, "year", first, second))


#: The covariance of two sets of rows, in the parameters of `obj`.
COVARIANCES = {
    "field(east, north, anisotropy = TRUE)": lambda t, *rows: np.exp(2 * t[0]) * in_space(*rows, t[1], t[2:]),
    "field(east, north) + field(east, north, time = year)": lambda t, *rows: (
        in_space(*rows, t[1]) * (np.exp(2 * t[0]) + np.exp(2 * t[2]) * (gaps(*rows) == 0))
    ),
    'field(east, north, time = year, structure = "ar1")': lambda t, *rows: (
        np.exp(2 * t[0]) * in_space(*rows, t[2]) * (t[1] / np.hypot(1, t[1])) ** gaps(*rows)
    ),
    'field(east, north, time = year, structure = "rw")': lambda t, *rows: (
        np.exp(2 * t[0]) * in_space(*rows, t[1]) * (outer(np.minimum, "year", *rows) - 2000)
    ),
    "field(east, north) + field(east, north, by = depth, share_range = FALSE)": lambda t, *rows: (
        np.exp(2 * t[0]) * in_space(*rows, t[1])
        + np.exp(2 * t[2]) * in_space(*rows, t[3]) * outer(np.multiply, "depth", *rows)
    ),
}
each_field = pytest.mark.parametrize("terms", COVARIANCES)
STRETCHED, SHARED, SERIES, WALK, _ = COVARIANCES


@cache
def table():
    rng, size = np.random.default_rng(4), 300
    data = pd.DataFrame(rng.uniform(0, 10, (size, 2)), columns=["east", "north"])
    data["year"], data["depth"] = rng.choice(YEARS, size), rng.normal(size=size)
    V = in_space(data, data, 1.7, (0.3, 0.8)) * (
        0.8 ** gaps(data, data) + outer(np.multiply, "depth", data, data) / 4
    )
    return data.assign(y=2 + np.linalg.cholesky(V + 0.1 * np.eye(size)) @ rng.normal(size=size))


@cache
def fitted(terms, reml=False):
    return tmb.glmm(f"y ~ {terms}", table(), mesh=MESH, reml=reml)


def dense(terms, best):
    V = COVARIANCES[terms](best["theta"], table(), table())
    return V + np.exp(2 * best["beta_disp"]) * np.eye(len(V)), table()["y"].to_numpy() - best["beta"]


@each_field
@pytest.mark.parametrize("reml", [False, True])
def test_the_likelihood_is_the_dense_one(terms, reml):
    fit = fitted(terms, reml)
    V, residuals = dense(terms, fit.obj.unpack())
    loglik = -(residuals @ np.linalg.solve(V, residuals) + np.linalg.slogdet(2 * np.pi * V)[1]) / 2
    assert fit.converged and not fit.singular_terms
    assert fit.loglik == pytest.approx(
        loglik + reml * np.log(2 * np.pi / np.linalg.inv(V).sum()) / 2, abs=1e-6
    )


@each_field
def test_a_saved_fit_predicts_new_places_and_years(terms, tmp_path):
    tmb.save(tmp_path / "fit", fit := fitted(terms))
    kept, estimates = tmb.load(tmp_path / "fit"), fit.obj.fitted.theta

    def conditional(p):
        (V, residuals), best = dense(terms, fit.obj.unpack(p)), fit.obj.unpack(p)
        across, own = (COVARIANCES[terms](best["theta"], GRID, rows) for rows in (table(), GRID))
        return best["beta"] + across @ np.linalg.solve(V, residuals), own - across @ np.linalg.solve(
            V, across.T
        )

    mean, covariance = conditional(estimates)
    slopes = np.array([conditional(estimates + step)[0] - mean for step in 1e-6 * np.eye(fit.df)]) / 1e-6
    covariance += slopes.T @ np.linalg.solve(fit.obj.he(estimates), slopes)
    assert_allclose(kept.predict(GRID), mean, atol=1e-5)
    assert_allclose(kept.predict(GRID, se=True).T, [mean, np.sqrt(covariance.diagonal())], atol=1e-4)
    weights = (GRID["year"].to_numpy() == np.c_[[2002, 2003, 2007]]) * GRID["area"].to_numpy()
    totals = kept.index(GRID, "year", "area")
    wanted = [weights @ mean, np.sqrt((weights @ covariance @ weights.T).diagonal())]
    assert_allclose(totals[["estimate", "std_error"]].T, wanted, rtol=1e-4)
    assert totals.index.tolist() == [2002, 2003, 2007] and kept.ranef().equals(fit.ranef())


@each_field
def test_simulations_have_the_fitted_covariance(terms):
    fit = fitted(terms)
    V, _ = dense(terms, best := fit.obj.unpack(fit.obj.fitted.theta))
    variances, axes = np.linalg.eigh(V)
    white = (fit.simulate(100, seed=1) - best["beta"]) @ axes / np.sqrt(variances)
    assert_allclose(np.mean(white.reshape(100, 10, 30) ** 2, axis=(0, 2)), 1, atol=0.1)


def test_anisotropy_is_reported_as_an_ellipse_and_has_profiles():
    fit = fitted(STRETCHED)
    h1, h2 = fit.obj.unpack(fit.obj.fitted.theta)["theta"][2:]
    squares, axes = np.linalg.eigh([[np.exp(h1), h2], [h2, (1 + h2**2) / np.exp(h1)]])
    wanted = np.sqrt(squares[1] / squares[0]), np.degrees(np.arctan(axes[1, 1] / axes[0, 1]))
    assert_allclose(fit.variance_components["estimate"][2:], wanted, rtol=1e-4)
    terms = f"{STRETCHED} + field(east, north, time = year, anisotropy = TRUE)"
    both, round_ = fitted(terms), fitted(SHARED)
    _, lower, upper = both.confint("ratio(field(east, north))", method="profile").iloc[0]
    assert 2 * (both.loglik - round_.loglik) < 3.8415 and lower == 1

    def fall(angle):  # with the ratio at the upper end, and the rest at their best
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        first, second = (turn * [upper, 1 / upper] @ turn.T)[0]
        control = {
            "map": {"theta": [0, 1, None, None, 2]},
            "start": {"theta": [0, 2, np.log(first), second, 0]},
        }
        return 2 * (both.loglik - tmb.glmm(f"y ~ {terms}", table(), mesh=MESH, **control).loglik)

    assert minimize_scalar(fall, bounds=(0, 1.6), options={"xatol": 0.02}).fun == pytest.approx(
        3.8415, abs=0.02
    )


def test_anova_knows_which_fields_are_nested():
    independent = "field(east, north, time = year)"
    for smaller, larger, is_nested in [
        ("field(east, north)", STRETCHED, True),
        ("field(east, north)", SHARED, True),
        (independent, SERIES, True),
        (WALK, SERIES, False),
    ]:
        assert np.isfinite(tmb.anova(fitted(smaller), fitted(larger))["p"].iloc[1]) == is_nested


def test_a_field_that_is_not_there_leaves_the_shared_range_to_the_other():
    data = pd.concat([table()[:100].assign(year=year) for year in YEARS[:2]])
    fit = tmb.glmm(f"y ~ field(east, north) + {SERIES}", data, mesh=MESH)
    alone = tmb.glmm("y ~ field(east, north)", data, mesh=MESH)
    both = tmb.glmm(f"y ~ {SHARED}", data, mesh=MESH)
    assert both.converged and both.singular_terms == ["field(east, north, time = year)"]
    assert_allclose(both.variance_components[:2], alone.variance_components, rtol=1e-3)
    assert fit.loglik == pytest.approx(alone.loglik, abs=1e-3)


def test_the_corrected_total_of_a_lognormal_field_is_its_mean():
    """With no counts in its year, a slice is just its normal prior, whose exponential has a known mean."""
    data = table().assign(y=lambda d: np.random.default_rng(0).poisson(np.exp(d["y"] / 3 + 1)))
    fit = tmb.glmm("y ~ field(east, north, time = year)", data, "poisson", mesh=MESH)
    grid, (log_sd, log_range) = GRID[GRID["year"] == 2007], fit.obj.unpack()["theta"]
    variances = np.exp(2 * log_sd) * in_space(grid, grid, log_range).diagonal()
    plain, total = (
        np.exp(fit.coef.iloc[0, 0]) * grid["area"],
        fit.index(grid, area="area", level=0.9).iloc[0],
    )
    assert_allclose(total[["estimate", "uncorrected"]], [plain @ (1 + variances / 2), plain.sum()], rtol=1e-4)
    assert total["upper"] / total["estimate"] == pytest.approx(
        np.exp(1.644854 * total["std_error"] / total["estimate"])
    )


def test_a_total_of_kriged_places_has_their_covariances():
    data, grid = table()[:60], GRID[GRID["year"] == 2007].assign(east=lambda grid: 900 + grid["east"] / 9)
    fit = tmb.glmm("y ~ exp(pos(east, north) + 0 | 1)", data)
    (sd, reach), places = fit.variance_components["estimate"], grid[["east", "north"]]
    variance = sd**2 * np.exp(-cdist(places, places) / reach).sum() + (6 * fit.coef.iloc[0, 1]) ** 2
    assert fit.index(grid).iloc[0, 1] == pytest.approx(variance**0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("terms", "mesh", "message"),
    [
        ("field(east, north)", None, "needs a Mesh. Give glmm one"),
        ("field(east, north)", {"fine": MESH}, r"Name one, as in field\(..., mesh = fine\)"),
        ("field(east, north, mesh = coarse)", {"fine": MESH}, "coarse"),
        ("depth", MESH, "mesh= has no use"),
        ("field(east)", MESH, "needs two coordinates"),
        ("field(2 * east, north)", MESH, r"The point 2 \* east = [\d.]+, north = [\d.]+ lies off the mesh"),
        ('field(east, north, structure = "ar1")', MESH, "so it needs time="),
        ('field(east, north, time = year, structure = "ar2")', MESH, "ar2"),
        ('field(east, north, time = 0 * year, structure = "rw")', MESH, "needs two values"),
        ("field(east, north, by = factor(year))", MESH, r"factor\(year\) must hold numbers"),
        ("field(east, north, range = 3)", MESH, "takes the arguments time"),
        ("field(east, north, anisotropy = 3)", MESH, "must be TRUE or FALSE"),
        ("depth:field(east, north)", MESH, "cannot be part of an interaction"),
    ],
)
def test_bad_fields_name_their_cause(terms, mesh, message):
    with pytest.raises(tmb.ModelError, match=message):
        tmb.glmm(f"y ~ {terms}", table(), mesh=mesh)


@pytest.mark.parametrize(
    ("grid", "area", "message"),
    [
        (GRID.assign(year=1999), 1, "has no value before year2001"),
        (GRID.assign(north=GRID["north"].replace(7, np.nan)), 1, "grid has missing values in north"),
        (GRID.assign(east=50), 1, r"east = 50, north = 2 lies off the mesh \(18 of 18 rows do\)"),
        (GRID.drop(columns="year"), 1, "year"),
        (GRID, "depth", "area must be finite and at least 0, but it is -0.8 in row 0"),
        (GRID, [1, 2], "area has shape"),
    ],
)
def test_bad_grids_name_their_cause(grid, area, message):
    with pytest.raises(tmb.ModelError, match=message):
        fitted(WALK).index(grid, "year", area)
