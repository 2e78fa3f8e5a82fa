"""Passes over the Python tree, which remove branches on parameters and what nobody would write."""
