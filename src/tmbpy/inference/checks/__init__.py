"""Checks on a model: its residuals, its simulation code and its Laplace approximation."""
