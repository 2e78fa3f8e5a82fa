"""The covariance structures of random terms. Each is a subclass of `RandomTerm` in one of these modules."""

from collections.abc import Iterator

from tmbpy.regression.structures import (  # noqa: F401
    distances,
    factors,
    field,
    independent,
    known,
    lags,
    patterns,
    series,
    smooth,
)
from tmbpy.regression.structures.term import RandomTerm


def _named(kind: type[RandomTerm]) -> Iterator[type[RandomTerm]]:
    for each in kind.__subclasses__():
        yield from [each] * ("name" in vars(each))
        yield from _named(each)


STRUCTURES = {structure.name: structure for structure in _named(RandomTerm)}
