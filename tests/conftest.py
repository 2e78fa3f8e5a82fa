import os
import re
from importlib.metadata import version

import pytest
from packaging.version import Version

#: Tests whose expected answers need a newer package than tmbpy does, by a pattern for the name and arguments.
NEEDS_NEWER = {
    # Models follow pandas 3, which sums a whole table, and copies a column on writing.
    r"test_as_in_pandas.*(np\.sum\(f\)|first -= b)": ("pandas", "3"),
    r"test_migration\.py::(?!test_other_files)": ("pandas", "3"),  # which wrote the pickles
    r"test_foreign_functions_mean_the_same.*stdtrit": ("scipy", "1.17"),  # it gave NaN at a probability of 1
    r"test_with_a_knot_at_each_value": ("scipy", "1.16"),  # its smoothing spline took one column
    r"test_dense\.py.*linalg\.svdvals\(\[": ("scipy", "1.16"),  # it took no stack of matrices
}


def pytest_configure():
    os.environ["MPLBACKEND"] = "Agg"


def pytest_collection_modifyitems(items):
    for pattern, (package, least) in NEEDS_NEWER.items():
        if Version(version(package)) < Version(least):
            for item in items:
                if re.search(pattern, f"{item.nodeid} {hasattr(item, 'callspec') and item.callspec.params}"):
                    item.add_marker(pytest.mark.skip(reason=f"its answer needs {package} {least}"))


@pytest.fixture(scope="session", autouse=True)
def _own_build_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache, unless TMBPY_CACHE_DIR names one. Workers share it."""
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ.setdefault("TMBPY_CACHE_DIR", str(shared / "cache"))
