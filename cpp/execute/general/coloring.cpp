#include "execute/general/coloring.hpp"

#include <algorithm>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Columns that share a row need different colours, so one full row would make all of them differ. A hub gets
// a colour of its own instead, and its row is read from its column. Taking the first h of the columns, in
// order of degree, needs at least h + (the next degree) colours.
std::size_t count_hubs(const std::vector<std::uint32_t>& by_degree, const Sparsity& sparsity) {
  const auto colors = [&](std::size_t h) { return h + sparsity.degree(by_degree[h]); };
  std::size_t best = 0;
  for (std::size_t h = 1; h < by_degree.size(); ++h) {
    if (colors(h) < colors(best)) best = h;
  }
  return best;
}

std::vector<std::uint32_t> color_greedily(const Sparsity& sparsity, const std::vector<std::uint32_t>& hubs,
                                          const std::vector<bool>& is_hub) {
  using Word = std::uint64_t;
  std::vector<std::uint32_t> colors(is_hub.size());
  for (std::uint32_t k = 0; k < hubs.size(); ++k) colors[hubs[k]] = k;
  std::vector<std::vector<Word>> in_row(is_hub.size());
  std::vector<Word> taken;
  for (std::uint32_t column = 0; column < is_hub.size(); ++column) {
    if (is_hub[column]) continue;
    taken.assign(1, 0);
    for (std::uint32_t row : sparsity.row(column)) {
      taken.resize(std::max(taken.size(), in_row[row].size() + 1));
      for (std::size_t k = 0; k < in_row[row].size(); ++k) taken[k] |= in_row[row][k];
    }
    const std::size_t word =
        std::find_if(taken.begin(), taken.end(), [](Word bits) { return ~bits != 0; }) - taken.begin();
    const int bit = __builtin_ctzll(~taken[word]);
    colors[column] = static_cast<std::uint32_t>(hubs.size() + 64 * word + bit);
    for (std::uint32_t row : sparsity.row(column)) {
      if (is_hub[row]) continue;
      in_row[row].resize(std::max(in_row[row].size(), word + 1));
      in_row[row][word] |= Word{1} << bit;
    }
    poll_interrupt();
  }
  return colors;
}

}  // namespace

Coloring::Coloring(const GeneralPart& part, const Sparsity& sparsity, const SymmetricPattern& pattern) {
  std::vector<std::uint32_t> curved;
  for (std::uint32_t variable = 0; variable < part.positions.size(); ++variable) {
    if (sparsity.degree(variable) > 0) curved.push_back(variable);
  }
  std::vector<std::uint32_t> hubs = curved;
  std::stable_sort(hubs.begin(), hubs.end(),
                   [&](std::uint32_t a, std::uint32_t b) { return sparsity.degree(a) > sparsity.degree(b); });
  hubs.resize(count_hubs(hubs, sparsity));
  std::vector<bool> is_hub(part.positions.size());
  for (std::uint32_t hub : hubs) is_hub[hub] = true;
  const std::vector<std::uint32_t> colors = color_greedily(sparsity, hubs, is_hub);

  for (std::uint32_t variable : curved) color_count = std::max<Index>(color_count, colors[variable] + 1);
  vector_count = SweepLanes::choose_vectors(color_count, part.largest_size);
  const int width = lane_count = vector_count * SweepLanes::width();
  groups.resize((color_count + width - 1) / width);
  const auto group = [&](std::uint32_t column) -> DirectionGroup& { return groups[colors[column] / width]; };
  const auto place = [&](std::uint32_t row, std::uint32_t column) {
    return std::size_t{row} * width + colors[column] % width;
  };
  for (std::uint32_t column : curved) {
    group(column).seeds.push_back(place(column, column));
    const std::int32_t* first = &pattern.rows[pattern.starts[part.positions[column]]];
    const std::int32_t* last = pattern.rows.data() + pattern.starts[part.positions[column] + 1];
    for (std::uint32_t row : sparsity.row(column)) {
      if (row < column) continue;  // variables are in the order of u
      const Index entry = std::lower_bound(first, last, part.positions[row]) - pattern.rows.data();
      const auto [read_row, seed] = is_hub[row] ? std::pair(column, row) : std::pair(row, column);
      group(seed).readings.push_back({place(read_row, seed), entry});
    }
  }
}

}  // namespace tmbpy
