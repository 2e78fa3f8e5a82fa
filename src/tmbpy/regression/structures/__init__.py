"""The covariance structures of random terms."""
