"""Mixed models from formulas.

Each folder uses only those before it: formula, families, structures, model, fitting and results.
"""

from tmbpy.regression.estimation import glmm
from tmbpy.regression.families.family import Family
from tmbpy.regression.model.reading import GlmmWarning
from tmbpy.regression.results.comparison import anova
from tmbpy.regression.results.result import Glmm

__all__ = ["Family", "Glmm", "GlmmWarning", "anova", "glmm"]
