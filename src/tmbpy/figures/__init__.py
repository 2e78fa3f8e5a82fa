"""Figures and tables of any model's results."""
