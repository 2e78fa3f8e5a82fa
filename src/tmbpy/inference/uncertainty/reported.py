"""What a model reports at draws of its parameters."""

from contextlib import suppress

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.objective import Objective
from tmbpy.objective.layout import reported


class DrawnReports:
    """For one thread. It takes the arrays of numbers that no parameter's name hides, as they are at `x`."""

    def __init__(self, obj: Objective, x: np.ndarray, is_wanted: bool) -> None:
        self._model, self._evaluator = obj.model, obj.new_evaluator()
        hidden = {name.partition("[")[0] for name in obj.layout.blocks}
        found = reported(obj.model.run(x)) if is_wanted else {}
        self.shapes = {
            name: np.shape(value)
            for name, value in found.items()
            if isinstance(value, np.ndarray | np.generic) and name not in hidden
        }
        # A recording is much faster than a run, but holds only what was given to adreport.
        recording = self._evaluator.recording
        self._is_recorded = (
            not recording.has_branches and self.shapes.keys() <= recording.reports.blocks.keys()
        )

    def __call__(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """NaN where the model raises an error, or gives another shape."""
        evaluator, found = self._evaluator, {}
        if self._is_recorded and self.shapes:
            found = evaluator.recording.reports.unpack(evaluator.workspace.report_values(x))
        elif self.shapes:
            with suppress(ModelError):
                found = reported(self._model.run(x))
        return {
            name: np.array(found[name], float, order="C")
            if name in found and np.shape(found[name]) == shape
            else np.full(shape, np.nan)
            for name, shape in self.shapes.items()
        }
