#include "execute/terms/products.hpp"

#include <algorithm>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// One second derivative of consecutive terms, by the rows from `left` and from `right` on.
struct Run {
  Index curvature, left, right, count;
  int left_width, right_width;  // or 0 where they vary
  Index shift;                  // from an entry of B to its place among those of the chunk
};

template <class Visit>
void for_each_run(const BatchedPart& part, const BatchedPart::Chunk& chunk, Visit visit) {
  constexpr Index longest = 64;
  const auto is_before = [](const BatchedPart::Panel& panel, Index row) {
    return panel.first_row + panel.row_count <= row;
  };
  const Batch& batch = part.batches[chunk.batch];
  Index curvature = batch.first_curvature + chunk.first, own = 0;
  for (auto [k, l] : batch.curvatures) {
    if (batch.widths[l] == 1) std::swap(k, l);  // the inner loop is better long
    const Index first = batch.first_row + chunk.first, left = first + k * batch.stride,
                right = first + l * batch.stride;
    auto panel = k == l ? std::lower_bound(part.panels.begin(), part.panels.end(), left, is_before)
                        : part.panels.end();
    for (Index t = 0; t < chunk.count;) {
      const Index free = panel == part.panels.end() ? longest : panel->first_row - left - t;
      const Index count = std::min({longest, free, chunk.count - t});
      if (count > 0)
        visit(Run{curvature + t, left + t, right + t, count, batch.widths[k], batch.widths[l],
                  own - curvature});
      t += count > 0 ? count : free + panel++->row_count;
    }
    curvature += batch.stride, own += padded(chunk.count);
  }
}

template <int Count>
using Fixed = std::integral_constant<Index, Count>;

