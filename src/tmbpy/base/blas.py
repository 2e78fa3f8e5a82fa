"""SciPy's BLAS: the size of its integers, and the functions that set its threads.

threadpoolctl knows those for each library, and the core calls them by address. threadpoolctl's own limits
need Python's lock, take ten times as long as a small factorisation, and can be lifted only by the thread that
set them.
"""

import sys
from ctypes import CDLL, CFUNCTYPE, PYFUNCTYPE, byref, c_char_p, c_int64, c_void_p, cast, py_object, pythonapi

from scipy.linalg import cython_blas, cython_lapack
from threadpoolctl import ThreadpoolController

from tmbpy.errors import model_error


def require_32_bit_integers() -> None:
    """The core passes those. LAPACK's version, written over 64 set bits, shows how many its own have."""
    capsule = cython_lapack.__pyx_capi__["ilaver"]
    name = PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", pythonapi))(capsule)
    address = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))(capsule, name)
    version = [c_int64(-1) for _ in range(3)]
    CFUNCTYPE(None, *[c_void_p] * 3)(address)(*map(byref, version))
    if version[0].value >= 0:
        raise model_error(
            RuntimeError,
            "This SciPy was built with 64-bit BLAS integers (ILP64), which tmbpy cannot use. "
            "Install the usual one: pip install --force-reinstall --only-binary scipy scipy",
        )


def thread_controls() -> list[int]:
    """Those that read and set the process's threads, and exchange the caller's. 0 where there is none."""
    libraries = ThreadpoolController().select(internal_api=["openblas", "flexiblas", "mkl"]).lib_controllers
    scipys = CDLL(cython_blas.__file__)  # a search from SciPy's wrapper finds the library that it links to
    if sys.platform == "win32" and libraries:  # but not there. SciPy's wheel has its own beside it.
        scipys = max(libraries, key=lambda library: "scipy.libs" in library.filepath).dynlib
    names = [name for library in libraries for name in library.check_symbols if hasattr(scipys, name)]
    getter = next((name for name in names if "get_num_threads" in name), "")
    own = next((name for name in names if name.endswith("Threads_Local")), "")
    wanted = getter, getter.replace("get_num", "set_num"), own
    return [(cast(scipys[name], c_void_p).value or 0) if name else 0 for name in wanted]
