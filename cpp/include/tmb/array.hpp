// array: column-major values with any number of axes. To Eigen it is one flat column.
#pragma once

#include <memory>
#include <numeric>

#include "tmb/vector.hpp"

namespace tmbutils {

template <class T>
struct array : Map<Array<T, Dynamic, 1>> {
  using Base = Array<T, Dynamic, 1>;
  using MapBase = Map<Base>;

  vector<int> dim;

  array() : MapBase(nullptr, 0) {}
  template <class Derived, std::enable_if_t<std::is_integral_v<typename Derived::Scalar>, int> = 0>
  array(const DenseBase<Derived>& extents) : array() {
    initZeroArray(extents);
  }
  template <class... I, tmbpy::tmb::IfPlain<I...> = 0>
  array(I... extents) : array(vector<int>(std::vector<int>{static_cast<int>(extents)...})) {}
  template <class Derived>
  array(const DenseBase<Derived>& values, const vector<int>& extents) : array(extents) {
    tmbpy::tmb::require_size("an array", this->size(), values.size());
    tmbpy::tmb::evaluate(values, this->data());
  }
  // A view of memory that it does not own.
  array(T* values, const vector<int>& extents) : MapBase(values, count(extents)), dim(extents) {}
  array(const array& other) : array() { *this = other; }
  template <class U>
  array(const array<U>& other) : array(other, other.dim) {}

  // An array that owns its values takes any size from another. A view must keep its own.
  array& operator=(const array& other) {
    if (other.size() != this->size() && (owns_all_ || dim.size() == 0)) allocate(other.size());
    tmbpy::tmb::require_size("an assignment", this->size(), other.size());
    if (other.data() != this->data()) std::copy_n(other.data(), other.size(), this->data());
    dim = other.dim;
    return *this;
  }
  template <class X, std::enable_if_t<!std::is_base_of_v<array, X>, int> = 0>
  array& operator=(const X& x) {
    if constexpr (tmbpy::tmb::is_scalar<X>) {
      std::fill_n(this->data(), this->size(), T(x));
    } else {
      const tmbutils::matrix<T> values = x;
      tmbpy::tmb::require_size("an assignment", this->size(), values.size());
      std::copy_n(values.data(), values.size(), this->data());
    }
    return *this;
  }

  void initZeroArray(const vector<int>& extents) {
    allocate(count(extents));
    dim = extents;
  }
  void setdim(const vector<int>& extents) {
    tmbpy::tmb::require_size("setdim", this->size(), count(extents));
    dim = extents;
  }

  int rows() const { return dim[0]; }
  int cols() const { return dim[dim.size() - 1]; }

  void row(Index) const = delete;  // Eigen's would give one element
  // A writable view of one slice along the last axis.
  array col(Index i) const {
    const Index rank = dim.size();
    tmbpy::tmb::checked(i, cols(), rank - 1);
    vector<int> extents(std::max<Index>(rank - 1, 1));
    extents[0] = 1;
    std::copy_n(dim.data(), rank - 1, extents.data());
    const Index length = count(extents);
    tmbpy::tmb::require_size("dim", length * cols(), this->size());
    return array(storage_, this->m_data + i * length, length, std::move(extents));
  }

  TMBPY_ACCESS T& operator[](Index i) const {
    return this->m_data[tmbpy::tmb::checked(i, this->m_rows.value())];
  }
  TMBPY_ACCESS T& operator()(Index i) const { return (*this)[i]; }
  template <class... I>
  TMBPY_ACCESS T& operator()(Index first, Index second, I... rest) const {
    const Index indices[] = {first, second, static_cast<Index>(rest)...};
    return (*this)[position(indices, 2 + sizeof...(I))];
  }

  int index(const vector<int>& indices) const {
    return position(std::vector<Index>(indices.data(), indices.data() + indices.size()).data(),
                    indices.size());
  }
  vector<int> tuple(int position) const {
    tmbpy::tmb::checked(position, this->size());
    vector<int> indices(dim.size());
    for (Index k = 0; k < dim.size(); position /= dim[k++]) indices[k] = position % dim[k];
    return indices;
  }

