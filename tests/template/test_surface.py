"""models/surface.cpp against what TMB 1.9.23 makes of the same file."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tmbpy

MODELS = Path(__file__).parent / "models"


@pytest.mark.parametrize("part", ["containers", "univariate", "multivariate", "numerical"])
def test_values_and_gradient_agree_with_tmb(part):
    saved = tmbpy.read_rds(MODELS / "surface.rds")
    answer = saved["answers"][part]
    obj = tmbpy.make_adfun(MODELS / "surface.cpp", saved["data"] | {"part": part}, saved["parameters"])

    report = obj.report(answer["at"])
    assert report.keys() == answer["report"].keys()
    wrong = [
        name
        for name, value in answer["report"].items()
        if np.shape(report[name]) != np.shape(value)
        or not np.allclose(report[name], value, rtol=1e-8, atol=1e-10)
    ]
    assert {name: report[name] for name in wrong} == {}, {name: answer["report"][name] for name in wrong}
    assert_allclose(obj.fn(answer["at"]), answer["fn"], rtol=1e-9)
    assert_allclose(obj.gr(answer["at"]), answer["gr"], rtol=1e-6, atol=1e-9)
