#include "numeric/sparse/supernodes.hpp"

#include <algorithm>
#include <numeric>

#include "base/memory.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::sparse {
namespace {

// Time, in flops: of a supernode's calls, of scattering one entry of its update, and of storing one of its
// own.
constexpr double call_cost = 5000, scatter_cost = 6, entry_cost = 20;
// Enough tasks to keep threads evenly busy, each long enough to repay handing it out.
constexpr double wanted_tasks = 32, least_task_cost = 2e6;
constexpr int rows_between_polls = 1024;

double panel_flops(double width, double below) {
  return width * (below * below + below * width + width * width / 3);
}

double overhead(double below) { return call_cost + scatter_cost * below * below; }

// This adds up over columns, so it grows only if zeros are stored.
double panel_cost(double width, double below) {
  return entry_cost * width * (below + width / 2) + panel_flops(width, below);
}

// For each column, the last column of its supernode. A child joins its parent unless all the zeros that they
// would then hold cost more than the child's overhead. Along a band, that balances the two.
Rows amalgamate(const Elimination& elimination) {
  const auto size = static_cast<std::int32_t>(elimination.order.size());
  const Rows& counts = elimination.counts;
  auto children = collect<std::int32_t>(size + 1, [&](auto add) {
    for (std::int32_t j = size - 1; j >= 0; --j) add(elimination.parent[j], j);
  });
  Rows width(size, 1), last(size);
  std::vector<double> waste(size);
  std::iota(last.begin(), last.end(), 0);
  for (std::int32_t j = 0; j < size; ++j) {
    std::sort(
        children.items.begin() + children.starts[j], children.items.begin() + children.starts[j + 1],
        [&](std::int32_t a, std::int32_t b) { return std::pair(counts[a], a) > std::pair(counts[b], b); });
    for (const std::int32_t child : children[j]) {
      const double below = counts[j] - 1, child_below = counts[child] - 1;
      const double joint_waste = waste[j] + waste[child] + panel_cost(width[child], below + width[j]) -
                                 panel_cost(width[child], child_below);
      if (child_below < below + width[j] && joint_waste > overhead(child_below)) continue;
      waste[j] = joint_waste;
      width[j] += width[child];
      last[child] = j;
    }
  }
  for (std::int32_t j = size - 1; j >= 0; --j) last[j] = last[last[j]];
  return last;
}

// The last columns of the supernodes, in a postorder of their own tree. Lone columns with one parent keep the
// order of the matrix, so that passes over thousands of crossed effects run through memory in order.
Rows order_supernodes(const Elimination& elimination, const Rows& last) {
  const auto size = static_cast<std::int32_t>(last.size());
  Rows tops;
  for (std::int32_t j = 0; j < size; ++j)
    if (last[j] == j) tops.push_back(j);
  // In a postorder, a column's last child comes just before it.
  const auto parent_if_lone = [&](std::int32_t j) {
    const bool is_lone = elimination.parent[j] < size && (j == 0 || elimination.parent[j - 1] != j);
    return is_lone ? last[elimination.parent[j]] : -1;
  };
  for (auto first = tops.begin(), end = first; first != tops.end(); first = end) {
    const std::int32_t parent = parent_if_lone(*first);
    end = std::find_if(first + 1, tops.end(),
                       [&](std::int32_t j) { return parent < 0 || parent_if_lone(j) != parent; });
    std::sort(first, end,
              [&](std::int32_t a, std::int32_t b) { return elimination.order[a] < elimination.order[b]; });
  }
  return tops;
}

}  // namespace

double Supernode::flops() const { return panel_flops(width, height - width); }

Supernodes::Supernodes(const OrderedPattern& ordered) {
  const auto& [pattern, graph, elimination] = ordered;
  group_columns(graph, elimination);
  // The factor, its inverse subset, and the inverse on one supernode's rows.
  const double front = static_cast<double>(tallest) * static_cast<double>(tallest);
  require_memory(sizeof(double) * (2 * static_cast<double>(value_count) + front), "a sparse Cholesky factor");
  const Rows rank = inverse_permutation(order);
  find_rows(graph, rank);
  link();
  find_places(pattern, rank);
  schedule();
}

void Supernodes::group_columns(const Graph& graph, const Elimination& elimination) {
  const auto size = static_cast<std::int32_t>(elimination.order.size());
  const Rows last = amalgamate(elimination), rank = inverse_permutation(elimination.order);
  Rows number(size + 1), earliest(size);
  std::int32_t count = 0;
  const Rows tops = order_supernodes(elimination, last);
  for (const std::int32_t j : tops) number[j] = count++;
  for (std::int32_t j = 0; j < size; ++j) earliest[elimination.order[j]] = j;
  for (std::int32_t row = 0; row < size; ++row)
    for (const std::int32_t neighbour : graph[row]) earliest[row] = std::min(earliest[row], rank[neighbour]);
  order = collect<std::int32_t>(count, [&](auto add) {
            for (std::int32_t j = 0; j < size; ++j) add(number[last[j]], elimination.order[j]);
          }).items;

  Rows widths(count);
  std::vector<bool> has_child(count + 1);
  for (const std::int32_t j : last) ++widths[number[j]];
  for (const std::int32_t j : tops) {
    const std::int32_t first = static_cast<std::int32_t>(owner.size()), width = widths[number[j]];
    const std::int32_t parent = elimination.parent[j] == size ? count : number[last[elimination.parent[j]]];
    nodes.push_back(
        {first, width, width + elimination.counts[j] - 1, parent, value_count, !has_child[parent]});
    has_child[parent] = true;
    owner.insert(owner.end(), width, number[j]);
    value_count += Index{width} * nodes.back().height;
    tallest = std::max<Index>(tallest, nodes.back().height);
    flops += nodes.back().flops();
    // Within a panel any order will do. This one puts together the columns that one subtree updates.
    std::sort(order.begin() + first, order.begin() + first + width, [&](std::int32_t a, std::int32_t b) {
      return std::pair(earliest[a], rank[a]) < std::pair(earliest[b], rank[b]);
    });
  }
}

