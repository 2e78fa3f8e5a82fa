"""The functions of cpp/frontends/python that Python has no name for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tmbpy import _core
from tmbpy.functions.plain import as_floats, stream_seed


@dataclass(frozen=True)
class Prebuilt:
    """A row of the runtime's table, by its name.

    A compiled model calls the row itself, and plain Python calls it through the extension. So a function that
    only calls such rows is written once, and serves both.
    """

    name: str

    def __call__(self, *arguments: Any, **seed: Any) -> Any:
        """A sampler is given `seed=`."""
        return _core.call_row(self.name, self._converted(arguments), stream_seed(**seed) if seed else 0)

    def _converted(self, value: Any) -> Any:
        if value is None or isinstance(value, _core.Axis) or callable(value):
            return value
        if isinstance(value, tuple):
            return tuple(map(self._converted, value))
        if hasattr(value, "tocoo"):
            matrix = value.tocoo()
            entries = self._converted((matrix.data, (matrix.row, matrix.col)))
            return {"entries": entries, "shape": self._converted(matrix.shape)}
        array = np.asanyarray(value)
        is_whole = type(array) is np.ndarray and array.dtype.kind in "biu"
        return array if is_whole else as_floats(self.name.rpartition(".")[2], value)
