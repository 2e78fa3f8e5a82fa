#include "plan/squares.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "numeric/sparse/merging.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Fewer squares, in the model and of one weight, take no time as they are.
constexpr std::size_t least_squares = 2000, least_alike = 50;
// A residual that takes more steps to write out is left as it is, like a state that sums all earlier shocks.
constexpr int most_steps = 400;
// A node is a shared column if this share of the rows has it.
constexpr double least_share = 1.0 / 50;
// Merging must leave at most this share of the entries.
constexpr double worthwhile = 0.5;

// A multiple of a node.
struct Part {
  NodeId node;
  std::uint32_t weight;
  double factor;
};

// A product of nodes and their reciprocals, as a list that ends at number 0.
struct Weight {
  std::uint32_t rest;
  NodeId node;
  bool divides;

  auto key() const { return std::tuple(rest, node, divides); }
};

class Merger {
 public:
  explicit Merger(Recording& recording)
      : graph_(recording.graph),
        objective_(recording.objective),
        is_random_(recording.is_random),
        weights_(1) {}

  // Whether the model may have enough of them. The quick test is a square of a sum, or of a multiple of one.
  bool has_squares() const {
    std::size_t count = 0;
    for (NodeId id = 0; id <= objective_ && count < least_squares; ++id) {
      if (!is_square(graph_[id])) continue;
      const Node& root = graph_[graph_[id].operands[0]];
      count += is_sum(root) ||
               (is_product(root) && (is_sum(graph_[root.operands[0]]) || is_sum(graph_[root.operands[1]])));
    }
    return count >= least_squares;
  }

  NodeId merge() {
    mark();
    if (!cut()) return objective_;
    const auto class_of = [](const Part& part) { return std::pair(part.weight, part.factor < 0); };
    const auto is_before = [&](const Part& a, const Part& b) { return class_of(a) < class_of(b); };
    if (!std::is_sorted(squares_.begin(), squares_.end(), is_before))
      std::stable_sort(squares_.begin(), squares_.end(), is_before);
    std::size_t merged = 0;
    for (auto first = squares_.begin(), last = first; first != squares_.end(); first = last) {
      last = std::upper_bound(first, squares_.end(), *first, is_before);
      if (last - first >= static_cast<Index>(least_alike))
        merged += merge_alike(&*first, &*first + (last - first));
    }
    return merged ? rebuild() : objective_;
  }

 private:
  struct Facts {
    std::uint8_t squares;  // how many it adds up, to at most 3
    std::uint8_t uses;     // likewise
    bool is_random;
  };

  static bool is_square(const Node& node) {
    return node.op == Op::multiply && node.operands[0] == node.operands[1];
  }
  static bool is_sum(const Node& node) { return node.op == Op::add || node.op == Op::subtract; }
  static bool is_product(const Node& node) { return node.op == Op::multiply || node.op == Op::divide; }

  void mark() {
    facts_.resize(objective_ + 1);
    Facts* const facts = facts_.data();
    for (NodeId id = 0, end = objective_ + 1; id < end; ++id) {
      const Node node = graph_[id];
      int squares = 0;
      bool is_random = node.op == Op::input && is_random_[id];
      graph_.for_each_operand(id, [&](NodeId x) {
        is_random |= facts[x].is_random;
        squares += facts[x].squares;
        if (facts[x].uses < 3) ++facts[x].uses;
      });
      facts[id].is_random = is_random;
      if (is_sum(node) || is_product(node) || node.op == Op::negate || node.op == Op::linear)
        facts[id].squares = is_square(node) ? 1 : std::min(squares, 3);
    }
  }

  std::uint32_t extend(std::uint32_t rest, NodeId node, bool divides) {
    const Weight weight{rest, node, divides};
    if (weights_.back().key() == weight.key() && weights_.size() > 1)
      return static_cast<std::uint32_t>(weights_.size() - 1);
    const auto [known, is_new] = numbers_.try_emplace(weight.key(), weights_.size());
    if (is_new) weights_.push_back(weight);
    return known->second;
  }

