// What each kind of Gaussian must provide.
#pragma once

#include "tmbpy/gaussian.hpp"

namespace tmbpy::linalg {

// The precision is Q = Wᵀ M W, where W is cheap to apply, and M is the identity or a matrix held as it is. So
// xᵀ Q x is a sum of squares of short rows, or of products x[i] (M x)[i]: the engine assembles both in time
// proportional to the Hessian's entries.
class Gaussian::Structure {
 public:
  enum class Step {
    whiten,             // W
    weigh,              // M
    whiten_transposed,  // Wᵀ
    color               // a root of Q⁻¹, applied to constants
  };

  explicit Structure(Index size) : size(size) {}
  virtual ~Structure() = default;

  virtual void apply(Step step, Vector& x) const = 0;
  // Whether M is other than the identity.
  virtual bool is_weighted() const { return false; }
  virtual Real quadratic_form(Vector x) const;
  virtual Real log_determinant() const = 0;
  virtual Matrix covariance() const = 0;
  virtual Vector variances() const;

  const Index size;
};

using Structure = Gaussian::Structure;

Real dot(const Vector& a, const Vector& b);

[[noreturn]] void refuse_draw(const char* reason);

}  // namespace tmbpy::linalg
