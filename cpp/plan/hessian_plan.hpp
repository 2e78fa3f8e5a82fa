// Where the Hessian by the inner variables has entries, and how the general part's are found. Immutable.
#pragma once

#include "general/coloring.hpp"
#include "plan/decomposition.hpp"

namespace tmbpy {

struct HessianPlan {
  explicit HessianPlan(const Decomposition& parts);

  SymmetricPattern pattern;
  std::vector<Index> flat;  // the variables whose diagonal entry is zero everywhere
  std::vector<Bend> bends;
  Coloring coloring;
  double product_count = 0;  // in Aᵀ B A
};

}  // namespace tmbpy
