"""What the figures draw. Each is also rendered, since that is when matplotlib reads its labels."""

import runpy
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from means_cases import fitted, trial
from numpy.testing import assert_allclose

import tmbpy as tmb


@pytest.fixture(autouse=True)
def _rendered():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).draw_without_rendering()
    pyplot.close("all")


def test_a_curve_with_its_band_and_data():
    fit, data = tmb.glmm("count ~ x + (1 | id)", trial(), "poisson"), trial()
    ax = fit.plot_effects("x")
    (x, y), (band, points) = ax.lines[0].get_data(), ax.collections
    assert (ax.get_xlabel(), ax.get_ylabel(), x.min(), x.max()) == (
        "x",
        "count",
        *data["x"].agg(["min", "max"]),
    )
    assert_allclose(y, fit.predict({"x": x}, random=False))
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(
        fit.means(at={"x": x.max()}, type="response")["upper"][0]
    )
    assert_allclose(points.get_offsets(), data[["x", "count"]])


def test_factors_with_labels_that_look_like_mathematics():
    data = trial().assign(arm=lambda d: "_$\\" + d["arm"] + "$").rename(columns={"sex": "$\\s$"})
    fit = tmb.glmm("y ~ arm * `$\\s$` + (1 | arm:id)", data)
    ax = fit.plot_effects("$\\s$", by="arm")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == sorted(set(data["arm"]))
    assert_allclose(
        np.concatenate([line.get_ydata() for line in ax.lines]), fit.means("$\\s$", "arm")["estimate"]
    )
    fit.plot_effects("arm"), fit.plot_ranef()


def test_dates():
    data = trial().assign(day=lambda d: pd.Timestamp("2020") + pd.to_timedelta(d["week"], "W"))
    days = tmb.glmm("y ~ day", data).plot_effects("day").lines[0].get_xdata()
    assert (days[0], days[-1]) == (data["day"].min(), data["day"].max())


def test_random_effects_are_sorted_alike():
    fit = fitted("slopes")
    table, axes = fit.ranef().pivot(index="level", columns="term", values="estimate"), fit.plot_ranef().axes
    table = table.sort_values("(Intercept)")
    for ax, name in zip(axes, ["(Intercept)", "week"], strict=True):
        assert_allclose(ax.lines[-1].get_xdata(), table[name])
        assert [text.get_text() for text in ax.get_yticklabels()] == list(table.index)


def test_smooths_are_what_they_add_to_predictions():
    data = trial().assign(y=lambda d: d["y"] + np.sin(2 * d["x"]) * (d["sex"] == "m"))
    fit = tmb.glmm("y ~ sex + s(x, by = sex, k = 5) + te(hours, noise, k = 3)", data)
    _, curve, surface, _ = fit.plot_smooths().axes
    x, y = curve.lines[-1].get_data()
    assert (
        np.ptp(fit.predict(pd.DataFrame({"x": x, "sex": "m", "hours": 2, "noise": 0})) - y) < 1e-8 < np.ptp(y)
    )
    assert curve.get_ylabel().startswith("s(x):sexm") and surface.get_xlabel() == "hours"


def test_a_map_of_a_field():
    data = trial().assign(y=lambda d: d["y"] + 2 * np.sin(d["x"]) * (d["sex"] == "m"))
    mesh = tmb.Mesh.covering(data[["x", "hours"]].to_numpy(), 1.5, 1)
    fit = tmb.glmm("y ~ field(x, hours, time = sex)", data, mesh=mesh)
    ax = fit.plot_field("m").axes[0]
    assert_allclose(ax.collections[0].get_array(), fit.ranef().query("term == 'sexm'")["estimate"])
    assert (
        len(ax.collections[1].get_offsets()) == (data["sex"] == "m").sum() and len(fit.plot_field().axes) == 3
    )


def test_a_diagnosis():
    diagnosis = fitted("counts").diagnose(seed=1)
    left, right = diagnosis.plot().axes
    assert_allclose(left.collections[-1].get_offsets()[:, 1], np.sort(diagnosis.residuals))
    assert_allclose(
        right.collections[0].get_offsets()[:, 0], fitted("counts").predict(type="link", random=False)
    )


def test_a_reported_series_and_one_step_residuals():
    obj = tmb.glmm("y ~ 1 + (1 | centre)", trial()[:40]).obj
    report, years = tmb.sdreport(obj), pd.Series([2003, 2001, 2002, 2004], name="year")
    ax, (u, errors) = report.plot("u", years, exp=True), (report.estimates()["u"], report.std_errors()["u"])
    assert_allclose(ax.lines[0].get_data(), [sorted(years), np.exp(u[np.argsort(years)])])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        np.exp(u + 1.959964 * errors).max()
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("year", "exp(u)")
    table = tmb.one_step_predict(obj)
    assert_allclose(table.plot().axes[0].collections[0].get_offsets()[:, 1], table["residual"])
    assert table.plot.scatter("observation", "residual").get_xlabel() == "observation"


def test_the_example_goes_from_its_file_to_a_table_and_a_figure(tmp_path):
    with chdir(tmp_path):
        made = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "paper" / "water_quality.py"))
    assert made["fit"].loglik == pytest.approx(231.0469, abs=1e-2)
    assert len(pd.read_csv(tmp_path / "figures" / "table.csv")) == 3
    assert (tmp_path / "figures" / "figure.pdf").read_bytes().startswith(b"%PDF")
