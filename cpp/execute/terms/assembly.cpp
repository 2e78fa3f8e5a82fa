#include "execute/terms/assembly.hpp"

#include <algorithm>
#include <utility>

#include "base/parallel.hpp"
#include "numeric/dense/dense.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Column j of Aᵀ B A is Σ A[r, j] B[r, s] A[s, ·], of which the rows i ≥ j are wanted. This calls
// visit(A's entry, B's entry, first, end) for each r and s, with the range of those entries in row s.
template <class Visit>
void for_each_partner(const BatchedPart& part, Index j, Visit visit) {
  for (std::uint32_t k = part.column_starts[j]; k < part.column_starts[j + 1]; ++k) {
    const BatchedPart::ColumnEntry at = part.by_column[k];
    for (const BatchedPart::Partner& partner : part.partners[at.input]) {
      const Index s = at.row + partner.row_shift, end = part.row_starts[s + 1];
      Index first = partner.row_shift == 0 ? at.entry : end;
      while (first > part.row_starts[s] && part.columns[first - 1] >= j) --first;
      visit(at.entry, at.row + partner.curvature_shift, first, end);
    }
  }
}

// Calls visit(i, j, entry of H) for the pairs i ≥ j of a panel's columns that H has.
template <class Visit>
void for_each_pair(const BatchedPart::Panel& panel, const SymmetricPattern& pattern, Visit visit) {
  const auto width = static_cast<Index>(panel.columns.size());
  for (Index j = 0; j < width; ++j) {
    const std::int32_t* row = pattern.rows.data() + pattern.starts[panel.columns[j]];
    const std::int32_t* end = pattern.rows.data() + pattern.starts[panel.columns[j] + 1];
    for (Index i = j; i < width && row != end; ++i) {
      if (*row < panel.columns[i]) row = std::lower_bound(row, end, panel.columns[i]);
      if (row != end && *row == panel.columns[i]) visit(i, j, row++ - pattern.rows.data());
    }
  }
}

}  // namespace

void Assembler::assemble(const SymmetricPattern& pattern, const ProductList& list, const double* curvatures,
                         double* hessian) {
  const auto assemble_piece = [&](Index piece, int worker) {
    poll_interrupt();
    for (Index j = part_.column_pieces[piece]; j < part_.column_pieces[piece + 1]; ++j)
      assemble_column(j, pattern, curvatures, columns_[worker].data(), hessian);
  };
  if (list.empty()) {
    for (std::vector<double>& column : columns_) column.resize(pattern.size());
    parallel_for(static_cast<Index>(part_.column_pieces.size()) - 1, threads_, std::cref(assemble_piece));
  } else {
    std::fill_n(hessian, pattern.entry_count(), 0);
    list.assemble(part_, entries_, curvatures, hessian);
  }
  for (const Panel& panel : part_.panels) assemble_panel(panel, pattern, curvatures, hessian);
}

void Assembler::assemble_column(Index j, const SymmetricPattern& pattern, const double* curvatures,
                                double* column, double* hessian) const {
  for_each_partner(part_, j, [&](std::uint32_t entry, Index curvature, Index first, Index end) {
    const double scale = entries_[entry] * curvatures[curvature];
    for (Index e = first; e < end; ++e) column[part_.columns[e]] += scale * entries_[e];
  });
  for (Index k = pattern.starts[j]; k < pattern.starts[j + 1]; ++k)
    hessian[k] = std::exchange(column[pattern.rows[k]], 0);
}

void Assembler::differentiate(const SymmetricPattern& pattern, const ProductList& list,
                              const double* curvatures, const double* weights, double* by_curvature,
                              double* by_entry) {
  if (list.empty()) {
    for (Index j = 0; j < pattern.size(); ++j)
      differentiate_column(j, pattern, curvatures, weights, by_curvature, by_entry);
  } else {
    list.differentiate(part_, entries_, curvatures, weights, by_curvature, by_entry);
  }
  for (const Panel& panel : part_.panels)
    differentiate_panel(panel, pattern, curvatures, weights, by_curvature, by_entry);
}

