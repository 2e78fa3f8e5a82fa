"""Translates Python models to C++.

`source` finds a function's syntax tree. `statements`, `expressions` and `calls` lower it to `code`, which
`render` lays out, and `unit` gathers the helpers and constants that it uses. `table` says which library
functions there are: the primitives are prebuilt in cpp/frontends/python, and `library` has the rest in the
language.
"""
