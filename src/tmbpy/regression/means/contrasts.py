"""`contrasts`: comparisons of means or of trends."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.regression.formula.values import label
from tmbpy.regression.means.grid import MOST_ROWS, Names
from tmbpy.regression.means.means import Question, of_slopes, tested
from tmbpy.regression.means.multiplicity import ADJUSTMENTS, ALIASES, adjusted
from tmbpy.regression.model.scales import RATIOS
from tmbpy.regression.uncertainty.fitted import Fitted

#: Each with its usual adjustment.
METHODS = {"pairwise": "tukey", "revpairwise": "tukey", "control": "dunnett", "consecutive": "dunnett"}
IN_R = {"trt.vs.ctrl": "control", "consec": "consecutive"}


def contrasts(
    fit: Fitted,
    factors: Names,
    by: Names = None,
    *,
    method: str | Mapping[str, Any] = "pairwise",
    adjust: str | None = None,
    control: Any = None,
    var: str | None = None,
    level: float = 0.95,
    **options: Any,
) -> pd.DataFrame:
    """Contrasts of the `means`, whose options it takes, with tests and intervals within each level of `by`.

    With type="response" they are ratios under the log link, odds ratios under logit, and else differences.

    Args:
        method: "pairwise", "revpairwise", "control" or "consecutive". Or by name, the weights of each
            contrast: a list with one for each level, or a dict by level.
        adjust: "tukey", "dunnett", "holm", "bonferroni", "sidak", "scheffe", "hochberg", "fdr" or "none". By
            default Tukey's for all pairs, none for your own weights, and else Dunnett's.
        control: The level with which the others are compared. By default the first.
        var: A covariate, to compare its `trends` instead.
    """
    asked = (
        Question(fit, factors, by, None, **options)
        if var is None
        else of_slopes(fit, factors, by, var, options)
    )
    grid, linear = asked.labels, asked.linear
    count = int(np.prod([len(asked.grid.axis(name)) for name in asked.factors]))
    if count < 2:
        raise model_error(
            ValueError, f"{listed(asked.factors) or 'The grid'} has one value. Give several with at=."
        )
    scale = asked.scale
    if is_ratio := not asked.is_linked and scale.link in ("log", "logit"):
        linear = linear.scaled(scale.rate * linear.values, np.full(linear.values.size, scale.rate))
    elif not asked.is_linked:
        linear = linear.scaled(scale.mean(linear.values), scale.derivative(linear.values))
    levels = [" ".join(map(label, row)) for row in grid[asked.factors][:count].to_numpy(dtype=object)]
    method = "control" if control is not None and isinstance(method, str) and method == "pairwise" else method
    titles = [
        " ".join(row) for row in zip(*(_titles(grid[name][:count]) for name in asked.factors), strict=True)
    ]
    names, weights, usual = _weights(method, levels, titles, control, "/" if is_ratio else "-")
    adjust = _adjustment(usual if adjust is None else adjust, weights)
    families = len(grid) // count
    linear = linear.combined(sparse.kron(sparse.eye_array(families), weights, format="csr"))
    labels = grid[asked.by].iloc[np.arange(families).repeat(len(names)) * count].reset_index(drop=True)
    labels = labels.rename(columns={"contrast": "contrast_"})
    labels.insert(0, "contrast", names * families)

    values, errors, df = asked.numbers(linear, labels)
    t, (p, reach) = values / np.where(errors > 0, errors, np.nan), np.full((2, values.size), np.nan)
    variances, axes = np.linalg.eigh(np.nan_to_num(linear.wald.covariance))
    for rows in np.arange(values.size).reshape(families, -1):
        if (rows := rows[np.isfinite(t[rows]) & (df[rows] > 0)]).size:
            own = abs(weights[rows % len(names)]).sum(axis=0)
            roots = linear.L[rows] @ axes * np.sqrt(variances.clip(0))
            p[rows], reach[rows] = adjusted(adjust, t[rows], df[rows], roots, int((own > 0).sum()), level)
    columns = tested(values, errors, df, t, p, reach * errors)
    if is_ratio:
        with np.errstate(over="ignore"):
            columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        columns["std_error"] = errors * columns["estimate"]
        asked.notes.append(f"The estimates are {RATIOS[scale.link]}s.")
    if adjust != "none" and len(names) > 1:
        stepwise = ", and intervals by bonferroni" * (adjust in ("holm", "hochberg", "fdr"))
        within = f" within each {listed(asked.by)}" * bool(asked.by)
        asked.notes.append(f"Adjusted for {len(names)} contrasts{within} by {adjust}{stepwise}.")
    return asked.table(labels, columns)


def _titles(column: pd.Series) -> list[str]:
    """As in emmeans, levels that are all numbers follow their variable's name, lest 1 - 2 be misread."""
    texts = [label(each) for each in column.to_numpy(dtype=object)]
    are_numbers = pd.to_numeric(pd.Series(texts), errors="coerce").notna().all()
    return [f"{column.name}{text}" for text in texts] if are_numbers else texts


