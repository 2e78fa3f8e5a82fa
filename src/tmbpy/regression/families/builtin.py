"""The built-in families, in glmmTMB's parametrisations. Each is written as a user would write one.

A change of sampler would change what a seed gives, also for a fit that has been saved.
"""

from collections.abc import Callable
from typing import Any

from tmbpy.errors import model_error
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families import continuous, counts, ordinal, proportions, truncated  # noqa: F401
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.registry import FAMILIES, IN_R

__all__ = ["FAMILIES", "find_family"]


def find_family(family: str | Family | Callable[..., Any], link: str | None = None) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        if family in FAMILIES:
            return FAMILIES[family]
        if family not in IN_R:
            raise unknown_name(family, FAMILIES, "family", "a family")
        found, theirs = IN_R[family]
        if theirs != found.link and link is None:
            advice = f'Give link=, or write "{found.name}" for the {found.link} link.'
            raise model_error(ValueError, f"{family} has the {theirs} link in R. {advice}")
        return found
    if not callable(family):
        raise model_error(TypeError, f"family must be a name, a Family or a log density, not {family!r}")
    if link is None:
        raise model_error(
            TypeError, 'A family that is given as a log density needs a link, such as link="log"'
        )
    return Family(family, link)
