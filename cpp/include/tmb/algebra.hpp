// Products, inverses and determinants. The runtime records them, as single nodes where it can.
#pragma once

#include "tmb/array.hpp"

namespace tmbpy::tmb {

// Eigen's expressions only refer to a matrix, which would dangle in `auto c = a * b + d`. They copy this.
struct SharedElements {
  std::shared_ptr<const linalg::Matrix> owner;
  const Real* values = owner->values.data();
  Index rows = owner->rows;

  TMBPY_ACCESS const Real& operator()(Index i) const { return values[i]; }
  TMBPY_ACCESS const Real& operator()(Index i, Index j) const { return values[i + rows * j]; }
};

// A product keeps what Eigen knows of its shape, so that a row or column still acts as one.
template <class A, class B>
using Product =
    Eigen::CwiseNullaryOp<SharedElements, Eigen::Matrix<Real, A::RowsAtCompileTime, B::ColsAtCompileTime>>;

template <class Result, class A, class B>
Result multiply(const A& a, const B& b) {
  using T = typename Result::Scalar;
  if constexpr (std::is_same_v<T, Real> || is_plain<T>) {
    return from_linalg<Result>(linalg::multiply(to_linalg(a), to_linalg(b)));
  } else {
    using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    if constexpr (is_sparse<A>) {
      return Result(Dense(a * static_cast<const Dense&>(matrix<T>(b))));
    } else {
      const matrix<T> left = a, right = b;
      return Result(Dense(left.lazyProduct(right)));
    }
  }
}

template <class Derived>
using MatrixOf = matrix<typename Derived::Scalar>;
template <class Derived>
using VectorOf = vector<typename Derived::Scalar>;
template <class Derived>
using SparseOf = Eigen::SparseMatrix<typename Derived::Scalar>;

template <class Derived>
std::is_same<typename Derived::Scalar, Real> holds_reals(const Eigen::MatrixBase<Derived>*);
std::false_type holds_reals(...);
template <class X>
using IsRealMatrix = decltype(holds_reals(std::declval<X*>()));

}  // namespace tmbpy::tmb

template <>
struct Eigen::internal::functor_traits<tmbpy::tmb::SharedElements> {
  enum { Cost = 1, PacketAccess = false, IsRepeatable = true };
};

// In Eigen's namespace, so that they are found for its expressions from anywhere. Each fits its arguments
// better than Eigen's own operator does.
namespace Eigen {

template <class A, class B, std::enable_if_t<B::ColsAtCompileTime == 1, int> = 0>
tmbpy::tmb::VectorOf<B> operator*(const MatrixBase<A>& a, const ArrayBase<B>& x) {
  return tmbpy::tmb::multiply<tmbpy::tmb::VectorOf<B>>(a.derived(), x.derived());
}

template <class A, class B, std::enable_if_t<B::ColsAtCompileTime == 1, int> = 0>
tmbpy::tmb::VectorOf<B> operator*(const SparseMatrixBase<A>& a, const ArrayBase<B>& x) {
  return tmbpy::tmb::multiply<tmbpy::tmb::VectorOf<B>>(a.derived(), x.derived());
}

// Both sides of a dense product of Real, with anything but a 1 x 1 result, which must convert to a scalar.
template <
    class A, class B,
    std::enable_if_t<std::conjunction_v<tmbpy::tmb::IsRealMatrix<A>, tmbpy::tmb::IsRealMatrix<B>>, int> = 0,
    std::enable_if_t<A::RowsAtCompileTime != 1 || B::ColsAtCompileTime != 1, int> = 0>
tmbpy::tmb::Product<A, B> operator*(const A& a, const B& b) {
  using namespace tmbpy;
  auto result =
      std::make_shared<const linalg::Matrix>(linalg::multiply(tmb::to_linalg(a), tmb::to_linalg(b)));
  return {a.rows(), b.cols(), {std::move(result)}};
}

}  // namespace Eigen

