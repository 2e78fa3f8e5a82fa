// What a subgraph's numbers depend on, from the patterns of its operations.
#pragma once

#include "ir/subgraph.hpp"

namespace tmbpy {

// The caller numbers sets of its own, of which 0 is empty, and says how to unite them.
using SetIds = std::vector<std::uint32_t>;
using Unite = std::function<std::uint32_t(SetIds&)>;

// Given a set for each of the inputs x, gives one for each of the outputs y. Given those of the weights λ as
// well, it gives one for each entry of x̄ instead, which is the pattern of the second derivatives.
SetIds spread(const Subgraph& subgraph, const SetIds& inputs, const SetIds* weights, const Unite& unite);

}  // namespace tmbpy
