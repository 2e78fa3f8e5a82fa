#include "analysis/bottlenecks.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/small_sets.hpp"
#include "base/disjoint_sets.hpp"
#include "ir/primitives.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// A node's sources are the effects and the earlier candidates that it reads, and its width is the number of
// effects behind them. A candidate is a node with more sources than this.
constexpr std::size_t most_sources = 8;
// A dense block of less than this width costs about what lifting does.
constexpr int least_width = 64;
// A candidate that no other reads keeps the Hessian sparse only if it has this many sources itself.
constexpr std::size_t many_sources = 40;
// An entry of a constraint costs as much as this many of a dense block.
constexpr double constraint_cost = 8;
// The results of a larger matrix operation read only some of its inputs, or else are dense whatever is
// lifted.
constexpr Index most_matrix_inputs = 64;

std::uint64_t scrambled(std::uint64_t x) {
  x = (x + 0x9e3779b97f4a7c15) * 0xd6e8feb86659fd93;
  return (x ^ x >> 32) * 0xd6e8feb86659fd93;
}

// Counts distinct effects to within a quarter, by the least of the random numbers that they draw (Cohen,
// 1997).
struct Sketch {
  static constexpr int size = 16;

  Sketch() { std::fill_n(least, size, 1.0f); }
  void add(std::uint64_t effect) {
    for (float& x : least) {
      effect = scrambled(effect);
      x = std::min(x, static_cast<float>(effect >> 32) * 0x1p-32f);
    }
  }
  void add(const Sketch& other) {
    for (int k = 0; k < size; ++k) least[k] = std::min(least[k], other.least[k]);
  }
  double count() const { return size / std::accumulate(least, least + size, 1e-9) - 1; }

  float least[size];
};

class Finder {
 public:
  Finder(const Graph& graph, NodeId objective, const std::vector<bool>& is_random)
      : graph_(graph),
        is_random_(is_random),
        input_count_(static_cast<NodeId>(is_random.size())),
        facts_(objective + 1) {}

  // A quick bound, which most models fail.
  bool count_paths() {
    // A recursion has many paths from few effects. So each effect also draws one of 16 bits, and a wide node
    // has fewer than these only once in 10¹².
    constexpr int least_bits = 10;
    Buffer<std::uint16_t> all_bits(facts_.size());
    bool is_wide = false;
    for (NodeId id = 0; id < facts_.size(); ++id) {
      Index paths = id < input_count_ && is_random_[id], most = 0;
      unsigned bits = paths ? 1 << (scrambled(id) >> 60) : 0;
      graph_.for_each_operand(id, [&](NodeId x) {
        paths += facts_[x].paths, most = std::max<Index>(most, facts_[x].paths), bits |= all_bits[x];
      });
      if (paths == 0 || (graph_[id].op == Op::call && !has_slope(graph_.function(graph_[id])))) continue;
      facts_[id].paths = static_cast<std::uint8_t>(std::min<Index>(paths, 255));
      all_bits[id] = static_cast<std::uint16_t>(bits);
      is_wide = is_wide || (most >= least_width && bends(id) && __builtin_popcount(bits) >= least_bits);
    }
    return is_wide;
  }

  void mark_uses() {
    facts_[facts_.size() - 1].uses = 1;
    for (auto id = static_cast<NodeId>(facts_.size()); id-- > 0;) {
      if (!facts_[id].uses || !facts_[id].paths) continue;
      const bool is_bent = bends(id);
      // A term such as x × row of a quadratic form makes a few rows of the Hessian, and no block.
      const auto is_narrow = [&](int k) { return facts_[graph_[id].operands[k]].paths <= most_sources; };
      const bool is_row =
          graph_[id].op == Op::multiply && !facts_[id].reaches_bend && (is_narrow(0) || is_narrow(1));
      for (const NodeId operand : graph_.operands(id)) {
        Facts& facts = facts_[operand];
        facts.uses = (is_bent && !is_row) || facts.uses ? 2 : 1;
        facts.reaches_bend |= is_bent || facts_[id].reaches_bend;
      }
    }
  }

  // A long sum that is used once stays whole, up to the node that is bent or shared.
  void find_candidates() {
    set_of_.resize(facts_.size());
    for (NodeId id = 0; id < facts_.size(); ++id) {
      if (id % (1 << 16) == 0) poll_interrupt();
      if (!facts_[id].paths || !facts_[id].reaches_bend) continue;
      const bool is_matrix = graph_[id].op == Op::application;
      if (is_matrix && graph_.operands(id).size() > most_matrix_inputs) continue;
      SmallSets::Id& set = set_of_[id] = id < input_count_ ? sets_.single(id) : SmallSets::empty;
      if (graph_[id].op == Op::linear && graph_.operands(id).size() > least_width) set = SmallSets::too_large;
      for (const NodeId operand : graph_.operands(id)) set = sets_.unite(set, set_of_[operand]);
      if (set != SmallSets::too_large || facts_[id].uses < 2 || is_matrix) continue;
      add_candidate(id);
      set = sets_.single(input_count_ + static_cast<NodeId>(nodes_.size()) - 1);
    }
  }

