"""Estimated means, their contrasts and trends, and tests of the terms of a formula."""
