"""The functions of `math` and `scipy.special` that the catalogue provides."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from tmbpy.functions.prebuilt import FUNCTIONS
from tmbpy.functions.table import ENTRIES, Call, Kind, Row, row_of


def _call(name: str, *arguments: Any, **flags: bool) -> Call:
    """SciPy broadcasts as NumPy does, also where the entry is a distribution's."""
    entry = ENTRIES[name]
    return Call(entry, arguments, flags if entry.kind is Kind.special else {**flags, "any_shapes": True})


def _unary(entry: str, *constants: float, **flags: bool) -> Callable[..., Call]:
    return lambda x, /: _call(entry, x, *constants, **flags)


def _binary(entry: str) -> Callable[..., Call]:
    return lambda a, b, /: _call(entry, a, b)


def _last_first(entry: str, *constants: float, **flags: bool) -> Callable[..., Call]:
    """SciPy puts the parameter before the variable."""
    return lambda a, x, /: _call(entry, x, a, *constants, **flags)


def _of_beta(entry: str, **flags: bool) -> Callable[..., Call]:
    return lambda a, b, x, /: _call(entry, x, a, b, **flags)


#: For each module and function, what turns its arguments into a call of the catalogue.
FOREIGN: dict[str, dict[str, Callable[..., Call]]] = {
    "math": {name: _unary(name) for name in ("erf", "erfc", "gamma", "lgamma")},
    "scipy.special": {
        **{name: _unary(name) for name in ("erf", "erfc", "erfcinv", "erfcx", "erfinv")},
        **{name: _unary(name) for name in ("digamma", "exprel", "factorial", "gamma", "logit")},
        **{name: _binary(name) for name in ("beta", "boxcox", "polygamma", "xlog1py", "xlogy")},
        "betainc": _of_beta("pbeta"),
        "betaincc": _of_beta("pbeta", lower_tail=False),
        "betaincinv": _of_beta("qbeta"),
        "betaln": _binary("log_abs_beta"),
        "binom": _binary("choose"),
        "comb": lambda N, k: _call("comb", N, k),
        "expit": _unary("invlogit"),
        "gammainc": _last_first("pgamma", 1.0),
        "gammaincc": _last_first("pgamma", 1.0, lower_tail=False),
        "gammaincinv": _last_first("qgamma", 1.0),
        "gammaln": _unary("lgamma"),
        "iv": _last_first("besselI"),
        "ive": _last_first("besselI_scaled"),
        "jv": _last_first("besselJ"),
        "kv": _last_first("besselK"),
        "kve": _last_first("besselK_scaled"),
        "yv": _last_first("besselY"),
        "lambertw": lambda z, k=0, tol=1e-8: _call("lambertw", z, k),
        "log_expit": _unary("log_invlogit"),
        "log_ndtr": _unary("pnorm", 0.0, 1.0, log=True),
        "ndtr": _unary("pnorm", 0.0, 1.0),
        "ndtri": _unary("qnorm", 0.0, 1.0),
        "softplus": _unary("log1p_exp"),
        "stdtr": _last_first("pt"),
        "stdtrit": _last_first("qt"),
        **{f"{kind}{nu}": _unary(f"bessel{kind.upper()}", float(nu)) for kind in "ijky" for nu in (0, 1)},
        **{
            f"{kind}{nu}e": _unary(f"bessel{kind.upper()}_scaled", float(nu))
            for kind in "ik"
            for nu in (0, 1)
        },
    },
}


def find_row(function: object) -> Row | None:
    """The row for one of tmbpy's, `math`'s or `scipy.special`'s elementwise functions, by identity."""
    for name, own in FUNCTIONS.items():
        if function is own:
            return row_of(ENTRIES[name])
    for module, binders in FOREIGN.items():
        # A module that nobody has imported cannot have supplied the function.
        members = vars(sys.modules[module]) if module in sys.modules else {}
        for name, bind in binders.items():
            if name in members and function is members[name]:
                return Row(name, inspect.signature(bind), bind)
    return None
