"""A design, the one likelihood that serves every design, and what that predicts."""
