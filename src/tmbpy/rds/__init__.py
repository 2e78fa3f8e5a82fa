"""Reads what R has saved."""

from tmbpy.rds.reading import read_rds

__all__ = ["read_rds"]
