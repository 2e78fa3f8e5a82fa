// autodiff::, and the macros with which templates define atomic functions.
#pragma once

#include "tmb/derivatives.hpp"
#include "tmb/vector.hpp"

namespace tmbpy::tmb {

// Of a functor of a vector, which gives a scalar or a vector.
template <class F>
VectorFunction vector_function(F& f) {
  return [&f](const linalg::Vector& x) {
    const auto y = f(vector<Real>(x));
    if constexpr (is_dense<decltype(y)>) {
      return linalg::Vector(y.begin(), y.end());
    } else {
      return linalg::Vector{y};
    }
  };
}

template <class T>
matrix<T> jacobian_matrix(const VectorFunction& f, const vector<T>& x) {
  const linalg::Vector entries = jacobian(f, {x.data(), x.data() + x.size()});
  matrix<T> result(x.size() ? entries.size() / x.size() : 0, x.size());
  for (Index k = 0; k < result.size(); ++k) result(k / x.size(), k % x.size()) = from_real<T>(entries[k]);
  return result;
}

// Definition::values() and Definition::pullback() hold the user's code.
template <class Definition>
struct AtomicOf {
  static linalg::Vector values(const linalg::Vector& x) {
    std::vector<double> plain;
    for (const Real& each : x) plain.push_back(each.value());
    plain = Definition::values(plain);
    return {plain.begin(), plain.end()};
  }
  static constexpr Atomic atomic = {Definition::name, values, Definition::template pullback<Real>};

  template <class T>
  static CppAD::vector<T> call(const std::vector<T>& x) {
    if constexpr (is_plain<T>) {
      return Definition::values(x);
    } else {
      return call_atomic(atomic, x);
    }
  }
};

}  // namespace tmbpy::tmb

namespace autodiff {

template <class F, class T>
tmbutils::matrix<T> jacobian(F f, const tmbutils::vector<T>& x) {
  return tmbpy::tmb::jacobian_matrix(tmbpy::tmb::vector_function(f), x);
}

template <class F, class T>
tmbutils::vector<T> gradient(F f, const tmbutils::vector<T>& x) {
  return autodiff::jacobian(f, x).vec();
}

template <class F, class T>
tmbutils::matrix<T> hessian(F f, const tmbutils::vector<T>& x) {
  using namespace tmbpy::tmb;
  return jacobian_matrix(
      [&](const tmbpy::linalg::Vector& at) { return tmbpy::tmb::jacobian(vector_function(f), at); }, x);
}

}  // namespace autodiff

namespace atomic::tiny_ad {

// Packages use this in routines that only R calls. It compiles, but no number can be made of it.
template <int order, int count, class Double = double>
struct variable {
  variable(Double = 0, int = 0) {
    tmbpy::fail(tmbpy::ErrorKind::runtime, "tmbpy lacks tiny_ad::variable; autodiff:: gives derivatives");
  }
  std::vector<Double> getDeriv() const { return {}; }
};

}  // namespace atomic::tiny_ad

// The engine finds repeated code by itself, so these functions are simply recorded where they are called.
#define REGISTER_ATOMIC(function)
#define TMB_BIND_ATOMIC(function, mask, ...)                                                          \
  template <class Float>                                                                              \
  CppAD::vector<Float> function(const CppAD::vector<Float>& x_) {                                     \
    static constexpr char name_[] = #function;                                                        \
    const auto code_ = [](const CppAD::vector<Float>& x) { return std::vector<Float>{__VA_ARGS__}; }; \
    if constexpr (tmbpy::tmb::is_plain<Float>) {                                                      \
      return code_(x_);                                                                               \
    } else {                                                                                          \
      return tmbpy::tmb::call_masked(name_, code_, x_);                                               \
    }                                                                                                 \
  }

// The names tx, ty, px and py, and Type in the reverse code, are TMB's.
#define TMB_ATOMIC_VECTOR_FUNCTION_DECLARE(function)     \
  template <class T>                                     \
  CppAD::vector<T> function(const CppAD::vector<T>& tx); \
  template <class T>                                     \
  void function(const CppAD::vector<T>& tx, CppAD::vector<T>& ty);
#define TMB_ATOMIC_VECTOR_FUNCTION_DEFINE(function, output_size, forward, ...)                  \
  struct function##_definition {                                                                \
    static constexpr char name[] = #function;                                                   \
    static std::vector<double> values(const std::vector<double>& x_) {                          \
      CppAD::vector<double> tx = x_, ty(output_size);                                           \
      [&] { forward; }();                                                                       \
      return std::move(ty);                                                                     \
    }                                                                                           \
    template <class Type>                                                                       \
    static std::vector<Type> pullback(const std::vector<Type>& x_, const std::vector<Type>& y_, \
                                      const std::vector<Type>& w_) {                            \
      CppAD::vector<Type> tx = x_, ty = y_, py = w_, px(x_.size());                             \
      [&] { __VA_ARGS__; }();                                                                   \
      return std::move(px);                                                                     \
    }                                                                                           \
  };                                                                                            \
  template <class T>                                                                            \
  CppAD::vector<T> function(const CppAD::vector<T>& tx) {                                       \
    return tmbpy::tmb::AtomicOf<function##_definition>::call<T>(tx);                            \
  }                                                                                             \
  template <class T>                                                                            \
  void function(const CppAD::vector<T>& tx, CppAD::vector<T>& ty) {                             \
    ty = function(tx);                                                                          \
  }
#define TMB_ATOMIC_VECTOR_FUNCTION(function, ...) \
  TMB_ATOMIC_VECTOR_FUNCTION_DECLARE(function)    \
  TMB_ATOMIC_VECTOR_FUNCTION_DEFINE(function, __VA_ARGS__)
#define TMB_ATOMIC_STATIC_FUNCTION(function, input_size, ...)                \
  template <class T>                                                         \
  T function(const T* x);                                                    \
  TMB_ATOMIC_VECTOR_FUNCTION(function, 1, __VA_ARGS__)                       \
  template <class T>                                                         \
  T function(const T* x) {                                                   \
    return function(CppAD::vector<T>(std::vector<T>(x, x + input_size)))[0]; \
  }
