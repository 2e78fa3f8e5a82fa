// Smoothing and filtering a matrix as a map.
#pragma once

#include "tmb/algebra.hpp"
#include "tmb/smooth_map.hpp"

namespace tmbutils {

// The radius is counted in cells. The heights may depend on parameters here, so nothing need be checked.
template <class T>
struct interpol2D_config {
  interpol2D_config(const T& radius = 2) : R(radius) {}
  T R;
  bool safe_check = true;
};

template <class T>
class interpol2D {
 public:
  interpol2D(const matrix<T>& heights, const vector<T>& x_range, const vector<T>& y_range,
             const interpol2D_config<T>& settings = {})
      : map_(tmbpy::tmb::to_linalg(heights), tmbpy::tmb::to_linalg(x_range).values,
             tmbpy::tmb::to_linalg(y_range).values, asDouble(settings.R)) {}

  T operator()(const T& x, const T& y) const { return tmbpy::tmb::from_real<T>(map_(x, y)); }

 private:
  tmbpy::tmb::SmoothMap map_;
};

}  // namespace tmbutils

namespace atomic {

// The kernel's weighted sum at each place where it lies wholly within x. It is not mirrored.
template <class T>
tmbutils::matrix<T> convol2d(const tmbutils::matrix<T>& x, const tmbutils::matrix<T>& kernel) {
  if (kernel.rows() > x.rows() || kernel.cols() > x.cols())
    tmbpy::fail(tmbpy::ErrorKind::value, "the kernel of convol2d is larger than its matrix");
  tmbutils::matrix<T> sums(x.rows() - kernel.rows() + 1, x.cols() - kernel.cols() + 1);
  for (int j = 0; j < sums.cols(); ++j)
    for (int i = 0; i < sums.rows(); ++i)
      sums(i, j) = x.block(i, j, kernel.rows(), kernel.cols()).cwiseProduct(kernel).sum();
  return sums;
}

}  // namespace atomic
