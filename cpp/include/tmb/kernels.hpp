// The prebuilt stand-ins for Eigen's blocked kernels. They skip zeros, and record single nodes where it pays.
#pragma once

#include "tmbpy/real.hpp"

namespace tmbpy::tmb {

// A matrix in another's memory.
struct Strided {
  const Real* first;
  Index rows, columns, row_step, column_step;

  Strided transposed() const { return {first, columns, rows, column_step, row_step}; }
};

// b = a⁻¹ b. Only one triangle of a is read, and not even its diagonal if that `is_unit`.
TMBPY_API void divide_by_triangle(Strided a, Strided b, bool is_lower, bool is_unit);

// sum += factor a b, in one triangle.
TMBPY_API void add_to_triangle(Strided sum, const Real& factor, Strided a, Strided b, bool is_lower);

}  // namespace tmbpy::tmb
