// What the rest of the runtime asks of Series, DataFrames and Categoricals.
//
// They mean what pandas says, or the model fails. Labels are dealt with at the door of each subscript,
// operator and call, so all that lies behind those works on plain arrays.
#pragma once

#include "frontends/python/run.hpp"

namespace tmbpy::python {

// A Series, or a DataFrame of numbers.
inline bool is_labelled(const Value& x) { return is_like(x, Likeness::labelled); }
// Any other DataFrame, which is a dict of Series.
inline bool is_mixed_table(const Value& x) { return x.type == Type::dict && dict_of(x).is_table(); }
bool is_table(const Value& x);
// Of a Series or of either kind of DataFrame.
Index extent(const Value& x, int axis);

// Gives the input `name` its labels and levels, if it has any.
Value with_input_labels(const std::string& name, Value value);

// Whether it is a Series, a DataFrame, or the .loc or .iloc of one.
bool is_indexed_by_pandas(const Value& x);
Value get_labelled(const Element& element);
void set_labelled(const Element& element, const Value& value);

// The names of a DataFrame's columns, or the values of a Series.
Value iterated_part(const Value& labelled);
// What `in` looks through.
Value searched_part(const Value& labelled);
// The attribute of a Series or DataFrame that differs from an array's, or else None.
Value labelled_attribute(const Value& x, std::string_view name);

// At least one operand is labelled.
Value operate_labelled(Operator op, const Value& a, const Value& b);
Value operate_labelled_in_place(Operator op, const Value& a, const Value& b);
// The result of an elementwise operation on `x` alone.
Value with_labels_of(const Value& x, Value result);

// `plain` calls the function itself. Only those of the runtime's own table have a `name`.
Value call_labelled(std::string_view name, OnLabels labels, bool is_method, const Passed* arguments,
                    Index count, const Call& plain);

// The levels whose codes an array or a number holds, or null.
inline const Labels* levels_of(const Value& x) {
  const std::uint16_t origin = x.type == Type::array ? array_of(x).storage->origin : x.is_number() * x.origin;
  return origin == 0 ? nullptr : current_run().origins[origin].levels.get();
}
// The origin for a copy of some of an array's elements, which keeps just their levels.
inline auto origin_of_copy(const Array& x) { return current_run().origins[x.storage->origin].of_copies; }
// Fails if the levels of a Categorical could themselves be positions among `size`, other than its codes.
void require_codes_meant(const Labels& levels, Index size);
// For a comparison: if one is a Categorical, this puts the other in terms of its codes.
void put_in_codes(Value& a, Value& b, bool is_ordering);

}  // namespace tmbpy::python
