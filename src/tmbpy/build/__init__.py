"""Compiles C++ into libraries, each once."""

from tmbpy.build.cache import cache_folder, compile_source
from tmbpy.build.compiler import find_compiler, include_folder

__all__ = ["cache_folder", "compile_source", "find_compiler", "include_folder"]
