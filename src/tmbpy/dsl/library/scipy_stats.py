"""The distributions of scipy.stats."""
