// Where the Hessian by the inner variables has entries, and how the general part's are found. Immutable.
#pragma once

#include "execute/general/coloring.hpp"
#include "execute/terms/assembly.hpp"
#include "plan/decomposition.hpp"

namespace tmbpy {

struct HessianPlan {
  // `is_repeated` says that many Hessians will be assembled.
  HessianPlan(const Decomposition& parts, Index effect_count, bool is_repeated);

  SymmetricPattern pattern;
  std::vector<Index>
      flat;  // the effects whose diagonal entry is zero everywhere, and that reach no lifted node
  ProductList products;
  Coloring coloring;
  double assembly_work = 0;  // of Aᵀ B A, in sparse products
};

}  // namespace tmbpy