  // Axis k of the result is axis order[k].
  array perm(const vector<int>& order) const { return with_axes({order.begin(), order.end()}); }
  array transpose() const {
    const tmbpy::Shape order = axes();
    return with_axes({order.rbegin(), order.rend()});
  }
  // Each step brings the last axis to the front.
  array rotate(int steps) const {
    tmbpy::Shape order = axes();
    if (const int shift = order.empty() ? 0 : steps % dim.size())
      std::rotate(order.begin(), (shift > 0 ? order.end() : order.begin()) - shift, order.end());
    return with_axes(order);
  }

  // Keeps the first axis, and merges the rest.
  tmbutils::matrix<T> matrix() const {
    Index columns = 1;
    for (Index k = 1; k < dim.size(); ++k) columns *= dim[k];
    tmbpy::tmb::require_size("dim", rows() * columns, this->size());
    tmbutils::matrix<T> result(rows(), columns);
    std::copy_n(this->data(), this->size(), result.data());
    return result;
  }
  vector<T> vec() const { return *this; }
  void print() const { std::cout << "dim " << dim.transpose() << ": " << vec().transpose() << "\n"; }

#define TMBPY_KEEP_SHAPE(op)                                    \
  template <class X>                                            \
  array operator op(const X& x) const {                         \
    return array(static_cast<const MapBase&>(*this) op x, dim); \
  }
  TMBPY_KEEP_SHAPE(+)
  TMBPY_KEEP_SHAPE(-)
  TMBPY_KEEP_SHAPE(*)
  TMBPY_KEEP_SHAPE(/)
#undef TMBPY_KEEP_SHAPE
  using MapBase::operator-;

 private:
  using Storage = std::shared_ptr<T[]>;
  Storage storage_;  // shared with views, so that none dangles
  bool owns_all_ = false;

  array(const Storage& storage, T* values, Index length, vector<int>&& extents)
      : MapBase(values, length), dim(std::move(extents)), storage_(storage) {}

  tmbpy::Shape axes() const {
    tmbpy::Shape all(dim.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  array with_axes(const tmbpy::Shape& order) const {
    const tmbpy::Shape sources = tmbpy::tmb::permuted_positions({dim.begin(), dim.end()}, order);
    array result(dim(vector<int>(order)));
    for (Index i = 0; i < result.size(); ++i) result[i] = (*this)[sources[i]];
    return result;
  }

  static Index count(const vector<int>& extents) {
    Index product = extents.size() > 0;
    for (Index k = 0; k < extents.size(); ++k) {
      if (__builtin_mul_overflow(product, tmbpy::tmb::checked_size(extents[k]), &product))
        throw std::bad_alloc();
    }
    return product;
  }

  void allocate(Index size) {
    storage_.reset(new T[size]());
    owns_all_ = true;
    new (static_cast<MapBase*>(this)) MapBase(storage_.get(), size);  // Eigen's way to move a map
  }

  Index position(const Index* indices, Index count) const {
    return tmbpy::tmb::flat_position(indices, count, dim.data(), dim.size());
  }
};

}  // namespace tmbutils

namespace tmbpy::tmb {

using tmbutils::array;

template <class T>
std::true_type derives_from_array(const array<T>*);
std::false_type derives_from_array(...);
template <class X>
inline constexpr bool is_array = decltype(derives_from_array(std::declval<X*>()))::value;

template <class T>
Shape shape_of(const array<T>& x) {
  return Shape(x.dim.data(), x.dim.data() + x.dim.size());
}

template <class T, class Number>
array<T> array_of(const Shape& shape, const std::vector<Number>& values) {
  return array<T>(vector_of<T>(values), vector<int>(shape));
}

}  // namespace tmbpy::tmb
