"""Each model of the gallery equals its plain Python, and finds the values that its data were drawn from."""

import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest

import tmbpy as tmb

GALLERY = sorted((Path(__file__).parents[2] / "examples" / "gallery").glob("*.py"))


@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_example(path):
    example = runpy.run_path(str(path))
    obj = example["example"](np.random.default_rng(1))
    assert tmb.fit(obj).converged

    model, estimates = example[path.stem], obj.unpack()
    data = {name: getattr(item, "codes", item) for name, item in obj.problem.data.items()}
    given = {name: item for name, item in (data | estimates).items() if not isinstance(item, str)}
    point = np.concatenate(
        [np.ravel(estimates[name], "F") for name in inspect.signature(model).parameters if name in estimates]
    )
    precision = 1e-7 if "solve_ivp" in example else 1e-10  # SciPy's own solution is no more exact
    assert obj.joint.fn(point) == pytest.approx(model(**given), rel=precision)

    table = tmb.sdreport(obj).summary("fixed")
    for name, truth in example["TRUTH"].items():
        rows = table[table.index.str.partition("[").get_level_values(0) == name]
        assert np.all(np.abs(rows["estimate"] - truth) < 3.5 * rows["std_error"])
        assert len(rows) == np.size(truth)
