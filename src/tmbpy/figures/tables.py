"""Tables that say how they were made, or that draw themselves."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from tmbpy.figures.drawing import normal_quantiles, panels, residuals_along
from tmbpy.figures.series import autocorrelations

MOST_ROWS = 200


class Noted(pd.DataFrame):
    """Shows `attrs["notes"]` below it, and all its columns, which pandas would hide beside long labels."""

    def __repr__(self) -> str:
        return "\n".join([self.to_string(max_rows=MOST_ROWS), *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.attrs.get("notes", ()))
        return f"<div>{self.to_html(max_rows=MOST_ROWS)}{notes}</div>"


def noted(table: Any, notes: Iterable[str]) -> pd.DataFrame:
    result = Noted(table)
    result.attrs["notes"] = [note for note in notes if note]
    return result


class OneStepResiduals(pd.DataFrame):
    """`plot()` checks the residuals. With arguments, or as in `plot.scatter`, it is pandas' own."""

    plot = property(lambda self: _ResidualPlots(self))


class _ResidualPlots(pd.plotting.PlotAccessor):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """A figure of the residuals in order, against normal quantiles, and with their autocorrelation."""
        if arguments or keywords:
            return super().__call__(*arguments, **keywords)
        residuals, (figure, axes) = self._parent["residual"].to_numpy(), panels(3)
        residuals_along(axes[0], np.arange(residuals.size), residuals, "Order of prediction")
        normal_quantiles(axes[1], residuals)
        autocorrelations(axes[2], residuals)
        figure.set_size_inches(7.5, 2.6)
        return figure
