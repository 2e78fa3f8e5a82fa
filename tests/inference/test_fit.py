import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from small_models import Y, grouped_data, mixed_object, regression_object, shape_object

import tmbpy as tmb
from tmbpy.inference import progress

UNITS = [(1, 1), (1e-7, 1), (1e6, 1e-5), (1e9, 1e9)]


def kinds(result):
    return [(finding.kind, finding.parameters) for finding in result.findings]


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize(
    ("name", "start", "minimum"),
    [("banana", [-1.2, 1], [1, 1]), ("banana", [0, 0], [1, 1]), ("barrier", [5, 0.01], [1e-3, 3])],
)
def test_hard_surfaces_in_any_units(name, start, minimum, units):
    fit = tmb.fit(shape_object(name, start, units))
    assert fit.message == "Converged."
    assert_allclose(fit.par / units, minimum, rtol=1e-6)


def test_it_leaves_a_saddle():
    fit = tmb.fit(shape_object("saddle", [0, 1]))
    assert fit.converged
    assert_allclose(np.abs(fit.par), [1, 0], atol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 12)) @ rng.normal(size=(12, 12)) * 10 ** rng.uniform(-2, 2, 12)
    y, lower, upper = 10 * rng.normal(size=40), -rng.exponential(size=12), rng.exponential(size=12)
    expected = optimize.lsq_linear(X, y, (lower, upper), method="bvls", tol=1e-14)
    fit = tmb.fit(regression_object(y, X), rng.normal(size=12), lower, upper)
    assert fit.converged and fit.max_gradient < 1e-5
    assert_allclose(fit.par, expected.x, atol=1e-7)
    held = {label for _, labels in kinds(fit) for label in labels}
    assert held == {fit.names[k] for k in np.flatnonzero(expected.active_mask)}


def test_bounds_by_name():
    obj = regression_object(map={})
    fit = tmb.fit(obj, upper={"beta": 2}, lower={"log_sd": -5})
    assert_allclose(fit.par, [2, np.log(np.mean((Y - 2) ** 2)) / 2])
    assert fit.converged and "upper bound" in fit.message
    assert fit.aic == 2 * fit.objective + 4
    assert tmb.fit(obj, lower={"log_sd": 1}, upper={"log_sd": 1}).par == pytest.approx([3, 1])
    with pytest.raises(tmb.ModelError, match="No value of log_sd"):
        tmb.fit(obj, lower={"log_sd": 2}, upper=1)
    with pytest.raises(tmb.ModelError, match="lower names 'sd'"):
        tmb.fit(obj, lower={"sd": 0})


def test_a_start_where_the_model_is_undefined():
    with pytest.raises(tmb.ModelError, match=r"np\.log\(a\)"):
        tmb.fit(shape_object("barrier", [1, 1]), [-1, 1])


@pytest.mark.parametrize("name", ["slope", "cliff", "product"])
def test_what_has_no_single_minimum_has_not_converged(name):
    fit = tmb.fit(shape_object(name, [1, 2]))
    assert not fit.converged and "x[0]" in fit.message


def test_running_out_of_iterations():
    fit = tmb.fit(shape_object("banana", [-1.2, 1]), max_iterations=3)
    assert not fit.converged and "iterations ran out" in fit.message


@pytest.mark.parametrize("family", ["normal", "scaled normal"])
@pytest.mark.parametrize("y", [[1, 3, 1, 3, 1, 3], [1, 3, 1.2, 3.1, 0.8, 3]])
def test_a_variance_that_collapses(family, y):
    fit = tmb.fit(mixed_object(family, y, [0, 0, 1, 1, 2, 2]))
    assert fit.objective == pytest.approx(3 * np.log(2 * np.pi * np.var(y)) + 3, abs=1e-7)
    assert kinds(fit) == [("zero variance", ["log_sigma"])] and fit.converged


