"""Rebuilds the reported values that are not dense arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def assemble_reports(reports: Iterable[tuple[str, NDArray[np.float64]]]) -> dict[str, Any]:
    """Reports by name. A list or a sparse matrix comes as arrays whose names go on after a newline."""
    parts = dict(reports)

    def assemble(name: str) -> Any:
        if (length := parts.get(f"{name}\nlist")) is not None:
            return [assemble(f"{name}\n{position}") for position in range(int(length))]
        if (entries := parts.get(f"{name}\nsparse")) is not None:
            from scipy import sparse

            rows, columns = entries[:2].astype(np.int64)
            return sparse.csc_array((entries[2, 1:], (rows[1:], columns[1:])), shape=(rows[0], columns[0]))
        return parts[name]

    return {name: assemble(name) for name in dict.fromkeys(part.partition("\n")[0] for part in parts)}
