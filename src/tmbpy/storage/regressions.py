"""A result of glmm as plain facts, and back. The keys are those of the format, and never change."""

from dataclasses import asdict
from math import isclose
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.regression.families.builtin import FAMILIES, find_family
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import find_link
from tmbpy.regression.families.ordinal import ORDINAL
from tmbpy.regression.families.registry import BuiltIn
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.formula.columns import Coding, Columns
from tmbpy.regression.formula.rank import Span
from tmbpy.regression.formula.terms import Terms
from tmbpy.regression.formula.values import Days, Factor, Value
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design, Part, Rows
from tmbpy.regression.model.options import Options
from tmbpy.regression.model.reading import read_formulas, structure_of
from tmbpy.regression.model.response import Response
from tmbpy.regression.results.result import Glmm
from tmbpy.regression.structures.cells import Placement
from tmbpy.storage.archive import reading
from tmbpy.storage.labels import index_from, plain_labels

Facts = dict[str, Any]

SPAN = "kept dropped basis recipes sizes"
DESIGN = "link missing_rows weightless_rows checksums hashes"
COORDINATES = "reml origins bases dispersion_offset held has_tails quadrature"
RESULTS = "loglik estimates std_errors covariance converged message singular_terms"

#: The family that was fitted gives the stored log-likelihood to this much, and to this share of it.
SAME_LOGLIK = {"abs_tol": 1e-4, "rel_tol": 1e-9}


def facts_of(fit: Glmm) -> Facts:
    design, placements = fit.design, fit.design.rows.placements
    parts = {
        name: {
            "formula": part.formula,
            "columns": _column_facts(part.columns),
            "span": picked(part.span, SPAN),
        }
        for name, part in design.parts.items()
    }
    terms = [
        {"columns": _column_facts(term.columns), "cells": [term.cells[k].tolist() for k in term.cells]}
        | {
            "rows": picked(placements[position], "cells values"),
            **picked(term, "learnt basis is_logarithmic"),
        }
        for position, term in enumerate(design.terms)
    ]
    return {
        "family": family_facts(design.family, is_built_in=isinstance(design.family, BuiltIn))
        | {"levels": list(design.family.levels)},
        "options": asdict(design.options),
        "response": picked(design.response, "y trials weights scales"),
        "rows": picked(design.rows, "positions X offsets"),
        "labels": plain_labels(design.index),
        "transforms": transform_facts(design.states),
        **picked(design, DESIGN),
        **{key: dict(each) for key, each in picked(design, "checksums hashes").items()},
        "columns": {name: _value_facts(value) for name, value in design.columns.items()},
        "parts": parts,
        "terms": terms,
        "coordinates": picked(fit._coordinates, COORDINATES),
        "parameters": fit._coordinates.parameters,
        "names": [each.name for each in fit._quantities],
        "results": picked(fit._outcome, RESULTS),
    }


def restore(facts: Facts, given: Any, path: object) -> Glmm:
    with reading(path):
        stored, link, name = facts["family"], find_link(facts["link"]), facts["family"]["name"]
        if stored["is_built_in"] and given is None:
            return _built(facts, ORDINAL.of(stored["levels"]) if name == "ordinal" else FAMILIES[name])
    if given is None:
        advice = "A file holds no code, so give it again, as in load(path, family=...)."
        raise model_error(ValueError, f"{path} was fitted with {name}, a family of your own. {advice}")
    family = find_family(given, link)
    refusal = f"family={family.name} is not the family {name} with which {path} was fitted: it has"
    for key, ours in _traits(family).items():
        if ours != stored.get(key):
            raise model_error(ValueError, f"{refusal} {key}={ours!r}, and not {stored.get(key)!r}")
    with reading(path):
        fit = _built(facts, family)
    try:
        loglik = fit._coordinates.loglik(fit._coordinates.objective().fn())
    except ValueError:  # the density is not even finite at the estimates
        loglik = np.nan
    if not isclose(loglik, fit.loglik, **SAME_LOGLIK):
        raise model_error(ValueError, f"{refusal} the log-likelihood {loglik:.4f}, and not {fit.loglik:.4f}")
    return fit


