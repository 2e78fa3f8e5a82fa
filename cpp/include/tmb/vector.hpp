// vector and matrix: Eigen's, with checked indices, zeroed elements and loose conversions. An assignment
// evaluates its right side first, so the two sides may overlap.
#pragma once

#include <algorithm>
#include <vector>

#include "tmb/eigen.hpp"

// Element access is the inner loop of a recording, and models are compiled without optimisation.
#define TMBPY_ACCESS __attribute__((always_inline))

namespace CppAD {

template <class T>
struct vector : std::vector<T> {
  vector() = default;
  vector(std::size_t size) : std::vector<T>(size) {}
  vector(std::vector<T> x) : std::vector<T>(std::move(x)) {}
  template <class Derived>
  vector(const Eigen::DenseBase<Derived>& x) : std::vector<T>(x.size()) {
    tmbpy::tmb::evaluate(x, this->data());
  }
};

}  // namespace CppAD

namespace tmbpy::tmb {

template <class... I>
using IfPlain = std::enable_if_t<(is_plain<I> && ...), int>;
template <class... I>
using UnlessPlain = std::enable_if_t<!(is_plain<I> && ...), int>;

inline Index checked_size(Index size) {
  if (size < 0) fail(ErrorKind::value, "a size cannot be negative, but is %td", size);
  return size;
}

// Eigen does not check the indices of a subset.
template <class Indices>
void check_subset(const Indices& indices, Index extent, int axis) {
  if constexpr (is_plain<Indices>) {
    checked(indices, extent, axis);
  } else {
    const auto list = Eigen::internal::makeIndexedViewCompatible(indices, extent, Eigen::Specialized);
    for (Index i = 0; i < static_cast<Index>(list.size()); ++i) checked(list[i], extent, axis);
  }
}

// Eigen leaves new numbers unset.
template <class Base>
void resize_zeroed(Base& x, Index rows, Index columns) {
  Index size;
  if (__builtin_mul_overflow(checked_size(rows), checked_size(columns), &size)) throw std::bad_alloc();
  if (size == x.size()) return x.resize(rows, columns);
  x.resize(0,
           Base::IsVectorAtCompileTime);  // or Eigen would free the old storage twice, should memory run out
  x.resize(rows, columns);
  if constexpr (is_plain<typename Base::Scalar>) std::fill_n(x.data(), size, typename Base::Scalar());
}

template <class Base>
void resize_keeping(Base& x, Index rows, Index columns) {
  Base result;
  resize_zeroed(result, rows, columns);
  for (Index j = 0; j < std::min(columns, x.cols()); ++j) {
    std::copy_n(x.data() + j * x.rows(), std::min(rows, x.rows()), result.data() + j * rows);
  }
  x = std::move(result);
}

// Keeps the storage where it can, since blocks of it may be in use.
template <class Base>
void replace(Base& x, Base&& value) {
  if (x.rows() == value.rows() && x.cols() == value.cols()) {
    std::copy_n(value.data(), value.size(), x.data());
  } else {
    x = std::move(value);
  }
}

}  // namespace tmbpy::tmb

namespace tmbutils {

using namespace Eigen;

template <class T>
struct vector : Array<T, Dynamic, 1> {
  using Base = Array<T, Dynamic, 1>;
  using value_type = T;

  vector() = default;
  template <class I, tmbpy::tmb::IfPlain<I> = 0>
  vector(I size) {
    resize(size);
  }
  template <class I, class J, tmbpy::tmb::IfPlain<I, J> = 0>
  vector(I rows, J columns) {
    resize(rows, columns);
  }
  template <class Derived>
  vector(const DenseBase<Derived>& x) {
    if (x.rows() > 1 && x.cols() > 1) {
      tmbpy::fail(tmbpy::ErrorKind::value, "a %td x %td matrix is not a vector; vec() flattens one", x.rows(),
                  x.cols());
    }
    resize(x.size());
    tmbpy::tmb::evaluate(x, this->data());
  }
  template <class Derived>
  vector(const SparseMatrixBase<Derived>& x) : vector(x.toDense()) {}
  template <class U>
  vector(const std::vector<U>& x) : vector(x.size()) {
    std::copy(x.begin(), x.end(), this->data());
  }

  template <class X, std::enable_if_t<!std::is_base_of_v<vector, X>, int> = 0>
  vector& operator=(const X& x) {
    if constexpr (tmbpy::tmb::is_scalar<X> || std::is_same_v<X, T>) {
      std::fill_n(this->data(), this->size(), T(x));
    } else {
      tmbpy::tmb::replace<Base>(*this, vector(x));
    }
    return *this;
  }

  operator std::vector<T>() const { return std::vector<T>(this->data(), this->data() + this->size()); }
  vector vec() const { return *this; }

  void resize(Index rows, Index columns = 1) { tmbpy::tmb::resize_zeroed<Base>(*this, rows, columns); }
  void conservativeResize(Index rows, Index columns = 1) {
    tmbpy::tmb::resize_keeping<Base>(*this, rows, columns);
  }

  TMBPY_ACCESS Index size() const { return this->m_storage.rows(); }
  TMBPY_ACCESS T& operator[](Index i) { return this->m_storage.data()[tmbpy::tmb::checked(i, size())]; }
  TMBPY_ACCESS const T& operator[](Index i) const { return const_cast<vector&>(*this)[i]; }
  TMBPY_ACCESS T& operator()(Index i) { return (*this)[i]; }
  TMBPY_ACCESS const T& operator()(Index i) const { return (*this)[i]; }
  T& operator()(Index i, Index j) { return (*this)[i + tmbpy::tmb::checked(j, 1, 1)]; }
  const T& operator()(Index i, Index j) const { return (*this)[i + tmbpy::tmb::checked(j, 1, 1)]; }
  T& coeffRef(Index i, Index j = 0) { return (*this)(i, j); }
  const T& coeff(Index i, Index j = 0) const { return (*this)(i, j); }

