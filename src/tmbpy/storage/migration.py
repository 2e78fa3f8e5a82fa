"""Converts a result of glmm that tmbpy 0.1.0 pickled. The classes that it names are read as plain records."""

import pickle
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tmbpy.regression.families.builtin import FAMILIES
from tmbpy.regression.formula.values import label
from tmbpy.storage import archive
from tmbpy.storage.regressions import Facts, family_facts, picked, transform_facts

#: All that a pickle may call, by the modules that hold them today: the makers of arrays, tables and formulas.
_MAKERS = {
    "builtins": "bytearray bytes slice",
    "_codecs": "encode",
    "numpy": "dtype ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "pandas": "Categorical CategoricalDtype DataFrame Index RangeIndex StringDtype",
    "pandas.arrays": "ArrowStringArray StringArray",
    "pandas._libs.arrays": "__pyx_unpickle_NDArrayBacked",
    "pandas._libs.internals": "_unpickle_block",
    "pandas.core.indexes.base": "_new_Index",
    "pandas.core.internals.managers": "BlockManager",
    "pyarrow.lib": "_restore_array py_buffer type_for_alias",
    "tmbpy.regression.formula.syntax": "Call Constant Name Operation",
}
_HOMES = {(module.split(".")[0], name): module for module, names in _MAKERS.items() for name in names.split()}


class _Record:
    """Stands for any other object. It keeps what it was called with and its attributes, and does nothing."""

    pickled_as: ClassVar[str] = ""
    called_with: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.called_with = arguments

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})

    def __call__(self, *arguments: Any) -> "_Record":
        return self

    __setitem__ = append = __call__


class _Categorical(pd.Categorical):
    def __setstate__(self, state: Any) -> None:
        super().__setstate__((*state, {})[:3] if isinstance(state, tuple) else state)


#: They also read what pandas 3 writes: text with its kind of missing value, and no empty dict of attributes.
_FOR_PANDAS_2 = {"StringDtype": lambda storage, *_: pd.StringDtype(storage), "Categorical": _Categorical}


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package = "builtins" if module == "__builtin__" else module.split(".")[0]  # as protocol 2 has it
        if package == "pandas" and name in _FOR_PANDAS_2 and pd.__version__.startswith("2."):
            return _FOR_PANDAS_2[name]
        if home := _HOMES.get((package, name)):
            return getattr(import_module(home), name)
        return type("Record", (_Record,), {"pickled_as": f"{module}.{name}"})


def convert(old: Path, new: Path) -> Facts:
    """Gives the facts of the family."""
    refusal = f"{old} is damaged, or is not a result of glmm that tmbpy 0.1.0 pickled"
    with old.open("rb") as file, archive.reading(old, refusal):
        fit = _Reader(file).load()
        if getattr(fit, "pickled_as", None) != "tmbpy.formula.result.Glmm":
            raise ValueError("It holds something else")
        facts = _facts(fit)
    archive.write(new, archive.GLMM, facts)
    return facts["family"]


def _facts(fit: Any) -> Facts:
    design, coordinates, rows, named = fit.design, fit._coordinates, fit.design.rows, fit._quantities
    parts = {}
    for name, span in design.spans.items():
        span = picked(span, "kept dropped basis") | {"recipes": span._recipes, "sizes": span._sizes}
        parts[name] = {
            "formula": design.formulas[name],
            "columns": _columns(design.columns[name]),
            "span": span,
        }
    terms, first = [], 0
    for term, basis in zip(design.terms, coordinates.term_bases, strict=True):
        last = first + len(term.cells) * len(basis)
        terms.append(
            {
                "columns": _columns(term.columns) if term.columns else {"has_intercept": True, "codings": []},
                "cells": [_tidied(term.cells[k].tolist()) for k in term.cells],
                "rows": _placement(rows.Z[term.part], first, last, len(basis)),
                "learnt": vars(term.clock) | {"levels": _tidied(term.clock.levels)} if term.clock else {},
                "basis": basis,
            }
        )
        first = last
    for state in design._states.values():
        state |= {"levels": _tidied(state["levels"])} if "levels" in state else {}
    results = {
        "estimates": np.array([each.estimate for each in named]),
        "std_errors": np.array([each.std_error for each in named]),
        "covariance": fit.vcov.to_numpy(),
        "message": "Converged." if fit.converged else fit.message,
    }
    called = design.family.called_with  # a built-in family was pickled as a call with its name
    return {
        "family": family_facts(FAMILIES[called[0]] if called else design.family, is_built_in=bool(called)),
        "link": design.link,
        "response": {"scales": None} | vars(design.response),
        "rows": picked(rows, "positions X offsets"),
        "labels": {"values": rows.positions, "type": "int64", "name": None},
        "missing_rows": design.given_rows - rows.positions.size,
        "weightless_rows": 0,
        "checksums": {name: np.array(pair) for name, pair in design.checksums.items()},
        "hashes": {},
        "transforms": transform_facts(design._states),
        "parts": parts,
        "terms": terms,
        "coordinates": picked(coordinates, "reml origins bases dispersion_offset held")
        | {"has_tails": False},
        "parameters": fit._estimates,
        "names": [each.name for each in named],
        "results": results | picked(fit, "loglik converged singular_terms"),
    }


def _columns(columns: Any) -> Facts:
    codings = [
        [picked(each, "suffixes matrix") | {"levels": _tidied(each.levels), "mark": ""} for each in term]
        for term in columns._terms
    ]
    return {"has_intercept": columns.has_intercept, "codings": codings}


def _placement(Z: Any, first: int, last: int, width: int) -> Facts:
    """From a term's columns of the sparse matrix Z. A row of zeros may as well be in the first cell."""
    count, is_own = Z.indptr.size - 1, (first <= Z.indices) & (Z.indices < last)
    rows = np.repeat(np.arange(count), np.diff(Z.indptr))[is_own]
    cells, values = np.zeros(count, dtype=int), np.zeros((count, width))
    cells[rows], effects = np.divmod(Z.indices[is_own] - first, width)
    values[rows, effects] = Z.data[is_own]
    return {"cells": cells, "values": values}


def _tidied(levels: list[Any] | None) -> list[Any] | None:
    """Without the stray blanks that 0.1.0 kept and new data lose, unless only those tell levels apart."""
    if not levels or not isinstance(levels[0], str):
        return levels
    owners = {label(level): level for level in levels} | {level: level for level in levels}
    return [label(level) if owners[label(level)] == level else level for level in levels]
