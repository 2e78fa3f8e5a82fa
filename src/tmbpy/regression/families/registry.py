"""The table of built-in families, which their modules fill."""

from collections.abc import Callable
from typing import Any

from tmbpy.regression.families.family import Family

FAMILIES: dict[str, Family] = {}
#: By the other names that R has for them: the family, and its link there.
IN_R: dict[str, tuple[Family, str]] = {}


class BuiltIn(Family):
    """It is compiled once in a process, and saved by its name."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


def _named(name: str) -> Family:
    return FAMILIES[name]


def built_in(
    link: str, support: str, in_r: dict[str, str] | None = None, **parts: Any
) -> Callable[[Any], Any]:
    def register(log_density: Callable[..., Any]) -> Callable[..., Any]:
        family = FAMILIES[log_density.__name__] = BuiltIn(log_density, link, support, **parts)
        IN_R.update({name: (family, theirs) for name, theirs in (in_r or {}).items()})
        return log_density

    return register