  // A vector of indices gives a copy, and Eigen's other kinds of subset give a view.
  template <class Indices, tmbpy::tmb::UnlessPlain<Indices> = 0>
  auto operator()(const Indices& indices) {
    return subset(*this, static_cast<Base&>(*this), indices);
  }
  template <class Indices, tmbpy::tmb::UnlessPlain<Indices> = 0>
  auto operator()(const Indices& indices) const {
    return subset(*this, static_cast<const Base&>(*this), indices);
  }

 private:
  template <class Viewed, class Indices>
  static auto subset(const vector& x, Viewed& base, const Indices& indices) {
    static_assert(!tmbpy::tmb::is_scalar<Indices>, "an index must be an integer: use CppAD::Integer()");
    if constexpr (std::is_same_v<Indices, vector<int>>) {
      vector result(indices.size());
      for (Index i = 0; i < indices.size(); ++i) result[i] = x[indices[i]];
      return result;
    } else {
      tmbpy::tmb::check_subset(indices, x.size(), -1);
      return base(indices);
    }
  }
};

template <class T>
struct matrix : Matrix<T, Dynamic, Dynamic> {
  using Base = Matrix<T, Dynamic, Dynamic>;

  matrix() = default;
  template <class I, class J, tmbpy::tmb::IfPlain<I, J> = 0>
  matrix(I rows, J columns) {
    resize(rows, columns);
  }
  template <class Derived>
  matrix(const EigenBase<Derived>& x) {
    if constexpr (tmbpy::tmb::is_dense<Derived>) {
      resize(x.rows(), x.cols());
      tmbpy::tmb::evaluate(x.derived(), this->data());
    } else {
      Base::operator=(x.derived());
    }
  }

  template <class Derived>
  matrix& operator=(const EigenBase<Derived>& x) {
    tmbpy::tmb::replace<Base>(*this, matrix(x));
    return *this;
  }

  vector<T> vec() const {
    vector<T> result(this->size());
    std::copy_n(this->data(), this->size(), result.data());
    return result;
  }

  void resize(Index rows, Index columns) { tmbpy::tmb::resize_zeroed<Base>(*this, rows, columns); }
  void resize(NoChange_t, Index columns) { resize(this->rows(), columns); }
  void resize(Index rows, NoChange_t) { resize(rows, this->cols()); }
  void conservativeResize(Index rows, Index columns) {
    tmbpy::tmb::resize_keeping<Base>(*this, rows, columns);
  }
  void conservativeResize(NoChange_t, Index columns) { conservativeResize(this->rows(), columns); }
  void conservativeResize(Index rows, NoChange_t) { conservativeResize(rows, this->cols()); }

  TMBPY_ACCESS T& operator()(Index i, Index j) {
    using tmbpy::tmb::checked;
    const Index rows = this->m_storage.rows();
    return this->m_storage.data()[checked(i, rows, 0) + rows * checked(j, this->m_storage.cols(), 1)];
  }
  TMBPY_ACCESS const T& operator()(Index i, Index j) const { return const_cast<matrix&>(*this)(i, j); }
  T& operator()(Index i) { return this->data()[tmbpy::tmb::checked(i, this->size())]; }
  const T& operator()(Index i) const { return const_cast<matrix&>(*this)(i); }
  template <class... I>
  T& coeffRef(I... indices) {
    return (*this)(indices...);
  }
  template <class... I>
  const T& coeff(I... indices) const {
    return (*this)(indices...);
  }

  template <class Rows, class Columns, tmbpy::tmb::UnlessPlain<Rows, Columns> = 0>
  auto operator()(const Rows& rows, const Columns& columns) {
    return subset(static_cast<Base&>(*this), rows, columns);
  }
  template <class Rows, class Columns, tmbpy::tmb::UnlessPlain<Rows, Columns> = 0>
  auto operator()(const Rows& rows, const Columns& columns) const {
    return subset(static_cast<const Base&>(*this), rows, columns);
  }

 private:
  template <class Viewed, class Rows, class Columns>
  static auto subset(Viewed& base, const Rows& rows, const Columns& columns) {
    static_assert(!std::is_same_v<Rows, tmbpy::Real> && !std::is_same_v<Columns, tmbpy::Real>,
                  "an index must be an integer: use CppAD::Integer()");
    tmbpy::tmb::check_subset(rows, base.rows(), 0);
    tmbpy::tmb::check_subset(columns, base.cols(), 1);
    return base(rows, columns);
  }
};

}  // namespace tmbutils

namespace tmbpy::tmb {

using tmbutils::matrix;
using tmbutils::vector;

// The elements of any dense expression, column-major.
template <class Derived>
vector<typename Derived::Scalar> flat(const Eigen::DenseBase<Derived>& x) {
  vector<typename Derived::Scalar> result(x.size());
  evaluate(x, result.data());
  return result;
}

template <class T, class Number>
vector<T> vector_of(const std::vector<Number>& values) {
  vector<T> result(values.size());
  convert(values, result.data());
  return result;
}

}  // namespace tmbpy::tmb
