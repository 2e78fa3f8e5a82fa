"""With disp="~0", the likelihood in which the terms that replace the residual are integrated out by hand.

A subject's rows then have the covariance Z Σ Zᵀ. That spares the engine its effects, and the rounding of a
residual that is nearly 0. Other terms, priors and maps are as in the whole model, and so are the parameters.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from tmbpy.gaussian import dmvnorm
from tmbpy.objective import Objective
from tmbpy.regression.model import likelihood
from tmbpy.regression.model.coordinates import Coordinates, Parameters
from tmbpy.regression.model.design import Rows
from tmbpy.regression.structures.term import RandomTerm

#: With fewer effects times parameters, the whole model is fitted before this one would be compiled.
WORTHWHILE = 20_000
MOST_ROWS = 200  # of a subject


@dataclass(frozen=True, eq=False)
class Subjects:
    start: Coordinates
    #: The positions of the terms whose cells are the subjects.
    own: list[int]

    @classmethod
    def of(cls, start: Coordinates) -> Self | None:
        """None unless this is such a model, and large."""
        design, placements = start.design, start.design.rows.placements
        if not (design.has_no_residual and design.link == "identity" and "zi" not in design.parts):
            return None
        plain = [
            k
            for k, term in enumerate(design.terms)
            if type(term).log_density is RandomTerm.log_density and not term.is_smooth
        ]
        if not plain:
            return None
        cells = placements[max(plain, key=lambda k: design.terms[k].effect_count)].cells
        own = [k for k in plain if np.array_equal(placements[k].cells, cells)]
        work = sum(design.terms[k].effect_count for k in own) * start.parameters["theta"].size
        if work < WORTHWHILE or np.bincount(cells).max() > MOST_ROWS:
            return None
        found = cls(start, own)
        return found if all(np.linalg.matrix_rank(Z) == len(Z) for Z, _ in found._patterns) else None

    def objective(self) -> Objective:
        start, design = self.start, self.start.design
        fitted = {
            "parts": start._parts_data(self._other_rows),
            "products": None,
            "own": self.own,
            "residual": np.exp(2 * start.dispersion_offset),
            "patterns": [{"Z": sparse.csr_array(Z), "rows": rows} for Z, rows in self._patterns],
        }
        model = likelihood.model_of(design.family, design.terms, _subjects_log_density)
        return start.bound(model, design.response.y, fitted)

    def with_effects(self, parameters: Parameters) -> Parameters:
        """Those of the subjects are idle in the objective. This puts them at their mode."""
        here, u = self.start.at(parameters), parameters["u"].copy()
        rows, terms = here.design.rows, here._terms_data()
        residuals = here.design.response.y - here.predictors(self._other_rows)["cond"]
        roots = [likelihood.covariance_root(terms[k], parameters["theta"]) for k in self.own]
        root, cells = block_diag(*roots), rows.placements[self.own[0]].cells
        effects = np.zeros((cells.max() + 1, root.shape[1]))
        for Z, places in self._patterns:
            V = (loadings := Z @ root) @ loadings.T + np.exp(2 * here.dispersion_offset) * np.eye(len(Z))
            effects[cells[places[:, 0]]] = residuals[places] @ np.linalg.solve(V, loadings)
        shares = np.split(effects, np.cumsum([each.shape[1] for each in roots])[:-1], axis=1)
        for k, share in zip(self.own, shares, strict=True):
            u[rows.slots[k].effects].reshape(len(effects), -1)[:, : share.shape[1]] = share
        return parameters | {"u": u}

    @cached_property
    def _other_rows(self) -> Rows:
        rows = self.start.design.rows
        return replace(rows, placements={k: x for k, x in rows.placements.items() if k not in self.own})

    @cached_property
    def _patterns(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each distinct Z of a subject, with a row of positions for each subject that has it."""
        placements, alike = self.start.design.rows.placements, dict[bytes, list[np.ndarray]]()
        cells, Z = placements[self.own[0]].cells, np.hstack([placements[k].values for k in self.own])
        order = np.lexsort([*Z.T, cells])
        for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
            alike.setdefault(Z[rows].tobytes(), []).append(rows)
        return [(Z[each[0]], np.array(each)) for each in alike.values()]


def _subjects_log_density(errors: Any, fitted: Any, terms: Any, theta: Any) -> Any:
    """In the modelling language."""
    roots = [likelihood.covariance_root(terms[k], theta) for k in fitted["own"]]
    covariance, total = block_diag(*[root @ root.T for root in roots]), 0.0
    for each in fitted["patterns"]:
        V = each["Z"] @ (each["Z"] @ covariance).T
        total += dmvnorm(errors[each["rows"]], 0, V + fitted["residual"] * np.eye(len(V)), log=True).sum()
    return total
