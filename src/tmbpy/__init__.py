"""Template Model Builder for Python."""

from tmbpy import functions
from tmbpy.errors import CompileError, ModelError, UnsupportedError
from tmbpy.functions import *  # noqa: F403

__all__ = [
    "CompileError",
    "ModelError",
    "UnsupportedError",
]
__all__ += functions.__all__
