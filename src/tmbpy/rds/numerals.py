"""Numbers as R writes them."""

from math import isfinite

#: R's as.character() gives a number this many significant digits.
DIGITS = 15


def as_character(x: float, penalty: int = 0) -> str:
    """The fixed form, unless that is wider than the scientific one by more than `penalty`."""
    if isinstance(x, int) or not isfinite(x):
        return str(x).replace("nan", "NaN").replace("inf", "Inf")
    digits, _, exponent = f"{x:.{DIGITS - 1}e}".partition("e")
    digits = digits.rstrip("0").rstrip(".")
    decimals = max(len(digits.partition(".")[2]) - int(exponent), 0)
    fixed, scientific = f"{x + 0:.{decimals}f}", f"{digits}e{exponent}"
    return fixed if len(fixed) <= len(scientific) + penalty else scientific
