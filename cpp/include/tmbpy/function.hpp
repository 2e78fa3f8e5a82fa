// Operations that are one node on the tape and bring their own derivatives.
#pragma once

#include <memory>
#include <vector>

#include "tmbpy/partials.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy {

// Records a call. The function must live as long as the process.
TMBPY_API Real apply(const Function& function, const Real& x, const Real& y = 0, const Real& z = 0);

// A function y(x) of many values, such as a matrix inverse. It has derivatives to second order, so it may
// depend on fixed effects alone: see wants_matrix_node().
class TMBPY_API MatrixFunction {
 public:
  // The function at one point, owned by one thread. Each method overwrites its last argument.
  class TMBPY_API Evaluation {
   public:
    virtual ~Evaluation() = default;
    // Moves to x, copying what the other methods need. Where the function is undefined, y is NaN.
    virtual void forward(const double* x, double* y) = 0;
    // J dx, where J is the Jacobian.
    virtual void tangent(const double* dx, double* dy) = 0;
    // Jᵀ weights.
    virtual void reverse(const double* weights, double* gradient) = 0;
    // The Hessian of weightsᵀ y, times dx.
    virtual void curvature(const double* weights, const double* dx, double* product) = 0;
  };

  virtual ~MatrixFunction() = default;
  virtual const char* name() const = 0;
  virtual Index output_count() const = 0;
  // The result may refer to this object, which outlives it.
  virtual std::unique_ptr<Evaluation> evaluation() const = 0;
};

// False if an input depends on random effects, or the tape is to be swept by CppAD: record scalar code then.
TMBPY_API bool wants_matrix_node(const std::vector<Real>& inputs);

TMBPY_API std::vector<Real> apply(std::shared_ptr<const MatrixFunction> function,
                                  const std::vector<Real>& inputs);

}  // namespace tmbpy
