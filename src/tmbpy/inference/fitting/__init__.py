"""Finding a minimum, and judging it."""
