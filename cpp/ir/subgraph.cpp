#include "ir/subgraph.hpp"

#include "ir/differentiate.hpp"

namespace tmbpy {
namespace {

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Subgraph::Subgraph(const char* name, Layouts inputs, Layouts outputs, Formula formula)
    : name(name), inputs_(std::move(inputs)), outputs_(std::move(outputs)), formula_(std::move(formula)) {
  for (const Layout& layout : outputs_) output_count_ += layout.size();

  const Expressions& x = add_given({0, Port::inputs});
  const Expressions& y = gives_[0][Port::outputs] = formula_(x);
  const Expressions& weights = add_given({0, Port::outputs});
  gives_[0][Port::inputs] = differentiate(y, weights, x);
  for (int order = 1; order < order_count; ++order) {
    const Expressions& for_input = add_given({order, Port::inputs});
    const Expressions both =
        differentiate(joined(gives_[order - 1][Port::inputs], gives_[order - 1][Port::outputs]),
                      joined(for_input, add_given({order, Port::outputs})), joined(x, weights));
    gives_[order][Port::inputs].assign(both.begin(), both.begin() + x.size());
    gives_[order][Port::outputs].assign(both.begin() + x.size(), both.end());
  }

  constexpr Index most_quick_entries = 100;  // measured on solves and determinants
  for (const Layout& layout : inputs_) is_quick_ &= layout.rows * layout.columns <= most_quick_entries;
  ports_read_.resize(graph_.size());
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (graph_[id].op == Op::application)
      is_quick_ &= !operation_of(graph_.application(graph_[id])).is_dear();
    for (const NodeId operand : graph_.operands(id)) ports_read_[id] |= ports_read_[operand];
  }
}

const Expressions& Subgraph::add_given(Port port) {
  Expressions& given = given_[port.order][port.side];
  while (given.size() < layouts(port).size()) {
    given.push_back({&graph_, graph_.add_input()});
    ports_read_.resize(graph_.size());
    ports_read_.back() = bit(port);
  }
  return given;
}

// For a graph on numbers that is differentiated itself, the pullback is another subgraph.
Expressions Subgraph::pullback(const Expressions& x, const Expressions&, const Expressions& weights) const {
  std::call_once(has_derivative_, [&] {
    const auto formula = [formula = formula_, count = inputs_.size()](const Expressions& all) {
      const Expressions at(all.begin(), all.begin() + count);
      return differentiate(formula(at), {all.begin() + count, all.end()}, at);
    };
    derivative_ = std::make_shared<const Subgraph>(name, joined(inputs_, outputs_), inputs_, formula);
  });
  Graph& graph = *x.front().graph;
  Expressions all = x;
  for (const Expression& weight : weights)
    all.push_back(weight.is_zero() ? Expression{&graph, graph.constant(0)} : weight);
  return call(derivative_, all);
}

}  // namespace tmbpy
