"""The way to the highest maximum, and the reasons why there may be none."""
