"""Standard errors, and draws from the normal approximation."""
