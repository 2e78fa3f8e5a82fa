"""Facts about the typed tree that one pass in the order of the text could not know."""
