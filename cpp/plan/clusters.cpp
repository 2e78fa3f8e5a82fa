#include "plan/clusters.hpp"

#include <algorithm>

#include "analysis/limits.hpp"
#include "base/disjoint_sets.hpp"

namespace tmbpy {
namespace {

// For each term and then each general summand, calls visit(for_each_read), where for_each_read(f) calls f
// with each place in u that it reads.
template <class Visit>
void for_each_summand(const Decomposition& parts, Visit visit) {
  const BatchedPart& batched = parts.batched;
  for (const Batch& batch : batched.batches) {
    poll_interrupt();
    for (Index term = 0; term < batch.count; ++term)
      visit([&](auto read) { batched.for_each_column(batch, term, read); });
  }
  for (const GeneralPart::Piece& piece : parts.general.pieces) {
    for (const SmallSets::Id set : piece.reads) {
      visit([&](auto read) {
        for (const std::uint32_t place : parts.general.read_sets[set]) read(place);
      });
    }
  }
}

Index find_wide_summand(const GeneralPart& general) {
  for (const GeneralPart::Piece& piece : general.pieces) {
    const auto wide = std::find(piece.reads.begin(), piece.reads.end(), SmallSets::too_large);
    if (wide != piece.reads.end()) return piece.homes[wide - piece.reads.begin()];
  }
  return -1;
}

}  // namespace

// Each level takes from every connected part of what is left the effect with the most neighbours. Where
// effects are nested that one is tied to all the others, so no forest is lower.
Clusters::Clusters(const Decomposition& parts, Index effect_count, const SymmetricPattern& pattern)
    : ranks(parts.inner_count, -1), tied_effect(find_wide_summand(parts.general)) {
  if (effect_count < parts.inner_count) {  // a lifted node ties many
    for (tied_effect = 0;
         tied_effect + 1 < effect_count && pattern.rows[pattern.starts[tied_effect + 1] - 1] < effect_count;)
      ++tied_effect;
  }
  if (tied_effect >= 0) return;
  const auto size = static_cast<std::int32_t>(parts.inner_count);
  std::vector<std::int32_t> degrees(size), above(size, -1);
  for (std::int32_t j = 0; j < size; ++j) {
    for (Index k = pattern.starts[j] + 1; k < pattern.starts[j + 1]; ++k)
      ++degrees[j], ++degrees[pattern.rows[k]];
  }

  while (levels.back() < size) {
    if (depth() == deepest_cluster) {
      tied_effect = std::find(ranks.begin(), ranks.end(), -1) - ranks.begin();
      levels = {0};
      return;
    }
    DisjointSets sets(size);
    for_each_summand(parts, [&](auto for_each_read) {
      std::int32_t first = -1;
      for_each_read([&](std::int32_t j) {
        if (ranks[j] < 0) first = first < 0 ? j : sets.join(first, j);
      });
    });
    const std::vector<std::uint32_t> leaders = std::move(sets).leaders();
    std::vector<std::uint32_t> chosen = leaders;
    for (std::int32_t j = 0; j < size; ++j) {
      if (degrees[j] > degrees[chosen[leaders[j]]]) chosen[leaders[j]] = j;
    }
    for (std::int32_t j = 0; j < size; ++j) {
      if (ranks[j] >= 0 || static_cast<std::int32_t>(chosen[leaders[j]]) != j) continue;
      ranks[j] = static_cast<std::int32_t>(effects.size());
      effects.push_back(j);
      parents.push_back(above[j]);
    }
    for (std::int32_t j = 0; j < size; ++j) above[j] = ranks[chosen[leaders[j]]];
    levels.push_back(static_cast<Index>(effects.size()));
  }

  for_each_summand(parts, [&](auto for_each_read) {
    std::int32_t deepest = 0;
    for_each_read([&](std::int32_t j) { deepest = std::max(deepest, ranks[j]); });
    homes.push_back(deepest);
  });
}

}  // namespace tmbpy
