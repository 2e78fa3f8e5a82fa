"""The models of examples/tutorial, against the published results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb

TUTORIAL = Path(__file__).parents[2] / "examples" / "tutorial"


@pytest.mark.parametrize("name", ["beta_regression", "beta_regression_by_hand"])
def test_stress_and_anxiety(name):
    women = pd.read_csv(TUTORIAL / "stress_anxiety.csv").assign(one=1)
    data = {"Y": women["stress"], "X": women[["one", "anxiety"]]}
    obj = tmb.make_adfun(TUTORIAL / f"{name}.py", data, {"beta": [0, 0], "logphi": 1})
    assert tmb.fit(obj).objective == pytest.approx(-109.0745, abs=1e-4)
    published = [[-1.571147, 4.938719, 1.931693, 6.901182], [0.08132138, 0.47092822, 0.1066934, 0.7363106]]
    assert_allclose(tmb.sdreport(obj).summary().iloc[:, :2].T, published, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "objective", "reported", "interval"),
    [
        ("beta_mixed", -231.0469, [[0.1858005, 0.04893559], [30.474034, 3.25078]], (-2.2795, -1.1743)),
        ("unit_gamma_mixed", -233.2328, [[0.1763128, 0.04835506], [5.9873874, 0.6233809]], None),
    ],
)
def test_water_quality(name, objective, reported, interval):
    water = pd.read_csv(TUTORIAL / "water_quality.csv", dtype={"quarter": str}).dropna()
    X = pd.get_dummies(water[["quarter", "location"]], drop_first=True).assign(one=1)
    data = {"Y": water["y"], "X": X, "Z": pd.get_dummies(water["id"])}
    parameters = {"beta": np.zeros(6), "u": np.zeros(16), "logsigma": 1, "logphi": 1}
    obj = tmb.make_adfun(TUTORIAL / f"{name}.py", data, parameters, random="u")
    assert tmb.fit(obj).objective == pytest.approx(objective, abs=1e-4)
    assert_allclose(tmb.sdreport(obj).summary("report").iloc[:, :2], reported, rtol=1e-4)
    if interval:
        assert_allclose(tmb.tmbprofile(obj, "logsigma").confint(), interval, atol=1e-4)
