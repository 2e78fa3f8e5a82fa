// The minimum of a template's own function, as one operation.
#pragma once

#include "tmb/algebra.hpp"
#include "tmb/autodiff.hpp"
#include "tmb/methods.hpp"
#include "tmb/r_api.hpp"

namespace TMBad {

// The scalar on which a functor is recorded.
using ad_aug = tmbpy::Real;

// A tape that is opened only so that ad_aug can compute. Ours needs none.
struct global {
  void ad_start() {}
  void ad_stop() {}
};

using CppAD::CondExpEq;
using CppAD::CondExpGe;
using CppAD::CondExpGt;
using CppAD::CondExpLe;
using CppAD::CondExpLt;
using CppAD::CondExpNe;
using CppAD::fabs;

}  // namespace TMBad

namespace newton {

// The search always goes on to the last digit, so no setting has an effect.
struct newton_config {
  newton_config() = default;
  newton_config(SEXP) {}

  int maxit = 0, max_reject = 0, ok_exit_if_pdhess = 0, trace = 0;
  double grad_tol = 0, step_tol = 0, tol10 = 0, mgcmax = 0, ustep = 0, power = 0, u0 = 0;
  bool sparse = false, lowrank = false, decompose = false, simplify = false;
  bool on_failure_return_nan = true, on_failure_give_warning = false;
};

// For DATA_STRUCT.
template <class T>
struct newton_config_t : newton_config {
  using newton_config::newton_config;
};

// Where the functor of a vector is least.
template <class F, class Derived, class T = typename Derived::Scalar>
tmbutils::vector<T> Newton(F&& f, const Eigen::DenseBase<Derived>& start, const newton_config& = {}) {
  using namespace tmbpy::tmb;
  tmbutils::vector<T> x = start;
  const tmbpy::linalg::Vector found = minimise(vector_function(f), {x.data(), x.data() + x.size()});
  for (int k = 0; k < x.size(); ++k) x[k] = from_real<T>(found[k]);
  return x;
}

// Laplace's approximation of -log ∫ exp(-f). `start` becomes the minimum.
template <class F, class T>
T Laplace(F&& f, tmbutils::vector<T>& start, const newton_config& = {}) {
  start = Newton(f, start);
  return f(start) + (atomic::logdet(autodiff::hessian(f, start)) - start.size() * std::log(2 * M_PI)) / 2;
}

}  // namespace newton
