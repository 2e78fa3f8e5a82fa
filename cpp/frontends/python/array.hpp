// NumPy's arrays: strided views of shared storage.
#pragma once

#include <algorithm>
#include <memory>

#include "frontends/python/objects.hpp"
#include "tmbpy/linalg.hpp"

namespace tmbpy::python {

inline constexpr int max_rank = 12;

// One number for each axis.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<Index> values) : Dims(values.begin(), values.end()) {}
  template <class Position, class = typename std::iterator_traits<Position>::value_type>
  Dims(Position first, Position last) {
    while (first != last) push_back(*first++);
  }
  static Dims repeated(Index count, Index value);

  int size() const { return size_; }
  Index& operator[](Index axis) { return values_[axis]; }
  Index operator[](Index axis) const { return values_[axis]; }
  const Index* begin() const { return values_; }
  const Index* end() const { return values_ + size_; }
  Index back() const { return values_[size_ - 1]; }
  TMBPY_API void push_back(Index value);
  Dims last(int count) const { return {end() - count, end()}; }
  Dims without_last(int count) const { return {begin(), end() - count}; }
  Dims reversed() const { return {std::reverse_iterator(end()), std::reverse_iterator(begin())}; }
  // One after the other.
  Dims operator+(const Dims& more) const;
  TMBPY_API Index product() const;
  bool operator==(const Dims& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }
  bool operator!=(const Dims& other) const { return !(*this == other); }

 private:
  int size_ = 0;
  Index values_[max_rank] = {};
};

struct Storage {
  std::vector<Real> values;
  std::uint16_t origin = 0;
};

// A copy is a view of the same elements. Whatever the dtype, they are Reals.
struct Array {
  // Goes through the elements with the last axis fastest.
  class Walk {
   public:
    explicit Walk(const Array& array) : array_(&array), at_(array.data), left_(array.size()) {}
    Real& operator*() const { return *at_; }
    bool operator!=(std::nullptr_t) const { return left_ > 0; }
    void operator++() {
      --left_;
      for (int axis = array_->rank() - 1; axis >= 0; --axis) {
        if (++position_[axis] < array_->shape[axis]) {
          at_ += array_->strides[axis];
          return;
        }
        at_ -= array_->strides[axis] * (position_[axis] - 1);
        position_[axis] = 0;
      }
    }
    Real& take() {
      Real& element = *at_;
      ++*this;
      return element;
    }

   private:
    const Array* array_;
    Real* at_;
    Index left_;
    Dims position_;
  };

  // Of zeros, and contiguous.
  Array(Type dtype, const Dims& shape);
  // The last axis is the fastest among the values.
  TMBPY_API Array(Type dtype, const Dims& shape, std::vector<Real> values);

  int rank() const { return shape.size(); }
  Index size() const { return shape.product(); }
  Walk begin() const { return Walk(*this); }
  std::nullptr_t end() const { return nullptr; }
  // One of its elements, as a NumPy scalar.
  Value scalar(const Real& element) const {
    Value value(dtype, element, true);
    value.origin = storage->origin;
    value.position = static_cast<std::uint32_t>(&element - storage->values.data());
    return value;
  }

  Type dtype;
  bool is_writable = true;
  Dims shape, strides;
  std::shared_ptr<Storage> storage;
  Real* data;
};

struct ArrayObject : Object {
  explicit ArrayObject(Array array) : array(std::move(array)) {}
  Array array;
  // A large matrix of data stays as it was given, until anything but a product needs its elements.
  const Input* unread = nullptr;
  void read();
  // What it would be in plain Python, if that gives some operations another meaning than an array does.
  enum class Likeness { array, numpy_matrix, labelled } likeness = Likeness::array;
};
using Likeness = ArrayObject::Likeness;

inline bool is_like(const Value& x, Likeness likeness) {
  return x.type == Type::array && static_cast<ArrayObject*>(x.object)->likeness == likeness;
}
// Changes the object, if it is an array.
inline Value made_like(Value x, Likeness likeness) {
  if (x.type == Type::array) static_cast<ArrayObject*>(x.object)->likeness = likeness;
  return x;
}

