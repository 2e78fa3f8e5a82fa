#include "execute/terms/batch.hpp"

#include <algorithm>

#include "ir/differentiate.hpp"
#include "ir/primitives.hpp"
#include "ir/ties.hpp"

namespace tmbpy {
namespace {

// One coefficient's values over the terms of a group.
struct Values {
  const TermGroup& group;
  int number;

  const Scaled& operator[](Index term) const {
    return group.coefficients[term * group.coefficient_count + number];
  }

  template <class Test>
  bool holds_for_all(Test test) const {
    for (Index term = 0; term < group.term_count; ++term) {
      if (!test(term)) return false;
    }
    return true;
  }

  bool is_uniform() const {
    return holds_for_all([&](Index term) { return (*this)[term] == (*this)[0]; });
  }
  bool is_constant() const {
    return holds_for_all([&](Index term) { return (*this)[term].is_constant(); });
  }
  bool equals(const Values& other) const {
    return holds_for_all([&](Index term) { return (*this)[term] == other[term]; });
  }
};

constexpr int literal = -1;

}  // namespace

Batch::Batch(const Graph& graph, const TermGroup& group, const std::vector<std::uint32_t>& order,
             bool for_laplace, Coefficients& coefficients)
    : count(group.term_count),
      stride(padded(count)),
      input_count(group.input_count),
      formula_size(static_cast<Index>(group.formula.size())) {
  std::vector<int> column_of(group.coefficient_count, literal);
  std::vector<Values> stored;
  std::vector<bool> is_constant;
  for (int number = 0; number < group.coefficient_count; ++number)
    is_constant.push_back(Values{group, number}.is_constant());
  for (const bool constants : {false, true}) {
    varying_count = static_cast<int>(columns.size());
    for (int number = 0; number < group.coefficient_count; ++number) {
      if (is_constant[number] != constants) continue;
      const Values values{group, number};
      const bool is_uniform = values.is_uniform();
      if (is_uniform && constants) continue;
      const auto twin = std::find_if(stored.begin(), stored.end(),
                                     [&](const Values& other) { return values.equals(other); });
      column_of[number] = static_cast<int>(twin - stored.begin());
      if (twin != stored.end()) continue;
      stored.push_back(values);
      columns.push_back({coefficients.size(), is_uniform});
      const Index length = is_uniform ? std::min<Index>(block_size, stride) : stride;
      for (Index t = 0; t < length; ++t) coefficients.append(values[order[std::min(t, count - 1)]]);
    }
  }
  derive_kernels(graph, group, column_of, for_laplace);
}

void Batch::derive_kernels(const Graph& source, const TermGroup& group, const std::vector<int>& column_of,
                           bool for_laplace) {
  const int first_direction = input_count + static_cast<int>(columns.size()),
            first_weight = first_direction + input_count;
  Graph graph(first_weight + input_count * (input_count + 1) / 2);

  std::vector<NodeId> nodes;
  NodeId ties = graph.constant(0);
  int next_input = 0, next_coefficient = 0;
  for (const Node& node : group.formula) {
    NodeId x[max_arity] = {};
    for (int k = 0; k < node.arity; ++k) x[k] = nodes[node.operands[k]];
    if (node.op == Op::input) {
      nodes.push_back(next_input++);
    } else if (node.op == Op::constant) {
      const int number = next_coefficient++, column = column_of[number];
      nodes.push_back(column == literal ? graph.constant(group.coefficients[number].factor)
                                        : input_count + column);
    } else if (node.op == Op::call) {
      nodes.push_back(graph.call(source.function(node), x));
      if (node.arity == 1) x[1] = graph.constant(0);
      if (tmbpy::can_tie(source.function(node))) ties = graph.add(ties, graph.call(primitive::equal, x));
    } else {
      nodes.push_back(node.op == Op::negate ? graph.negate(x[0]) : graph.arithmetic(node.op, x[0], x[1]));
    }
  }

  const NodeId f = nodes.back();
  const std::vector<NodeId> slopes = differentiate(graph, f, input_count);
  std::vector<NodeId> second;
  for (int k = 0; k < input_count; ++k) {
    if (slopes[k] == no_node) continue;
    const std::vector<NodeId> row = differentiate(graph, slopes[k], k + 1);
    for (int l = 0; l <= k; ++l) {
      if (row[l] == no_node) continue;
      curvatures.emplace_back(k, l);
      second.push_back(row[l]);
    }
  }

  const int stream_count = first_weight + static_cast<int>(curvatures.size());
  std::vector<NodeId> outputs{f};
  if ((can_tie = !graph.is_constant(ties))) outputs.push_back(ties);
  outputs.insert(outputs.end(), slopes.begin(), slopes.end());
  gradient = Kernel(graph, stream_count, outputs);
  outputs.insert(outputs.end(), second.begin(), second.end());
  hessian = Kernel(graph, stream_count, outputs);
  if (!for_laplace) return;

  const auto derivatives_of = [&](NodeId total, const std::vector<NodeId>& parts, NodeId weight) {
    for (NodeId part : parts) {
      if (part != no_node) total = graph.add(total, graph.arithmetic(Op::strong_multiply, weight, part));
      ++weight;
    }
    return Kernel(graph, stream_count, differentiate(graph, total, input_count + varying_count));
  };
  hessian_derivatives = derivatives_of(graph.constant(0), second, first_weight);
  gradient_derivatives = derivatives_of(f, slopes, first_direction);
  value_derivatives = derivatives_of(f, {}, 0);
  value = Kernel(graph, stream_count, {f});
}

}  // namespace tmbpy
