#include "ir/pattern.hpp"

#include <algorithm>
#include <optional>

namespace tmbpy {
namespace {

// A set for each entry of a matrix. A single row or column stands for all, so no shape need be known.
struct Grid {
  Index rows = 1, columns = 1;
  SetIds ids = SetIds(rows * columns);

  std::uint32_t& operator()(Index i, Index j) { return ids[i % rows + j % columns * rows]; }
};

class Spreader {
 public:
  Spreader(const Subgraph& subgraph, const Unite& unite)
      : subgraph_(subgraph), unite_(unite), grids_(subgraph.graph().size()) {}

  void set(Port port, const SetIds& ids) {
    auto next = ids.begin();
    const Expression* given = subgraph_.given(port).data();
    for (const Layout& layout : subgraph_.layouts(port)) {
      Grid& grid = grids_[given++->node].emplace(Grid{layout.rows, layout.columns});
      layout.for_each_entry([&](Index i, Index j) { grid(i, j) = *next++; });
    }
  }

  SetIds get(Port port) {
    SetIds ids;
    const Expression* next = subgraph_.gives(port).data();
    for (const Layout& layout : subgraph_.layouts(port)) {
      const Expression wanted = *next++;
      layout.for_each_entry(
          [&](Index i, Index j) { ids.push_back(wanted.is_zero() ? 0 : at(wanted.node)(i, j)); });
    }
    return ids;
  }

 private:
  Grid& at(NodeId id) {
    if (grids_[id]) return *grids_[id];
    const Graph& graph = subgraph_.graph();
    const Operation* operation =
        graph[id].op == Op::application ? &operation_of(graph.application(graph[id])) : nullptr;
    Grid all;
    for (Index k = 0; k < graph.operands(id).size(); ++k) {
      const Reads reads = operation ? operation->pattern(k) : Reads::entry;
      if (reads != Reads::nothing) all = united(std::move(all), read(at(graph.operands(id).first[k]), reads));
    }
    return grids_[id].emplace(std::move(all));
  }

  Grid read(Grid& a, Reads reads) const {
    const bool is_mirrored = reads == Reads::mirror_entry;
    Grid result{reads == Reads::column || reads == Reads::all ? 1
                : is_mirrored                                 ? a.columns
                                                              : a.rows,
                reads == Reads::row || reads == Reads::all ? 1
                : is_mirrored                              ? a.rows
                                                           : a.columns};
    std::vector<SetIds> sources(result.ids.size());
    Layout{a.rows, a.columns}.for_each_entry([&](Index i, Index j) {
      sources[&(is_mirrored ? result(j, i) : result(i, j)) - result.ids.data()].push_back(a(i, j));
    });
    std::transform(sources.begin(), sources.end(), result.ids.begin(), unite_);
    return result;
  }

  Grid united(Grid a, Grid b) const {
    Grid both{std::max(a.rows, b.rows), std::max(a.columns, b.columns)};
    SetIds pair;
    Layout{both.rows, both.columns}.for_each_entry(
        [&](Index i, Index j) { both(i, j) = unite_(pair = {a(i, j), b(i, j)}); });
    return both;
  }

  const Subgraph& subgraph_;
  const Unite& unite_;
  std::vector<std::optional<Grid>> grids_;
};

}  // namespace

SetIds spread(const Subgraph& subgraph, const SetIds& inputs, const SetIds* weights, const Unite& unite) {
  Spreader spreader(subgraph, unite);
  spreader.set({0, Port::inputs}, inputs);
  if (weights) spreader.set({0, Port::outputs}, *weights);
  return spreader.get({0, weights ? Port::inputs : Port::outputs});
}

}  // namespace tmbpy
