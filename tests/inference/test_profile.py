import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import optimize, stats
from small_models import Y, grouped_data, mixed_object, regression_object, shape_object

import tmbpy as tmb


def interval_of_the_mean(level):
    """With the deviation profiled out, twice the rise is n log(1 + (μ − mean)² / variance)."""
    half = Y.std() * np.sqrt(np.expm1(stats.chi2.ppf(level, 1) / 4))
    return 3 - half, 3 + half


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_a_normal_mean(level):
    obj = regression_object(map={})
    assert_allclose(tmb.tmbprofile(obj, "beta").confint(level), interval_of_the_mean(level), rtol=1e-7)
    assert_allclose(tmb.tmbroot(obj, 0, level=level), interval_of_the_mean(level), rtol=1e-7)


def test_a_range_and_its_table():
    obj = regression_object(map={})
    profile = tmb.tmbprofile(obj, 0, range=(2.5, 20))
    mean, objective = profile.table.to_numpy().T
    assert (mean[0], mean[-1]) == (2.5, 20) and (np.diff(mean) > 0).all()
    assert_allclose(objective - profile.objective, 2 * np.log1p((mean - 3) ** 2 / Y.var()), atol=1e-7)
    assert_allclose(profile.confint(), interval_of_the_mean(0.95), rtol=1e-7)
    assert obj.unpack()["beta"] == pytest.approx(3)


def test_a_linear_combination():
    y, _, X = grouped_data("normal")
    weights, covariance = np.array([-2, 3]), np.linalg.inv(X.T @ X)
    expected = stats.norm.interval(
        0.95, weights @ covariance @ X.T @ y, np.sqrt(weights @ covariance @ weights)
    )
    obj = regression_object(y, X)
    assert_allclose(tmb.tmbprofile(obj, lincomb=weights).confint(), expected, rtol=1e-7)
    assert_allclose(tmb.tmbroot(obj, lincomb={"beta": weights}), expected, rtol=1e-7)


def test_a_variance_at_its_boundary():
    obj = mixed_object("normal", [1, 3] * 3, [0, 0, 1, 1, 2, 2])
    assert_allclose(np.exp(tmb.tmbprofile(obj, "log_sigma").confint()), [0, 1.259503679], rtol=1e-7)
    assert_allclose(np.exp(tmb.tmbroot(obj, "log_sigma")), [0, 1.259503679], rtol=1e-7)


def test_the_bounds_of_the_fit_hold():
    obj = regression_object()
    tmb.fit(obj, upper=2.5)
    assert_allclose(tmb.tmbprofile(obj, 0).confint(), [3 - np.sqrt(0.25 + stats.chi2.ppf(0.95, 1) / 4), 2.5])


def test_a_combination_of_bounded_parameters():
    obj = regression_object([0.5, 0.1], np.eye(2))
    tmb.fit(obj, lower=0)
    # Downwards the sum ends at 0. With weights (1, −1), the second soon stays at 0 while the first goes on.
    z = stats.norm.ppf(0.975)
    assert_allclose(tmb.tmbroot(obj, lincomb=[1, 1]), [0, 0.6 + z * 2**0.5], atol=1e-6)
    expected = [-0.1 - np.sqrt(z**2 - 0.25), 0.5 + np.sqrt(z**2 - 0.01)]
    assert_allclose(tmb.tmbroot(obj, lincomb=[1, -1]), expected, atol=1e-6)


def test_it_backs_off_from_where_the_model_is_undefined():
    def excess(a):
        return 1000 * a - np.log(1000 * a) - 1 - stats.chi2.ppf(0.95, 1) / 2

    expected = [optimize.brentq(excess, *ends, xtol=1e-15) for ends in ((1e-9, 1e-3), (1e-3, 1))]
    assert_allclose(tmb.tmbprofile(shape_object("barrier", [1, 1]), 0).confint(), expected, rtol=1e-6)


def test_a_parameter_that_is_not_identified():
    assert tmb.tmbprofile(regression_object(X=np.ones((4, 2))), 0).confint() == (-np.inf, np.inf)


def test_a_lower_minimum_gets_a_warning():
    with pytest.warns(tmb.ProfileWarning, match=r"lower at x\[0\] = -"):
        tmb.tmbprofile(shape_object("two wells", [2, 0]), 0, range=(-3, 3))


def test_all_parameters_on_one_figure():
    profiles = tmb.tmbprofile(regression_object(map={}))
    assert_allclose(profiles.confint().loc["beta[0]"], [3, *interval_of_the_mean(0.95)], rtol=1e-7)
    assert "log_sd" in repr(profiles) and "log_sd" in profiles["log_sd"]._repr_html_()
    figure = profiles.plot()
    assert [ax.get_xlabel() for ax in figure.axes] == ["beta[0]", "log_sd"]
    mean, rise = figure.axes[0].lines[0].get_data()
    assert_allclose(rise, 2 * np.log1p((mean - 3) ** 2 / Y.var()), atol=1e-3)
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("choice", "message"),
    [("bet", "Did you mean 'beta'"), (1, "no parameter 1"), ("log_sd", "no free entry")],
)
def test_bad_choices(choice, message):
    with pytest.raises(tmb.ModelError, match=message):
        tmb.tmbprofile(regression_object(), choice)


def test_a_fit_that_stopped_short_is_carried_on():
    tmb.fit(obj := regression_object(map={}), max_iterations=1)
    assert [finding.kind for finding in tmb.sdreport(obj).findings] == ["unfinished"]
    assert_allclose(tmb.tmbroot(obj, 0), interval_of_the_mean(0.95), rtol=1e-7)


def test_a_combination_of_entries_that_map_shares_or_fixes():
    obj = regression_object(X=np.full((4, 2), 0.5), map={"beta": [0, 0], "log_sd": None})
    assert_allclose(tmb.tmbroot(obj, lincomb={"beta": [1, 1]}), stats.norm.interval(0.95, 6, 1))
    assert_allclose(tmb.tmbroot(obj, "beta[1]"), stats.norm.interval(0.95, 3, 0.5))
    with pytest.raises(tmb.ModelError, match="weight to an entry that map fixes"):
        tmb.tmbroot(obj, lincomb={"beta": 1, "log_sd": 1})
    with pytest.raises(tmb.ModelError, match="not by False"):
        tmb.tmbprofile(obj, [False])
