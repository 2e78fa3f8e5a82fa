// Series and DataFrames, for the files of this folder.
#pragma once

#include "frontends/python/pandas/labels.hpp"
#include "frontends/python/pandas/pandas.hpp"

namespace tmbpy::python {

// What a Series or a DataFrame of numbers has that an array has not.
struct Labelling {
  LabelsPointer axes[2];
  // None, or a mask of the elements that were worked out from missing data. See gaps_of().
  Value gaps = {};
  // A dtype for each column, where they may differ from the matrix's.
  std::shared_ptr<const std::vector<Type>> column_types = {};
  // A parameter is an array. The labels of its starting value count only where they are asked for or shared.
  bool is_parameter = false;
  // Whether it was taken from another, with which it may share memory.
  bool is_part = false;
};

struct Labelled : ArrayObject, Labelling {
  Labelled(Array array, Labelling labelling)
      : ArrayObject(std::move(array)), Labelling(std::move(labelling)) {
    likeness = Likeness::labelled;
  }
};

struct MixedTable : Dict {
  MixedTable(Index row_count, LabelsPointer rows) : row_count(row_count), rows(std::move(rows)) {}
  bool is_table() const override { return true; }
  Index row_count;
  LabelsPointer rows;
};

// These do not check the type.
inline Labelled& labelled_of(const Value& x) { return *static_cast<Labelled*>(x.object); }
inline MixedTable& mixed_table_of(const Value& x) { return *static_cast<MixedTable*>(x.object); }

Value new_labelled(Array array, Labelling labelling);
Value new_mixed_table(Index row_count, LabelsPointer rows);
// The array of a labelled value. Any other stays as it is.
Value unlabelled(const Value& x);
// The labels along an axis of a Series or DataFrame. The columns of a mixed table are its keys instead.
const LabelsPointer& labels_of(const Value& x, int axis);

// None, or a mask of the elements that are NaN whatever the parameters are. These are what pandas's sums
// skip. Any other NaN must reach the objective, or the optimiser could drop a term by making it undefined.
Value gaps_of(const Value& x);

// Whether it is data from pandas 2, and not from pandas 3 or polars, or a parameter.
bool is_of_pandas_2(const Labelled& x);
// Before a change to `x`, which pandas 2 would show through any other object that has its memory. `unseen` of
// those do not count, and nor does the `source` of the change.
void require_no_view(const Labelled& x, const Value& source, long unseen = 0);

// What .iloc takes along one axis: by an integer, a slice, a mask or positions.
Value pick(const Value& x, int axis, const Value& index);
// With an axis in the order of `wanted`, all of which it must have.
Value reindexed(const Value& x, int axis, const LabelsPointer& wanted);
[[noreturn]] void refuse_to_align(const Labels& a, const Labels& b);

// How a subscript is read: as x[key], x.loc[key] or x.iloc[key].
enum class Lookup { subscript, label, position };
Value new_indexer(const Value& owner, Lookup lookup);

}  // namespace tmbpy::python
