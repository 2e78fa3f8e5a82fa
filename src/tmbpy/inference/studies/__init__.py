"""Studies of data that a model has simulated."""