def _weights(
    method: Any, levels: list[str], titles: list[str], control: Any, sign: str
) -> tuple[list[str], sparse.csr_array, str]:
    """The names of the contrasts, a row of weights for each, and the usual adjustment."""
    if isinstance(method, Mapping) and method:
        rows = [_own_weights(name, given, levels) for name, given in method.items()]
        return [*map(str, method)], sparse.csr_array(np.array(rows)), "none"
    if not isinstance(method, str):
        raise model_error(TypeError, 'method must be a name, or weights by name, as in {"a - b": [1, -1, 0]}')
    if (name := IN_R.get(method, method)) not in METHODS:
        raise unknown_name(method, METHODS, "method", "a kind of contrast")
    count = len(levels)
    if name == "control":
        base = 0 if control is None else _position(control, levels, "control")
        pairs = [(k, base) for k in range(count) if k != base]
    elif control is not None:
        raise model_error(ValueError, f'control= is for method="control", not {method!r}')
    elif name == "consecutive":
        pairs = [(k + 1, k) for k in range(count - 1)]
    elif count * (count - 1) > 2 * MOST_ROWS:
        raise model_error(
            ValueError, f"{count} levels have more than {MOST_ROWS} pairs. Choose some with at=."
        )
    else:
        pairs = list(combinations(range(count), 2))
        pairs = pairs if name == "pairwise" else sorted((j, k) for k, j in pairs)
    shown = [f"({each})" if set(each) & set("+-*/") else each for each in titles]
    unit, (first, second) = sparse.eye_array(count, format="csr"), np.transpose(pairs)
    return [f"{shown[j]} {sign} {shown[k]}" for j, k in pairs], unit[first] - unit[second], METHODS[name]


def _own_weights(name: str, given: Any, levels: list[str]) -> np.ndarray:
    if hasattr(given, "keys"):
        weights = np.zeros(len(levels))
        for level, weight in given.items():
            weights[_position(level, levels, f"The contrast {name}")] += weight
    else:
        weights = np.asarray(given, dtype=float)
    if weights.shape != (len(levels),) or not (np.isfinite(weights).all() and weights.any()):
        raise model_error(
            ValueError,
            f"The contrast {name} needs {len(levels)} finite weights, not all 0, for {listed(levels)}",
        )
    return weights


def _position(level: Any, levels: list[str], asker: str) -> int:
    text = " ".join(map(label, level)) if isinstance(level, tuple) else label(level)
    if text not in levels:
        raise unknown_name(text, levels, asker, "among the levels")
    return levels.index(text)


def _adjustment(adjust: str, weights: sparse.csr_array) -> str:
    if (name := ALIASES.get(str(adjust).lower(), str(adjust).lower())) not in ADJUSTMENTS:
        raise unknown_name(adjust, ADJUSTMENTS, "adjust", "an adjustment")
    if name == "tukey" and ((np.diff(weights.indptr) != 2).any() or weights.sum(axis=1).any()):
        raise model_error(
            ValueError, 'Tukey\'s method is for differences of two means. adjust="dunnett" serves any.'
        )
    return name
