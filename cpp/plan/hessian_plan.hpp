// Where the Hessian by the inner variables has entries, and how the general part's are found. Immutable.
#pragma once

#include "execute/general/coloring.hpp"
#include "plan/decomposition.hpp"

namespace tmbpy {

struct HessianPlan {
  explicit HessianPlan(const Decomposition& parts);

  SymmetricPattern pattern;
  std::vector<Index> flat;  // the variables whose diagonal entry is zero everywhere
  Coloring coloring;
  double assembly_work = 0;  // of Aᵀ B A, in sparse products
};

}  // namespace tmbpy