// Does not check the type.
inline const Array& array_of(const Value& x) {
  ArrayObject& object = *static_cast<ArrayObject*>(x.object);
  if (object.unread) object.read();
  return object.array;
}
inline const Input* unread_matrix(const Value& x) {
  return x.type == Type::array ? static_cast<ArrayObject*>(x.object)->unread : nullptr;
}
Value new_array(Array array);
// The same, but a scalar if it has no dimensions: what most of NumPy returns.
TMBPY_API Value array_or_scalar(Array array);
// What as_array() may take: a number, an array, a range, or nested lists and tuples of them.
inline bool is_numeric(const Value& x) {
  return x.is_number() || x.type == Type::array || x.type == Type::range || is_sequence(x);
}
TMBPY_API Array as_array(const Value& x);
// np.arange(count)
inline Value counting(Index count) { return builtin("numpy.arange")(count); }

// Also of a sparse matrix.
Dims shape_of(const Value& x);
std::string to_string(const Dims& shape);
// From an integer or a sequence of them.
Dims to_dims(const Value& x);
Value to_tuple(const Dims& dims);
// Counts a negative axis from the end.
int to_axis(Index axis, int rank);
// From float, np.int64, "bool" and the like. None gives `otherwise`.
Type to_dtype(const Value& x, Type otherwise);

// 1 unless x is 0.
Real to_mask(const Real& x, Type dtype);
// A value that depends on parameters becomes an integer only if that `is_asked` for in so many words.
Real convert(const Real& x, Type from, Type to, bool is_asked = false);
Array copy_as(const Array& array, Type dtype, bool is_asked = false);

// Views, except where NumPy too would copy.
Array transposed(const Array& array);
Array transposed(const Array& array, const Dims& axes);
Array reshaped(const Array& array, const Dims& shape);
Array flattened(const Array& array);
Array broadcast_to(const Array& array, const Dims& shape);
// array[position], unchecked.
Array subarray(const Array& array, Index position);
// With the given axes moved to the end.
Array axes_last(const Array& array, const Dims& axes);

// The shape to which both broadcast. If there is none, the message calls them `subjects`.
Dims broadcast_shapes(const Dims& a, const Dims& b, ErrorKind kind = ErrorKind::value,
                      const char* subjects = "operands");

// Goes through a stack of vectors, matrices or other blocks, which lie along the last axes of an array.
class Blocks {
 public:
  // The array is broadcast to the shape stack + block.
  Blocks(const Array& array, const Dims& stack, const Dims& block)
      : view_(broadcast_to(array, stack + block)), walk_(view_), size_(block.product()) {}
  Blocks(const Blocks&) = delete;

  std::vector<Real> take();
  void put(const std::vector<Real>& block);

 private:
  Array view_;
  Array::Walk walk_;
  Index size_;
};

// A copy in which `change` has been applied to each run of elements along an axis. None flattens the array.
Array along_axis(const Array& array, const Value& axis,
                 const std::function<void(std::vector<Real>&)>& change);

// `source` as it would be stored in a selection of that shape from `target`: converted, broadcast, and
// sharing no memory with it.
Array prepare_store(const Array& target, const Dims& shape, const Value& source);
// target[...] = source
void assign(const Array& target, const Value& source);

// The position that an integer picks among `size`. A negative one must have been written with a minus sign.
// `array` and `axis` are for the message.
Index checked_position(const Value& index, Index size, const Array* array = nullptr, int axis = 0);

// The elements that an index picks, with the last axis fastest.
struct Selection {
  Dims shape;
  std::vector<Real*> elements;
};
Selection select(const Array& array, const Value* indices, Index count);

// Whether it is an integer, or an array of them, that depends on parameters.
bool is_moving_index(const Value& index);
Value get_elements(const Array& array, const Value* indices, Index count);
void set_elements(const Array& array, const Value* indices, Index count, const Value& value);
Value get_sparse_elements(const Value& matrix, const Value* indices, Index count);

// A tuple with one array for each axis, of the positions whose elements are not zero.
Value nonzero(const Array& array);

// With the last axis fastest.
std::vector<Real> elements(const Array& array);
// In the order of linalg and of Context.
inline std::vector<Real> column_major(const Array& array) { return elements(transposed(array)); }
linalg::Matrix to_matrix(const Array& array);  // of two dimensions
Array from_matrix(linalg::Matrix matrix);

// Does not check the type.
const linalg::SparseMatrix& sparse_of(const Value& x);
// Of a sparse matrix, or of anything that as_array() makes a matrix of.
linalg::SparseMatrix as_sparse(const Value& x);
Value new_sparse(linalg::SparseMatrix matrix);
// In place, and without a check of the type.
void assign_sparse(const Value& x, const linalg::SparseMatrix& matrix);

}  // namespace tmbpy::python
