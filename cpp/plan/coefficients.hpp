// The numbers that the inner problem takes from the data and the fixed effects, in one flat array.
#pragma once

#include "graph/graph.hpp"
#include "sweep/schedule.hpp"

namespace tmbpy {

// factor × node, or the factor alone. The node does not depend on the inner variables.
struct Scaled {
  double factor = 1;
  NodeId node = no_node;

  bool is_constant() const { return node == no_node; }
  // By bits, so that NaN equals itself.
  bool operator==(const Scaled& other) const {
    return node == other.node && std::memcmp(&factor, &other.factor, sizeof factor) == 0;
  }
  Scaled operator-() const { return {-factor, node}; }
};

Scaled to_scaled(const Graph& graph, NodeId id);
NodeId to_node(Graph& graph, Scaled x);
Scaled add(Graph& graph, Scaled a, Scaled b);
Scaled multiply(Graph& graph, Scaled a, NodeId b);
Scaled divide(Graph& graph, Scaled a, NodeId b);

// All that the inner problem reads.
struct InnerPoint {
  const double* u;
  const double* coefficients;
};

class Coefficients {
 public:
  Index size() const { return static_cast<Index>(initial_.size()); }
  bool vary() const { return !links_.empty(); }
  const Schedule& schedule() const { return schedule_; }

  void append(Scaled x);
  // After the last append().
  void make_schedule(const Graph& graph);

  // An array in which refresh() need only set those that are not constants.
  const Buffer<double>& initial() const { return initial_; }
  // From the values of a sweep of the schedule.
  void refresh(const double* slot_values, double* coefficients) const;
  // The adjoint of refresh(). It leaves 0 in the sensitivities that it has read.
  void pull_back(double* sensitivities, double* slot_weights) const;

 private:
  struct Link {
    std::uint32_t place;
    Slot source;  // a node, until the schedule is made
  };

  Buffer<double> initial_;  // of a link, its factor
  Buffer<Link> links_;
  Schedule schedule_;
};

}  // namespace tmbpy
