"""Likelihood-ratio tests between fits."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tmbpy import inference
from tmbpy.errors import model_error
from tmbpy.figures.tables import noted
from tmbpy.regression.fitting.quadrature import allowed_nodes, is_exact
from tmbpy.regression.results.nesting import Aligned, has_offset, spans, why_not_nested
from tmbpy.regression.results.result import Glmm


def anova(*fits: Glmm) -> pd.DataFrame:
    """Orders fits by their numbers of parameters, and tests each against the one before, if nested."""
    if len(fits) < 2 or not all(isinstance(each, Glmm) for each in fits):
        raise model_error(TypeError, "anova compares two or more results of glmm")
    for pair in combinations(fits, 2):
        _check_comparable(*pair)
    ordered = sorted(fits, key=lambda each: each.df)
    logliks, notes = _on_one_footing(ordered)
    rows = [
        (each.df, each.aic + 2 * (each.loglik - loglik), each.bic + 2 * (each.loglik - loglik), loglik)
        for each, loglik in zip(ordered, logliks, strict=True)
    ]
    table = pd.DataFrame(rows, index=list(map(_title, ordered)), columns=["df", "aic", "bic", "loglik"])
    if fits[0].reml:
        # A restricted likelihood depends on how the coefficients are coded. Take all as the first has them.
        bases = [each.design.parts["cond"].span.basis for each in ordered]
        volumes = np.array([np.log(np.abs(basis.diagonal())).sum() for basis in bases])
        table[["aic", "bic", "loglik"]] += np.outer(volumes[0] - volumes, [-2, -2, 1])
    reasons = [why_not_nested(smaller.design, larger.design) for smaller, larger in pairwise(ordered)]
    is_nested = pd.Series([False, *(not reason for reason in reasons)], index=table.index)
    chisq = (2 * table["loglik"].diff()).clip(lower=0).where(is_nested)
    df = table["df"].diff().where(is_nested)
    notes += [
        f"Fit {k} is not nested in fit {k + 1}, because of its {reason}, so there is no test between them."
        for k, reason in enumerate(reasons, 1)
        if reason
    ]
    return noted(table.assign(chisq=chisq, chisq_df=df, p=chdtrc(df.where(df > 0), chisq)), notes)


def _on_one_footing(fits: list[Glmm]) -> tuple[list[float], list[str]]:
    """The maxima under one method of integration, since Laplace's error could pass for a difference."""
    nodes = {fit: fit.quadrature for fit in fits if not is_exact(fit.design)}
    if len(set(nodes.values())) < 2:
        return [fit.loglik for fit in fits], []
    most = max(nodes.values())
    objectives = {fit: fit._coordinates.objective() for fit, count in nodes.items() if count < most}
    wanted = {fit: min(most, allowed_nodes(fit._coordinates, obj)) for fit, obj in objectives.items()}
    note = f"All the likelihoods are by adaptive quadrature, with up to {most} nodes."
    if any(count == 1 == fit.quadrature for fit, count in wanted.items()):
        wanted = dict.fromkeys(nodes, 1)
        note = "All the likelihoods are by Laplace's method, since quadrature cannot serve every fit."
    else:
        wanted = {fit: max(count, fit.quadrature) for fit, count in wanted.items()}
    return [_loglik(fit, wanted.get(fit, fit.quadrature)) for fit in fits], [note]


def _loglik(fit: Glmm, nodes: int) -> float:
    if nodes == fit.quadrature:
        return fit.loglik
    coordinates = replace(fit._coordinates, quadrature=nodes)
    result = inference.fit(coordinates.objective())
    return coordinates.at(result.parameters).loglik(result.objective)


def _title(fit: Glmm) -> str:
    (_, formula), *others = fit.design.notable_formulas.items()
    return ", ".join([formula, fit.design.family.name, *map("=".join, others)])


def _check_comparable(first: Glmm, second: Glmm) -> None:
    def observations(fit: Glmm) -> np.ndarray:
        response = fit.design.response
        trials = np.ones(fit.nobs) if response.trials is None else response.trials
        table = np.array([response.y, response.weights, trials])
        return table[:, np.lexsort(table)]

    if first.nobs != second.nobs:
        raise model_error(
            ValueError,
            f"The fits use {first.nobs} and {second.nobs} rows. Drop incomplete rows before both.",
        )
    if not np.array_equal(observations(first), observations(second)):
        raise model_error(ValueError, "The fits differ in their responses or weights")
    ours, theirs = first.design.checksums, second.design.checksums
    shared, advice = [name for name in ours if name in theirs], "Fit both to one table of complete rows."
    is_one_table = all(ours[name][0] == theirs[name][0] for name in shared)
    if is_one_table and not np.array_equal(first.rows, second.rows):
        raise model_error(ValueError, f"The fits use different rows. {advice}")
    for name in shared:
        if ours[name][1] != theirs[name][1]:
            raise model_error(ValueError, f"The fits use different rows, or other values of {name}. {advice}")
    if first.reml != second.reml or (first.reml and not _have_same_means(first, second)):
        raise model_error(
            ValueError,
            "With reml, every fit must have reml and the same coefficients, however they are coded",
        )


def _have_same_means(first: Glmm, second: Glmm) -> bool:
    ours, theirs = Aligned(first.design, second.design), Aligned(second.design, first.design)
    is_spanned = len(first.coef) == len(second.coef) and spans(ours.columns("cond"), theirs.columns("cond"))
    return is_spanned and has_offset(ours, theirs, "cond")
