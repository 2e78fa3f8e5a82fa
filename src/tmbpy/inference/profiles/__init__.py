"""Likelihood profiles, and the intervals that they give."""
