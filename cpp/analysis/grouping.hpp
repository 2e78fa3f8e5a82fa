// Joins summands into terms f(z, c), and groups the terms that are the same formula.
#pragma once

#include "analysis/summands.hpp"

namespace tmbpy {

struct TermGroup {
  // Nodes whose operands are positions in this list, with the term's value last. An Op::input is the next of
  // the term's roots z, and an Op::constant the next of its coefficients c.
  std::vector<Node> formula;
  int input_count = 0, coefficient_count = 0;
  Index term_count = 0;
  // Term after term.
  Buffer<NodeId> inputs;
  Buffer<Scaled> coefficients;
};

struct Grouping {
  std::vector<TermGroup> groups;
  Buffer<Summand> rest;  // for the general path
};

Grouping group_terms(const Graph& graph, const Dependence& dependence, const Buffer<Summand>& summands);

}  // namespace tmbpy