  // Of a product or a quotient, the operand that is a mere factor of the other; or no_node.
  template <class Rank>
  NodeId factor_of(const Node& node, Rank rank) const {
    if (!is_product(node) || is_square(node)) return no_node;
    const NodeId a = node.operands[0], b = node.operands[1];
    const auto order = [&](NodeId x) {
      return std::tuple(!graph_.is_constant(x), bool{facts_[x].is_random}, rank(x), -facts_[x].uses);
    };
    const NodeId factor = node.op == Op::multiply && order(a) < order(b) ? a : b;
    return facts_[factor].is_random ? no_node : factor;
  }

  // Takes a factor out of a part, and returns the rest.
  Part without(Part part, NodeId factor) {
    const Node& node = graph_[part.node];
    const bool divides = node.op == Op::divide;
    part.node = node.operands[node.operands[1] != factor];
    if (!graph_.is_constant(factor)) return {part.node, extend(part.weight, factor, divides), part.factor};
    return {part.node, part.weight, fold(node.op, part.factor, graph_[factor].value())};
  }

  // Into the squares, by their roots, and the other summands. False if that takes too long.
  bool cut() {
    std::vector<Part> waiting{{objective_, 0, 1}};
    for (std::size_t steps = 0; !waiting.empty(); ++steps) {
      if (steps > 4 * std::size_t{objective_} || weights_.size() > objective_ / least_alike) return false;
      if (steps % (1 << 16) == 0) poll_interrupt();
      const Part part = waiting.back();
      waiting.pop_back();
      const Node& node = graph_[part.node];
      const auto by_squares = [&](NodeId x) { return int{facts_[x].squares}; };
      if (!facts_[part.node].squares) {
        keep(part);
      } else if (is_square(node)) {
        add_square({node.operands[0], part.weight, part.factor});
      } else if (is_sum(node)) {
        waiting.push_back({node.operands[0], part.weight, part.factor});
        waiting.push_back({node.operands[1], part.weight, node.op == Op::add ? part.factor : -part.factor});
      } else if (node.op == Op::negate) {
        waiting.push_back({node.operands[0], part.weight, -part.factor});
      } else if (node.op == Op::linear) {
        const double* factors = graph_.factors(node);
        for (const NodeId x : graph_.operands(part.node))
          waiting.push_back({x, part.weight, part.factor * *factors++});
      } else if (const NodeId factor = factor_of(node, by_squares); factor != no_node) {
        waiting.push_back(without(part, factor));
      } else {
        keep(part);
      }
    }
    std::reverse(squares_.begin(), squares_.end());
    return true;
  }

  // One that every row has, such as the logarithm of the deviation, comes many times in a row.
  void keep(const Part& part) {
    const auto is_same = [&](const Part& x) { return x.node == part.node && x.weight == part.weight; };
    const auto recent = others_.end() - std::min<Index>(others_.size(), 4);
    const auto known = std::find_if(recent, others_.end(), is_same);
    if (known == others_.end()) return others_.push_back(part), sums_.push_back(part.factor);
    sums_[known - others_.begin()] += part.factor;
  }

  void add_square(Part part) {
    const auto by_sums = [&](NodeId x) { return int{is_sum(graph_[x])}; };
    const NodeId factor = factor_of(graph_[part.node], by_sums);
    if (factor != no_node) {
      const Part once = without(part, factor);
      part = without({part.node, once.weight, once.factor}, factor);
    }
    squares_.push_back(part);
  }

