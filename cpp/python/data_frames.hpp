// DataFrames. One arrives as a matrix if it holds only numbers, and otherwise as a dict of columns.
#pragma once

#include "python/array.hpp"

namespace tmbpy::python {

bool is_table(const Value& x);
// Marks a matrix, if `columns` is a dict with a number of each column's type.
Value as_table(Value matrix, Value columns);
// One column by its name, or a matrix by a list of names.
Value table_columns(const Value& table, const Value& key);
// What pandas means by table[index], or None if the index is neither names, a mask of rows nor a slice.
Value table_part(const Value& table, const Value& index);
// Fails for a method that, with no arguments, works down the columns of a DataFrame but over all of an array.
void require_axis(const Value& owner, std::string_view method);

}  // namespace tmbpy::python
