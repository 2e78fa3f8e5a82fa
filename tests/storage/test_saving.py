import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pandas.testing import assert_frame_equal
from small_models import grouped_data, mixed_object

import tmbpy as tmb
from tmbpy.storage import archive

FIRST_FORMAT = Path(__file__).parent / "format_1.tmbfit"


@pytest.fixture(scope="module")
def results():
    obj = mixed_object("poisson", *grouped_data("poisson"))
    fit = tmb.fit(obj, upper={"beta[1]": 0.3})
    return fit, tmb.sdreport(obj, bias_correct=True, joint_precision=True, report_covariance=True)


def test_everything_comes_back(results, tmp_path):
    fit, report = results
    tmb.save(tmp_path / "counts", fit, report)
    loaded = tmb.load(tmp_path / "counts")
    assert_equal(vars(loaded.fit), vars(fit))
    assert (repr(loaded.fit), repr(loaded.report)) == (repr(fit), repr(report))
    assert_frame_equal(loaded.report.summary(), report.summary(), check_exact=True)
    assert_equal(loaded.report.std_errors(), report.std_errors())
    assert_equal(loaded.report.joint_precision.toarray(), report.joint_precision.toarray())


def test_the_first_format_loads_without_a_compiler_or_the_model():
    """It holds the fit of y = (1, 2, 3, 6) ~ N(beta, 1)."""
    code = "import sys, tmbpy; print(*tmbpy.load(sys.argv[1]).report.summary().iloc[0, :2])"
    code = f"import os; os.environ['CXX'] = 'absent'; {code}"
    output = subprocess.check_output([sys.executable, "-c", code, FIRST_FORMAT])
    assert_allclose(np.array(output.split(), float), [3, 0.5])
    assert tmb.load(FIRST_FORMAT).fit.converged


def test_damage_is_never_silent(tmp_path):
    whole, path = FIRST_FORMAT.read_bytes(), tmp_path / "damaged"
    for content in (b"", b"text", whole[:-30], whole[:100] + bytes(8) + whole[108:]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged"):
            tmb.load(path)


def test_a_newer_format(results, tmp_path):
    archive.write(tmp_path / "newer", archive.GLMM + 1, [results[0], None])
    with pytest.raises(ValueError, match="newer format"):
        tmb.load(tmp_path / "newer")


def test_a_failed_save_leaves_the_old_file(results, tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "fit").write_text("old")
    monkeypatch.setattr(archive.os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        tmb.save(path, *results)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
