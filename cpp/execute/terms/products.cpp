#include "execute/terms/products.hpp"

#include <algorithm>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// One second derivative of consecutive terms, by the rows from `left` and from `right` on.
struct Run {
  Index curvature, left, right, count;
};

template <class Visit>
void for_each_run(const BatchedPart& part, Visit visit) {
  constexpr Index longest = 64;
  const auto is_before = [](const BatchedPart::Panel& panel, Index row) { return panel.first_row < row; };
  Index runs = 0;
  for (const Batch& batch : part.batches) {
    Index curvature = batch.first_curvature;
    for (const auto& [k, l] : batch.curvatures) {
      const Index left = batch.first_row + k * batch.stride, right = batch.first_row + l * batch.stride;
      auto panel = k == l ? std::lower_bound(part.panels.begin(), part.panels.end(), left, is_before)
                          : part.panels.end();
      for (Index t = 0; t < batch.count;) {
        const Index free = panel == part.panels.end() ? longest : panel->first_row - left - t;
        const Index count = std::min({longest, free, batch.count - t});
        if (++runs % 1024 == 0) poll_interrupt();
        if (count > 0) visit(Run{curvature + t, left + t, right + t, count});
        t += count > 0 ? count : panel++->row_count;
      }
      curvature += batch.stride;
    }
  }
}

// Calls visit(entry of B, entry of A, another, multiple) for each product. One that lies on the diagonal of H
// but not on that of B stands for its mirror image too.
template <class Visit>
void for_each_product(const BatchedPart& part, const Run& run, Visit visit) {
  const std::uint32_t *left = &part.row_starts[run.left], *right = &part.row_starts[run.right];
  const std::int32_t* columns = part.columns.data();
  const Index first = run.curvature, count = run.count;
  if (left != right) {
    for (Index t = 0; t < count; ++t) {
      for (Index e = left[t]; e < left[t + 1]; ++e)
        for (Index f = right[t]; f < right[t + 1]; ++f)
          visit(first + t, e, f, columns[e] == columns[f] ? 2 : 1);
    }
    return;
  }
  for (Index t = 0; t < count; ++t) {
    const Index start = left[t], end = left[t + 1];
    if (end == start + 1) {
      visit(first + t, start, start, 1);
    } else if (end == start + 2) {
      visit(first + t, start, start, 1), visit(first + t, start, start + 1, 1);
      visit(first + t, start + 1, start + 1, 1);
    } else {
      for (Index e = start; e < end; ++e)
        for (Index f = e; f < end; ++f) visit(first + t, e, f, 1);
    }
  }
}

}  // namespace

ProductList::ProductList(const BatchedPart& part, const SymmetricPattern& pattern, double count) {
  constexpr double most_per_entry = 10;  // of A, so that the list takes less memory than the rest of the plan
  constexpr Index least_hub = 500, most_hubs = 16;
  if (count > most_per_entry * static_cast<double>(part.columns.size()) || pattern.entry_count() > no_node)
    return;
  const std::int32_t* rows = pattern.rows.data();
  for_each_run(part, [&](const Run& run) {
    for_each_product(part, run, [&](Index, Index e, Index f, int) {
      const auto [j, i] = std::minmax(part.columns[e], part.columns[f]);
      const std::int32_t* first = rows + pattern.starts[j];
      if (i != j) first = std::lower_bound(first + 1, rows + pattern.starts[j + 1], i);
      places_.push_back(static_cast<std::uint32_t>(first - rows));
    });
  });
  const Index least = std::max(least_hub, static_cast<Index>(part.columns.size()) / most_hubs);
  for (Index j = 0; j < pattern.size(); ++j)
    if (part.column_starts[j + 1] - part.column_starts[j] >= least) hubs_.push_back(pattern.starts[j]);
}

// Elimination may cancel nearly all of a hub's long sum, so that is added up run by run, with its rounding.
void ProductList::assemble(const BatchedPart& part, const double* entries, const double* curvatures,
                           double* hessian) const {
  const std::uint32_t* place = places_.data();
  std::vector<std::pair<double, double>> sums(hubs_.size());
  for_each_run(part, [&](const Run& run) {
    const std::uint32_t* next = place;
    if (part.has_unit_entries) {
      for_each_product(part, run, [=, &next](Index b, Index, Index, int multiple) {
        hessian[*next++] += multiple * curvatures[b];
      });
    } else {
      for_each_product(part, run, [=, &next](Index b, Index e, Index f, int multiple) {
        hessian[*next++] += multiple * (entries[e] * curvatures[b] * entries[f]);
      });
    }
    place = next;
    for (std::size_t k = 0; k < hubs_.size(); ++k) {
      auto& [sum, lost] = sums[k];
      const double share = std::exchange(hessian[hubs_[k]], 0), before = std::exchange(sum, sum + share);
      lost += (before - sum) + share;
    }
  });
  for (std::size_t k = 0; k < hubs_.size(); ++k) hessian[hubs_[k]] = sums[k].first + sums[k].second;
}

void ProductList::differentiate(const BatchedPart& part, const double* entries, const double* curvatures,
                                const double* weights, double* by_curvature, double* by_entry) const {
  const std::uint32_t* place = places_.data();
  for_each_run(part, [&](const Run& run) {
    const std::uint32_t* next = place;
    if (part.has_unit_entries) {
      for_each_product(part, run, [=, &next](Index b, Index, Index, int multiple) {
        by_curvature[b] += multiple * weights[*next++];
      });
    } else {
      for_each_product(
          part, run, [=, &next, vary = part.entries_vary](Index b, Index e, Index f, int multiple) {
            const double weight = multiple * weights[*next++], left = entries[e], right = entries[f] * weight;
            by_curvature[b] += left * right;
            if (!vary) return;
            by_entry[e] += curvatures[b] * right;
            by_entry[f] += left * curvatures[b] * weight;
          });
    }
    place = next;
  });
}

}  // namespace tmbpy
