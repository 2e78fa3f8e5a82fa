"""How calls are bound and broadcast, and that the table, the catalogue and the manual agree."""

import inspect
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import tmbpy as tmb
from tmbpy import _core
from tmbpy.functions.foreign import FOREIGN, find_row
from tmbpy.functions.table import FUNCTIONS, ROWS, Call


def test_the_table_reaches_every_entry_with_its_arity():
    calls = [
        bind(*range(bind.__code__.co_argcount)) for binders in FOREIGN.values() for bind in binders.values()
    ]
    for name, row in ROWS.items():
        parameters = inspect.signature(FUNCTIONS[name]).parameters
        required = {key: 1 for key, parameter in parameters.items() if parameter.default is parameter.empty}
        choices = [{"scale": 1}, {"rate": 1}] if {"scale", "rate"} <= parameters.keys() else [{}]
        calls += [row.bind(**required, **choice) for choice in choices]
    assert {(call.entry, len(call.arguments)) for call in calls} == set(_core.entry_arities().items())
    assert set(ROWS) <= set(tmb.__all__)


def test_the_manual_lists_every_function():
    page = (Path(__file__).parents[2] / "docs/distributions.md").read_text()
    listed = {}
    for family, prefixes, arguments in re.findall(r"^\| `(\w+)` \| ([dpqr ]+) \| `([^`]*)`", page, re.M):
        listed |= {prefix + family: re.findall(r"[a-z_]\w*", arguments) for prefix in prefixes.split()}
    for name, row in ROWS.items():
        parameters = list(inspect.signature(FUNCTIONS[name]).parameters)
        if row.kind == "special":
            assert f"`{name}({', '.join(parameters)})`" in page
        else:
            own = [
                key
                for key in parameters[row.kind != "sampler" :]
                if key not in ("log", "lower_tail", "n", "seed")
            ]
            assert listed.pop(name) == own
    assert not listed
    assert [name for binders in FOREIGN.values() for name in binders if f"`{name}`" not in page] == []


def test_rows_are_found_by_identity():
    assert find_row(tmb.dnorm).bind("x", sd="s", log=True) == Call("dnorm", ("x", 0.0, "s"), log=True)
    assert find_row(special.psi).bind("x") == Call("digamma", ("x",))
    assert find_row(math.lgamma).bind("x") == Call("lgamma", ("x",))
    assert find_row(lambda x: x) is None
    assert pickle.loads(pickle.dumps(tmb.dnorm)) is tmb.dnorm


def test_counterparts_of_a_density():
    call = ROWS["dgamma"].bind("x", "a", rate="b", log=True)
    assert call.counterpart("r") == Call("rgamma_by_rate", ("a", "b"))
    assert call.counterpart("p") == Call("pgamma_by_rate", ("x", "a", "b"))
    assert ROWS["dsn"].bind("x", "a").counterpart("p") is None


@pytest.mark.parametrize(
    ("args", "kwargs"), [((1, 2, 3), {}), ((1, 2), {}), ((1, 2), {"scale": 1, "rate": 1})]
)
def test_gamma_demands_scale_or_rate(args, kwargs):
    with pytest.raises(TypeError, match="either scale= or rate="):
        tmb.dgamma(*args, **kwargs)


def test_shapes():
    x = np.arange(6.0).reshape(2, 3)
    expected = -((x - [0, 1, 2]) ** 2) / 2 - np.log(2 * np.pi) / 2
    for layout in [x, np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], x.astype(np.int8), x.tolist()]:
        assert tmb.dnorm(layout, [0, 1, 2], log=True) == pytest.approx(expected)
    assert isinstance(tmb.dnorm(0), np.float64)
    assert tmb.dnorm(np.zeros((0, 2))).shape == (0, 2)
    assert tmb.lbeta([[1], [2]], [1, 2, 3]).shape == (2, 3)
    assert tmb.rnorm([0, 10], n=(3, 2)).shape == (3, 2)
    assert tmb.rmultinom([3, 4], [0.5, 0.5]).sum(axis=1).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (
            lambda: tmb.dnorm(np.zeros(3), np.zeros((3, 1))),
            ValueError,
            r"\(3,\), \(3, 1\).*none of them has",
        ),
        (lambda: tmb.dnorm(np.zeros(3), np.zeros(4)), ValueError, r"cannot broadcast.*\(3,\), \(4,\)"),
        (lambda: tmb.rnorm(np.zeros(3), n=1), ValueError, "cannot make"),
        (lambda: tmb.dmultinom([1, 2], [1.0]), ValueError, "vectors of one length"),
        (lambda: tmb.ddirichlet(1, 1), ValueError, "takes vectors"),
        (lambda: tmb.dnorm(1, None), TypeError, "takes real numbers"),
        (lambda: tmb.dnorm(1j), TypeError, "takes real numbers"),
        (lambda: tmb.dpois(1), TypeError, r"dpois\(\).*'lam'"),
    ],
)
def test_bad_calls(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_missing_values_are_nan():
    for x in [np.ma.array([1, 2], mask=[False, True]), pd.Series([1, None], dtype="Int64")]:
        assert tmb.dpois(x, 1) == pytest.approx([np.exp(-1), np.nan], nan_ok=True)
