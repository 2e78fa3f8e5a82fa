"""How well a fit knows its parameters, and the tests that follow from that."""