def test_it_comes_back_from_a_plateau():
    obj = mixed_object("normal", *grouped_data("normal"))
    expected = tmb.fit(obj).objective
    for log_sigma in (-8, -15, -25, -100, -320):
        assert tmb.fit(obj, {"log_sigma": log_sigma}).objective == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("random", ["u", None])
def test_separation(random):
    rng = np.random.default_rng(3)
    group = np.repeat(np.arange(12), 8)
    y = np.where(group < 3, 1, rng.random(96) < rng.random(12)[group])
    X = np.column_stack([np.ones(96), group < 3])
    held = [] if random else ["u", "log_sigma"]
    fit = tmb.fit(mixed_object("binary", y, group, X, held, random=random))
    assert kinds(fit) == [("infinite", ["beta[1]"])] and not fit.converged
    assert "beta[1] → +inf" in fit.message


def test_an_estimate_of_zero_is_no_finding():
    assert tmb.fit(regression_object(Y - 3, beta=[1])).message == "Converged."


def test_row_order_changes_nothing():
    data = grouped_data("poisson")
    order = np.random.default_rng(0).permutation(60)
    first, second = (
        tmb.fit(mixed_object("poisson", *(a[rows] for a in data))) for rows in (slice(None), order)
    )
    assert first.converged and second.converged
    assert_allclose(first.par, second.par, atol=1e-8)


def test_printing_and_progress(capsys, monkeypatch):
    obj = regression_object(map={})
    fit = tmb.fit(obj)
    assert capsys.readouterr() == ("", "")
    assert "Converged" in repr(fit) and "log_sd" in repr(fit) and "<table" in fit._repr_html_()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    tmb.fit(obj, progress=False)
    assert capsys.readouterr() == ("", "")
    tmb.fit(obj)
    assert "fit: " in capsys.readouterr().err


def test_a_minimum_on_a_bound_where_the_model_is_undefined():
    fit = tmb.fit(obj := shape_object("edge", [2, 5]), lower={"x[0]": 0})
    assert kinds(fit) == [("bound", ["x[0]"])] and fit.iterations < 30
    assert_allclose([*fit.par, fit.objective], [0, 1, 0], atol=1e-7)
    assert tmb.sdreport(obj).findings == fit.findings


def test_a_minimum_very_near_such_a_bound():
    obj = shape_object("barrier", [1e9, 1], units=(1e-9, 1))
    assert_allclose(tmb.fit(obj, lower=0).par, [1e-12, 3], rtol=1e-6)


def test_errors_beside_a_bound_beyond_which_the_objective_curves_down():
    tmb.fit(obj := shape_object("saddle", [0.1, 1]), upper={"x[0]": 0.2})
    assert_allclose(tmb.sdreport(obj).std_errors()["x"], [np.nan, 0.5**0.5])


def test_counts_that_are_all_zero():
    fit = tmb.fit(mixed_object("poisson", [0] * 6, [0, 0, 1, 1, 2, 2]))
    assert ("infinite", ["beta[0]"]) in kinds(fit) and not fit.converged


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_response_in_extreme_units(unit):
    y, group, X = grouped_data("normal")
    plain, scaled = (tmb.fit(mixed_object("normal", y * each, group, X)) for each in (1, unit))
    assert scaled.converged
    assert_allclose([*scaled.par[:2] / unit, *scaled.par[2:] - np.log(unit)], plain.par, rtol=1e-6)


def test_an_interrupted_fit_keeps_its_progress(monkeypatch):
    def tick(self, **status):
        if status.get("objective", np.inf) < 1:
            raise KeyboardInterrupt

    obj = shape_object("banana", [-1.2, 1])
    monkeypatch.setattr(progress.Progress, "tick", tick)
    with pytest.raises(KeyboardInterrupt):
        tmb.fit(obj)
    assert obj.fn() < 1


def test_data_that_a_model_fits_exactly():
    assert kinds(tmb.fit(regression_object([3, 3, 3, 3], map={}))) == [("infinite", ["log_sd"])]


