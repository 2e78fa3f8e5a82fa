// Gives each drawn variable its density, in the order of dependence.
#pragma once

#include <deque>
#include <unordered_map>

#include "numeric/sparse/elimination.hpp"
#include "simulate/path.hpp"

namespace tmbpy::simulation {

// One element of a site's first argument. It is ready when the site's arguments are known, and all in it
// but one input.
struct Equation {
  const Site* site;
  Index element;
  NodeId input = no_node;
  Path path = {};
};

class Solver {
 public:
  // Gives the value of the equation's input. All that it needs has its value in the trace by then.
  using Choose = std::function<double(const Equation&)>;

  // Refuses unless every density that counts has a variable to itself.
  Solver(Trace& trace, Choose choose);

  std::vector<Equation> equations;
  std::vector<bool> is_drawn;  // by input

 private:
  void list_equations();
  void link_nodes();
  void settle(NodeId input);
  void attempt(std::size_t number);
  bool start_a_series();
  [[noreturn]] void explain_stall() const;
  std::vector<NodeId> unknowns(NodeId id) const;
  NodeId first_argument(const Equation& equation) const;
  NodeId missing_argument(const Site& site) const;

  Trace& trace_;
  Choose choose_;
  std::vector<Index> missing_;  // for each node, how many operands are not known; 1 for an input that is not
  sparse::Lists<NodeId> users_;
  std::unordered_multimap<NodeId, std::size_t> waiting_;
  std::deque<std::size_t> woken_;
  mutable std::vector<Index> known_arguments_;  // by site
  std::size_t solved_ = 0, stalled_ = 0;
  std::vector<NodeId> series_starts_;
};

}  // namespace tmbpy::simulation