  std::vector<NodeId> choose() const {
    const std::size_t count = input_count_ + nodes_.size();
    const std::vector<double> widths = estimate_widths();
    // For each source, the greatest width of the lifted nodes that it reaches, or 0.
    std::vector<double> reach(count);
    std::vector<bool> is_read(count);
    DisjointSets parts(count);
    for (std::size_t k = nodes_.size(); k-- > 0;) {
      const auto self = static_cast<NodeId>(input_count_ + k);
      const bool is_narrow = is_read[self] || sources(k).size() >= static_cast<Index>(many_sources);
      if (is_narrow && widths[k] >= least_width) reach[self] = std::max(reach[self], widths[k]);
      for (const NodeId source : sources(k)) {
        is_read[source] = true;
        reach[source] = std::max(reach[source], reach[self]);
        if (reach[self] > 0) parts.join(self, source);
      }
    }
    // Many wide rows over few effects, as of a spline, are better left as one dense block.
    std::vector<double> savings(count);
    for (NodeId id = 0; id < count; ++id) {
      if (reach[id] == 0) continue;
      savings[parts.leader(id)] +=
          id < input_count_ ? reach[id]
                            : -constraint_cost * static_cast<double>(sources(id - input_count_).size());
    }
    std::vector<NodeId> chosen;
    for (NodeId id = input_count_; id < count; ++id) {
      if (reach[id] > 0 && savings[parts.leader(id)] > 0) chosen.push_back(nodes_[id - input_count_]);
    }
    return chosen;
  }

 private:
  struct Facts {
    std::uint8_t paths;     // from the effects, up to 255
    std::uint8_t uses : 2;  // up to 2, which one that bends it counts for
    bool reaches_bend : 1;
  };

  // Whether the node has second derivatives by what varies.
  bool bends(NodeId id) const {
    const Node& node = graph_[id];
    const auto varies = [&](int k) { return facts_[node.operands[k]].paths > 0; };
    if (node.op == Op::multiply || node.op == Op::strong_multiply) return varies(0) && varies(1);
    return node.op == Op::divide ? varies(1) : node.op == Op::call || node.op == Op::application;
  }

  NodeRange sources(std::size_t k) const {
    return {sources_.data() + starts_[k], sources_.data() + starts_[k + 1]};
  }

  void add_candidate(NodeId id) {
    nodes_.push_back(id);
    last_reader_.resize(input_count_ + nodes_.size(), no_node);
    for (waiting_.push_back(id); !waiting_.empty();) {
      const NodeRange operands = graph_.operands(waiting_.back());
      waiting_.pop_back();
      for (const NodeId operand : operands) {
        if (set_of_[operand] == SmallSets::too_large) {
          waiting_.push_back(operand);
          continue;
        }
        for (const NodeId source : sets_[set_of_[operand]])
          if (std::exchange(last_reader_[source], id) != id) sources_.push_back(source);
      }
    }
    starts_.push_back(sources_.size());
  }

  std::vector<double> estimate_widths() const {
    std::vector<bool> is_read(nodes_.size());
    for (const NodeId source : sources_)
      if (source >= input_count_) is_read[source - input_count_] = true;
    std::vector<Sketch> sketches(nodes_.size());
    std::vector<double> widths;
    for (std::size_t k = 0; k < nodes_.size(); ++k) {
      const NodeRange own = sources(k);
      const bool is_plain = std::all_of(own.begin(), own.end(), [&](NodeId x) { return x < input_count_; });
      for (const NodeId x : is_plain && !is_read[k] ? NodeRange{nullptr, nullptr} : own)
        x < input_count_ ? sketches[k].add(x) : sketches[k].add(sketches[x - input_count_]);
      widths.push_back(is_plain ? static_cast<double>(own.size()) : sketches[k].count());
    }
    return widths;
  }

  const Graph& graph_;
  const std::vector<bool>& is_random_;
  const NodeId input_count_;  // candidate k is source input_count_ + k
  Buffer<Facts> facts_;
  SmallSets sets_{most_sources};
  std::vector<SmallSets::Id> set_of_;
  std::vector<NodeId> nodes_, sources_, last_reader_, waiting_;
  std::vector<std::size_t> starts_{0};
};

}  // namespace

std::vector<NodeId> find_bottlenecks(const Graph& graph, NodeId objective,
                                     const std::vector<bool>& is_random) {
  if (std::count(is_random.begin(), is_random.end(), true) < least_width) return {};
  Finder finder(graph, objective, is_random);
  if (!finder.count_paths()) return {};
  finder.mark_uses();
  finder.find_candidates();
  return finder.choose();
}

}  // namespace tmbpy
