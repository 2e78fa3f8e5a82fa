import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from small_models import Y, grouped_data, mixed_object, regression_object

import tmbpy as tmb


def report_of(obj, **options):
    tmb.fit(obj)
    return tmb.sdreport(obj, **options)


def test_linear_regression():
    y, _, X = grouped_data("normal")
    report = report_of(regression_object(y, X), report_covariance=True)
    covariance = np.linalg.inv(X.T @ X)
    beta, errors = covariance @ X.T @ y, np.sqrt(covariance.diagonal())
    table = report.summary("fixed")
    assert list(table) == ["estimate", "std_error", "z", "p"] and report.pd_hess
    assert_allclose(table.T, [beta, errors, beta / errors, 2 * stats.norm.sf(abs(beta / errors))], rtol=1e-7)
    assert_allclose(report.cov_fixed, covariance)
    assert_allclose(report.cov_report, X @ covariance @ X.T, atol=1e-14)
    assert_allclose(report.estimates()["mean"], X @ beta)
    assert "mean[3]" in repr(report) and "beta[1]" in report._repr_html_()
    with pytest.raises(ValueError, match="part must be"):
        report.summary("reports")


@pytest.mark.parametrize("effects", [0, 3])
@pytest.mark.parametrize("unit", [1, 1e6, 1e-12])
@pytest.mark.parametrize("shared", [True, False])
def test_errors_do_not_depend_on_units(effects, unit, shared):
    X = np.array([[1, 0], [1, 2000 * unit]])
    obj = mixed_object("unlinked poisson", [10, 20], [0, 0], X, ["log_sigma"], effects)
    report = report_of(obj) if shared else tmb.sdreport(obj, [np.log(10), np.log(2) / 2000 / unit])
    assert report.std_errors()["beta"][1] * unit == pytest.approx(1.936491673e-4, rel=1e-6)


@pytest.mark.parametrize("random", ["u", None])
def test_a_parabola_in_the_calendar_year(random):
    """Its columns are collinear to ten digits. Centring the year must not change the error of its square."""
    y, group, _ = grouped_data("poisson")
    year, held = np.tile(np.arange(-10.0, 10), 3), [] if random else ["u", "log_sigma"]
    raw, centred = (
        report_of(mixed_object("poisson", y, group, np.vander(t, 3), held, random=random)).summary("fixed")
        for t in (year + 2000, year)
    )
    assert_allclose(raw.iloc[0], centred.iloc[0], rtol=1e-3)


def test_hendersons_equations():
    """With known variances, the joint precision, the errors and the draws are those of one linear system."""
    y, group, X = grouped_data("normal", groups=4)
    obj = mixed_object("normal", y, group, X, held=["log_sigma", "log_sd"])
    report = report_of(obj, joint_precision=True)
    design = np.column_stack([X, np.eye(4)[group]])
    precision = design.T @ design + np.diag([0, 0, 1, 1, 1, 1])
    covariance = np.linalg.inv(precision)
    mean = covariance @ design.T @ y
    assert_allclose(report.joint_precision.toarray(), precision, atol=1e-7)
    assert_allclose(report.summary().iloc[:6, :2].T, [mean, np.sqrt(covariance.diagonal())], rtol=1e-7)

    draws = tmb.joint_draws(obj, 5000, seed=1)
    together = np.column_stack([draws["beta"], draws["u"]])
    assert_allclose(together.mean(axis=0), mean, atol=0.03)
    assert_allclose(np.cov(together.T), covariance, atol=0.025)
    assert (tmb.joint_draws(obj, 3, seed=1)["u"] == draws["u"][:3]).all()


def test_reml_gives_the_analysis_of_variance():
    y, group, _ = grouped_data("normal")
    rows = y.reshape(12, 5)
    within, between = rows.var(axis=1, ddof=1).mean(), rows.mean(axis=1).var(ddof=1)
    fit = tmb.fit(mixed_object("normal", y, group, random=["beta", "u"]))
    assert_allclose(np.exp(2 * fit.par), [between - within / 5, within], rtol=1e-7)


def test_profiling_out_the_means_of_a_gaussian_model_changes_nothing():
    data = grouped_data("normal")
    for build in (
        lambda **o: mixed_object("normal", *data, **o),
        lambda **o: regression_object(*data[::2], map={}, **o),
    ):
        plain, profiled = tmb.fit(build()), tmb.fit(build(profile="beta"))
        assert_allclose([profiled.objective, profiled.aic], [plain.objective, plain.aic], rtol=1e-12)
        assert_allclose(profiled.parameters["beta"], plain.parameters["beta"], rtol=1e-7)


def test_bias_correction_of_a_lognormal_mean():
    """Given y, u is N(y / 2, 1 / 2). The epsilon method gives the second-order expansion of E exp(u)."""
    obj = mixed_object("normal", Y, np.arange(4), held=["beta", "log_sigma", "log_sd"])
    table = report_of(obj, bias_correct=True).summary("report")
    assert_allclose(table["bias_corrected"], [1, *np.exp(Y / 2) * (1 + 0.5 / 2)], rtol=1e-9)


@pytest.mark.parametrize("random", ["u", None])
def test_parameters_that_are_not_identified(random):
    y, group, X = grouped_data("poisson")
    held = [] if random else ["u", "log_sigma"]
    doubled, plain = (
        report_of(mixed_object("poisson", y, group, columns, held, random=random))
        for columns in (X[:, [0, 0, 1]], X)
    )
    assert not doubled.pd_hess and "Not identified: beta[0] and beta[1]." in doubled.message
    assert_allclose(doubled.std_errors()["beta"], [np.nan, np.nan, plain.std_errors()["beta"][1]], rtol=1e-5)