// Row i belongs to the supernodes on the tree's paths from its neighbours up to its own.
void Supernodes::find_rows(const Graph& graph, const Rows& rank) {
  for (const Supernode& node : nodes) rows.starts.push_back(rows.starts.back() + node.height);
  rows.items.resize(rows.starts.back());
  std::vector<Index> next = rows.starts;
  Rows latest(nodes.size(), -1);
  for (std::int32_t i = 0; i < graph.size(); ++i) {
    if (i % rows_between_polls == 0) poll_interrupt();
    rows.items[next[owner[i]]++] = i;
    for (const std::int32_t neighbour : graph[order[i]]) {
      for (std::int32_t s = owner[rank[neighbour]]; s < owner[i] && latest[s] != i; s = nodes[s].parent) {
        latest[s] = i;
        rows.items[next[s]++] = i;
      }
    }
  }
}

void Supernodes::link() {
  const auto count = static_cast<std::int32_t>(nodes.size());
  Index place_count = 0;
  for (std::int32_t s = 0; s < count; ++s) {
    for (std::int32_t offset = nodes[s].width, end = offset; offset < nodes[s].height; offset = end) {
      const std::int32_t target = owner[rows[s][offset]];
      while (end < nodes[s].height && owner[rows[s][end]] == target) ++end;
      outgoing.items.push_back({s, target, offset, end - offset, place_count});
      place_count += nodes[s].height - offset;
    }
    outgoing.end_list();
  }
  incoming = collect<Link>(count, [&](auto add) {
    for (const Link& link : outgoing.items) add(link.target, link);
  });
  require_memory(2 * sizeof(double) * static_cast<double>(value_count) +
                     sizeof(std::int32_t) * static_cast<double>(place_count),
                 "a sparse Cholesky factor");
  places.resize(place_count);
}

void Supernodes::find_places(const SymmetricPattern& pattern, const Rows& rank) {
  // Until its supernode's rows are at hand, a place holds the entry's column and row.
  const Index size = pattern.size();
  entries = collect<Entry>(static_cast<Index>(nodes.size()), [&](auto add) {
    for (Index j = 0; j < size; ++j) {
      for (Index p = pattern.starts[j]; p < pattern.starts[j + 1]; ++p) {
        const auto [column, row] = std::minmax(rank[j], rank[pattern.rows[p]]);
        add(owner[column], {p, Index{column} << 32 | row});
      }
    }
  });
  Rows place_of(size);
  for (Index s = 0; s < entries.size(); ++s) {
    const Supernode& node = nodes[s];
    for (std::int32_t k = 0; k < node.height; ++k) place_of[rows[s][k]] = k;
    for (const Link& link : incoming[s]) {
      std::transform(rows[link.source].begin() + link.offset, rows[link.source].end(),
                     places.begin() + link.places, [&](std::int32_t row) { return place_of[row]; });
    }
    for (Index e = entries.starts[s]; e < entries.starts[s + 1]; ++e) {
      Index& place = entries.items[e].place;
      place = node.start + ((place >> 32) - node.first) * node.height + place_of[place & 0xffffffff];
    }
  }
}

// The first wave holds runs of small subtrees. Each node above them comes one wave after its children.
void Supernodes::schedule() {
  const auto count = static_cast<std::int32_t>(nodes.size());
  const auto own_work = [&](std::int32_t s) {
    const double below = nodes[s].height - nodes[s].width;
    return overhead(below) + panel_cost(nodes[s].width, below);
  };
  std::vector<double> work(count + 1);
  for (std::int32_t s = 0; s < count; ++s) work[nodes[s].parent] += work[s] += own_work(s);
  const double task_work = std::max(work[count] / wanted_tasks, least_task_cost);

  std::vector<std::pair<std::int32_t, Task>> tasks;
  Rows wave(count + 1, 0);
  std::int32_t first = 0;
  double gathered = 0;
  const auto end_run = [&](std::int32_t end) {
    if (first < end) tasks.push_back({0, {first, end}});
    first = end;
    gathered = 0;
  };
  for (std::int32_t s = 0; s < count; ++s) {
    const std::int32_t parent = nodes[s].parent;
    if (work[s] > task_work) {
      end_run(s);
      tasks.push_back({wave[s], {s, first = s + 1}});
    } else if (parent == count || work[parent] > task_work) {
      if ((gathered += work[s]) > task_work / 2) end_run(s + 1);
    }
    wave[parent] = std::max(wave[parent], work[s] > task_work ? wave[s] + 1 : 1);
  }
  end_run(count);
  waves = collect<Task>(wave[count], [&](auto add) {
    for (const auto& [number, task] : tasks) add(number, task);
  });
}

}  // namespace tmbpy::sparse
