// The random effects as a forest, in which all that one summand reads lie on one path from a root. Given its
// ancestors, an effect's subtree is then independent of the rest, as a class is given its school. Immutable.
#pragma once

#include "plan/hessian_plan.hpp"

namespace tmbpy {

struct Clusters {
  Clusters(const Decomposition& parts, Index effect_count, const SymmetricPattern& pattern);

  // The effects on the longest path, or 0 if that would be more than `deepest_cluster`.
  int depth() const { return static_cast<int>(levels.size()) - 1; }

  // Effects are ranked by their level in the forest. Level k starts at rank levels[k].
  std::vector<Index> levels{0};
  std::vector<std::int32_t> effects, parents;  // by rank: the place in u, and the parent's rank or -1
  std::vector<std::int32_t> ranks;             // by place in u
  Homes homes;                                 // the rank of the deepest effect that each summand reads
  Index tied_effect = -1;                      // without a depth, the place of one that is tied to too many
};

}  // namespace tmbpy
