"""Tables of the coefficients of the mean, by the method that the user chooses."""

from typing import Any

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.figures.tables import noted
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.model.scales import RATIOS
from tmbpy.regression.uncertainty.fitted import Fitted
from tmbpy.regression.uncertainty.robust import Clustered
from tmbpy.regression.uncertainty.wald import KenwardRoger, Satterthwaite, Wald, critical, two_sided

METHODS = {"satterthwaite": Satterthwaite, "kenward-roger": KenwardRoger}


def wald_for(fit: Fitted, df: str | None, cluster: Any) -> Wald:
    if cluster is not None:
        if df is not None:
            raise model_error(
                ValueError, "Give df= or cluster=. Robust errors have their own degrees of freedom."
            )
        return Clustered(fit, cluster)
    if df is None:
        return Wald(fit._outcome.covariance)
    if (name := str(df).lower().replace("_", "-")) not in METHODS:
        raise unknown_name(df, METHODS, "df", "a method for degrees of freedom")
    if name not in fit._methods:
        fit._methods[name] = METHODS[name](fit)
    return fit._methods[name]


def coef_table(
    fit: Fitted, df: str | None = None, *, cluster: Any = None, level: float = 0.95
) -> pd.DataFrame:
    """The coefficients of the mean: `estimate`, `std_error`, `df`, `statistic`, `p`, `lower` and `upper`.

    Args:
        df: "satterthwaite" or "kenward-roger", for a gaussian model. By default `df` is infinite.
        cluster: For robust errors, the name of a column that the formulas use, or any column itself.
        level: Of the intervals.
    """
    wald, estimates = wald_for(fit, df, cluster), fit._coefficients_of("cond")
    errors, degrees = wald.errors(L := np.eye(estimates.size)), wald.df(L)
    statistics, reach = estimates / np.where(errors > 0, errors, np.nan), critical(level, degrees) * errors
    columns = {"estimate": estimates, "std_error": errors, "df": degrees, "statistic": statistics}
    columns |= {"p": two_sided(statistics, degrees), "lower": estimates - reach, "upper": estimates + reach}
    return noted(
        pd.DataFrame(columns, pd.Index(fit.design.names("cond"), name="term")), [wald.note, fit._doubt]
    )


def ratios(fit: Fitted, df: str | None = None, *, cluster: Any = None, level: float = 0.95) -> pd.DataFrame:
    """exp(coefficient) with `lower`, `upper` and `p`: odds ratios under logit, and rate ratios under log.

    The intercept's row holds the odds or the rate itself. The arguments are those of `coef_table`.
    """
    if (link := (scale := fit._scale).link) not in RATIOS:
        raise model_error(
            ValueError, f"Coefficients give ratios under the links {', '.join(RATIOS)}, not {scale.name}"
        )
    table = coef_table(fit, df, cluster=cluster, level=level)
    with np.errstate(over="ignore"):
        result = np.exp(scale.rate * table[["estimate", "lower", "upper"]]).assign(p=table["p"])
    if scale.rate < 0:
        result["lower"], result["upper"] = result["upper"], result["lower"]
    if scale.inner and "(Intercept)" in result.index:  # which a shift of the response would change
        base = scale.mean(table.loc["(Intercept)", ["estimate", "lower", "upper"]].to_numpy(dtype=float))
        base = base / (1 - base) if link == "logit" else base
        result.loc["(Intercept)", ["estimate", "lower", "upper"]] = base[0], *np.sort(base[1:])
    given = ", for the same random effects" * (bool(fit.design.terms) and link != "log")
    heading = f"{RATIOS[link].capitalize()}s{given}, with {100 * level:g}% intervals."
    return noted(result, [heading, *table.attrs["notes"]])
