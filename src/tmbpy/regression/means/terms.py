"""Tests of each term of a formula, of types II and III."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.figures.tables import noted
from tmbpy.objective.layout import listed
from tmbpy.regression.formula import smooths
from tmbpy.regression.formula.columns import Coding
from tmbpy.regression.formula.terms import is_smooth
from tmbpy.regression.means.curves import curves, smooth_calls
from tmbpy.regression.means.grid import columns_of, evaluated
from tmbpy.regression.model.design import Design
from tmbpy.regression.uncertainty.coefficients import wald_for
from tmbpy.regression.uncertainty.fitted import Fitted
from tmbpy.regression.uncertainty.wald import Test

TYPES = {2: 2, 3: 3, "2": 2, "3": 3, "II": 2, "III": 3}


def anova(fit: Any, type: int | str = 2, df: str | None = None, *, cluster: Any = None) -> pd.DataFrame:
    """Wald's test of each term of the mean: χ² as `statistic`, `df` and `p`, or F with `den_df` too.

    Args:
        type: 2 tests a term as if those that contain it were absent. 3 tests it at the average of the other
            factors' levels, as under sum-to-zero coding, and with covariates at 0.
        df: "satterthwaite" or "kenward-roger", for F tests in a gaussian model.
        cluster: For F tests with robust errors, as in `coef_table`.
    """
    if not isinstance(type, int | str) or type not in TYPES:
        advice = ". tmbpy.anova(first, second) compares fits" * isinstance(type, Fitted)
        raise model_error(ValueError, f"type must be 2 or 3{advice}")
    design, wald, estimates = fit.design, wald_for(fit, df, cluster), fit._coefficients_of("cond")
    part, unit = design.parts["cond"], np.eye(estimates.size)
    owners = np.array(part.columns.owners, dtype=object)[part.span.kept]
    plain = [own for own in part.columns.codings if not is_smooth(own[0].variable)]
    terms = {":".join(str(each.variable) for each in own): own for own in plain}
    variables = {name: {each.variable for each in own} for name, own in terms.items()}
    higher = {name: [other for other in terms if variables[other] > variables[name]] for name in terms}
    rows = _centred(design) if TYPES[type] == 3 and any(higher.values()) else unit
    V, tests = wald.covariance, {}
    for name in terms:
        L, above = rows[owners == name], np.isin(owners, higher[name])
        if TYPES[type] == 2 and above.any():
            # Its coefficients as they would be estimated if those of the higher terms were 0.
            L = L - np.linalg.solve(V[above][:, above], V[above] @ L.T).T @ unit[above]
        tests[name] = wald.test(L, L @ estimates)
    is_chisq, note = df is None and cluster is None, ""
    if len(plain) < len(part.columns.codings):
        note = "The tests of smooths are approximate." if is_chisq else "Smooths have no F tests."
        for curve in curves(fit, "cond") if is_chisq else ():
            frame = evaluated(design, smooths.inputs(curve.call), columns_of(design), design.response.y.size)
            tests[curve.name] = curve.test(frame, fit.smooths["edf"].get(curve.name, np.inf))
    table = pd.DataFrame(list(tests.values()), pd.Index(list(tests), name="term"), list(Test._fields))
    if table["p"].isna().any() and not fit._doubt:
        note += " A term has no test if map= binds its coefficients, or if they outnumber the clusters."
    heading = f"Type {'I' * TYPES[type]} {'χ²' if is_chisq else 'F'} tests."
    return noted(
        table.drop(columns="den_df") if is_chisq else table, [heading, note.strip(), wald.note, fit._doubt]
    )


def _centred(design: Design) -> np.ndarray:
    """What takes the coefficients to those of a coding whose columns sum to 0 over each factor's levels."""
    part, X = design.parts["cond"], design.rows.X["cond"]
    bent = [str(each) for each in smooth_calls(design, "cond")]
    if lost := listed(
        [part.columns.names[k] for k in part.span.dropped if part.columns.owners[k] not in bent], 5
    ):
        raise model_error(
            ValueError,
            f"Type III tests average over all combinations of levels, but {lost} cannot be estimated. "
            "Give type=2.",
        )

    def centred(coding: Coding) -> Coding:
        if coding.levels is None or len(coding.suffixes) == len(coding.levels):
            return coding
        # The coefficients are differences from the first level, on which Satterthwaite's F depends a little.
        return replace(coding, matrix=np.eye(len(coding.levels))[:, 1:] - 1 / len(coding.levels))

    columns = replace(part.columns, codings=[[*map(centred, own)] for own in part.columns.codings])
    nodes = list(dict.fromkeys(each.variable for own in columns.codings for each in own))
    recoded = columns.matrix(evaluated(design, nodes, columns_of(design), len(X)), len(X))[:, part.span.kept]
    axes = X @ part.span.basis
    axes -= axes.mean(axis=0) * bool(design.family.levels)  # whose thresholds take up any constant
    return np.linalg.solve(axes.T @ recoded / len(X), np.linalg.inv(part.span.basis))
