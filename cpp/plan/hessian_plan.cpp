#include "plan/hessian_plan.hpp"

#include <algorithm>
#include <utility>

#include "analysis/limits.hpp"
#include "base/memory.hpp"

namespace tmbpy {
namespace {

// A dense product does this many multiplications in the time of a sparse one.
constexpr double dense_speed = 25;
// For an entry of the Hessian: its pattern, its values and inverse, and a factor without fill.
constexpr double bytes_per_entry = 60;

void check_term_sizes(const BatchedPart& part) {
  for (const Batch& batch : part.batches) {
    const auto width = [&](int input, Index term) {
      const Index row = batch.first_row + input * batch.stride + term;
      return part.row_starts[row + 1] - part.row_starts[row];
    };
    for (const auto& [k, l] : batch.curvatures) {
      for (Index term = 0; term < batch.count; ++term) check_coupling(width(k, term), width(l, term));
    }
  }
}

// The rows of the panels, less those whose columns the next row has too, and which so add nothing to the
// pattern.
std::vector<bool> find_telling_rows(const BatchedPart& part) {
  std::vector<bool> is_telling(part.row_count());
  const auto start = [&](Index row) { return part.columns.begin() + part.row_starts[row]; };
  for (const BatchedPart::Panel& panel : part.panels) {
    for (Index row = panel.first_row, last = row + panel.row_count - 1; row <= last; ++row) {
      is_telling[row] =
          row == last || !std::includes(start(row + 1), start(row + 2), start(row), start(row + 1));
    }
  }
  return is_telling;
}

}  // namespace

HessianPlan::HessianPlan(const Decomposition& parts, Index effect_count, bool is_repeated) {
  const BatchedPart& batched = parts.batched;
  check_term_sizes(batched);
  const std::shared_ptr<const Sparsity> sparsity = parts.general.sparsity();
  const std::vector<std::int32_t>& positions = parts.general.positions;

  const std::vector<bool> is_telling = find_telling_rows(batched);
  for (const BatchedPart::Panel& panel : batched.panels) {
    const auto width = static_cast<double>(panel.columns.size());
    assembly_work += static_cast<double>(panel.row_count) * width * (2 + width / dense_speed);
  }

  std::vector<std::int32_t> last_column(parts.inner_count, -1);
  double product_count = 0;
  std::size_t next_check = 1 << 20;
  std::uint32_t variable = 0;
  for (std::int32_t j = 0; j < parts.inner_count; ++j) {
    const auto add = [&](std::int32_t row) {
      if (std::exchange(last_column[row], j) != j) pattern.rows.push_back(row);
    };
    const auto add_row = [&](Index s) {
      const Index last = Index{batched.row_starts[s + 1]} - 1;
      Index e = last;
      for (; e >= batched.row_starts[s] && batched.columns[e] >= j; --e) add(batched.columns[e]);
      return static_cast<double>(last - e);
    };
    for (std::uint32_t k = batched.column_starts[j]; k < batched.column_starts[j + 1]; ++k) {
      if (k + steps_ahead < batched.by_column.size()) {
        const BatchedPart::ColumnEntry later = batched.by_column[k + steps_ahead];
        prefetch(batched.row_starts[later.row], batched.columns[later.entry]);
      }
      const BatchedPart::ColumnEntry at = batched.by_column[k];
      if (is_telling[at.row]) add_row(at.row);
      for (const BatchedPart::Partner& partner : batched.partners[at.input])
        product_count += add_row(at.row + partner.row_shift);
    }
    if (variable < positions.size() && positions[variable] == j) {
      for (std::uint32_t row : sparsity->row(variable)) {
        if (row >= variable) add(positions[row]);
      }
      ++variable;
    }
    const bool is_flat = last_column[j] != j;
    add(j);
    std::sort(pattern.rows.begin() + pattern.starts.back(), pattern.rows.end());
    if (is_flat && pattern.rows.back() < effect_count) flat.push_back(j);
    pattern.starts.push_back(pattern.entry_count());

    if (j % 64 == 0) poll_interrupt();
    if (pattern.rows.size() > next_check) {
      next_check *= 2;
      require_memory(bytes_per_entry * static_cast<double>(pattern.entry_count()),
                     "a Hessian with over " + std::to_string(pattern.entry_count()) + " entries");
    }
  }
  assembly_work += product_count;
  if (is_repeated) products = ProductList(batched, pattern, product_count);
  coloring = Coloring(parts.general, *sparsity, pattern);
}

}  // namespace tmbpy