def test_equal_bounds_fix_a_parameter_as_map_does():
    data = grouped_data("normal")
    pinned, mapped = mixed_object("normal", *data), mixed_object("normal", *data, held=["log_sigma"])
    fit = tmb.fit(pinned, lower=[None, None, 0, None], upper={"log_sigma": 0})
    assert fit.aic == pytest.approx(tmb.fit(mapped).aic)
    errors, expected = (tmb.sdreport(obj).std_errors() for obj in (pinned, mapped))
    for name in expected:
        assert_allclose(errors[name], expected[name], rtol=1e-6)
    assert not tmb.joint_draws(pinned, 3)["log_sigma"].any()


def test_points_by_name():
    obj = mixed_object("normal", *grouped_data("normal"), map={"beta": [0, None], "log_sd": None})
    fit = tmb.fit(obj)
    assert tmb.fit(obj, fit.parameters).iterations == 0
    assert obj.joint.fn({"log_sigma": fit.parameters["log_sigma"]}) == pytest.approx(obj.joint.fn())
    assert obj.fn({"beta": 2}) == obj.fn({"beta": [2, 0]}) == pytest.approx(obj.fn([2, fit.par[1]]))
    for change in ({"log_sd": 1}, {"beta": [2, 1]}, {"beta[1]": 1}):
        with pytest.raises(tmb.ModelError, match=r"changes (log_sd|beta\[1\]), which map fixes at 0"):
            obj.fn(change)


@pytest.mark.parametrize("call", [tmb.fit, tmb.sdreport, tmb.tmbprofile, tmb.multistart, tmb.joint_draws])
def test_a_fit_in_place_of_its_object(call):
    with pytest.raises(TypeError, match="make_adfun returns, not a Fit"):
        call(tmb.fit(regression_object()))


@pytest.mark.parametrize(("y", "kind"), [(1, None), (3.5, "several modes"), (4.5, "lesser mode")])
def test_a_random_effect_with_two_modes(y, kind):
    """The fit follows the mode at y while the mean goes to 0. For a large y, the one near 0 is higher."""

    @tmb.model
    def outlier(y, mean, u):
        nll = -tmb.dnorm(mean, 0, 0.01, log=True) - tmb.dnorm(u, mean, 1, log=True)
        return nll - tmb.dt((y - u) / 0.05, 1, log=True)

    fit = tmb.fit(tmb.make_adfun(outlier, {"y": y}, {"mean": y, "u": 0}, "u"))
    assert fit.parameters["u"] == pytest.approx(y, abs=0.01)
    assert kinds(fit) == ([(kind, ["u"])] if kind else []) and fit.converged == (kind != "lesser mode")


@tmb.model
def cornered(y, is_uniform, theta):
    return -tmb.dunif(y, 0, theta, log=True).sum() if is_uniform else abs(y - theta).sum()


@pytest.mark.parametrize(("is_uniform", "start", "minimum"), [(False, 0, 2), (True, 9, 7)])
def test_a_minimum_at_a_corner(is_uniform, start, minimum):
    fit = tmb.fit(tmb.make_adfun(cornered, {"y": [1, 2, 7], "is_uniform": is_uniform}, {"theta": start}))
    assert fit.par[0] == pytest.approx(minimum)
    assert kinds(fit) == [("unfinished", ["theta"])]


def test_a_guess_at_the_hessian_saves_its_first_measure():
    def means(y, a, u):
        return ((y - a - u) ** 2).sum() / 2 + (u**2).sum() / 2

    y = np.arange(12.0).reshape(2, 6)
    obj = tmb.make_adfun(means, {"y": y}, {"a": np.zeros(6), "u": np.zeros((2, 6))}, random="u")
    plain, guessed = tmb.fit(obj), tmb.fit(obj, np.ones(6), hessian=np.eye(6))
    assert guessed.converged and guessed.evaluations <= plain.evaluations - 6
    assert guessed.par == pytest.approx(y.mean(axis=0))
    with pytest.raises(ValueError, match="6 rows and columns"):
        tmb.fit(obj, hessian=np.eye(2))
