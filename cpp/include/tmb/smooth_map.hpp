// The prebuilt part of interpol2D.
#pragma once

#include "tmbpy/decompositions.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::tmb {

// The mean of the entries within a radius of a point, weighted by a smooth bell. Missing entries are left
// out.
class TMBPY_API SmoothMap {
 public:
  SmoothMap(const linalg::Matrix& heights, const linalg::Vector& x_range, const linalg::Vector& y_range,
            double radius);
  // NaN outside the ranges.
  Real operator()(const Real& x, const Real& y) const;

 private:
  struct Axis {
    Real start, step;
    Index count;
  };
  Axis axes_[2];
  double radius_;
  linalg::Table heights_;
};

}  // namespace tmbpy::tmb
