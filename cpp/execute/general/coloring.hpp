// A few directions whose Hessian-vector products hold every entry of the general part's Hessian.
#pragma once

#include "execute/general/general_part.hpp"
#include "execute/sweep/sweep.hpp"
#include "numeric/sparse/pattern.hpp"

namespace tmbpy {

// The directions that one sweep takes. A place is variable × lanes + lane.
struct DirectionGroup {
  struct Reading {
    std::size_t place;  // in the product
    Index entry;        // of the Hessian
  };

  std::vector<std::size_t> seeds;  // the places that are 1
  std::vector<Reading> readings;
};

struct Coloring {
  Coloring() = default;
  // `pattern`, over all of u, must include the sparsity.
  Coloring(const GeneralPart& part, const Sparsity& sparsity, const SymmetricPattern& pattern);

  Index color_count = 0;
  int vector_count = 1, lane_count = 0;
  std::vector<DirectionGroup> groups;
};

}  // namespace tmbpy
