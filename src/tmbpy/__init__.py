"""Template Model Builder for Python."""

from tmbpy import functions, gaussian, inference
from tmbpy.dsl import adreport, model, report, simulating
from tmbpy.errors import CompileError, ModelError, UnsupportedError
from tmbpy.functions import *  # noqa: F403
from tmbpy.gaussian import *  # noqa: F403
from tmbpy.inference import *  # noqa: F403
from tmbpy.objective import BranchWarning, Objective, make_adfun
from tmbpy.rds import read_rds

__all__ = [
    "CompileError",
    "ModelError",
    "UnsupportedError",
]
__all__ += functions.__all__
__all__ += ["BranchWarning", "Objective", "make_adfun"]
__all__ += inference.__all__
__all__ += ["read_rds"]
__all__ += ["adreport", "model", "report", "simulating"]
__all__ += gaussian.__all__
