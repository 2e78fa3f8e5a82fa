"""R's formulas, from their text and a table to the columns of a matrix."""
