"""How calls are bound and broadcast, and that the table, the catalogue and the manual agree."""

import inspect
import math
import pickle
import pydoc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import tmbpy as tmb
from tmbpy.functions import reference
from tmbpy.functions.foreign import FOREIGN, find_row
from tmbpy.functions.table import ENTRIES, ROWS, Call, row_of


def test_the_table_reaches_every_entry_with_its_arity():
    calls = [
        bind(*range(bind.__code__.co_argcount)) for binders in FOREIGN.values() for bind in binders.values()
    ]
    for name in [name for name, entry in ENTRIES.items() if name in ROWS or entry.scipy_name]:
        row = row_of(ENTRIES[name])
        required = [
            key for key, parameter in row.signature.parameters.items() if parameter.default is parameter.empty
        ]
        calls.append(row.bind(**dict.fromkeys(required + ["rate"] * ENTRIES[name].takes_rate, 1)))
    assert {(call.entry, len(call.arguments)) for call in calls} == {(e, e.arity) for e in ENTRIES.values()}
    assert set(ROWS) == set(ENTRIES) & set(tmb.__all__)


def test_the_manual_and_the_stub_say_what_the_table_does():
    for path, text in reference.files(Path(__file__).parents[2]).items():
        assert path.read_text("utf-8") == text, "run python -m tmbpy.functions.reference"


def test_functions_show_their_own_signature_and_help():
    def shown(function):
        return [
            (p.name, p.default, p.kind is p.KEYWORD_ONLY)
            for p in inspect.signature(function).parameters.values()
        ]

    assert shown(tmb.dweibull) == shown(lambda x, shape, scale=1.0, log=False: 0)
    assert shown(tmb.qnorm) == shown(lambda p, mean=0.0, sd=1.0, *, lower_tail=True, log=False: 0)
    assert shown(tmb.rgamma) == shown(lambda shape, *, scale=None, rate=None, n=None, seed=None: 0)
    assert shown(tmb.lchoose) == shown(lambda n, k: 0)
    page = pydoc.render_doc(tmb.dpois, renderer=pydoc.plaintext)
    assert "dpois(" in page
    assert "Probabilities of the Poisson distribution." in page


def test_rows_are_found_by_identity():
    expected = Call(ENTRIES["dnorm"], ("x", 0.0, "s"), {"log": True})
    assert find_row(tmb.dnorm).bind("x", sd="s", log=True) == expected
    assert find_row(special.psi).bind("x") == Call(ENTRIES["digamma"], ("x",), {})
    assert find_row(math.lgamma).bind("x") == Call(ENTRIES["lgamma"], ("x",), {})
    assert find_row(lambda x: x) is None
    assert pickle.loads(pickle.dumps(tmb.dnorm)) is tmb.dnorm


@pytest.mark.parametrize("name", [name for name in ROWS if ENTRIES[name].takes_rate])
def test_a_rate_is_the_reciprocal_of_a_scale(name):
    function = partial(getattr(tmb, name), seed=1) if name[0] == "r" else partial(getattr(tmb, name), 0.3)
    assert function(2.5, rate=[4, 0.5]).tolist() == function(2.5, scale=[0.25, 2]).tolist()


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
