"""Template Model Builder for Python."""

from typing import TYPE_CHECKING

from tmbpy import functions, gaussian, inference
from tmbpy.compiler.dsl import calculus, inputs
from tmbpy.compiler.dsl.calculus import *  # noqa: F403
from tmbpy.compiler.dsl.external import external
from tmbpy.compiler.dsl.inputs import *  # noqa: F403
from tmbpy.compiler.dsl.model import adreport, model, report, simulating
from tmbpy.errors import CompileError, ModelError, UnsupportedError
from tmbpy.functions import *  # noqa: F403
from tmbpy.gaussian import *  # noqa: F403
from tmbpy.inference import *  # noqa: F403
from tmbpy.objective import BranchWarning, Objective, make_adfun
from tmbpy.rds.reading import read_rds
from tmbpy.storage.saving import load, save

if TYPE_CHECKING:
    from tmbpy.regression import Family, Glmm, GlmmWarning, anova, glmm
else:

    def __getattr__(name: str) -> object:
        """Formulas need pandas, which is slow to import, so they are loaded when first used."""
        if name not in __all__:
            raise AttributeError(f"module 'tmbpy' has no attribute {name!r}")
        from tmbpy import regression

        return getattr(regression, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "CompileError",
    "ModelError",
    "UnsupportedError",
]
__all__ += functions.__all__
__all__ += ["BranchWarning", "Objective", "make_adfun"]
__all__ += inference.__all__
__all__ += ["load", "read_rds", "save"]
__all__ += ["adreport", "external", "model", "report", "simulating"]
__all__ += gaussian.__all__
__all__ += ["Family", "Glmm", "GlmmWarning", "anova", "glmm"]
__all__ += inputs.__all__
__all__ += calculus.__all__
