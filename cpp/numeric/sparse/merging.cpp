#include "numeric/sparse/merging.hpp"

#include <algorithm>
#include <cmath>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Wider rows take as long to merge as a fit would save.
constexpr Index widest = 256;
constexpr Index block_rows = 64, ahead = 16;

struct Group {
  Index first_row, first_column;  // the second is in a copy of the groups' columns, which stays in the cache
  Index own, count = 0;
  Index place = -1;  // of its triangle, if it has one
};

class Grouping {
 public:
  explicit Grouping(const FormsView& forms) : of_row(forms.size), forms_(forms), table_(1024, -1) {
    for (Index row = 0; row < forms.size; ++row) {
      if (2 * groups.size() > table_.size()) {
        table_ = Buffer<std::int32_t>(4 * table_.size(), -1);
        for (std::size_t k = 0; k < groups.size(); ++k)
          find(groups[k].first_row) = static_cast<std::int32_t>(k);
      }
      std::int32_t& number = find(row);
      if (number < 0) {
        const Index first = forms.starts[row], end = forms.starts[row + 1];
        number = static_cast<std::int32_t>(groups.size());
        groups.push_back({row, static_cast<Index>(columns_.size()), end - first});
        columns_.append(forms.columns + first, forms.columns + end);
      }
      ++groups[of_row[row] = number].count;
    }
  }

  Buffer<Group> groups;
  Buffer<std::int32_t> of_row;

 private:
  std::int32_t& find(Index row) {
    const auto start = [&](Index i) { return forms_.columns + forms_.starts[i]; };
    std::uint64_t hash = 0;
    for (auto column = start(row); column != start(row + 1); ++column)
      hash = ((hash ^ hash >> 29) + *column + 1) * 0x9e3779b97f4a7c15;
    for (hash >>= 32;; ++hash) {
      std::int32_t& number = table_[hash & (table_.size() - 1)];
      if (number < 0) return number;
      const std::int32_t* other = columns_.data() + groups[number].first_column;
      const auto is_same = [](std::int32_t a, std::int32_t b) { return a == b; };
      if (std::equal(start(row), start(row + 1), other, other + groups[number].own, is_same)) return number;
    }
  }

  const FormsView& forms_;
  Buffer<std::int32_t> table_, columns_;
};

// Givens's rotations take a row into the first `height` rows of a triangle, and leave what is not in their
// span.
void rotate_into(double* triangle, Index height, Index width, double* row) {
  for (Index j = 0; j < height; ++j, triangle += width) {
    if (row[j] == 0) continue;
    double length = std::sqrt(triangle[j] * triangle[j] + row[j] * row[j]);
    if (!(length > 1e-140 && length < 1e140)) length = std::hypot(triangle[j], row[j]);
    const double cosine = triangle[j] / length, sine = row[j] / length;
    triangle[j] = length;
    for (Index k = j + 1; k < width; ++k) {
      const double above = triangle[k];
      triangle[k] = cosine * above + sine * row[k];
      row[k] = cosine * row[k] - sine * above;
    }
  }
}

// The triangle of the rows that have only shared columns. Householder's reflections take a block at a time.
class Remainder {
 public:
  explicit Remainder(Index width) : width_(width), triangle_(width * width), block_(width * block_rows) {}

  void add(const double* row) {
    for (Index j = 0; j < width_; ++j) block_[j * block_rows + count_] = row[j];
    if (++count_ == block_rows) reflect();
  }

  const double* triangle() { return reflect(), triangle_.data(); }

 private:
  static double dot(const double* a, const double* b) {
    double sums[4] = {};
    for (Index i = 0; i < block_rows; i += 4)
      for (int k = 0; k < 4; ++k) sums[k] += a[i + k] * b[i + k];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  static void subtract(double* __restrict a, double share, const double* __restrict b) {
    for (Index i = 0; i < block_rows; ++i) a[i] -= share * b[i];
  }

  void reflect() {
    for (Index j = 0; j < width_; ++j) {
      double *row = &triangle_[j * width_], *v = &block_[j * block_rows];
      const double below = dot(v, v), length = std::copysign(std::sqrt(row[j] * row[j] + below), row[j]);
      if (below == 0) continue;
      const double top = row[j] + length;
      row[j] = -length;
      for (Index k = j + 1; k < width_; ++k) {
        double* column = &block_[k * block_rows];
        const double share = (top * row[k] + dot(v, column)) / (top * length);
        row[k] -= share * top;
        subtract(column, share, v);
      }
    }
    std::fill(block_.begin(), block_.end(), 0);
    count_ = 0;
  }

  Index width_, count_ = 0;
  std::vector<double> triangle_, block_;
};

}  // namespace

std::optional<LinearForms> merge_rows(const FormsView& forms, double most_entries) {
  const auto shared_count = static_cast<Index>(forms.shared.size());
  if (shared_count > widest) return std::nullopt;
  const auto own_count = [&](Index row) { return forms.starts[row + 1] - forms.starts[row]; };
  Grouping grouping(forms);
  Index entries = shared_count * shared_count, room = 0;
  for (Group& group : grouping.groups) {
    const Index own = group.own, width = own + shared_count;
    if (group.count > own && own <= widest) group.place = room, room += own * width;
    entries += (group.place < 0 ? group.count : own) * width;
  }
  if (static_cast<double>(entries) > most_entries) return std::nullopt;

  LinearForms merged;
  merged.shared_count = shared_count;
  // Without its zeros. The columns are those of a given row.
  const auto append = [&](Index like, Index own, const double* row) {
    if (std::all_of(row, row + own + shared_count, [](double x) { return x == 0; })) return;
    for (Index k = 0; k < own; ++k) {
      if (row[k] == 0) continue;
      merged.columns.push_back(forms.columns[forms.starts[like] + k]);
      merged.values.push_back(row[k]);
    }
    merged.starts.push_back(static_cast<Index>(merged.columns.size()));
    merged.shared.append(row + own, row + own + shared_count);
  };
  Buffer<double> triangles(room);
  Remainder remainder(shared_count);
  std::vector<double> row;
  for (Index i = 0; i < forms.size; ++i) {
    if (i % 4096 == 0) poll_interrupt();
    if (i + ahead < forms.size) {
      __builtin_prefetch(&grouping.groups[grouping.of_row[i + ahead]]);
      const Index later = grouping.groups[grouping.of_row[i + ahead / 2]].place;
      __builtin_prefetch(triangles.data() + std::max<Index>(later, 0));
    }
    const Index own = own_count(i), place = grouping.groups[grouping.of_row[i]].place;
    if (static_cast<Index>(row.size()) < own + shared_count) row.resize(own + shared_count);
    for (Index k = 0; k < own; ++k) row[k] = forms.values[forms.starts[i] + k];
    for (Index j = 0; j < shared_count; ++j) row[own + j] = forms.shared[j][i * forms.shared_step];
    if (place < 0) {
      append(i, own, row.data());
      continue;
    }
    rotate_into(triangles.data() + place, own, own + shared_count, row.data());
    remainder.add(row.data() + own);
  }
  for (const Group& group : grouping.groups) {
    for (Index j = 0, own = group.own; group.place >= 0 && j < own; ++j)
      append(group.first_row, own, &triangles[group.place + j * (own + shared_count)]);
  }
  const double* last = remainder.triangle();
  for (Index j = 0; j < shared_count; ++j) append(0, 0, last + j * shared_count);

  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!std::all_of(merged.shared.begin(), merged.shared.end(), is_finite) ||
      !std::all_of(merged.values.begin(), merged.values.end(), is_finite))
    return std::nullopt;
  return merged;
}

}  // namespace tmbpy