@pytest.mark.parametrize("unused", [1, 3, 6])
def test_an_unused_parameter_spoils_no_other(unused):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 7)), rng.normal(size=30)
    report = report_of(regression_object(y, np.insert(X, unused, 0, axis=1)))
    assert f"Not identified: beta[{unused}]." in report.message
    errors = np.sqrt(np.linalg.inv(X.T @ X).diagonal())
    assert_allclose(report.std_errors()["beta"], np.insert(errors, unused, np.nan))


def test_a_sum_of_unidentified_parameters_keeps_its_error():
    report = report_of(regression_object(X=np.ones((4, 2))))
    assert not report.pd_hess
    assert_allclose(report.summary("report").iloc[0, :2], [3, 0.5])


def test_two_variances_that_cannot_be_told_apart():
    report = report_of(mixed_object("normal", Y, np.arange(4)))
    assert not report.pd_hess and "Not identified: log_sigma and log_sd." in report.message


def test_it_says_when_the_point_is_not_the_minimum():
    assert "6 standard errors from the minimum" in tmb.sdreport(regression_object()).message


def test_memory_is_linear_in_the_reported_values():
    size = 100_000
    obj = mixed_object("normal", np.zeros(size), np.arange(size), held=["beta", "log_sigma", "log_sd"])
    tracemalloc.start()
    errors = tmb.sdreport(obj).std_errors()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose([errors["u"], errors["ratio"]], 0.5**0.5)
    assert peak < 500 * size


def test_a_reported_value_that_is_undefined_spoils_no_other():
    @tmb.model
    def logs(y, u):
        tmb.adreport(logs=np.log(u - np.array([1, 5])))
        return -tmb.dnorm(y, u, 1, log=True).sum()

    table = report_of(tmb.make_adfun(logs, {"y": Y}, {"u": 3}, "u"), bias_correct=True).summary("report")
    assert_allclose(table["std_error"], [0.25, np.nan])
    assert_allclose(table["bias_corrected"], [np.log(2) - 0.25**2 / 2, np.nan])


@pytest.mark.parametrize(
    ("names", "chosen"),
    [("ratio", [0, 1, 1, 1, 1]), (["sigma", "ratio[2]"], [1, 0, 0, 1, 0]), ({"sigma"}, [1, 0, 0, 0, 0])],
)
def test_bias_correction_of_named_values(names, chosen):
    obj = mixed_object("normal", Y, np.arange(4), held=["beta", "log_sigma", "log_sd"])
    table = report_of(obj, bias_correct=names).summary("report")
    assert_allclose(table["bias_corrected"], np.where(chosen, [1, *np.exp(Y / 2) * 1.25], np.nan))


def test_bias_correction_of_an_unknown_name():
    with pytest.raises(tmb.ModelError, match=r"bias_correct names 'ratios'.*Did you mean 'ratio'"):
        report_of(mixed_object("normal", Y, np.arange(4)), bias_correct=["ratios"])


@pytest.mark.parametrize(
    ("call", "options", "error"),
    [
        (tmb.sdreport, {"bias_correct": [0]}, TypeError),
        (tmb.sdreport, {"bias_correct": {"mean": False}}, TypeError),
        (tmb.sdreport, {"bias_correct": 0.5}, TypeError),
        (tmb.sdreport, {"report_covariance": ["mean"]}, TypeError),
        (tmb.sdreport, {"joint_precision": "no"}, TypeError),
        (tmb.sdreport, {"par": True}, TypeError),
        (tmb.fit, {"progress": "no"}, TypeError),
        (tmb.fit, {"lower": True}, TypeError),
        (tmb.check_laplace, {"draws": 100.5}, TypeError),
        (tmb.fit, {"max_iterations": -1}, ValueError),
        (tmb.multistart, {"starts": True}, TypeError),
        (tmb.multistart, {"jitter": np.nan}, ValueError),
        (tmb.joint_draws, {"draws": np.array([3.0])}, TypeError),
        (tmb.tmbprofile, {"range": (0, 1, 2)}, ValueError),
        (tmb.tmbprofile, {"lincomb": [1], "name_or_index": 0}, TypeError),
    ],
)
def test_an_option_of_the_wrong_type(call, options, error):
    with pytest.raises(error, match=next(iter(options))):
        call(regression_object(), **options)


def test_bias_correction_does_not_pay_for_values_that_are_not_named():
    """To correct the square of the total would take a dense Hessian of all the effects."""

    @tmb.model
    def totals(y, u):
        tmb.adreport(first=np.exp(u[0]), square=np.exp(u).sum() ** 2)
        return -tmb.dnorm(u, 0, 1, log=True).sum() - tmb.dnorm(y, u, 1, log=True).sum()

    obj = tmb.make_adfun(totals, {"y": np.zeros(20_000)}, {"u": np.zeros(20_000)}, "u")
    assert_allclose(
        tmb.sdreport(obj, bias_correct="first").summary("report")["bias_corrected"], [1.25, np.nan]
    )


def test_a_long_summary_takes_its_labels_in_batches(monkeypatch):
    @tmb.model
    def grid(mean, u):
        tmb.adreport(total=u.sum(axis=0))
        return ((u - mean) ** 2).sum() + mean**2

    obj = tmb.make_adfun(
        grid, {}, {"mean": 1, "u": np.zeros((3, 2))}, "u", map={"u": [[0, 1], [None, 2], [3, 0]]}
    )
    report = tmb.sdreport(obj, tmb.fit(obj).par)
    monkeypatch.setattr(sys.modules[tmb.sdreport.__module__], "BATCH", 3)
    labels = ["mean", "u[0,0]", "u[0,1]", "u[1,1]", "u[2,0]", "total[0]", "total[1]"]
    assert report.summary().index.tolist() == labels
