// TMB's lower layer in atomic::, whose functions take and give flat vectors, as far as templates reach into
// it.
#pragma once

#include <complex>

#include "tmb/density.hpp"
#include "tmb/distributions.hpp"

namespace atomic {

template <class T>
T dnorm1(const T& x) {
  return ::dnorm(x, 0, 1);
}
template <class T>
CppAD::vector<T> pnorm1(const CppAD::vector<T>& x) {
  return std::vector<T>{::pnorm(x[0])};
}
template <class T>
CppAD::vector<T> qnorm1(const CppAD::vector<T>& x) {
  return std::vector<T>{::qnorm(x[0])};
}

// The derivative of order x[1] of lgamma, at x[0].
template <class T>
CppAD::vector<T> D_lgamma(const CppAD::vector<T>& x) {
  using namespace tmbpy::tmb;
  const int order = CppAD::Integer(x[1]);
  const tmbpy::Real at = x[0];
  return std::vector<T>{from_real<T>(order == 0 ? lgamma(at) : tmbpy::stats::polygamma(order - 1, at))};
}

template <class T>
CppAD::vector<T> mat2vec(const tmbutils::matrix<T>& x) {
  return x;
}

template <class T>
tmbutils::matrix<T> vec2mat(const CppAD::vector<T>& x, int rows, int columns, int offset = 0) {
  tmbutils::matrix<T> result(rows, columns);
  for (int i = 0; i < result.size(); ++i) result(i) = x[offset + i];
  return result;
}

// The log determinant of a positive definite matrix, then its inverse.
template <class T>
CppAD::vector<T> invpd(const CppAD::vector<T>& x) {
  const int size = std::lround(std::sqrt(x.size()));
  CppAD::vector<T> result(1);
  const auto inverse = matinvpd(vec2mat(x, size, size), result[0]);
  result.insert(result.end(), inverse.data(), inverse.data() + inverse.size());
  return result;
}

template <class T>
T nldmvnorm(const tmbutils::vector<T>& x, const tmbutils::matrix<T>& covariance) {
  return density::MVNORM(covariance)(x);
}

template <class T>
tmbutils::vector<std::complex<T>> fft(tmbutils::vector<std::complex<T>> x, bool inverse = false) {
  using namespace tmbpy::tmb;
  tmbpy::linalg::Vector real = to_linalg(x.real()).values, imaginary = to_linalg(x.imag()).values;
  tmbpy::linalg::fourier(real, imaginary, inverse);
  for (int i = 0; i < x.size(); ++i) x[i] = {from_real<T>(real[i]), from_real<T>(imaginary[i])};
  return x;
}

namespace tiny_ad {
using CppAD::isfinite;
using CppAD::isnan;
}  // namespace tiny_ad

namespace robust_utils {
using ::logspace_add;
using ::logspace_sub;
// log(1 - exp(x))
template <class T>
T R_Log1_Exp(const T& x) {
  return logspace_sub(T(0), x);
}
}  // namespace robust_utils

namespace gamma_utils {
TMBPY_DEFINE(gammafn, 1, (TMBPY_ANY(a)), tmbpy::stats::gamma(a_))
TMBPY_DEFINE(lgammafn, 1, (TMBPY_ANY(a)), lgamma(a_))
}  // namespace gamma_utils

}  // namespace atomic
