"""Quantile residuals, and the tests of a fit that rest on them."""
