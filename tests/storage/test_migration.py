"""Fits that tmbpy 0.1.0 pickled are converted whole, and give the answers that they gave then."""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from stored_fits import WEIBULL, answers, table

import tmbpy as tmb
from tmbpy.command import main

STORED = pickle.loads(gzip.decompress(Path(__file__).with_name("stored.pickle.gz").read_bytes()))


@pytest.fixture
def migrate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, new="new.tmbfit"):
        Path("old.pickle").write_bytes(content)
        return main(["migrate", "old.pickle", new])

    return run


@pytest.mark.parametrize("name", STORED)
def test_a_stored_fit_opens_whole(name, migrate):
    pickled, summary, expected = STORED[name]
    assert migrate(pickled) == 0 and "tmbpy.formula" not in sys.modules
    fit = tmb.load("new.tmbfit", family=WEIBULL if name == "own family" else None)
    assert fit.converged and fit.summary().split() == summary.split()  # pandas 3.0 pads one more blank
    found = answers(fit)
    if name == "series":
        # 0.1.0 took the residuals of disp="~0" for random effects, and so gave the response as its own fit.
        data = table()
        assert_allclose(fit.predict(random=True), expected["predict"], rtol=1e-6)
        line = np.polyval(fit.coef["estimate"].to_numpy()[::-1], data["x"].dropna())
        assert_allclose([found["predict"], data["y"][fit.rows] - found["residuals"]], [line, line], rtol=1e-6)
        assert_allclose(fit.predict(data[["x"]].dropna()), line, rtol=1e-6)
        found = {
            what: found[what] for what in found if not what.startswith(("predict", "res", "pear", "ranef"))
        }
        assert_allclose(fit.ranef()["estimate"], np.array(expected["ranef"])[:, 0], rtol=1e-6)
    for what, values in found.items():
        assert_allclose(values, expected[what], rtol=1e-4, atol=1e-6, err_msg=what)


def test_a_converted_fit_compares_with_a_new_one(migrate):
    migrate(STORED["counts"][0])
    old, new = tmb.load("new.tmbfit"), tmb.glmm("count ~ x + (1 | g)", table(), "poisson")
    assert tmb.anova(new, old)["chisq"].iloc[1] == pytest.approx(2 * (old.loglik - new.loglik))


def test_the_way_on_is_named(migrate, capsys):
    migrate(STORED["own family"][0])
    assert "weibull is a family of your own" in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"weibull, a family of your own.*family="):
        tmb.load("new.tmbfit")
    for pickled, _, _ in STORED.values():
        Path("old.pickle").write_bytes(pickled)
        with pytest.raises(ValueError, match=r"tmbpy migrate old\.pickle NEW\.tmbfit"):
            tmb.load("old.pickle")


class Touching:
    def __reduce__(self):
        return open, ("touched", "w")


@pytest.mark.parametrize(
    "content",
    [b"", b"text", STORED["counts"][0][:-9], pickle.dumps({"a": [1]}, 0), pickle.dumps(Touching())],
    ids=["empty", "text", "cut short", "dict", "call"],
)
def test_other_files_are_refused_and_nothing_is_run(content, migrate, capsys):
    assert migrate(content) == 1
    assert "is not a result of glmm that tmbpy 0.1.0 pickled" in capsys.readouterr().err
    assert [each.name for each in Path().iterdir()] == ["old.pickle"]


def test_only_a_saved_fit_is_replaced(migrate):
    pickled = STORED["weights"][0]
    assert [migrate(pickled), migrate(pickled), migrate(pickled, "old.pickle")] == [0, 0, 1]
    assert Path("old.pickle").read_bytes() == pickled
