"""From the file of a template to its typed tree."""
