"""Compiles C++ into libraries, each once."""

from tmbpy.compiler.cache.store import cache_folder, compile_source
from tmbpy.compiler.cache.toolchain import find_compiler, include_folder

__all__ = ["cache_folder", "compile_source", "find_compiler", "include_folder"]