  // Calls visit(node, factor) for what a residual adds up. False if it is too long.
  template <class Visit>
  bool expand(NodeId root, double scale, Visit visit) {
    pending_.assign(1, {root, scale});
    for (int steps = 0; !pending_.empty(); ++steps) {
      if (steps == most_steps) return false;
      const auto [id, factor] = pending_.back();
      pending_.pop_back();
      const Node& node = graph_[id];
      const NodeId a = node.operands[0], b = node.operands[1];
      if (is_sum(node)) {
        pending_.emplace_back(a, factor);
        pending_.emplace_back(b, node.op == Op::add ? factor : -factor);
      } else if (node.op == Op::negate) {
        pending_.emplace_back(a, -factor);
      } else if (is_product(node) && graph_.is_constant(b)) {
        pending_.emplace_back(a, fold(node.op, factor, graph_[b].value()));
      } else if (node.op == Op::linear) {
        const double* factors = graph_.factors(node);
        for (const NodeId x : graph_.operands(id)) visit(x, factor * *factors++);
      } else {
        visit(id, factor);
      }
    }
    return true;
  }

  // Whether a residual adds up a node that no other can have, as a step of a nonlinear series does.
  bool has_own_part(NodeId id, int depth = 0) const {
    constexpr int deepest = 8;
    const Node& node = graph_[id];
    if (graph_.is_constant(id) || node.op == Op::linear || facts_[id].uses > 1 + (depth == 0) ||
        depth == deepest)
      return false;
    if (!is_sum(node) && node.op != Op::negate && !(is_product(node) && graph_.is_constant(node.operands[1])))
      return true;
    const NodeRange parts = graph_.operands(id);
    return std::any_of(parts.begin(), parts.end(), [&](NodeId x) { return has_own_part(x, depth + 1); });
  }

  // Those that many rows have. An effect must be in all, or it would tie separate clusters together.
  std::vector<NodeId> choose_shared(const Part* first, const Part* last) {
    constexpr Index sample_size = 1000;
    const Index count = last - first, size = std::min(count, sample_size);
    std::map<NodeId, Index> counts;
    Index failures = 0, loners = 0;
    for (Index k = 0; k < size; ++k) {
      const Index row = size < count ? static_cast<Index>(std::fmod(0.6180339887498949 * k, 1) * count) : k;
      failures += !expand(first[row].node, 1, [&](NodeId x, double) { counts[x] += !graph_.is_constant(x); });
      loners += has_own_part(first[row].node);
      if (failures > size / 4 || loners > worthwhile * size) return {};
    }
    std::vector<NodeId> shared{no_node};  // which stands for 1
    for (const auto& [node, rows] : counts)
      if (facts_[node].is_random ? rows >= size : rows >= std::max(2.0, least_share * size))
        shared.push_back(node);
    return shared;
  }

  // Returns how many it has replaced, which then have no node.
  std::size_t merge_alike(Part* first, Part* last) {
    const std::vector<NodeId> shared = choose_shared(first, last);
    if (shared.empty()) return 0;
    const auto width = static_cast<Index>(shared.size());
    if (places_.empty()) places_.resize(objective_ + 1);
    for (Index j = 1; j < width; ++j) places_[shared[j]] = static_cast<std::uint16_t>(j);
    LinearForms forms;
    Buffer<Part*> taken;
    double entries = 0;
    std::vector<std::pair<NodeId, double>> own;
    for (Part* part = first; part != last; ++part) {
      if ((part - first) % 4096 == 0) poll_interrupt();
      forms.shared.resize((taken.size() + 1) * width);
      double *row = &forms.shared[taken.size() * width], check = 0;
      std::fill_n(row, width, 0);
      own.clear();
      const auto add = [&](NodeId x, double factor) {
        ++entries, check += factor;
        if (places_[x]) return void(row[places_[x]] += factor);
        graph_.is_constant(x) ? void(row[0] += factor * graph_[x].value())
                              : void(own.emplace_back(x, factor));
      };
      if (!expand(part->node, std::sqrt(std::abs(part->factor)), add) || !std::isfinite(check + row[0]))
        continue;
      if (own.size() > 1) std::sort(own.begin(), own.end());
      for (std::size_t k = 0; k < own.size(); ++k) {
        if (k == 0 || own[k].first != own[k - 1].first)
          forms.columns.push_back(static_cast<std::int32_t>(own[k].first)), forms.values.push_back(0);
        forms.values.back() += own[k].second;
      }
      forms.starts.push_back(static_cast<Index>(forms.columns.size()));
      taken.push_back(part);
    }
    for (Index j = 1; j < width; ++j) places_[shared[j]] = 0;
    if (taken.empty()) return 0;

    // With the 1 last, no other row needs to be rotated by the data.
    FormsView view{forms.size(), forms.starts.data(), forms.columns.data(), forms.values.data(), {}, width};
    for (Index j = 1; j <= width; ++j) view.shared.push_back(forms.shared.data() + j % width);
    const std::optional<LinearForms> merged = merge_rows(view, worthwhile * entries);
    if (!merged) return 0;
    write(*merged, shared, {no_node, first->weight, std::copysign(1.0, first->factor)});
    for (Part* part : taken) part->node = no_node;
    return taken.size();
  }

