"""Likelihood-ratio tests between fits."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tmbpy.errors import model_error
from tmbpy.formula.result import Glmm


class Comparison(pd.DataFrame):
    """Prints whole. Beside long formulas, pandas would hide most of the columns."""

    def __repr__(self) -> str:
        return self.to_string()


def anova(*fits: Glmm) -> pd.DataFrame:
    """Orders nested fits by their numbers of parameters, and tests each against the one before it."""
    if len(fits) < 2 or not all(isinstance(each, Glmm) for each in fits):
        raise model_error(TypeError, "anova compares two or more results of glmm")
    for pair in combinations(fits, 2):
        _check_comparable(*pair)
    ordered = sorted(fits, key=lambda each: each.df)
    rows = [(each.df, each.aic, each.bic, each.loglik) for each in ordered]
    table = pd.DataFrame(rows, index=list(map(_title, ordered)), columns=["df", "aic", "bic", "loglik"])
    chisq, df = (2 * table["loglik"].diff()).clip(lower=0), table["df"].diff()
    return Comparison(table.assign(chisq=chisq, chisq_df=df, p=chdtrc(df.where(df > 0), chisq)))


def _title(fit: Glmm) -> str:
    design = fit.design
    others = [
        f"{part}={design.formulas[part]}"
        for part in design.parts
        if part == "zi" or (part == "disp" and not design.is_constant(part))
    ]
    return ", ".join([design.formulas["cond"], design.family.name, *others])


def _check_comparable(first: Glmm, second: Glmm) -> None:
    def observations(fit: Glmm) -> np.ndarray:
        response = fit.design.response
        table = np.array(
            [response.y, response.weights, np.ones(fit.nobs) if response.trials is None else response.trials]
        )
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
    if first.reml != second.reml or (first.reml and set(first.coef.index) != set(second.coef.index)):
        raise model_error(
            ValueError,
            "With reml, every fit must have reml and the same coefficients",
        )
