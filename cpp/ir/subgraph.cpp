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

Subgraph::Subgraph(const char* name, Layouts inputs, Layouts outputs, Formula formula, bool has_derivatives)
    : name(name), inputs_(std::move(inputs)), outputs_(std::move(outputs)), formula_(std::move(formula)) {
  for (const Layout& layout : outputs_) output_count_ += layout.size();

  const Expressions& x = add_given({0, Port::inputs});
  const Expressions& y = gives_[0][Port::outputs] = formula_(x);
  const Expressions& weights = add_given({0, Port::outputs});
  if (has_derivatives) gives_[0][Port::inputs] = differentiate(y, weights, x);
  for (int order = 1; has_derivatives && order < order_count; ++order) {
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

// Jᵀ λ is linear in λ, so its pullback by λ is J s at any λ. A multiple of y has the shape, and is a new
// node.
std::shared_ptr<const Subgraph> Subgraph::pushforward() const {
  std::call_once(has_pushforward_, [&] {
    const auto formula = [formula = formula_, count = inputs_.size()](const Expressions& all) {
      const Expressions at(all.begin(), all.begin() + count), y = formula(at);
      Expressions weights, tangents(y.size());
      std::vector<std::size_t> places;
      for (std::size_t k = 0; k < y.size(); ++k) {
        if (y[k].is_zero()) continue;
        places.push_back(k);
        weights.push_back(tangents[k] = (0.577 + static_cast<double>(k)) * y[k]);
      }
      const Expressions found =
          differentiate(differentiate(y, tangents, at), {all.begin() + count, all.end()}, weights);
      for (std::size_t k = 0; k < places.size(); ++k) tangents[places[k]] = found[k];
      return tangents;
    };
    pushforward_ = std::make_shared<const Subgraph>(name, joined(inputs_, inputs_), outputs_, formula, false);
  });
  return pushforward_;
}

NodeId Subgraph::application_with_lanes() const {
  const Expressions& y = gives_[0][Port::outputs];
  if (inputs_.size() != 1 || y.size() != 1 || y[0].is_zero() || graph_[y[0].node].op != Op::result)
    return no_node;
  const NodeId id = graph_[y[0].node].operands[0];
  return operation_of(graph_.application(graph_[id])).has_lanes() ? id : no_node;
}

}  // namespace tmbpy