void Assembler::differentiate_column(Index j, const SymmetricPattern& pattern, const double* curvatures,
                                     const double* weights, double* by_curvature, double* by_entry) {
  if (j % 64 == 0) poll_interrupt();
  double* column = columns_[0].data();
  for (Index k = pattern.starts[j]; k < pattern.starts[j + 1]; ++k) column[pattern.rows[k]] = weights[k];
  for_each_partner(part_, j, [&](std::uint32_t entry, Index curvature, Index first, Index end) {
    double sum = 0;
    for (Index e = first; e < end; ++e) sum += column[part_.columns[e]] * entries_[e];
    by_curvature[curvature] += entries_[entry] * sum;
    if (!part_.entries_vary) return;
    by_entry[entry] += curvatures[curvature] * sum;
    const double scale = entries_[entry] * curvatures[curvature];
    for (Index e = first; e < end; ++e) by_entry[e] += scale * column[part_.columns[e]];
  });
  for (Index k = pattern.starts[j]; k < pattern.starts[j + 1]; ++k) column[pattern.rows[k]] = 0;
}

void Assembler::pack(const Panel& panel) {
  poll_interrupt();
  const std::size_t width = panel.columns.size();
  places_.resize(part_.column_starts.size());
  for (std::size_t i = 0; i < width; ++i) places_[panel.columns[i]] = static_cast<std::int32_t>(i);
  rows_.assign(width * panel.row_count, 0);
  for (Index r = 0, row = panel.first_row; r < panel.row_count; ++r, ++row) {
    for (std::uint32_t e = part_.row_starts[row]; e < part_.row_starts[row + 1]; ++e) {
      rows_[r * width + places_[part_.columns[e]]] = entries_[e];
    }
  }
}

void Assembler::assemble_panel(const Panel& panel, const SymmetricPattern& pattern, const double* curvatures,
                               double* hessian) {
  pack(panel);
  const auto width = static_cast<Index>(panel.columns.size());
  products_.resize(rows_.size());
  for (Index r = 0; r < panel.row_count; ++r) {
    const double curvature = curvatures[panel.first_curvature + r];
    for (Index k = r * width; k < (r + 1) * width; ++k) products_[k] = curvature * rows_[k];
  }
  square_.assign(width * width, 0);
  dense::add_product({width, width, panel.row_count, 1, {products_.data(), width}, {rows_.data(), width, 1}},
                     {square_.data(), width}, threads_);
  for_each_pair(panel, pattern,
                [&](Index i, Index j, Index entry) { hessian[entry] += square_[i + j * width]; });
}

// Σ weights × hessian = Σ B[r] aᵀ W a over the rows a, where W spreads each weight over both triangles.
void Assembler::differentiate_panel(const Panel& panel, const SymmetricPattern& pattern,
                                    const double* curvatures, const double* weights, double* by_curvature,
                                    double* by_entry) {
  pack(panel);
  const auto width = static_cast<Index>(panel.columns.size());
  square_.assign(width * width, 0);
  for_each_pair(panel, pattern, [&](Index i, Index j, Index entry) {
    square_[i + j * width] += weights[entry] / 2;
    square_[j + i * width] += weights[entry] / 2;
  });
  products_.assign(rows_.size(), 0);
  dense::add_product({width, panel.row_count, width, 1, {square_.data(), width}, {rows_.data(), 1, width}},
                     {products_.data(), width}, threads_);
  for (Index r = 0, row = panel.first_row; r < panel.row_count; ++r, ++row) {
    const Index place = panel.first_curvature + r;
    double sum = 0;
    for (std::uint32_t e = part_.row_starts[row]; e < part_.row_starts[row + 1]; ++e) {
      const double product = products_[r * width + places_[part_.columns[e]]];
      sum += entries_[e] * product;
      if (part_.entries_vary) by_entry[e] += 2 * curvatures[place] * product;
    }
    by_curvature[place] += sum;
  }
}

}  // namespace tmbpy
