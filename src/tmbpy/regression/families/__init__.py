"""The distributions of a response, and the links to their means."""
