// Small functions of vectors.
#pragma once

#include "tmb/algebra.hpp"
#include "tmb/newton.hpp"

template <class Derived>
typename Derived::Scalar sum(const Eigen::DenseBase<Derived>& x) {
  return x.sum();
}

// Of equal elements the last takes the derivative, as in TMB.
template <class T>
T max(const tmbutils::vector<T>& x) {
  return x.reverse().maxCoeff();
}

template <class T>
T min(const tmbutils::vector<T>& x) {
  return x.reverse().minCoeff();
}

template <class T>
tmbutils::vector<T> diff(const tmbutils::vector<T>& x) {
  tmbutils::vector<T> result(std::max<Eigen::Index>(x.size() - 1, 0));
  for (int i = 0; i < result.size(); ++i) result[i] = x[i + 1] - x[i];
  return result;
}

// The elements of x in each group, for groups numbered from 0.
template <class T>
tmbutils::vector<tmbutils::vector<T>> split(const tmbutils::vector<T>& x,
                                            const tmbutils::vector<int>& group) {
  tmbpy::tmb::require_size("split", x.size(), group.size());
  std::vector<std::vector<T>> members;
  for (int i = 0; i < x.size(); ++i) {
    if (group[i] < 0) tmbpy::tmb::index_failed(group[i], members.size());
    if (group[i] >= static_cast<int>(members.size())) members.resize(group[i] + std::size_t{1});
    members[group[i]].push_back(x[i]);
  }
  return members;
}

// Fills the columns in turn.
template <class T>
tmbutils::matrix<T> asMatrix(const tmbutils::vector<T>& x, int rows, int columns) {
  tmbutils::matrix<T> result(rows, columns);
  tmbpy::tmb::require_size("asMatrix", result.size(), x.size());
  std::copy_n(x.data(), x.size(), result.data());
  return result;
}

namespace newton {

// A hint to TMB's inner optimiser, which leaves the value alone.
template <class T>
T Tag(const T& x) {
  return x;
}

// Of a positive definite matrix.
template <class T>
T log_determinant(const Eigen::SparseMatrix<T>& x) {
  return tmbpy::tmb::from_real<T>(tmbpy::linalg::log_determinant(tmbpy::tmb::to_linalg(x)));
}

}  // namespace newton

namespace TMBad {

using atomic::matmul;
using CppAD::CondExpEq, CppAD::CondExpGe, CppAD::CondExpGt, CppAD::CondExpLe, CppAD::CondExpLt;
using tmbpy::ad::fabs;

template <class T>
T max(const T& a, const T& b) {
  return CppAD::CondExpLt(a, b, b, a);
}

template <class T>
T min(const T& a, const T& b) {
  return CppAD::CondExpLt(b, a, b, a);
}

}  // namespace TMBad
