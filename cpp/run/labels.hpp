// What pandas holds beside the numbers of an input. Only a Python model reads it.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "tmbpy/context.hpp"

namespace tmbpy {

// The labels along one axis of a Series or DataFrame, or the levels of a Categorical.
struct Keys {
  // Dates and others, such as tuples and intervals, are numbers that stand for them. A model cannot name one.
  enum class Kind { plain, dates, others };

  Kind kind;
  bool is_sortable;  // whether pandas sorts the labels as the keys sort
  // One of these is empty.
  std::vector<double> numbers;
  std::vector<std::variant<double, std::string>> mixed;
  bool is_of_pandas_2;  // where that differs from pandas 3, a model fails
};

struct InputLabels {
  // The rows, and for a table the columns. The rows of polars are null, and a bare Categorical has no axes.
  std::vector<std::shared_ptr<Keys>> axes;
  std::shared_ptr<Keys> levels;
  bool is_parameter;
  std::vector<Input::Kind> column_kinds;  // of a table of numbers
  std::optional<Index> row_count;         // of any other table
};

}  // namespace tmbpy
