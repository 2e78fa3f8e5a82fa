#include "execute/terms/batched_part.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/affine_rows.hpp"
#include "base/memory.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Units of work for threads: smaller chunks where a term takes many nanoseconds, and so many entries of A.
constexpr double dear_term = 50;
constexpr Index dear_chunk_size = BatchedPart::chunk_size / 8, entries_in_piece = 4096;
// What an entry of A takes at the peak of planning.
constexpr double bytes_per_entry = 50;

// By the first and last inner variables that each term reads, so that passes over A run through memory in
// order, and like rows are neighbours.
std::vector<std::uint32_t> order_terms(const TermGroup& group, AffineRows& rows) {
  constexpr Index beyond_cache = 100'000, ahead = 8;  // terms
  Buffer<std::pair<std::uint64_t, std::uint32_t>> keys(group.term_count);
  for (Index t = 0; t < group.term_count; ++t) {
    if (group.term_count > beyond_cache && t + 2 * ahead < group.term_count) {
      rows.expect(group.inputs[(t + 2 * ahead) * group.input_count], 2);
      rows.expect(group.inputs[(t + ahead) * group.input_count], 3);
    }
    const AffineRows::Row row = rows[rows.number_of(group.inputs[t * group.input_count])];
    const std::uint64_t first = rows.entries()[row.begin].column, last = rows.entries()[row.end - 1].column;
    keys[t] = {first << 32 | last, static_cast<std::uint32_t>(t)};
  }
  if (!std::is_sorted(keys.begin(), keys.end())) std::sort(keys.begin(), keys.end());
  std::vector<std::uint32_t> order(keys.size());
  std::transform(keys.begin(), keys.end(), order.begin(), [](const auto& key) { return key.second; });
  return order;
}

}  // namespace

BatchedPart::BatchedPart(Graph& graph, const Dependence& dependence,
                         const std::vector<std::int32_t>& inner_positions, Index inner_count,
                         std::vector<TermGroup> groups, bool for_laplace, Coefficients& coefficients) {
  AffineRows expand(graph, dependence, inner_positions);
  Buffer<std::uint32_t> rows;  // by their numbers in `expand`, and empty in padding
  for (TermGroup& group : groups) {
    poll_interrupt();
    const std::vector<std::uint32_t> order = order_terms(group, expand);
    Batch& batch = batches.emplace_back(graph, group, order, for_laplace, coefficients);
    batch.first_term = term_count;
    term_count += batch.count;
    batch.first_row = static_cast<Index>(rows.size());
    batch.first_curvature = curvature_count;
    curvature_count += batch.stride * static_cast<Index>(batch.curvatures.size());
    Buffer<std::uint32_t> places(order.size());
    for (std::uint32_t place = 0; place < order.size(); ++place) places[order[place]] = place;
    for (int k = 0; k < batch.input_count; ++k) {
      // Rows are expanded in the graph's order, since reading at random takes far longer than writing.
      const std::size_t first = rows.size();
      rows.resize(first + batch.stride);
      for (Index t = 0; t < batch.count; ++t)
        rows[first + places[t]] = expand.number_of(group.inputs[t * batch.input_count + k]);
    }
    const Index size = batch.hessian.cost() > dear_term ? dear_chunk_size : chunk_size;
    for (Index first = 0; first < batch.count; first += size) {
      chunks.push_back(
          {static_cast<std::uint32_t>(batches.size() - 1), first, std::min(size, batch.count - first)});
    }
    group = {};
  }

  first_offset = coefficients.size();
  std::size_t entry_count = 0;
  const auto row_at = [&](std::size_t k) -> const AffineRows::Row& {
    if (k + 2 * steps_ahead < rows.size()) prefetch(expand[rows[k + 2 * steps_ahead]]);
    return expand[rows[k]];
  };
  for (std::size_t number = 0; number < rows.size(); ++number) {
    const AffineRows::Row& row = row_at(number);
    coefficients.append(row.offset);
    offsets_vary |= !row.offset.is_constant();
    entry_count += row.end - row.begin;
  }
  require_memory(bytes_per_entry * static_cast<double>(entry_count),
                 "the linear predictors, with " + std::to_string(entry_count) + " coefficients,");
  first_entry = coefficients.size();
  for (std::size_t number = 0; number < rows.size(); ++number) {
    if (number + steps_ahead < rows.size())
      prefetch(expand.entries()[expand[rows[number + steps_ahead]].begin]);
    const AffineRows::Row& row = row_at(number);
    for (std::size_t k = row.begin; k < row.end; ++k) {
      const Scaled value = expand.entries()[k].value();
      columns.push_back(expand.entries()[k].column);
      coefficients.append(value);
      entries_vary |= !value.is_constant();
      has_unit_entries &= value == Scaled{};
    }
    row_starts.push_back(static_cast<std::uint32_t>(columns.size()));
  }
  index_columns(inner_count);
}

