from pathlib import Path

import numpy as np
import pytest

from tmbpy import _core
from tmbpy.compiler.cache.store import compile_source


class Algebra:
    """One operation of algebra.cpp. Entries of a and b that are zero at the start stay constant."""

    def __init__(self, library, operation, a, b, random=""):
        self.free = [np.asarray(matrix) != 0 for matrix in (a, b)]
        parameters, is_random = [], []
        for name, matrix, free in zip("ab", (a, b), self.free, strict=True):
            flat = free.ravel("F")
            positions = np.where(flat, len(is_random) + np.cumsum(flat) - 1, -1)
            parameters.append(_core.Parameter(name, np.asarray(matrix, dtype=float), positions))
            is_random += [name in random] * flat.sum()
        data = {"operation": _core.Input.text("operation", operation)}
        self.model = _core.Model(str(library), data, parameters, np.array(is_random, dtype=bool))
        self.start = self.point(a, b)

    def point(self, a, b):
        return np.concatenate([np.asarray(m).T[free.T] for m, free in zip((a, b), self.free, strict=True)])

    def plan(self):
        return _core.Plan(self.model.record(self.start))

    def workspace(self):
        return _core.Workspace(self.plan())


@pytest.fixture(scope="session")
def algebra():
    library = compile_source(Path(__file__).with_name("algebra.cpp").read_text(), "algebra", flags=["-O0"])
    return lambda *arguments, **keywords: Algebra(library, *arguments, **keywords)
