import os

import pytest


def pytest_configure():
    os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session", autouse=True)
def _own_build_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache, unless TMBPY_CACHE_DIR names one. Workers share it."""
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ.setdefault("TMBPY_CACHE_DIR", str(shared / "cache"))
