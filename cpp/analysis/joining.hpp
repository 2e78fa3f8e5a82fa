// Rejoins the summands that share work, such as the five of a beta density.
#pragma once

#include "analysis/summands.hpp"

namespace tmbpy {

inline constexpr std::uint32_t no_summand = ~std::uint32_t{0};

struct Joining {
  struct Term {
    std::uint32_t first, last;  // summands
    std::uint32_t first_input;  // in `inputs`
    std::uint16_t input_count, size;
  };

  Buffer<Term> terms;
  Buffer<std::uint32_t> next;            // for each summand, the following one of its term
  Buffer<NodeId> inputs;                 // ascending within a term
  std::vector<std::uint32_t> too_large;  // the summands that are in no term
};

// A term has at most this many nodes that depend on the inner variables.
inline constexpr int most_term_nodes = 512;

Joining join_summands(const Graph& graph, const Dependence& dependence, const Buffer<Summand>& summands);

}  // namespace tmbpy
