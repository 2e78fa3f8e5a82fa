#include "analysis/affine_rows.hpp"

#include <algorithm>

#include "tmbpy/error.hpp"

namespace tmbpy {

std::uint32_t AffineRows::number_of(NodeId root) {
  if (numbers_[root] == 0) {
    if (rows_.size() % 256 == 0) poll_interrupt();
    numbers_[root] = static_cast<std::uint32_t>(rows_.size());
    rows_.push_back(expand(root));
  }
  return numbers_[root];
}

void AffineRows::expect(NodeId id, int depth) const {
  constexpr Index few = 4;
  const NodeRange operands = graph_.operands(id);
  if (operands.size() > few) return;
  for (const NodeId x : operands) depth > 1 ? expect(x, depth - 1) : prefetch(graph_[x]);
  __asm__ volatile("");  // the compiler drops the call of a function that only prefetches
}

AffineRows::Row AffineRows::expand(NodeId root) {
  Row row{entries_.size(), 0, {0}};
  for (waiting_.emplace_back(root, Scaled{}); !waiting_.empty();) {
    const NodeId id = waiting_.back().first;
    const Scaled weight{waiting_.back().second.factor, waiting_.back().second.node};
    waiting_.pop_back();
    const Node node = graph_[id];
    const NodeId a = node.operands[0], b = node.operands[1];
    if (dependence_.is_fixed(id)) {
      row.offset = add(graph_, row.offset, multiply(graph_, weight, id));
    } else if (node.op == Op::input) {
      entries_.push_back({inner_positions_[id], weight.node, weight.factor});
    } else if (node.op == Op::linear) {
      const NodeId* operands = graph_.operands(id).begin();
      for (NodeId k = node.operands[1]; k-- > 0;) {
        waiting_.emplace_back(operands[k], Scaled{weight.factor * graph_.factors(node)[k], weight.node});
      }
    } else if (node.op == Op::negate) {
      waiting_.emplace_back(a, -weight);
    } else if (node.op == Op::divide) {
      waiting_.emplace_back(a, divide(graph_, weight, b));
    } else if (node.op == Op::multiply) {
      const bool factor_is_first = dependence_.is_fixed(a);
      waiting_.emplace_back(factor_is_first ? b : a, multiply(graph_, weight, factor_is_first ? a : b));
    } else {
      waiting_.emplace_back(b, node.op == Op::add ? weight : -weight);
      waiting_.emplace_back(a, weight);
    }
  }

  const auto first = entries_.begin() + static_cast<Index>(row.begin);
  const auto by_column = [](const Entry& x, const Entry& y) { return x.column < y.column; };
  if (!std::is_sorted(first, entries_.end(), by_column)) std::sort(first, entries_.end(), by_column);
  auto last = first;
  for (auto entry = first + 1; entry != entries_.end(); ++entry) {
    if (entry->column == last->column) {
      const Scaled sum = add(graph_, last->value(), entry->value());
      *last = {last->column, sum.node, sum.factor};
    } else {
      *++last = *entry;
    }
  }
  entries_.truncate(last + 1);
  row.end = entries_.size();
  return row;
}

}  // namespace tmbpy
