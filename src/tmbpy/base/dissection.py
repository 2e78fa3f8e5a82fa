"""The nested dissection that the core borrows from pymetis.

METIS keeps Python's lock and heeds no signal, so a graph that takes it long goes to another process. That
runs this file as a script, which therefore imports nothing of tmbpy at its top.
"""

import os
import pickle
import sys
from contextlib import suppress
from importlib.util import find_spec

import numpy as np

# METIS takes about a second for this many, and starting Python a fifth of that.
NEIGHBOURS_ORDERED_HERE = 1_000_000


def dissect(starts: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The rows in their order of elimination, or none without pymetis."""
    from tmbpy.base.children import run_child

    if not find_spec("pymetis"):
        return np.empty(0, int)
    if neighbours.size > NEIGHBOURS_ORDERED_HERE and sys.executable:
        path = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with suppress(OSError, pickle.UnpicklingError, EOFError):  # Python may be embedded in another program
            done = run_child([sys.executable, "-P", __file__], path, pickle.dumps((starts, neighbours)))
            return pickle.loads(done.stdout)
    return _by_metis(starts, neighbours)


def _by_metis(starts: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    import pymetis

    kind = pymetis.zero_copy_dtype()
    return np.array(
        pymetis.nested_dissection(pymetis.CSRAdjacency(starts.astype(kind), neighbours.astype(kind)))[0]
    )


if __name__ == "__main__":
    pickle.dump(_by_metis(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
