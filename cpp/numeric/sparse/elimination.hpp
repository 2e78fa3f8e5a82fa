// What an order of elimination does to a pattern, found without forming the factor.
#pragma once

#include <cstdint>
#include <vector>

#include "numeric/sparse/pattern.hpp"

namespace tmbpy::sparse {

using Rows = std::vector<std::int32_t>;

// Consecutive elements of an array, for range-based loops.
template <class T>
struct Span {
  const T *first, *last;
  const T* begin() const { return first; }
  const T* end() const { return last; }
  Index size() const { return last - first; }
  const T& operator[](Index i) const { return first[i]; }
};

// Many lists in one array.
template <class T>
struct Lists {
  std::vector<Index> starts{0};
  std::vector<T> items;

  Index size() const { return static_cast<Index>(starts.size()) - 1; }
  Span<T> operator[](Index i) const { return {items.data() + starts[i], items.data() + starts[i + 1]}; }
  void end_list() { starts.push_back(static_cast<Index>(items.size())); }
};

// Calls produce(add) twice, where add(list, item) appends to one of `count` lists.
template <class T, class Produce>
Lists<T> collect(Index count, Produce produce) {
  Lists<T> lists;
  lists.starts.assign(count + 2, 0);
  produce([&](Index list, const T&) { ++lists.starts[list + 2]; });
  for (Index i = 0; i < count; ++i) lists.starts[i + 2] += lists.starts[i + 1];
  lists.items.resize(lists.starts.back());
  produce([&](Index list, const T& item) { lists.items[lists.starts[list + 1]++] = item; });
  lists.starts.pop_back();
  return lists;
}

// The neighbours of each row: both triangles, without the diagonal.
using Graph = Lists<std::int32_t>;
Graph graph_of(const SymmetricPattern& pattern);

// The columns of L are in postorder of their tree, so every subtree is a range that ends at its root.
struct Elimination {
  Rows order;   // the row of H that each column eliminates
  Rows parent;  // the first row below the diagonal, or the size if there is none
  Rows counts;  // entries in each column, with the diagonal
  double entries = 0, flops = 0;
};

// Takes nearly linear time, however large the factor.
Elimination eliminate(const Graph& graph, const Rows& order);

Rows inverse_permutation(const Rows& order);

}  // namespace tmbpy::sparse
