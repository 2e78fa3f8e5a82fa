// Subscripts of arrays and sparse matrices.
#pragma once

#include "frontends/python/array.hpp"

namespace tmbpy::python {

// The position that an integer picks among `size`. A negative one must have been written with a minus sign.
// `array` and `axis` are for the message.
Index checked_position(const Value& index, Index size, const Array* array = nullptr, int axis = 0);

// The elements that an index picks, with the last axis fastest.
struct Selection {
  Dims shape;
  std::vector<Real*> elements;
};
Selection select(const Array& array, const Value* indices, Index count);

Value get_elements(const Array& array, const Value* indices, Index count);
void set_elements(const Array& array, const Value* indices, Index count, const Value& value);
Value get_sparse_elements(const Value& matrix, const Value* indices, Index count);

// What array.flat gives: an iterator that can also be indexed.
struct Flat : Iterator {
  explicit Flat(Array array) : array(std::move(array)), walk(this->array) {}
  bool next(Value& item) override;
  Value get(const Value& index) const;
  void set(const Value& index, const Value& value) const;

  Array array;
  Array::Walk walk;
};

// One array for each axis, of the positions whose elements are not zero.
std::vector<Array> nonzero(const Array& array);

}  // namespace tmbpy::python
