"""Library functions that are written in the modelling language, and translated with the models that use them.

Each module here adds its rows to the table.
"""
