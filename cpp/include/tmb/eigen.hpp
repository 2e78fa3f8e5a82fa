// Eigen, taught about Real. Its checks raise errors, and what it would decide by comparing values, and so
// record again and again, goes to the runtime instead.
#pragma once

#include <cstring>

#include "tmb/fields.hpp"
#include "tmb/kernels.hpp"
#include "tmb/scalar.hpp"
#include "tmbpy/decompositions.hpp"

#define eigen_assert(condition) ((condition) ? void() : ::tmbpy::tmb::eigen_failed(#condition))
#define VERIFY_RAISES_ASSERT  // lets the comma initialiser's destructor throw
#define EIGEN_DONT_PARALLELIZE
#define EIGEN_DONT_VECTORIZE  // Real has no packets, and their headers are slow to compile

#include <Eigen/Core>

#undef VERIFY_RAISES_ASSERT

template <>
struct Eigen::NumTraits<tmbpy::Real> : NumTraits<double> {
  using T = tmbpy::Real;
  using Real = T;
  using NonInteger = T;
  using Nested = T;
  using Literal = T;
  // Arithmetic is dear, so Eigen evaluates an operand once rather than record it twice.
  enum { RequireInitialization = 1, ReadCost = 1, AddCost = 20, MulCost = 20 };
  static T epsilon() { return DBL_EPSILON; }
  static T dummy_precision() { return 1e-12; }
  static T highest() { return DBL_MAX; }
  static T lowest() { return -DBL_MAX; }
  static T infinity() { return HUGE_VAL; }
  static T quiet_NaN() { return NAN; }
};

template <>
inline tmbpy::Real Eigen::numext::maxi(const tmbpy::Real& a, const tmbpy::Real& b) {
  return tmbpy::tmb::larger(a, b);
}
template <>
inline tmbpy::Real Eigen::numext::mini(const tmbpy::Real& a, const tmbpy::Real& b) {
  return tmbpy::tmb::smaller(a, b);
}

// Eigen builds and destroys elements one call at a time, which is slow without optimisation.
template <>
inline tmbpy::Real* Eigen::internal::default_construct_elements_of_array(tmbpy::Real* first,
                                                                         std::size_t count) {
  return count ? static_cast<tmbpy::Real*>(std::memset(static_cast<void*>(first), 0, count * sizeof *first))
               : first;
}
template <>
inline void Eigen::internal::destruct_elements_of_array(tmbpy::Real*, std::size_t) {}

// A triangular solve skips zeros, which it may only where they stay zeros.
template <>
inline bool Eigen::numext::not_equal_strict(const tmbpy::Real& a, const tmbpy::Real& b) {
  return a.depends_on_parameters() || b.depends_on_parameters() || a.value() != b.value();
}

#include <Eigen/Dense>
#include <Eigen/Sparse>

// Eigen does not check the column of an iterator.
#define TMBPY_CHECK_COLUMN(T)                                                               \
  template <>                                                                               \
  inline Eigen::SparseCompressedBase<Eigen::SparseMatrix<T>>::InnerIterator::InnerIterator( \
      const SparseCompressedBase& x, Index column)                                          \
      : m_values(x.valuePtr()),                                                             \
        m_indices(x.innerIndexPtr()),                                                       \
        m_outer(tmbpy::tmb::checked(column, x.cols(), 1)),                                  \
        m_id(x.outerIndexPtr()[column]),                                                    \
        m_end(x.isCompressed() ? x.outerIndexPtr()[column + 1] : m_id + x.innerNonZeroPtr()[column]) {}
TMBPY_CHECK_COLUMN(tmbpy::Real)
TMBPY_CHECK_COLUMN(double)
TMBPY_CHECK_COLUMN(int)
#undef TMBPY_CHECK_COLUMN

namespace tmbpy::tmb {

template <class Derived>
std::true_type derives_from_dense(const Eigen::DenseBase<Derived>*);
std::false_type derives_from_dense(...);
template <class Derived>
std::true_type derives_from_sparse(const Eigen::SparseMatrixBase<Derived>*);
std::false_type derives_from_sparse(...);

template <class X>
inline constexpr bool is_dense = decltype(derives_from_dense(std::declval<X*>()))::value;
template <class X>
inline constexpr bool is_sparse = decltype(derives_from_sparse(std::declval<X*>()))::value;

// Writes out an expression, column-major. This instantiates far less than Eigen's assignment.
template <class Derived, class T>
void evaluate(const Eigen::DenseBase<Derived>& x, T* out) {
  static_assert(!is_plain<T> || is_plain<typename Derived::Scalar>, "Type does not convert to int or double");
  const Index rows = x.rows(), columns = x.cols();
  if constexpr ((Derived::Flags & Eigen::DirectAccessBit) != 0) {
    const auto* in = x.derived().data();
    const Index down = x.derived().rowStride(), across = x.derived().colStride();
    for (Index j = 0; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i) *out++ = in[i * down + j * across];
    }
  } else {
    const Eigen::internal::evaluator<Derived> source(x.derived());
    for (Index j = 0; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i) *out++ = source.coeff(i, j);
    }
  }
}

inline Strided strided(const Real* first, Index rows, Index columns, int order, Index outer,
                       Index inner = 1) {
  return order == Eigen::ColMajor ? Strided{first, rows, columns, inner, outer}
                                  : Strided{first, rows, columns, outer, inner};
}

