// The objective as a weighted sum: constant + Σ weight × node.
#pragma once

#include "analysis/dependence.hpp"
#include "analysis/scaled.hpp"

namespace tmbpy {

// A term reads at most this many roots.
inline constexpr int most_term_inputs = 12;

struct Summand {
  NodeId node;  // depends on the inner variables
  Scaled weight;
};

struct WeightedSum {
  Scaled constant{0};
  Buffer<Summand> summands;  // in the order of their nodes, each once
};

// Cuts through sums, and through factors that do not depend on the inner variables.
WeightedSum cut_into_summands(Graph& graph, NodeId objective, const Dependence& dependence);

}  // namespace tmbpy
