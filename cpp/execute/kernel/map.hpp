// One formula of a few inputs, for many rows of data at once. It has derivatives to second order.
#pragma once

#include "execute/kernel/kernel.hpp"
#include "ir/formula.hpp"
#include "numeric/lanes/runs.hpp"

namespace tmbpy {

class Map : public MapLayout {
 public:
  // Where it is evaluated. The data lie by columns, and the rows are padded as in Block.
  struct Place {
    const double* values;
    const Slot* inputs;  // among the values
    const double* data;
    Index row_count;
  };

  // The formula reads the inputs, one number of each column, and a last one that it leaves to find_bends().
  // `columns` says which numbers of a row of the graph those are.
  Map(Formula formula, std::vector<int> columns, bool with_bends);
  Map(const Map&) = delete;

  // Sets a value for each row, and the columns of slopes that are not data.
  void evaluate(const Place& place, double* values, double* slopes, Kernel::Scratch& scratch) const;
  // Sets the Hessian of Σ weights × values.
  void find_bends(const Place& place, const double* weights, double* bends, Kernel::Scratch& scratch) const;

  const std::vector<int> columns;

 private:
  std::vector<Kernel::Stream> streams_at(const Place& place, Index first_row, double* blocks) const;

  Kernel with_slopes_, bends_;
  std::vector<std::pair<int, int>> bend_places_;  // those that are not zero everywhere
};

}  // namespace tmbpy
