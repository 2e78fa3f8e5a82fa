"""Translates Python models to C++.

`translate` takes each function through the stages: `source`, `desugar` with `scopes`, `lookup`, `resolve`
with `calls`, `link`, and `lower` with `expressions`. They pass on the trees of `syntax` and of `code`, and
`render` lays out the last. `table` and `index` say which library functions there are: the primitives are
prebuilt in cpp/frontends/python, and `library` has the rest in the language.
"""
