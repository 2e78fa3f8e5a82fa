"""The functions that set the threads of SciPy's BLAS, which threadpoolctl knows for each library.

The core calls them by address. threadpoolctl's own limits need Python's lock, take ten times as long as a
small factorisation, and can be lifted only by the thread that set them.
"""

from ctypes import CDLL, c_void_p, cast

from scipy.linalg import cython_blas
from threadpoolctl import ThreadpoolController


def thread_controls() -> list[int]:
    """Those that read and set the process's threads, and exchange the caller's. 0 where there is none."""
    scipys = CDLL(cython_blas.__file__)  # a search from SciPy's wrapper finds the library that it links to
    libraries = ThreadpoolController().select(internal_api=["openblas", "flexiblas", "mkl"]).lib_controllers
    names = [name for library in libraries for name in library.check_symbols if hasattr(scipys, name)]
    getter = next((name for name in names if "get_num_threads" in name), "")
    own = next((name for name in names if name.endswith("Threads_Local")), "")
    wanted = getter, getter.replace("get_num", "set_num"), own
    return [(cast(scipys[name], c_void_p).value or 0) if name else 0 for name in wanted]
