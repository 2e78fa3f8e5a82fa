"""Checks of options, so that a value of the wrong type is never taken for another."""

from numbers import Integral

import numpy as np


def require_flags(**flags: object) -> None:
    for name, value in flags.items():
        if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
            raise TypeError(f"{name} must be True or False, not {value!r}")


def whole_number(name: str, value: object, least: int) -> int:
    """A number such as 1e4 counts as whole."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating) or value % 1:
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level}")
