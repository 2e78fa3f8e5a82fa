// Prebuilt numerical methods on Real.
#pragma once

#include <functional>

#include "tmb/runtime.hpp"

namespace tmbpy::tmb {

// Bisects the interval of largest error until the sum of errors meets either tolerance. Limits may be
// infinite.
TMBPY_API Real integrate(const std::function<Real(const Real&)>& f, const Real& from, const Real& to,
                         int max_intervals, double relative, double absolute);

// The place of a local minimum of a function with one value.
TMBPY_API linalg::Vector minimise(const std::function<linalg::Vector(const linalg::Vector&)>& f,
                                  const linalg::Vector& start);

// An interpolating cubic spline.
class TMBPY_API Spline {
 public:
  // R's numbering. Forsythe, Malcolm and Moler's ends follow the cubics through the outer four points.
  enum Ends { periodic = 1, natural = 2, fmm = 3 };

  Spline() = default;
  Spline(linalg::Vector x, linalg::Vector y, int ends);
  Real operator()(Real x) const;

 private:
  linalg::Vector x_, y_, curvature_;
  int ends_ = fmm;
};

}  // namespace tmbpy::tmb
