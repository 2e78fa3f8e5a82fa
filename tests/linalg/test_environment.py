"""What the factorisation takes from its process: the instruction set, and SciPy's BLAS."""

import ctypes
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tmbpy import _core
from tmbpy.base.blas import thread_controls

SCRIPT = """
import json, sys, zlib
import numpy as np
from tmbpy import _core

def factorize(size):
    columns, rows = np.triu_indices(size)
    factor = _core.SparseCholesky(rows, np.searchsorted(columns, np.arange(size + 1)))
    assert factor.factorize(0.99 ** (rows - columns)) is None
    inverse = factor.inverse_subset()
    assert abs(factor.log_determinant() / np.log(1 - 0.99**2) - (size - 1)) < 1e-9
    assert abs(inverse[rows > columns + 1]).max() < 1e-9
    assert abs(factor.solve(0.99 ** np.arange(size)) - np.eye(size)[0]).max() < 1e-9
    return zlib.crc32(inverse)

for size in range(8, 40):
    factorize(size)
loaded_early = "scipy.linalg" in sys.modules
print(json.dumps([factorize(1001), loaded_early, "scipy.linalg" in sys.modules]))
"""


def run(**environment):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(sys.platform == "darwin", reason="Accelerate chooses its own threads")
def test_the_threads_of_blas_change_no_bit():
    assert run(OPENBLAS_NUM_THREADS="1") == run(OPENBLAS_NUM_THREADS="2")


@pytest.mark.skipif(_core.instruction_set != "avx512", reason="the processor has no AVX-512")
def test_eight_lanes_give_the_bits_of_four():
    assert run(TMBPY_SIMD="avx512") == run(TMBPY_SIMD="avx2")


def test_the_portable_kernels_agree_and_blas_is_loaded_only_when_needed():
    assert run(TMBPY_SIMD="baseline")[1:] == [False, True]


@pytest.mark.skipif(sys.platform == "darwin", reason="Accelerate chooses its own threads")
def test_the_threads_of_blas_are_found_and_given_back():
    get, _, exchange = thread_controls()
    if exchange:
        pytest.skip("MKL has a setting for each thread")
    threads = ctypes.CFUNCTYPE(ctypes.c_int)(get)
    with threadpool_limits(2):
        columns, rows = np.triu_indices(700)
        factor = _core.SparseCholesky(rows, np.searchsorted(columns, np.arange(701)))
        assert factor.factorize(0.99 ** (rows - columns)) is None
        assert threads() == 2
    with threadpool_limits(1):
        assert threads() == 1
