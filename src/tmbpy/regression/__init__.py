"""Mixed models from formulas.

`syntax` and `terms` read a formula; `values`, `transforms` and `variables` evaluate it on data; and
`columns`, `effects`, `clock`, `weights` and `response` make a `design` of that. `likelihood` is the one model
that fits them all, for any `family`, in the `coordinates` that `start` chooses. `search` finds its maximum
among the `rivals`, and `separation`, `limits` and `covariances` say why there may be none. The rest presents
the `result`, and makes a `comparison` of fits by their `nesting`.
"""

from tmbpy.regression.estimation import glmm
from tmbpy.regression.families.family import Family
from tmbpy.regression.model.design import GlmmWarning
from tmbpy.regression.results.comparison import anova
from tmbpy.regression.results.result import Glmm

__all__ = ["Family", "Glmm", "GlmmWarning", "anova", "glmm"]
