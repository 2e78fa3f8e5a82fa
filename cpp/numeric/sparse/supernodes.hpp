// The structure of a factor whose columns are grouped into dense panels.
#pragma once

#include "numeric/sparse/ordering.hpp"

namespace tmbpy::sparse {

// Consecutive columns with the same rows, which start with the columns' own. Its values are a column-major
// panel, of which the part above the diagonal is unused.
struct Supernode {
  std::int32_t first, width, height;
  std::int32_t parent;  // or the number of supernodes, for a root
  Index start;          // of the panel
  bool is_first_child;

  double flops() const;
};

// Consecutive rows of one supernode that are columns of a later one. Eliminating the source changes those
// columns of the target, and inverting it reads them.
struct Link {
  std::int32_t source, target;
  std::int32_t offset, count;  // among the source's rows
  Index places;                // where the source's rows from `offset` on are listed as rows of the target
};

// values[value] of H lies at this place in the factor.
struct Entry {
  Index value, place;
};

// Supernodes from `first` up to `end`: whole subtrees, or one node above them.
struct Task {
  std::int32_t first, end;
};

struct Supernodes {
  explicit Supernodes(const OrderedPattern& ordered);

  Rows order;  // the row of H that each column eliminates
  Rows owner;  // the supernode of each column
  std::vector<Supernode> nodes;
  Lists<std::int32_t> rows;
  Lists<Link> outgoing, incoming;
  Rows places;
  Lists<Entry> entries;
  // The tasks of a wave are independent, and need only those of earlier waves.
  Lists<Task> waves;
  Index value_count = 0, tallest = 0;
  double flops = 0;

 private:
  void group_columns(const Graph& graph, const Elimination& elimination);
  void find_rows(const Graph& graph, const Rows& rank);
  void link();
  void find_places(const SymmetricPattern& pattern, const Rows& rank);
  void schedule();
};

}  // namespace tmbpy::sparse
