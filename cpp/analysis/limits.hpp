// The limits on how dense a Hessian may be.
#pragma once

#include <algorithm>

#include "tmbpy/error.hpp"

namespace tmbpy {

// The most dimensions of a quadrature.
inline constexpr int deepest_cluster = 10;

inline constexpr std::size_t most_coupled_effects = 10'000;

// Refuses a dense block of this size, before anything is allocated for it.
inline void check_coupling(std::size_t rows, std::size_t columns) {
  if (rows * columns <= most_coupled_effects * most_coupled_effects) return;
  fail(ErrorKind::value,
       "one term of the model ties at least %zu effects to each other, which makes the Hessian dense; the "
       "limit is "
       "%zu. The usual cause is a dense matrix that multiplies them, or is their covariance. A sparse "
       "precision, or a basis of lower rank, avoids that",
       std::max(rows, columns), most_coupled_effects);
}

}  // namespace tmbpy
