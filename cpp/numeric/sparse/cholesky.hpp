// Sparse Cholesky factorisation P H Pᵀ = L Lᵀ: analyse a pattern once, then factorise often.
#pragma once

#include <functional>
#include <memory>

#include "numeric/sparse/pattern.hpp"

namespace tmbpy {

// The numbers of one factorisation, owned by one thread. Vectors and values are in H's own order.
class Cholesky {
 public:
  virtual ~Cholesky() = default;

  // False if the matrix is not finite and positive definite; nothing else may be called then.
  virtual bool factorize(const double* values) = 0;
  // After a failure, the row of H at which it happened.
  Index failed_row() const { return failed_row_; }

  double log_determinant() const { return log_determinant_; }
  // x ← H⁻¹ x.
  virtual void solve(double* x) = 0;
  // x ← Pᵀ L⁻ᵀ P x, which turns standard normal draws into draws with precision H.
  virtual void solve_root(double* x) = 0;
  // The entries of H⁻¹ on the pattern of H, by Takahashi's recursion. The factor stays usable.
  virtual void inverse_subset(double* values) = 0;
  // aᵀ H⁻¹ a for a sparse vector a with distinct rows: from the inverse subset, which is kept between calls,
  // where that holds every pair of rows, and otherwise by a sparse triangular solve.
  virtual double inverse_form(Index count, const std::int32_t* rows, const double* values) = 0;

 protected:
  Index failed_row_ = 0;
  double log_determinant_ = 0;
};

// The ordering and structure of L. Immutable, so threads share it.
struct TMBPY_API CholeskyPlan {
  // Fails, before allocating the factor, if it would not fit in memory.
  static std::shared_ptr<const CholeskyPlan> analyze(const SymmetricPattern& pattern);

  const char* method;
  double entries, flops;  // of the factor, and of computing it
  // The result refers to this plan, which must outlive it. Its numbers do not depend on `threads`.
  std::function<std::unique_ptr<Cholesky>(int threads)> make_factor;
};

}  // namespace tmbpy
