"""Priors on the quantities of a fit. Each is a density of the quantity itself, as the fit reports it."""

import inspect
import re
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.functions import dcauchy, dgamma, dnorm, dt
from tmbpy.objective.layout import unknown_name


def normal(x: Any, mean: float, sd: float) -> Any:
    return dnorm(x, mean, sd, log=True)


def t(x: Any, mean: float, scale: float, df: float) -> Any:
    return dt((x - mean) / scale, df, log=True) - np.log(scale)


def cauchy(x: Any, location: float, scale: float) -> Any:
    return dcauchy(x, location, scale, log=True)


def gamma(x: Any, mean: float, shape: float) -> Any:
    return dgamma(x, shape, scale=mean / shape, log=True)


DENSITIES: dict[str, Any] = {"normal": normal, "t": t, "cauchy": cauchy, "gamma": gamma}


def read_prior(key: str, text: Any) -> tuple[str, list[float]]:
    """The name and the numbers of a text such as "normal(0, 3)"."""
    what = f"priors[{key!r}]"
    call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text) if isinstance(text, str) else None
    if not call:
        raise model_error(ValueError, f'{what} must be a text such as "normal(0, 3)", not {text!r}')
    if (name := call[1]) not in DENSITIES:
        raise unknown_name(name, DENSITIES, what, "a prior")
    wanted = list(inspect.signature(DENSITIES[name]).parameters)[1:]
    try:
        numbers = dict(zip(wanted, map(float, call[2].split(",")), strict=True))
    except ValueError:
        spelling = f"{name}({', '.join(wanted)})"
        raise model_error(ValueError, f"{what} must be {spelling}, with numbers, not {text!r}") from None
    for k, (argument, value) in enumerate(numbers.items()):
        is_signed = k == 0 and name != "gamma"
        if not (np.isfinite(value) and (is_signed or value > 0)):
            rule = "finite" if is_signed else "finite and above 0"
            raise model_error(ValueError, f"The {argument} of {what} must be {rule}, not {value:g}")
    return name, list(numbers.values())


def log_prior(priors: Any, values: Any) -> Any:
    """In the modelling language. `values` holds the quantities by kind."""
    total = 0.0
    for each in priors:
        value = values[each["kind"]][each["place"]]
        total += DENSITIES[each["density"]](value, *each["numbers"])
        for end, power in each["ends"]:
            total += power * np.log((value - end) ** 2) / 2
    return total