// Calls visit(entry of B, entry of A, the first of those that it multiplies, how many they are).
template <class Visit>
void for_each_entry(const BatchedPart& part, const Run& run, Visit visit) {
  const std::uint32_t *left = &part.row_starts[run.left], *right = &part.row_starts[run.right];
  const Index first = run.curvature, count = run.count, e0 = *left, f0 = *right;
  if (run.left_width == 1 && run.right_width == 1) {
    for (Index t = 0; t < count; ++t) visit(first + t, e0 + t, f0 + t, Fixed<1>());
  } else if (run.left_width == 1) {
    for (Index t = 0; t < count; ++t) visit(first + t, e0 + t, right[t], Index{right[t + 1] - right[t]});
  } else if (left != right) {
    for (Index t = 0; t < count; ++t) {
      for (Index e = left[t], end = left[t + 1]; e < end; ++e)
        visit(first + t, e, right[t], Index{right[t + 1] - right[t]});
    }
  } else {
    for (Index t = 0; t < count; ++t) {
      const Index start = left[t], end = left[t + 1];
      for (Index e = start; e < end - 3; ++e) visit(first + t, e, e, end - e);
      if (end - start >= 3) visit(first + t, end - 3, end - 3, Fixed<3>());
      if (end - start >= 2) visit(first + t, end - 2, end - 2, Fixed<2>());
      if (end - start >= 1) visit(first + t, end - 1, end - 1, Fixed<1>());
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
  const auto list_run = [&](const Run& run) {
    for_each_entry(part, run, [&](Index b, Index e, Index begin, Index width) {
      for (Index f = begin; f < begin + width; ++f) {
        const auto [j, i] = std::minmax(part.columns[e], part.columns[f]);
        const std::int32_t* first = rows + pattern.starts[j];
        if (i != j) first = std::lower_bound(first + 1, rows + pattern.starts[j + 1], i);
        places_.push_back(static_cast<std::uint32_t>(first - rows));
        if (i == j && e != f)
          mirrored_.push_back(
              {b, static_cast<std::uint32_t>(e), static_cast<std::uint32_t>(f), places_.back()});
      }
    });
  };
  for (const BatchedPart::Chunk& chunk : part.chunks) {
    poll_interrupt();
    starts_.push_back({places_.size(), mirrored_.size()});
    for_each_run(part, chunk, list_run);
  }
  starts_.push_back({places_.size(), mirrored_.size()});
  const Index least = std::max(least_hub, static_cast<Index>(part.columns.size()) / most_hubs);
  for (Index j = 0; j < pattern.size(); ++j)
    if (part.column_starts[j + 1] - part.column_starts[j] >= least) hubs_.push_back(pattern.starts[j]);
}

// Calls add(entry of B, its place in the chunk, entry of A, the first of those that it multiplies, how many,
// their places in H) for a chunk's products, and finish() after each run.
template <class Add, class Finish>
void ProductList::for_all(const BatchedPart& part, Index chunk, Add add, Finish finish) const {
  const std::uint32_t* place = places_.data() + starts_[chunk].first;
  const Mirrored* twin = mirrored_.data() + starts_[chunk].second;
  const Mirrored* const last_twin = mirrored_.data() + starts_[chunk + 1].second;
  for_each_run(part, part.chunks[chunk], [&](const Run& run) {
    const std::uint32_t* next = place;
    const auto visit = [=, &next, shift = run.shift](Index b, Index e, Index f, auto count)
                           __attribute__((always_inline)) {
                             add(b, b + shift, e, f, count, next);
                             next += count;
                           };
    for_each_entry(part, run, visit);
    place = next;
    for (; twin != last_twin && twin->curvature < run.curvature + run.count; ++twin)
      add(twin->curvature, twin->curvature + run.shift, twin->left, twin->right, Fixed<1>(), &twin->place);
    finish();
  });
}

#define TMBPY_ADD(b, own, e, f, count, places)                                       \
  [=](Index b, Index own, Index e, Index f, auto count, const std::uint32_t* places) \
      __attribute__((always_inline))

// Elimination may cancel nearly all of a hub's long sum, so that is added up run by run, with its rounding.
void ProductList::assemble(const BatchedPart& part, const double* entries, const double* curvatures,
                           double* hessian) const {
  std::vector<std::pair<double, double>> sums(hubs_.size());
  const auto empty_hubs = [&] {
    for (std::size_t k = 0; k < hubs_.size(); ++k) {
      auto& [sum, lost] = sums[k];
      const double share = std::exchange(hessian[hubs_[k]], 0), before = std::exchange(sum, sum + share);
      lost += (before - sum) + share;
    }
  };
  with_entries(part, entries, [&](auto entry) {
    const auto add = TMBPY_ADD(b, , e, f, count, places) {
      const double scale = entry(e) * curvatures[b];
#pragma GCC unroll 3
      for (Index k = 0, end = count; k < end; ++k) hessian[places[k]] += scale * entry(f + k);
    };
    for (Index chunk = 0; chunk < static_cast<Index>(part.chunks.size()); ++chunk)
      poll_interrupt(), for_all(part, chunk, add, empty_hubs);
  });
  for (std::size_t k = 0; k < hubs_.size(); ++k) hessian[hubs_[k]] = sums[k].first + sums[k].second;
}

void ProductList::differentiate(const BatchedPart& part, Index chunk, const double* entries,
                                const double* curvatures, const double* weights, double* by_curvature,
                                double* by_entry) const {
  const auto with = [&](auto entry, auto vary) {
    const auto add = TMBPY_ADD(b, own, e, f, count, places) {
      const double left = entry(e), curvature = curvatures[b], scale = left * curvature;
      double sum = -0.0;
#pragma GCC unroll 3
      for (Index k = 0, end = count; k < end; ++k) {
        const double weight = weights[places[k]];
        sum += weight * entry(f + k);
        if (vary) by_entry[f + k] += scale * weight;
      }
      by_curvature[own] += left * sum;
      if (vary) by_entry[e] += curvature * sum;
    };
    for_all(part, chunk, add, [] {});
  };
  if (part.entries_vary) return with([=](Index e) { return entries[e]; }, std::true_type());
  with_entries(part, entries, [&](auto entry) { with(entry, std::false_type()); });
}

}  // namespace tmbpy