  void write(const LinearForms& forms, const std::vector<NodeId>& shared, Part like) {
    std::vector<NodeId> inputs;
    std::vector<double> factors;
    for (Index row = 0; row < forms.size(); ++row) {
      const double* values = &forms.shared[row * forms.shared_count];
      NodeId sum = graph_.constant(values[forms.shared_count - 1]);
      const auto add = [&](NodeId x, double factor) {
        sum = graph_.add(sum, graph_.multiply(x, graph_.constant(factor)));
      };
      inputs.clear(), factors.clear();
      for (Index j = 1; j < forms.shared_count; ++j) {
        if (values[j - 1] == 0) continue;
        if (graph_[shared[j]].op == Op::input && !facts_[shared[j]].is_random)
          inputs.push_back(shared[j]), factors.push_back(values[j - 1]);
        else
          add(shared[j], values[j - 1]);
      }
      sum = graph_.add(sum, graph_.linear(inputs, factors.data()));
      for (Index k = forms.starts[row]; k < forms.starts[row + 1]; ++k)
        add(forms.columns[k], forms.values[k]);
      written_.push_back({sum, like.weight, like.factor});
    }
  }

  NodeId rebuild() {
    std::vector<NodeId> totals(weights_.size(), graph_.constant(0));
    const auto add = [&](const Part& part, NodeId node, double factor) {
      totals[part.weight] = graph_.add(totals[part.weight], graph_.multiply(node, graph_.constant(factor)));
    };
    for (const Buffer<Part>* parts : {&written_, &squares_}) {
      for (const Part& part : *parts)
        if (part.node != no_node) add(part, graph_.multiply(part.node, part.node), part.factor);
    }
    for (std::size_t k = others_.size(); k-- > 0;)
      add(others_[k], others_[k].node, static_cast<double>(sums_[k]));
    for (std::size_t k = weights_.size(); --k > 0;) {
      const auto [rest, node, divides] = weights_[k];
      totals[rest] =
          graph_.add(totals[rest], graph_.arithmetic(divides ? Op::divide : Op::multiply, totals[k], node));
    }
    return totals[0];
  }

  Graph& graph_;
  const NodeId objective_;
  const std::vector<bool>& is_random_;
  Buffer<Facts> facts_;
  std::vector<Weight> weights_;
  std::map<std::tuple<std::uint32_t, NodeId, bool>, std::uint32_t> numbers_;
  Buffer<Part> squares_, others_, written_;
  std::vector<long double> sums_;  // the factors of the others
  Buffer<std::uint16_t> places_;   // of each node among the shared columns, or 0
  std::vector<std::pair<NodeId, double>> pending_;
};

}  // namespace

Recording& merge_squares(Recording& recording) {
  Merger merger(recording);
  if (merger.has_squares()) recording.objective = merger.merge();
  return recording;
}

}  // namespace tmbpy
