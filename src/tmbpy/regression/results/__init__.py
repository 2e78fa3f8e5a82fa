"""What a fit shows, and the comparison of fits."""
