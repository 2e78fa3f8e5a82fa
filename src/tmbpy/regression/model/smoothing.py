"""How much the smooths of a fit bend."""

import numpy as np
import pandas as pd
from scipy.sparse.linalg import splu

from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS
from tmbpy.regression.structures.smooth import Smooth


def smooth_table(coordinates: Coordinates) -> pd.DataFrame:
    """For each curve, its effective degrees of freedom `edf`, and the `most` that its basis allows.

    A column without a penalty counts as 1. A standardised effect counts as the share of its variance that the
    data remove, where the variances are known and the coefficients are not.
    """
    design, rows = coordinates.design, {}
    slots = [(term, effects) for term, _, effects in design.rows.slots if isinstance(term, Smooth)]
    if slots:
        joint = coordinates.objective().joint
        unknown = {"u", *(PARAMETERS[term.part] for term, _ in slots)}
        kept = np.flatnonzero([name.partition("[")[0] in unknown for name in joint.names])
        factor = splu(joint.he(joint.par)[kept][:, kept].tocsc(), "MMD_AT_PLUS_A")
    for term, effects in slots:
        part, count = design.parts[term.part], len(term.curves)
        is_kept = np.isin(np.flatnonzero(np.array(part.columns.owners) == term.bar.text), part.span.kept)
        first = kept.size - design.rows.effect_count + effects.start
        shares = 1 - factor.solve(np.eye(kept.size, term.width, -first)).diagonal(-first)
        for curve, free, own in zip(
            term.curves, np.split(is_kept, count), np.split(shares, count), strict=True
        ):
            rows[curve] = free.sum() + max(own.sum(), 0), free.sum() + own.size
    return pd.DataFrame(list(rows.values()), list(rows), ["edf", "most"])
