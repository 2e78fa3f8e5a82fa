"""A result of glmm as plain facts, and back. The keys are those of the format, and never change."""

from math import isclose
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.regression.families.builtin import FAMILIES, find_family
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import find_link
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.formula.columns import Coding, Columns
from tmbpy.regression.formula.rank import Span
from tmbpy.regression.formula.terms import Terms
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design, Part, Rows
from tmbpy.regression.model.reading import read_formulas, structure_of
from tmbpy.regression.model.response import Response
from tmbpy.regression.results.result import Glmm
from tmbpy.regression.structures.cells import Placement
from tmbpy.storage.archive import reading
from tmbpy.storage.labels import index_from, plain_labels

Facts = dict[str, Any]

#: The family that was fitted gives the stored log-likelihood to this much, and to this share of it.
SAME_LOGLIK = {"abs_tol": 1e-4, "rel_tol": 1e-9}


def facts_of(fit: Glmm) -> Facts:
    design, coordinates, rows = fit.design, fit._coordinates, fit.design.rows
    parts = {
        name: {"formula": part.formula, "codings": _codings(part.columns), "X": rows.X[name]}
        | {
            "offset": rows.offsets[name],
            "origin": coordinates.origins[name],
            "basis": coordinates.bases[name],
        }
        | {"span": picked(part.span, "kept dropped basis recipes sizes")}
        for name, part in design.parts.items()
    }
    terms = [
        {"codings": _codings(term.columns), "cells": [term.cells[k].tolist() for k in term.cells]}
        | {"placement": picked(rows.placements[k], "cells values"), **picked(term, "learnt basis")}
        for k, term in enumerate(design.terms)
    ]
    results = picked(fit._outcome, "loglik estimates std_errors covariance converged message singular_terms")
    return {
        "family": family_facts(design.family, is_built_in=design.family in FAMILIES.values()),
        "response": picked(design.response, "y trials weights scales"),
        "rows": rows.positions,
        "labels": plain_labels(design.index),
        "transforms": transform_facts(design.states),
        **picked(design, "link missing_rows weightless_rows checksums hashes"),
        "parts": parts,
        "terms": terms,
        **picked(coordinates, "reml dispersion_offset held has_tails"),
        "parameters": fit._estimates,
        "names": [each.name for each in fit._quantities],
        "results": results,
    }


def restore(facts: Facts, given: Any, path: object) -> Glmm:
    with reading(path):
        stored, link, name = facts["family"], find_link(facts["link"]), facts["family"]["name"]
        if stored["is_built_in"] and given is None:
            return _built(facts, FAMILIES[name])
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
        loglik = fit._coordinates.loglik(fit._coordinates.objective(fit._estimates).fn())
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


def _codings(columns: Columns) -> list[list[Facts]]:
    return [[picked(each, "suffixes levels matrix mark") for each in term] for term in columns.codings]


def _columns(terms: Terms, codings: list[list[Facts]]) -> Columns:
    pairs = zip(terms.fixed, codings, strict=True)
    found = [[Coding(node, **each) for node, each in zip(*pair, strict=True)] for pair in pairs]
    return Columns(terms.has_intercept, found)


def _built(facts: Facts, family: Family) -> Glmm:
    def by_part(key: str) -> Facts:
        return {name: part[key] for name, part in facts["parts"].items()}

    response, expanded = read_formulas(by_part("formula"), list(facts["checksums"]))
    parts = {
        name: Part(
            part["formula"], expanded[name], _columns(expanded[name], part["codings"]), Span(**part["span"])
        )
        for name, part in facts["parts"].items()
    }
    terms, placements = [], {}
    bars = [(name, bar) for name in parts for bar in expanded[name].bars]
    for k, ((name, bar), term) in enumerate(zip(bars, facts["terms"], strict=True)):
        cells, structure = pd.DataFrame(dict(enumerate(term["cells"]))), structure_of(bar)
        columns = _columns(structure.effects_of(bar), term["codings"])
        terms.append(structure(name, bar, cells, columns, term["learnt"], term["basis"]))
        placements[k] = Placement(**term["placement"])
    rows = Rows(facts["rows"], by_part("X"), by_part("offset"), terms, placements)
    for Z in rows.Z.values():
        Z.check_format()  # SciPy's products trust their indices
    design = Design(
        family,
        facts["link"],
        str(response),
        Response(**facts["response"]),
        parts,
        facts["transforms"],
        rows,
        index_from(facts["labels"]),
        *(facts[key] for key in ("missing_rows", "weightless_rows", "checksums", "hashes")),
    )
    settings = facts["dispersion_offset"], tuple(facts["held"]), facts["has_tails"]
    coordinates = Coordinates(design, facts["reml"], by_part("origin"), by_part("basis"), *settings)
    fit = Glmm(coordinates, facts["parameters"], Outcome(**facts["results"]))
    shapes = {
        fit._predictor.predictors()["cond"].shape,
        design.response.y.shape,
        fit.rows.shape,
        design.index.shape,
    }
    if len(shapes) > 1 or [each.name for each in fit._quantities] != facts["names"]:
        raise ValueError("Its parts do not fit together")
    return fit
