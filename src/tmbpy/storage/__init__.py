"""Fits in files, in the formats that docs/file-format.md describes."""
