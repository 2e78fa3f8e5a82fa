"""The covariance structures of random terms. Each is a subclass of `RandomTerm` in one of these modules."""

from tmbpy.regression.structures import independent, series  # noqa: F401
from tmbpy.regression.structures.term import RandomTerm

STRUCTURES = {structure.name: structure for structure in RandomTerm.__subclasses__()}