def picked(item: Any, keys: str) -> Facts:
    return {key: getattr(item, key) for key in keys.split()}


def family_facts(family: Any, is_built_in: bool) -> Facts:
    return {"name": family.name, "is_built_in": is_built_in} | _traits(family)


def _traits(family: Any) -> Facts:
    return {"support": family.support, "parameters": family.arguments[2:], "has_mean": bool(family.mean)}


def transform_facts(states: dict[Any, Facts]) -> Facts:
    """`poly` keeps its numbers by degree in dicts."""

    def plain(value: Any) -> Any:
        return [value[k] for k in sorted(value)] if isinstance(value, dict) else value

    return {str(call): {key: plain(value) for key, value in state.items()} for call, state in states.items()}


def _value_facts(value: Any) -> Facts:
    if isinstance(value, Factor):
        return asdict(value)
    if value.dtype == object:
        return {"integers": [None if item is None else int(item) for item in value]}
    return {"days" if isinstance(value, Days) else "numbers": np.asarray(value)}


def _value(facts: Facts) -> Value:
    match facts:
        case {"integers": items}:
            return np.array(items, dtype=object)
        case {"days": days}:
            return days.view(Days)
    return facts["numbers"] if "numbers" in facts else Factor(**facts)


def _column_facts(columns: Columns) -> Facts:
    codings = [[picked(each, "suffixes levels matrix mark") for each in term] for term in columns.codings]
    return {"has_intercept": columns.has_intercept, "codings": codings}


def _columns(terms: Terms, facts: Facts) -> Columns:
    pairs = zip(terms.fixed, facts["codings"], strict=False)  # a series has none for its time
    codings = [[Coding(node, **each) for node, each in zip(*pair, strict=True)] for pair in pairs]
    return Columns(facts["has_intercept"], codings)


def _built(facts: Facts, family: Family) -> Glmm:
    formulas = {name: part["formula"] for name, part in facts["parts"].items()}
    response, expanded = read_formulas(formulas, list(facts["checksums"]))
    parts, terms, placements = {}, [], {}
    for name, part in facts["parts"].items():
        columns = _columns(expanded[name], part["columns"])
        parts[name] = Part(formulas[name], expanded[name], columns, Span(**part["span"]))
    bars = [(name, bar) for name in parts for bar in expanded[name].bars]
    for k, ((name, bar), term) in enumerate(zip(bars, facts["terms"], strict=True)):
        cells, columns = pd.DataFrame(dict(enumerate(term["cells"]))), _columns(bar.inside, term["columns"])
        given = {
            "learnt": term["learnt"],
            "basis": term["basis"],
            "is_logarithmic": term.get("is_logarithmic", False),
        }
        terms.append(structure_of(bar)(name, bar, cells, columns, **given))
        placements[k] = codes, values = Placement(**term["rows"])
        # SciPy's sparse matrices trust their indices.
        shape = codes.shape if terms[k].is_spatial else (codes.size, terms[k].width)
        _require(0 <= codes.min() <= codes.max() < len(cells) and values.shape == shape)
    design = Design(
        family=family,
        response_name=str(response),
        response=Response(**facts["response"]),
        parts=parts,
        states=facts["transforms"],
        rows=Rows(**facts["rows"], terms=terms, placements=placements),
        options=Options(**facts.get("options", {})),
        index=index_from(facts["labels"]),
        columns={name: _value(each) for name, each in facts.get("columns", {}).items()},
        **{key: facts[key] for key in DESIGN.split()},
    )
    fit = Glmm(Coordinates(design, facts["parameters"], **facts["coordinates"]), Outcome(**facts["results"]))
    _require([each.name for each in fit._quantities] == facts["names"])
    sizes = fit._coordinates.predictors()["cond"].size, design.response.y.size, design.index.size
    _require(set(sizes) == {fit.nobs})
    return fit


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("Its parts do not fit together")
