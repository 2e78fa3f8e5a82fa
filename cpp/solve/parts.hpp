// Array code often gives a solver the problems of many subjects as one. Solved apart, they share lanes, and
// the Hessian stays sparse.
#pragma once

#include "record/callback.hpp"

namespace tmbpy::solve {

// Some variables, with the outputs that read them. Both are given by their numbers.
struct Part {
  Nodes variables, outputs;
};

// The sets of the variables from `first` on that no output joins. If `are_paired`, each output also belongs
// with the variable of its place among those.
std::vector<Part> find_parts(const Callback& callback, Index first, bool are_paired);

inline Reals pick(const Reals& numbers, const Nodes& places) {
  Reals picked;
  for (const NodeId place : places) picked.push_back(numbers[place]);
  return picked;
}

}  // namespace tmbpy::solve
