"""Reads what R has saved."""
