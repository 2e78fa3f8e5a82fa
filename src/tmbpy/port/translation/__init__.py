"""From the typed tree to Python's, as the C++ types dictate."""
