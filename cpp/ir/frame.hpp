// A subgraph's matrices at one point, owned by one thread. A matrix is computed when it is first needed, and
// kept until something that it depends on is given again.
#pragma once

#include "ir/subgraph.hpp"

namespace tmbpy {

class Frame {
 public:
  // The subgraph must outlive the frame.
  explicit Frame(const Subgraph& subgraph) : subgraph_(subgraph) {}

  // Gives a port its numbers, of which number(k) returns each in turn.
  template <class Number>
  void set(Port port, Number number) {
    std::uint32_t k = 0;
    const Expression* given = subgraph_.given(port).data();
    for (const Layout layout : subgraph_.layouts(port)) {
      const dense::Panel matrix = at(given++->node).panel();
      layout.for_each_entry([&](Index i, Index j) { matrix(i, j) = number(k++); });
    }
    forget(port);
  }

  // Calls take(k, x) for each number that a port gives.
  template <class Take>
  void get(Port port, Take take) {
    std::uint32_t k = 0;
    const Expression* next = subgraph_.gives(port).data();
    for (const Layout layout : subgraph_.layouts(port)) {
      const Expression wanted = *next++;
      const dense::Panel matrix = wanted.is_zero() ? dense::Panel{} : at(wanted.node).panel();
      layout.for_each_entry([&](Index i, Index j) { take(k++, matrix.data ? matrix(i, j) : 0); });
    }
  }

  // Whether the inputs x, which are one column, are these numbers already.
  template <class Number>
  bool is_at(Number number) const {
    if (is_known_.empty()) return false;
    std::uint32_t k = 0;
    for (const double& known : results_.front().matrix.values) {
      const double x = number(k++);
      if (std::memcmp(&known, &x, sizeof x) != 0) return false;
    }
    return true;
  }

  // Computes the outputs of frames of one subgraph, which has an application_with_lanes().
  static void compute_together(const std::vector<Frame*>& frames);

 private:
  // Makes room for a node, and computes its operands.
  Operands prepare(NodeId id);
  dense::Array& at(NodeId id) {
    if (id >= is_known_.size() || !is_known_[id]) compute(id);
    return results_[id].matrix;
  }
  void compute(NodeId id);
  Layout layout_of(NodeId input) const;
  void forget(Port port);

  const Subgraph& subgraph_;
  std::vector<Result> results_;  // of the nodes up to the latest that was needed
  std::vector<std::uint8_t> is_known_;
};

// The subgraph's outputs y at the inputs x, once.
void evaluate(const Subgraph& subgraph, const double* x, double* y);

}  // namespace tmbpy
