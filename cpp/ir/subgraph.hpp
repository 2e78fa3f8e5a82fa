// A graph on matrices, as one node of a graph on numbers, with its derivatives to third order.
//
// Each order is the pullback of the one before. With y = F(x) and a weight λ on y:
//
//     order   given    gives
//     0       x, λ     y,  x̄ = Jᵀ λ
//     1       s, μ     ẏ = J s,  and x̄′ = Jᵀ μ + λ F″ s: how y and x̄ move when x and λ move by s and μ
//     2       w, ν     F″[s, w],  and the derivative of wᵀ x̄′ + νᵀ ẏ by x
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "ir/operation.hpp"
#include "numeric/lanes/runs.hpp"

namespace tmbpy {

// How a matrix lies among the numbers: by columns, either whole or as its lower triangle with zeros above.
struct Layout {
  Index rows = 1, columns = 1;
  bool is_lower = false;

  static Layout lower(Index size) { return {size, size, true}; }
  Index size() const { return is_lower ? rows * (rows + 1) / 2 : rows * columns; }

  template <class Visit>
  void for_each_entry(Visit visit) const {
    for (Index j = 0; j < columns; ++j)
      for (Index i = is_lower ? j : 0; i < rows; ++i) visit(i, j);
  }
};
using Layouts = std::vector<Layout>;

// Matrices in the table above: those of one order that are shaped like y, or like x.
struct Port {
  enum Side { outputs, inputs };

  int order;
  Side side;
};

class Subgraph final : public Callable {
 public:
  using Formula = std::function<Expressions(const Expressions& x)>;
  static constexpr int order_count = 3;

  Subgraph(const char* name, Layouts inputs, Layouts outputs, Formula formula, bool has_derivatives = true);

  Index output_count() const override { return output_count_; }
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& weights) const override;
  // Takes x and s, and gives J s. It can be evaluated and pushed forward again, but has no other port.
  std::shared_ptr<const Subgraph> pushforward() const;

  const Graph& graph() const { return graph_; }
  const Layouts& layouts(Port port) const { return port.side == Port::inputs ? inputs_ : outputs_; }
  const Expressions& given(Port port) const { return given_[port.order][port.side]; }
  const Expressions& gives(Port port) const { return gives_[port.order][port.side]; }

  // Whether its matrices are computed again sooner than they are fetched from memory.
  bool is_quick() const { return is_quick_; }
  // The application that gives all its outputs, if there is one and it has lanes. Otherwise no_node.
  NodeId application_with_lanes() const;

  // A bit for each port, and those of the given ports that a node depends on.
  static std::uint8_t bit(Port port) { return 1 << (2 * port.order + port.side); }
  std::uint8_t ports_read(NodeId id) const { return ports_read_[id]; }

  const char* const name;
  std::optional<Inversion> inversion;  // which does the same, if it is set

 private:
  const Expressions& add_given(Port port);

  Layouts inputs_, outputs_;
  Formula formula_;
  Index output_count_ = 0;
  bool is_quick_ = true;
  Graph graph_{0};
  Expressions given_[order_count][2], gives_[order_count][2];
  std::vector<std::uint8_t> ports_read_;
  mutable std::once_flag has_derivative_, has_pushforward_;
  mutable std::shared_ptr<const Subgraph> derivative_, pushforward_;
};

inline const Operation& operation_of(const Application& call) {
  return static_cast<const Operation&>(*call.callee);
}
inline std::shared_ptr<const Subgraph> subgraph_of(const Application& call) {
  return std::static_pointer_cast<const Subgraph>(call.callee);
}

}  // namespace tmbpy
