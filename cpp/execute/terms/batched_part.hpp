// The part of the objective that batches: Σ f(z, c) over terms, with z = A u + b. Its Hessian is Aᵀ B A,
// where B holds the terms' own small Hessians. A, b and c are Coefficients.
#pragma once

#include "execute/terms/batch.hpp"

namespace tmbpy {

struct BatchedPart {
  // Consecutive terms of a batch: the unit of work of a thread.
  struct Chunk {
    std::uint32_t batch;
    Index first, count;
  };
  static constexpr Index chunk_size = 1024;  // at most

  // An entry of A, seen from its column.
  struct ColumnEntry {
    std::uint32_t row, entry;
    std::uint32_t input;  // numbers the row's batch and input among `partners`
  };

  // For a row r, another row r + row_shift of its term, and their entry r + curvature_shift of B.
  struct Partner {
    Index row_shift, curvature_shift;
  };

  // Consecutive rows that fill most of the same columns, as those of a spline basis do. Each one's product
  // with itself is left out of `partners`, and taken from a dense matrix product.
  struct Panel {
    Index first_row, row_count, first_curvature;
    std::vector<std::int32_t> columns;
  };

  BatchedPart() = default;
  BatchedPart(Graph& graph, const Dependence& dependence, const std::vector<std::int32_t>& inner_positions,
              Index inner_count, std::vector<TermGroup> groups, bool for_laplace, Coefficients& coefficients);

  Index row_count() const { return static_cast<Index>(row_starts.size()) - 1; }
  // The first column of A that a term reads, or 0 if there is none.
  std::int32_t home(const Batch& batch, Index term) const {
    for (int k = 0; k < batch.input_count; ++k) {
      const Index row = batch.first_row + k * batch.stride + term;
      if (row_starts[row] < row_starts[row + 1]) return columns[row_starts[row]];
    }
    return 0;
  }
  template <class Visit>
  void for_each_column(const Batch& batch, Index term, Visit visit) const {
    for (int k = 0; k < batch.input_count; ++k) {
      const Index row = batch.first_row + k * batch.stride + term;
      for (std::uint32_t e = row_starts[row]; e < row_starts[row + 1]; ++e) visit(columns[e]);
    }
  }

  std::vector<Batch> batches;
  std::vector<Chunk> chunks;
  Index term_count = 0, curvature_count = 0;

  // A by rows, with ascending columns, and again by columns.
  Buffer<std::uint32_t> row_starts{0}, column_starts;
  Buffer<std::int32_t> columns;
  Buffer<ColumnEntry> by_column;
  std::vector<std::vector<Partner>> partners;
  std::vector<Panel> panels;
  std::vector<Index> column_pieces{0};  // the bounds of the units of work of a thread

  Index first_entry = 0, first_offset = 0;  // where A and b are among the coefficients
  bool entries_vary = false, offsets_vary = false, has_unit_entries = true;

 private:
  void find_panels(Index first_row, Index row_count, Index first_curvature);
  void index_columns(Index inner_count);
};

}  // namespace tmbpy
