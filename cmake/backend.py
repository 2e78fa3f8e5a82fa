"""scikit-build-core, which builds with ziglang where the system has no compiler that can."""

import os
import shutil
import sys

from scikit_build_core.build import *  # noqa: F403

if sys.platform == "win32" or not (
    os.environ.get("CXX") or any(map(shutil.which, ("c++", "g++", "clang++")))
):
    os.environ.setdefault("TMBPY_PORTABLE", "1")
