// A subgraph's matrices at one point, owned by one thread. A matrix is computed when it is first needed, and
// kept until something that it depends on is given other numbers.
#pragma once

#include "ir/subgraph.hpp"

namespace tmbpy {

class Frame {
 public:
  // The subgraph must outlive the frame.
  explicit Frame(const Subgraph& subgraph) : subgraph_(subgraph) {}

  // Gives a port its numbers, which next() returns in turn.
  template <class Next>
  void set(Port port, Next next) {
    bool has_changed = false;
    const Expression* given = subgraph_.given(port).data();
    for (const Layout& layout : subgraph_.layouts(port)) {
      dense::Array& matrix = at(given++->node);
      layout.for_each_entry([&](Index i, Index j) {
        const double number = next();
        has_changed |= number != matrix(i, j);
        matrix(i, j) = number;
      });
    }
    if (has_changed) forget(port);
  }

  // Hands the numbers that a port gives to take(), in turn.
  template <class Take>
  void get(Port port, Take take) {
    const Expression* next = subgraph_.gives(port).data();
    for (const Layout& layout : subgraph_.layouts(port)) {
      const Expression wanted = *next++;
      const dense::Array* matrix = wanted.is_zero() ? nullptr : &at(wanted.node);
      layout.for_each_entry([&](Index i, Index j) { take(matrix ? (*matrix)(i, j) : 0); });
    }
  }

 private:
  dense::Array& at(NodeId id);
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
