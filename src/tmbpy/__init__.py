"""Template Model Builder for Python."""

from tmbpy.errors import CompileError, ModelError, UnsupportedError

__all__ = [
    "CompileError",
    "ModelError",
    "UnsupportedError",
]
