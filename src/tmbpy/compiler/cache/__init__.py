"""Compiles C++ into libraries, each once."""
