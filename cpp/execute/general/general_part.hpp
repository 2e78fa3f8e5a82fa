// The part of the objective that does not batch, such as a recursion: one function g(u, c), where u are the
// inner variables and c are values that do not depend on them.
#pragma once

#include <functional>

#include "analysis/small_sets.hpp"
#include "analysis/summands.hpp"
#include "execute/general/sparsity.hpp"
#include "execute/sweep/coefficients.hpp"

namespace tmbpy {

struct GeneralPart {
  // Summands that share little with the others, such as those of a few subjects. It is one thread's task, and
  // small enough for the cache where the model allows.
  struct Piece {
    Schedule schedule;
    std::vector<double> weights;       // of its outputs
    std::vector<std::uint32_t> homes;  // for the Laplace approximation: a place in u that each output reads
    std::vector<SmallSets::Id> reads;  // and all of those, among `read_sets`
    std::vector<std::int32_t> variables;  // the first leaves, by their places in `positions`
    Index first_coefficient;              // the other leaves, in order
  };

  GeneralPart() = default;
  // `inner_positions` gives each of the graph's inputs its place in u, or -1. The order of the demand is 2
  // for the Laplace approximation.
  GeneralPart(const std::shared_ptr<Graph>& graph, const Dependence& dependence,
              const Buffer<Summand>& summands, const std::vector<std::int32_t>& inner_positions,
              Demand demand, Coefficients& coefficients);

  bool empty() const { return pieces.empty(); }

  std::vector<Piece> pieces;
  std::vector<std::int32_t> positions;  // in u of the variables that it reads, ascending
  // For the Laplace approximation: of each of those, the first place to which summands connect it.
  std::vector<std::uint32_t> leaders;
  SmallSets read_sets;
  Slot largest_size = 0;  // of a piece's schedule
  Index operation_count = 0, compiled_count = 0;
  // Only the Laplace approximation is sure to need it. Otherwise this keeps the graph, and works it out anew.
  std::function<std::shared_ptr<const Sparsity>()> sparsity = [] { return std::make_shared<Sparsity>(); };
};

}  // namespace tmbpy
