"""The files here were written by R, with save.R."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import tmbpy

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def values():
    return tmbpy.read_rds(HERE / "values.rds")


def test_single_values_are_plain(values):
    expected = {"number": 2.5, "count": 3, "flag": True, "text": "zoë", "latin": "zoë", "nothing": None}
    for name, value in expected.items():
        assert values[name] == value
        assert type(values[name]) is type(value)
    assert np.isnan(values["missing"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sequence", [1, 2, 3, 4]),
        ("sorted", [1.0, 2.0, 3.0]),
        ("none", []),
        ("reals", [1, np.nan, np.inf]),
        ("integers", [1, np.nan]),
        ("flags", [1, np.nan]),
        ("named", [1.0, 2.0]),
        ("cube", np.arange(1, 13).reshape((2, 3, 2), order="F")),
        ("cell", [[7.0]]),
        ("series", [5.0, 6.0]),
        ("counts", [2, 1]),
        ("coded", [[1, np.nan], [0, 1]]),
    ],
)
def test_arrays(values, name, expected):
    assert type(values[name]) is np.ndarray
    assert_array_equal(values[name], np.array(expected), strict=True)


def test_a_factor_keeps_its_levels_and_their_order(values):
    assert list(values["groups"].categories) == ["c", "b", "a"]
    assert list(values["groups"].codes) == [0, 2, -1]


def test_tables_and_lists(values):
    assert_array_equal(values["table"]["y"], [1.5, np.nan])
    assert list(values["table"]["site"].cat.codes) == [1, 0]
    assert list(values["table"]["note"]) == ["p", "q"]
    assert values["one_row"].shape == (1, 1)
    assert values["words"] == ["a", None]
    assert values["nested"][0] == {"a": 1}
    assert values["loose"] == {"a": 1, "[[2]]": 2, "[[3]]": 3}
    assert len(values["no_items"]) == 0


def test_code_does_not_spoil_the_rest(values):
    assert [values[name].kind for name in ("code", "formula")] == ["CLO", "LANG"]


def test_the_matrix_package():
    for name, pair in tmbpy.read_rds(HERE / "matrices.rds").items():
        saved = pair["saved"]
        assert sparse.issparse(saved) == (name not in ("dge", "dsy", "dsp", "dpo", "dtr", "dtp")), name
        assert_array_equal(saved.toarray() if sparse.issparse(saved) else saved, pair["dense"], err_msg=name)


@pytest.mark.parametrize("file", ["inputs.RData", "inputs_version2.RData"])
def test_saved_inputs_go_straight_into_a_model(tmp_path, file):
    template = tmp_path / "means.cpp"
    template.write_text("""
        #include <TMB.hpp>
        template <class Type> Type objective_function<Type>::operator()() {
          DATA_VECTOR(y); DATA_FACTOR(group); PARAMETER_VECTOR(theta); PARAMETER(log_sd);
          return -dnorm(y, theta(group), exp(log_sd), true).sum();
        }""")
    obj = tmbpy.make_adfun(template, **tmbpy.read_rds(HERE / file))
    assert_array_equal(obj.par, [2])
    assert obj.unpack(tmbpy.fit(obj).par)["theta"] == pytest.approx([5, 5, 7])


def test_the_name_and_compression_do_not_matter(tmp_path):
    (tmp_path / "plain").write_bytes(gzip.decompress((HERE / "matrices.rds").read_bytes()))
    assert tmbpy.read_rds(tmp_path / "plain")["dge"]["saved"][0, 2] == 4


@pytest.mark.parametrize("keep", [0, 3, 40, -30])
def test_a_cut_file_is_refused(tmp_path, keep):
    content = (HERE / "matrices.rds").read_bytes()
    for cut in (content[:keep], gzip.decompress(content)[:keep]):
        (tmp_path / "cut.rds").write_bytes(cut)
        with pytest.raises(ValueError, match=r"cut\.rds cannot be read"):
            tmbpy.read_rds(tmp_path / "cut.rds")


def test_compact_vectors_equal_those_that_r_writes_out():
    compact, written = (tmbpy.read_rds(HERE / f"{name}.rds") for name in ("compact", "written_out"))
    assert list(written["falling"]) == [5, 4, 3, 2, 1] and written["texts"][:4] == ["1", None, "2.5", "1e+05"]
    for name, expected in written.items():
        assert_array_equal(compact[name], expected, err_msg=name, strict=True)


@pytest.mark.parametrize("file", ["crowded.rds", "crowded_ascii.rds"])
def test_data_among_bytecode_and_environments(file):
    found = tmbpy.read_rds(HERE / file)
    assert (list(found["y"]), list(found["bytes"]), found["day"], found["euro"]) == (
        [1.5, 2.5],
        [1, 255],
        10,
        "€",
    )
    assert found["letters"].tolist() == [["a", None], ["b", "d"]]
    assert [found[name].kind for name in ("code", "point")] == ["CLO", "Point"]
    cod, hake = (found["table"].loc[name] for name in ("cod", "hake"))
    assert list(cod) == [
        pd.Timestamp("2020-02-29"),
        pd.Timestamp("2020-06-01 10:00Z"),
        pd.Timedelta(minutes=90),
        2,
    ]
    assert list(hake.isna()) == [True, True, True, False]


def test_large_integers_stay_exact_beside_a_missing_one():
    first, missing = tmbpy.read_rds(HERE / "crowded.rds")["identifiers"]
    assert int(first) == 2**62 + 1 and pd.isna(missing)
