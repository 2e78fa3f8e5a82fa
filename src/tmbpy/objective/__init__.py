"""A model with its data: the function to minimise, and its derivatives."""

from tmbpy.objective.make import make_adfun
from tmbpy.objective.objective import Objective, require_objective
from tmbpy.objective.recording import BranchWarning

__all__ = ["BranchWarning", "Objective", "make_adfun", "require_objective"]
