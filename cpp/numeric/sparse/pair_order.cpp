#include "numeric/sparse/pair_order.hpp"

#include <algorithm>

namespace tmbpy::sparse {
namespace {

constexpr Index few_sources = 64;
constexpr double most_work = 20;  // as a multiple of the least

std::int32_t joined_row(Index j, std::int32_t plain_count) {
  return static_cast<std::int32_t>(j < plain_count ? j : plain_count + (j - plain_count) / 2);
}

// For each joined row, the others in the row of its multiplier.
Lists<std::int32_t> sources_of(const SymmetricPattern& pattern, std::int32_t plain_count) {
  return collect<std::int32_t>(joined_row(pattern.size(), plain_count), [&](auto add) {
    for (Index j = 0; j < pattern.size(); ++j) {
      for (Index p = pattern.starts[j]; p < pattern.starts[j + 1]; ++p) {
        const std::int32_t row = pattern.rows[p], pair = joined_row(row, plain_count);
        if (row >= plain_count && (row - plain_count) % 2 == 1 && pair != joined_row(j, plain_count))
          add(pair, joined_row(j, plain_count));
      }
    }
  });
}

// By their place along the longest chain through them, so that chains which run side by side keep in step.
void sort_last_first(Rows& pairs, const Lists<std::int32_t>& sources) {
  std::vector<double> before(sources.size()), after(sources.size(), 1);
  for (const std::int32_t pair : pairs)
    for (const std::int32_t row : sources[pair]) before[pair] = std::max(before[pair], before[row] + 1);
  std::reverse(pairs.begin(), pairs.end());
  for (const std::int32_t pair : pairs)
    for (const std::int32_t row : sources[pair]) after[row] = std::max(after[row], after[pair] + 1);
  std::stable_sort(pairs.begin(), pairs.end(), [&](std::int32_t a, std::int32_t b) {
    return before[a] * after[b] > before[b] * after[a];
  });
}

// The narrow pairs all go where the last of them was, and what they read waits for them.
Rows pairs_first(const Lists<std::int32_t>& sources, std::int32_t plain_count, const Rows& order) {
  const auto is_narrow = [&](std::int32_t row) {
    return row >= plain_count && sources[row].size() <= few_sources;
  };
  Rows narrow, awaited(order.size(), 1), result;  // each row also waits for its own turn
  for (std::int32_t pair = plain_count; pair < sources.size(); ++pair) {
    if (!is_narrow(pair)) continue;
    narrow.push_back(pair);
    for (const std::int32_t row : sources[pair]) ++awaited[row];
  }
  sort_last_first(narrow, sources);
  const auto release = [&](std::int32_t row) {
    if (!is_narrow(row) && --awaited[row] == 0) result.push_back(row);
  };
  const auto end = std::find_if(order.rbegin(), order.rend(), is_narrow).base();
  for (auto row = order.begin(); row != end; ++row)
    if (*row < plain_count) release(*row);
  for (const std::int32_t pair : narrow) {
    result.push_back(pair);
    for (const std::int32_t row : sources[pair]) release(row);
  }
  for (auto row = order.begin(); row != order.end(); ++row)
    if (*row >= plain_count || row >= end) release(*row);
  return result;
}

}  // namespace

SymmetricPattern join_pairs(const SymmetricPattern& pattern, std::int32_t plain_count) {
  SymmetricPattern result;
  for (Index j = 0, width; j < pattern.size(); j += width) {
    width = j < plain_count ? 1 : 2;
    Rows& rows = result.rows;
    for (Index p = pattern.starts[j]; p < pattern.starts[j + width]; ++p)
      rows.push_back(joined_row(pattern.rows[p], plain_count));
    std::sort(rows.begin() + result.starts.back(), rows.end());
    rows.erase(std::unique(rows.begin() + result.starts.back(), rows.end()), rows.end());
    result.starts.push_back(result.entry_count());
  }
  return result;
}

OrderedPattern stable_order(const SymmetricPattern& pattern, std::int32_t plain_count,
                            OrderedPattern ordered) {
  const Rows order = pairs_first(sources_of(pattern, plain_count), plain_count, ordered.elimination.order);
  Elimination stable = eliminate(ordered.graph, order);
  if (stable.flops < most_work * ordered.elimination.flops) ordered.elimination = std::move(stable);
  return ordered;
}

}  // namespace tmbpy::sparse