namespace atomic {

template <class A, class B>
tmbpy::tmb::MatrixOf<A> matmul(const Eigen::DenseBase<A>& a, const Eigen::DenseBase<B>& b) {
  return tmbpy::tmb::multiply<tmbpy::tmb::MatrixOf<A>>(a.derived(), b.derived());
}

template <class A>
tmbpy::tmb::MatrixOf<A> matinv(const Eigen::DenseBase<A>& a) {
  using namespace tmbpy;
  return tmb::from_linalg<tmb::MatrixOf<A>>(linalg::inverse(tmb::to_linalg(a)));
}

// The inverse of a positive definite matrix, with the log determinant of that matrix.
template <class A>
tmbpy::tmb::MatrixOf<A> matinvpd(const Eigen::DenseBase<A>& a, typename A::Scalar& log_determinant) {
  using namespace tmbpy;
  const auto result = linalg::positive_inverse(tmb::to_linalg(a));
  log_determinant = tmb::from_real<typename A::Scalar>(result.log_determinant);
  return tmb::from_linalg<tmb::MatrixOf<A>>(result.inverse);
}

// Of the absolute determinant.
template <class A>
typename A::Scalar logdet(const Eigen::DenseBase<A>& a) {
  using namespace tmbpy;
  return tmb::from_real<typename A::Scalar>(linalg::slogdet(tmb::to_linalg(a)).log_abs);
}

template <class A>
tmbpy::tmb::MatrixOf<A> expm(const Eigen::DenseBase<A>& a) {
  using namespace tmbpy;
  return tmb::from_linalg<tmb::MatrixOf<A>>(linalg::expm(tmb::to_linalg(a)));
}

template <class A>
tmbpy::tmb::MatrixOf<A> sqrtm(const Eigen::DenseBase<A>& a) {
  using namespace tmbpy;
  return tmb::from_linalg<tmb::MatrixOf<A>>(linalg::sqrtm(tmb::to_linalg(a)));
}

// The symmetric matrix with the absolute values of a's eigenvalues.
template <class A>
tmbpy::tmb::MatrixOf<A> absm(const Eigen::DenseBase<A>& a) {
  return sqrtm(matmul(a, a));
}

}  // namespace atomic

using atomic::expm;

namespace tmbutils {

template <class A, class B>
tmbpy::tmb::MatrixOf<A> kronecker(const MatrixBase<A>& a, const MatrixBase<B>& b) {
  using namespace tmbpy;
  return tmb::from_linalg<tmb::MatrixOf<A>>(linalg::kronecker(tmb::to_linalg(a), tmb::to_linalg(b)));
}

template <class A, class B>
tmbpy::tmb::SparseOf<A> kronecker(const SparseMatrixBase<A>& a, const SparseMatrixBase<B>& b) {
  using namespace tmbpy;
  return tmb::sparse_from_linalg<typename A::Scalar>(linalg::kronecker(tmb::to_linalg(a), tmb::to_linalg(b)));
}

template <class T>
SparseMatrix<T> asSparseMatrix(const matrix<T>& a) {
  using namespace tmbpy;
  return tmb::sparse_from_linalg<T>(linalg::to_sparse(tmb::to_linalg(a)));
}

template <class T>
SparseVector<T> asSparseVector(const vector<T>& x) {
  return asSparseMatrix(matrix<T>(x)).col(0);
}

// Of a symmetric matrix, definite or not, of which only the lower triangle is read.
template <class A>
tmbpy::tmb::MatrixOf<A> invertSparseMatrix(const SparseMatrixBase<A>& a) {
  using namespace tmbpy;
  const linalg::Matrix full = linalg::symmetric_from_lower(linalg::to_dense(tmb::to_linalg(a)));
  return tmb::from_linalg<tmb::MatrixOf<A>>(linalg::inverse(full));
}

}  // namespace tmbutils