template <class Derived>
linalg::Matrix to_linalg(const Eigen::DenseBase<Derived>& x) {
  linalg::Matrix result(x.rows(), x.cols());
  evaluate(x, result.values.data());
  return result;
}

template <class T>
void convert(const linalg::Vector& values, T* out) {
  for (const Real* in = values.data(), *end = in + values.size(); in < end; ++in) *out++ = from_real<T>(*in);
}
template <class T>
void convert(const std::vector<int>& values, T* out) {
  std::copy(values.begin(), values.end(), out);
}

template <class Result>
Result from_linalg(const linalg::Matrix& x) {
  Result result;
  result.resize(x.rows, x.columns);
  convert(x.values, result.data());
  return result;
}

template <class Derived>
linalg::SparseMatrix to_linalg(const Eigen::SparseMatrixBase<Derived>& expression) {
  const Eigen::SparseMatrix<typename Derived::Scalar>& x = expression.derived();
  linalg::SparseMatrix result;
  result.rows = x.rows();
  result.columns = x.cols();
  result.starts.resize(x.cols() + 1);
  result.indices.resize(x.nonZeros());
  result.values.resize(x.nonZeros());
  Index *indices = result.indices.data(), count = 0;
  Real* values = result.values.data();
  const int *starts = x.outerIndexPtr(), *lengths = x.innerNonZeroPtr(), *rows = x.innerIndexPtr();
  const auto* in = x.valuePtr();
  for (Index j = 0; j < result.columns; ++j) {
    for (int k = starts[j], end = lengths ? k + lengths[j] : starts[j + 1]; k < end; ++k, ++count) {
      indices[count] = rows[k];
      values[count] = in[k];
    }
    result.starts[j + 1] = count;
  }
  return result;
}

template <class T>
Eigen::SparseMatrix<T> sparse_from_linalg(const linalg::SparseMatrix& x) {
  Eigen::SparseMatrix<T> result(x.rows, x.columns);
  result.resizeNonZeros(x.values.size());
  std::copy(x.starts.begin(), x.starts.end(), result.outerIndexPtr());
  std::copy(x.indices.begin(), x.indices.end(), result.innerIndexPtr());
  convert(x.values, result.valuePtr());
  return result;
}

}  // namespace tmbpy::tmb

namespace Eigen::internal {

#define TMBPY_TRIANGULAR_SOLVE(side, ...)                                                                   \
  template <int mode, bool conjugate, int order, int known_step>                                            \
  struct triangular_solve_matrix<tmbpy::Real, Index, side, mode, conjugate, order, ColMajor, known_step> {  \
    static void run(Index size, Index count, const tmbpy::Real* triangle, Index stride, tmbpy::Real* other, \
                    Index inner, Index outer, level3_blocking<tmbpy::Real, tmbpy::Real>&) {                 \
      using namespace tmbpy::tmb;                                                                           \
      const Strided a = strided(triangle, size, size, order, stride);                                       \
      divide_by_triangle(__VA_ARGS__, (mode & UnitDiag) != 0);                                              \
    }                                                                                                       \
  };
TMBPY_TRIANGULAR_SOLVE(OnTheLeft, a, {other, size, count, inner, outer}, (mode & Lower) != 0)
TMBPY_TRIANGULAR_SOLVE(OnTheRight, a.transposed(), {other, size, count, outer, inner}, (mode & Lower) == 0)
#undef TMBPY_TRIANGULAR_SOLVE

// That of rankUpdate().
template <int left_order, bool conjugate_left, int right_order, bool conjugate_right, int known_step,
          int triangle, int version>
struct general_matrix_matrix_triangular_product<Index, tmbpy::Real, left_order, conjugate_left, tmbpy::Real,
                                                right_order, conjugate_right, ColMajor, known_step, triangle,
                                                version> {
  using Real = tmbpy::Real;
  static void run(Index size, Index depth, const Real* a, Index a_stride, const Real* b, Index b_stride,
                  Real* sum, Index inner, Index outer, const Real& factor, level3_blocking<Real, Real>&) {
    using namespace tmbpy::tmb;
    add_to_triangle({sum, size, size, inner, outer}, factor, strided(a, size, depth, left_order, a_stride),
                    strided(b, depth, size, right_order, b_stride), triangle == Lower);
  }
};

template <class Source, class Result>
struct compute_inverse<Source, Result, Dynamic> {
  static void run(const Source& x, Result& result) {
    using Scalar = typename Source::Scalar;
    if constexpr (std::is_same_v<Scalar, tmbpy::Real>) {
      using namespace tmbpy;
      const auto inverse =
          tmb::from_linalg<Matrix<Scalar, Dynamic, Dynamic>>(linalg::inverse(tmb::to_linalg(x)));
      result = inverse;  // a copy: the caller may already point into the result's storage
    } else {
      result = x.partialPivLu().inverse();
    }
  }
};

template <class Source>
struct determinant_impl<Source, Dynamic> {
  static typename Source::Scalar run(const Source& x) {
    if constexpr (std::is_same_v<typename Source::Scalar, tmbpy::Real>) {
      return tmbpy::linalg::determinant(tmbpy::tmb::to_linalg(x));
    } else {
      return x.rows() == 0 ? 1 : x.partialPivLu().determinant();
    }
  }
};

}  // namespace Eigen::internal
