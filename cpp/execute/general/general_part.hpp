// The part of the objective that does not batch, such as a recursion: one function g(u, c), where u are the
// inner variables and c are values that do not depend on them.
#pragma once

#include "execute/sweep/coefficients.hpp"
#include "execute/sweep/sweep.hpp"

namespace tmbpy {

struct GeneralPart {
  GeneralPart() = default;
  // `inner_positions` gives each of the graph's inputs its place in u, or -1.
  GeneralPart(const Graph& graph, NodeId total, const std::function<bool(NodeId)>& is_fixed,
              const std::vector<std::int32_t>& inner_positions, Coefficients& coefficients);

  bool empty() const { return schedule.outputs.empty(); }
  bool varies(Slot slot) const {
    return slot >= schedule.first_computed() || (slot < positions.size() && positions[slot] >= 0);
  }

  // Calls visit(bend, number of the partial) for each second derivative of one slot that a change of u can
  // reach: its `second` operand varies, and its `first` is no constant. Those of products are 1, and have no
  // number.
  template <class Visit>
  void for_each_bend(const Schedule::Run& run, Slot node, Visit visit) const {
    if (!has_slope[node]) return;
    const Slot* operands = &schedule.sources[schedule.starts[node]];
    if (run.kind == Schedule::Kind::products) {
      for (std::uint32_t k = 0; k < schedule.starts[node + 1] - schedule.starts[node]; ++k) {
        if (varies(operands[k])) visit(Bend{node, operands[k ^ 1], operands[k]}, 0);
      }
      return;
    }
    const int arity = run.function->arity;
    for (int b = 0; b < arity; ++b) {
      if (!varies(operands[b])) continue;
      for (int a = 0; a < arity; ++a) {
        const int number =
            partial_number(arity, (a == 0) + (b == 0), (a == 1) + (b == 1), (a == 2) + (b == 2));
        if (!is_constant(operands[a]) && !(run.function->zero_partials >> number & 1)) {
          visit(Bend{node, operands[a], operands[b]}, number);
        }
      }
    }
  }

  bool is_constant(Slot slot) const { return slot >= positions.size() && slot < schedule.first_computed(); }

  Schedule schedule;
  std::vector<std::int32_t> positions;  // of each leaf in u, or -1
  Index first_coefficient = 0;          // the other leaves, in order
  std::vector<bool> has_slope;          // of each slot: false if it reaches g only through masks and guards
};

}  // namespace tmbpy
