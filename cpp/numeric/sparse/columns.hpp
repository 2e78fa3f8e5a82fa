// The factorisation L D Lᵀ one column at a time, for any kind of number.
#pragma once

#include <algorithm>

#include "numeric/sparse/ordering.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::sparse {

// The pattern of the factor. Each column holds its entry of D, then those of the unit triangular L.
struct Columns : SymmetricPattern {
  explicit Columns(const OrderedPattern& ordered);

  // With its value and its inverse, and the lists of rows and places.
  static constexpr double bytes_per_entry = 40;

  Rows order;                // the row of H that each column eliminates
  std::vector<Index> slots;  // where each entry of H lies
};

// Eliminating a column updates one entry for each pair of its entries a >= b. A Targets gives that entry's
// place: diagonal(b), then next(a) for each later a. This one searches for it.
class SearchedTargets {
 public:
  explicit SearchedTargets(const Columns& columns) : columns_(columns) {}
  void begin_column(Index) { poll_interrupt(); }
  Index diagonal(Index b) {
    end_ = columns_.starts[columns_.rows[b] + 1];
    return place_ = columns_.starts[columns_.rows[b]];
  }
  Index next(Index a) {
    const std::int32_t* rows = columns_.rows.data();
    if (rows[++place_] != rows[a]) place_ = std::lower_bound(rows + place_, rows + end_, rows[a]) - rows;
    return place_;
  }

 private:
  const Columns& columns_;
  Index place_ = 0, end_ = 0;
};

// The factor from the entries of H, whatever the signs of the pivots.
template <class T, class Targets, class Storage>
void factor_columns(const Columns& columns, Targets targets, const T* values, Storage& storage) {
  storage.clear();
  storage.resize(columns.rows.size(), T(0));
  T* factor = storage.data();
  for (const Index slot : columns.slots) factor[slot] = *values++;
  for (Index j = 0; j < columns.size(); ++j) {
    const Index first = columns.starts[j], end = columns.starts[j + 1];
    const T reciprocal = T(1) / factor[first];
    targets.begin_column(j);
    for (Index b = first + 1; b < end; ++b) {
      const T multiplier = factor[b] * reciprocal;
      factor[targets.diagonal(b)] -= factor[b] * multiplier;
      for (Index a = b + 1; a < end; ++a) factor[targets.next(a)] -= factor[a] * multiplier;
      factor[b] = multiplier;
    }
  }
}

// Takahashi's recursion for Z = H⁻¹ on the factor's pattern: below the diagonal, column j is -Z L[:, j].
template <class T, class Targets>
void invert_columns(const Columns& columns, Targets targets, const T* factor, T* inverse) {
  for (Index j = columns.size() - 1; j >= 0; --j) {
    const Index first = columns.starts[j], end = columns.starts[j + 1];
    T diagonal = T(1) / factor[first];
    std::fill(inverse + first, inverse + end, T(0));
    targets.begin_column(j);
    for (Index b = first + 1; b < end; ++b) {
      T sum = inverse[b] - inverse[targets.diagonal(b)] * factor[b];
      for (Index a = b + 1; a < end; ++a) {
        const T known = inverse[targets.next(a)];
        sum -= known * factor[a];
        inverse[a] -= known * factor[b];
      }
      inverse[b] = sum;
      diagonal -= sum * factor[b];
    }
    inverse[first] = diagonal;
  }
}

// Those steps together, from the entries of H: its factor, and its inverse on its own pattern.
template <class T>
std::vector<T> factor_of(const Columns& columns, const std::vector<T>& values) {
  std::vector<T> factor;
  factor_columns(columns, SearchedTargets(columns), values.data(), factor);
  return factor;
}

template <class T>
std::vector<T> inverse_subset(const Columns& columns, const std::vector<T>& values) {
  std::vector<T> inverse(columns.rows.size()), subset;
  invert_columns(columns, SearchedTargets(columns), factor_of(columns, values).data(), inverse.data());
  for (const Index slot : columns.slots) subset.push_back(inverse[slot]);
  return subset;
}

}  // namespace tmbpy::sparse
