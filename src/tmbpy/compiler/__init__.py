"""From a Python function or a template to a compiled `Program`."""
