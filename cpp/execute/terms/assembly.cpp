#include "execute/terms/assembly.hpp"

#include <algorithm>
#include <utility>

#include "base/parallel.hpp"
#include "numeric/dense/dense.hpp"
#include "numeric/dense/vectors.hpp"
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
  pack(pattern);
  for (const Packed& packed : packed_) assemble_panel(packed, curvatures, hessian);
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
  for (Index j = 0; list.empty() && j < pattern.size(); ++j)
    differentiate_column(j, pattern, curvatures, weights, by_curvature, by_entry);
  pack(pattern);
  for (const Packed& packed : packed_)
    differentiate_panel(packed, curvatures, weights, by_curvature, by_entry);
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

Assembler::Packed::Packed(const BatchedPart& part, const Panel& panel, const SymmetricPattern& pattern)
    : panel(panel), width(static_cast<Index>(panel.columns.size())) {
  for (std::uint32_t j = 0; j < width; ++j) {
    const std::int32_t* row = pattern.rows.data() + pattern.starts[panel.columns[j]];
    const std::int32_t* end = pattern.rows.data() + pattern.starts[panel.columns[j] + 1];
    for (std::uint32_t i = j; i < width && row != end; ++i) {
      if (*row < panel.columns[i]) row = std::lower_bound(row, end, panel.columns[i]);
      if (row == end || *row != panel.columns[i]) continue;
      const Index entry = row++ - pattern.rows.data();
      Stretch* last = stretches.empty() ? nullptr : &stretches.back();
      if (last && last->column == j && last->row + last->count == i && last->entry + last->count == entry)
        ++last->count;
      else
        stretches.push_back({i, j, 1, entry});
    }
  }
  const std::uint32_t* starts = &part.row_starts[panel.first_row];
  first_entry = *starts;
  if (starts[panel.row_count] - first_entry == width * panel.row_count) return;
  copy.resize(width * panel.row_count);
  for (Index r = 0; r < panel.row_count; ++r) {
    for (Index e = starts[r], i = 0; e < starts[r + 1]; ++e) {
      while (panel.columns[i] < part.columns[e]) ++i;
      places.push_back(static_cast<std::uint32_t>(r * width + i));
    }
  }
}

void Assembler::pack(const SymmetricPattern& pattern) {
  while (packed_.size() < part_.panels.size()) {
    poll_interrupt();
    packed_.emplace_back(part_, part_.panels[packed_.size()], pattern);
  }
  if (std::exchange(has_entries_, true)) return;
  for (Packed& packed : packed_) {
    const double* entries = entries_ + packed.first_entry;
    for (std::size_t e = 0; e < packed.places.size(); ++e) packed.copy[packed.places[e]] = entries[e];
    packed.rows = packed.copy.empty() ? entries : packed.copy.data();
  }
}

void Assembler::assemble_panel(const Packed& packed, const double* curvatures, double* hessian) {
  poll_interrupt();
  const Index width = packed.width, count = packed.panel.row_count;
  products_.resize(width * count);
  for (Index r = 0; r < count; ++r) {
    const double curvature = curvatures[packed.panel.first_curvature + r];
    for (Index k = r * width; k < (r + 1) * width; ++k) products_[k] = curvature * packed.rows[k];
  }
  square_.assign_zeros(width * width);
  constexpr Index band = 24;  // of columns, above which nothing is computed
  const Index step = width > 8 * band ? 4 * band : band;
  for (Index j = 0; j < width; j += step) {
    const dense::Product product{width - j, std::min(step, width - j), count,
                                 1,         {&products_[j], width},    {packed.rows + j, width, 1}};
    dense::add_product(product, {&square_[j + j * width], width}, threads_);
  }
  for (const Stretch& stretch : packed.stretches) {
    const double* from = &square_[stretch.row + stretch.column * width];
    for (Index k = 0; k < stretch.count; ++k) hessian[stretch.entry + k] += from[k];
  }
}

// Σ weights × hessian = Σ B[r] aᵀ W a over the rows a, where W spreads each weight over both triangles.
void Assembler::differentiate_panel(const Packed& packed, const double* curvatures, const double* weights,
                                    double* by_curvature, double* by_entry) {
  poll_interrupt();
  const Index width = packed.width, count = packed.panel.row_count, first = packed.panel.first_curvature;
  square_.assign_zeros(width * width);
  for (const Stretch& stretch : packed.stretches) {
    const Index j = stretch.column;
    for (Index k = 0, i = stretch.row; k < stretch.count; ++k, ++i)
      square_[i + j * width] = square_[j + i * width] = weights[stretch.entry + k] * (i == j ? 1 : 0.5);
  }
  products_.assign_zeros(width * count);
  dense::add_product({width, count, width, 1, {square_.data(), width}, {packed.rows, 1, width}},
                     {products_.data(), width}, threads_);
  for (Index r = 0; r < count; ++r)
    by_curvature[first + r] += dot(packed.rows + r * width, &products_[r * width], width);
  const std::uint32_t* starts = &part_.row_starts[packed.panel.first_row];
  for (Index r = 0; part_.entries_vary && r < count; ++r) {
    for (Index e = starts[r], k = e - *starts; e < starts[r + 1]; ++e, ++k)
      by_entry[e] += 2 * curvatures[first + r] * products_[packed.places.empty() ? k : packed.places[k]];
  }
}

}  // namespace tmbpy