void BatchedPart::find_panels(Index first_row, Index row_count, Index first_curvature) {
  // A dense product repays packing from this size on, while it stays in cache and a third of it is needed.
  constexpr Index least_width = 8, least_rows = 8, most_rows = 512, most_waste = 3;
  std::vector<std::int32_t> wider;
  for (Index row = first_row, end = first_row + row_count; row < end;) {
    Panel panel{row, 0, first_curvature + row - first_row, {}};
    double products = 0;
    for (; row < end && panel.row_count < most_rows && row_starts[row + 1] - row_starts[row] >= least_width;
         ++row) {
      wider.clear();
      std::set_union(panel.columns.begin(), panel.columns.end(), columns.begin() + row_starts[row],
                     columns.begin() + row_starts[row + 1], std::back_inserter(wider));
      products += std::pow(row_starts[row + 1] - row_starts[row], 2);
      if (most_waste * products < static_cast<double>(panel.row_count + 1) * std::pow(wider.size(), 2)) break;
      panel.columns.swap(wider);
      ++panel.row_count;
    }
    if (panel.row_count == 0) ++row;
    if (panel.row_count >= least_rows) panels.push_back(std::move(panel));
  }
}

void BatchedPart::index_columns(Index inner_count) {
  column_starts.resize(inner_count + 1);
  for (const std::int32_t column : columns) ++column_starts[column + 1];
  std::partial_sum(column_starts.begin(), column_starts.end(), column_starts.begin());
  Buffer<std::uint32_t> next = column_starts;
  by_column.resize(columns.size());

  for (Batch& batch : batches) {
    for (int k = 0; k < batch.input_count; ++k) {
      const auto input = static_cast<std::uint32_t>(partners.size());  // the next list serves rows in panels
      std::size_t panel = panels.size();
      const Index first_row = batch.first_row + k * batch.stride;
      const std::uint32_t *starts = &row_starts[first_row], width = starts[1] - starts[0];
      const auto is_odd = [=](std::uint32_t start, std::uint32_t end) { return end - start != width; };
      const bool is_even =
          std::adjacent_find(starts, starts + batch.count + 1, is_odd) == starts + batch.count + 1;
      batch.widths.push_back(is_even ? static_cast<int>(width) : 0);
      partners.resize(input + 2);
      for (Index e = 0; e < static_cast<Index>(batch.curvatures.size()); ++e) {
        const auto [a, b] = batch.curvatures[e];
        if (a != k && b != k) continue;
        const Index first_curvature = batch.first_curvature + e * batch.stride;
        partners[input].push_back({(a + b - 2 * k) * batch.stride, first_curvature - first_row});
        if (a != b) partners[input + 1].push_back(partners[input].back());
        if (a == b) find_panels(first_row, batch.count, first_curvature);
      }
      for (auto row = static_cast<std::uint32_t>(first_row); row < first_row + batch.count; ++row) {
        if (panel < panels.size() && row == panels[panel].first_row + panels[panel].row_count) ++panel;
        const bool is_in_panel = panel < panels.size() && row >= panels[panel].first_row;
        for (std::uint32_t entry = row_starts[row]; entry < row_starts[row + 1]; ++entry) {
          by_column[next[columns[entry]]++] = {row, entry, input + is_in_panel};
        }
      }
    }
  }
  for (Index j = 1; j <= inner_count; ++j) {
    if (j == inner_count || column_starts[j] - column_starts[column_pieces.back()] >= entries_in_piece)
      column_pieces.push_back(j);
  }
}

}  // namespace tmbpy
