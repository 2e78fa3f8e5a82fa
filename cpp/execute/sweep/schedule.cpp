#include "execute/sweep/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "execute/kernel/map.hpp"
#include "ir/primitives.hpp"
#include "numeric/lanes/lanes.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Kind = SlotRun::Kind;

// Operations up to this depth are done as early as they can be, and others as late. Either way, those that
// only feed a recursion or only read it come together.
constexpr std::uint32_t early_depths = 32;
// Shorter sums are sorted by length, so that the processor foresees where each ends.
constexpr int long_sum = 7;
// Sums take turns with so many slots that hold 1, or each would wait for the last to add to its adjoint.
constexpr Slot ones = 4;
// Keeps a sweep from going long without a look for Ctrl-C.
constexpr Slot longest_run = 4096;
// The columns of a map would compete for places in the cache, if their length were a power of 2.
constexpr Slot longest_map = longest_run - block_size;

constexpr Slot unplaced = no_node - 1;

// By the number of arguments, up to each order from the first on.
constexpr auto kept_partials = [] {
  std::array<std::array<int, max_order>, max_arity + 1> counts{};
  for (int n = 0; n <= max_arity; ++n)
    for (int k = 0; k < max_order; ++k) counts[n][k] = partial_count(n, k + 1) - 1;
  return counts;
}();

// A node, or a repeat of a body.
struct Unit {
  std::uint32_t number : 31, is_repeat : 1;
};

// With its keys, so that sorting need not jump about in the graph.
struct KeyedUnit {
  Unit unit;
  std::uint32_t depth, likeness;
};

// A stable counting sort.
void sort_by(Buffer<KeyedUnit>& units, std::uint32_t KeyedUnit::* key) {
  const auto is_less = [=](const KeyedUnit& a, const KeyedUnit& b) { return a.*key < b.*key; };
  if (std::is_sorted(units.begin(), units.end(), is_less)) return;
  Buffer<std::uint32_t> places((*std::max_element(units.begin(), units.end(), is_less)).*key + 2);
  for (const KeyedUnit& each : units) ++places[each.*key + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  Buffer<KeyedUnit> sorted;
  KeyedUnit* const first = sorted.extend(units.size());
  for (const KeyedUnit& each : units) first[places[each.*key]++] = each;
  units = std::move(sorted);
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Demand& demand)
      : graph_(graph),
        takes_inversions_(demand.fits > 0 && demand.order < 2),
        facts_(graph.size()),
        depths_(graph.size()),
        slots_(graph.size()) {}

  Schedule operator()(Cone cone, Repeats repeats) {
    cone_ = std::move(cone);
    repeats_ = std::move(repeats);
    schedule_ = {};
    row_sets_.clear();
    const Buffer<Unit> units = sorted(list_units());
    for (std::size_t k = 0; k < units.size(); ++k) {
      const Unit unit = visit(units, k);
      if (is_row(unit))
        k += place_rows(units, k) - 1;
      else
        unit.is_repeat ? place_repeat(repeats_.all[unit.number]) : place(unit.number);
    }
    for (const NodeId id : cone_.wanted) schedule_.outputs.push_back(slot_of(id));
    for (Schedule::Call& call : schedule_.calls) call.inputs = schedule_.sources_of(call.begin, call.end);
    schedule_.operation_count = static_cast<Index>(cone_.computed.size());
    schedule_.leaves = std::move(cone_.leaves);
    return std::move(schedule_);
  }

 private:
  struct Facts {
    std::uint8_t uses;  // up to 2, which is also for what no sum may absorb
    bool is_products, is_absorbed;
    std::uint8_t length;  // of a sum, up to `long_sum`
  };

  // The compiler drops the call of a function that only prefetches, so these two are inlined.
  TMBPY_INLINE void prefetch_node(NodeId id) const {
    prefetch(graph_[id], facts_[id], depths_[id], slots_[id]);
  }

  // Gives units[k], and asks for what a pass in this direction will soon read.
  TMBPY_INLINE Unit visit(const Buffer<Unit>& units, std::size_t k, int direction = 1) const {
    if (const std::size_t next = k + direction * steps_ahead; next < units.size() && !units[next].is_repeat)
      prefetch_node(units[next].number);
    if (const std::size_t next = k + direction * 2; next < units.size() && units[next].is_repeat) {
      const Repeats::Repeat& repeat = repeats_.all[units[next].number];
      for (const std::uint16_t line : repeat.body->outputs)
        prefetch_node(cone_.computed[repeat.first_line + line]);
    }
    return units[k];
  }

  bool is_row(Unit unit) const { return !unit.is_repeat && graph_[unit.number].op == Op::row; }

  TMBPY_INLINE NodeRange operands(Unit unit) const {
    if (!unit.is_repeat) return graph_.operands(unit.number);
    const Repeats::Repeat& repeat = repeats_.all[unit.number];
    const NodeId* first = &repeats_.inputs[repeat.first_input];
    return {first, first + repeat.body->input_count};
  }

  template <class Visit>
  void for_each_result(Unit unit, Visit visit) const {
    if (!unit.is_repeat) return visit(unit.number);
    const Repeats::Repeat& repeat = repeats_.all[unit.number];
    for (const std::uint16_t line : repeat.body->outputs) visit(cone_.computed[repeat.first_line + line]);
  }

  NodeId first_result(Unit unit) const {
    if (!unit.is_repeat) return unit.number;
    const Repeats::Repeat& repeat = repeats_.all[unit.number];
    return cone_.computed[repeat.first_line + repeat.body->outputs[0]];
  }

  Buffer<Unit> list_units() {
    Buffer<Unit> units;
    const auto add = [&](Unit unit) __attribute__((always_inline)) {
      for (const NodeId id : operands(unit)) facts_[id].uses = facts_[id].uses == 0 ? 1 : 2;
      for_each_result(
          unit, [&](NodeId id) { facts_[id] = {std::uint8_t(unit.is_repeat ? 2 : 0), false, false, 0}; });
      units.push_back(unit);
    };
    for (const NodeId id : cone_.leaves) facts_[id] = {2, false, false, 0}, depths_[id] = 0;
    std::uint32_t place = 0;
    const auto add_nodes = [&](std::size_t end) {
      for (; place < end; ++place) {
        if (place + steps_ahead < end) prefetch_node(cone_.computed[place + steps_ahead]);
        add({cone_.computed[place], false});
      }
    };
    for (std::uint32_t k = 0; k < repeats_.all.size(); ++k) {
      const Repeats::Repeat& repeat = repeats_.all[k];
      add_nodes(repeat.first_line);
      add({k, true});
      place += repeat.body->line_count;
      schedule_.compiled_count += repeat.body->line_count;
    }
    add_nodes(cone_.computed.size());
    for (const NodeId id : cone_.wanted) facts_[id].uses = 2;
    return units;
  }

  bool is_sum(NodeId id) const {
    if (facts_[id].is_products) return false;
    const Op op = graph_[id].op;
    return op == Op::add || op == Op::subtract || op == Op::linear || is_multiple(id);
  }

  bool is_multiple(NodeId id) const {
    const Node& node = graph_[id];
    if (node.op != Op::multiply) return node.op == Op::negate;
    return graph_.is_constant(node.operands[1]) && std::isnormal(factor_of(node));
  }

  double factor_of(const Node& multiple) const {
    return multiple.op == Op::negate ? -1 : graph_[multiple.operands[1]].value();
  }

  // A sum takes in its operands' constant factors, and at most one operand that is a sum itself. So it adds
  // in the order that the model gave, and 1e-30 + (1 - p) keeps its meaning.
  void absorb_operands(NodeId sum_id) {
    const Node& sum = graph_[sum_id];
    const NodeId a = sum.operands[0], b = sum.operands[1];
    const auto is_own_products = [&](NodeId id) { return facts_[id].uses == 1 && facts_[id].is_products; };
    if (sum.op == Op::add && is_own_products(a) && is_own_products(b) &&
        (graph_[a].op != Op::add || graph_[b].op != Op::add)) {
      facts_[sum_id].is_products = facts_[a].is_absorbed = facts_[b].is_absorbed = true;
      return;
    }
    bool has_spine = false;
    for (const NodeId id : {a, b}) {
      if (facts_[id].uses != 1 || !is_sum(id) || graph_[id].op == Op::linear) continue;
      if (is_multiple(id) || !std::exchange(has_spine, true)) facts_[id].is_absorbed = true;
    }
  }

  void find_depths(const Buffer<Unit>& units) {
    std::uint32_t deepest = 0;
    for (std::size_t k = 0; k < units.size(); ++k) {
      const Unit unit = visit(units, k);
      if (const NodeId id = unit.number; !unit.is_repeat) {
        facts_[id].is_products = graph_[id].op == Op::multiply && !is_multiple(id);
        if (graph_[id].op == Op::add || graph_[id].op == Op::subtract) absorb_operands(id);
      }
      std::uint32_t depth = 0;
      int length = 0;
      for (const NodeId id : operands(unit)) {
        depth = std::max(depth, depths_[id] + !facts_[id].is_absorbed);
        length += facts_[id].is_absorbed ? facts_[id].length : 1;
      }
      if (!unit.is_repeat) facts_[unit.number].length = std::min(length, long_sum);
      for_each_result(unit, [&](NodeId id) { depths_[id] = depth, slots_[id] = no_node; });
      deepest = std::max(deepest, depth);
    }
    Buffer<std::uint32_t>& latest = slots_;  // the slots are not known yet
    for (std::size_t k = units.size(); deepest > early_depths && k-- > 0;) {
      const Unit unit = visit(units, k, -1);
      if (depths_[first_result(unit)] <= early_depths) continue;
      std::uint32_t depth = is_row(unit) ? depths_[unit.number] : deepest;  // rows stay together
      for_each_result(unit, [&](NodeId id) { depth = std::min(depth, latest[id]); });
      depths_[first_result(unit)] = depth;
      for (const NodeId id : operands(unit))
        latest[id] = std::min(latest[id], depth - !facts_[id].is_absorbed);
    }
  }

  Kind kind_of(NodeId id) const {
    if (is_sum(id)) return Kind::sums;
    const Op op = graph_[id].op;
    return facts_[id].is_products ? Kind::products
           : op == Op::divide     ? Kind::quotients
           : op == Op::call       ? Kind::calls
                                  : Kind::subgraph;
  }

  std::uint8_t active_arguments(const Node& node) const {
    std::uint8_t active = 0;
    for (int k = 0; k < node.arity; ++k) active |= !graph_.is_constant(node.operands[k]) << k;
    return active;
  }

  // Equal for units that can share a run.
  std::uint32_t likeness(Unit unit) {
    constexpr std::uint32_t variants = std::max(1 << max_arity, long_sum + 1);  // of each kind or function
    const auto of_call = [](std::size_t function) {
      return variants * (static_cast<int>(Kind::subgraph) + 1 + function);
    };
    const std::uint32_t beyond_calls = of_call(graph_.functions().size());
    if (unit.is_repeat) return beyond_calls + 2 * repeats_.all[unit.number].body->rank;
    const Node& node = graph_[unit.number];
    if (node.op == Op::row)
      return beyond_calls + 1 + 2 * row_sets_.try_emplace(node.operands[0], row_sets_.size()).first->second;
    return node.op == Op::call ? of_call(node.function) + active_arguments(node)
                               : variants * static_cast<int>(kind_of(unit.number)) +
                                     (node.op == Op::result ? long_sum : facts_[unit.number].length);
  }

  // Without those that sums absorb. This also makes room for the leaves and the constants.
  Buffer<Unit> sorted(Buffer<Unit> units) {
    find_depths(units);
    poll_interrupt();
    Slot constant_count = 0;
    const auto count_constant = [&](NodeId id) {
      if (graph_.is_constant(id)) constant_count += std::exchange(slots_[id], unplaced) != unplaced;
    };
    const auto count_operands = [&](NodeId id) { graph_.for_each_operand(id, count_constant); };
    for (const NodeId id : cone_.wanted) count_constant(id);
    Buffer<KeyedUnit> keyed;
    for (std::size_t k = 0; k < units.size(); ++k) {
      const Unit unit = visit(units, k);
      if (!unit.is_repeat && facts_[unit.number].is_absorbed) continue;
      keyed.push_back({unit, depths_[first_result(unit)], likeness(unit)});
      // Sums keep their constants as finite factors of the first few, and bodies have their own.
      if (unit.is_repeat || is_sum(unit.number)) continue;
      facts_[unit.number].is_products ? for_each_product(unit.number, count_operands)
                                      : count_operands(unit.number);
    }
    sort_by(keyed, &KeyedUnit::likeness);
    sort_by(keyed, &KeyedUnit::depth);
    units.clear();
    for (const KeyedUnit& each : keyed) units.push_back(each.unit);

    one_ = static_cast<Slot>(cone_.leaves.size());
    for (Slot slot = 0; slot < one_; ++slot) slots_[cone_.leaves[slot]] = slot;
    schedule_.slot_constants.assign(ones, 1);
    schedule_.slot_constants.insert(schedule_.slot_constants.end(), {INFINITY, NAN});
    schedule_.starts.resize(one_ + schedule_.slot_constants.size() + constant_count + 1);
    return units;
  }

  // Constants take theirs in the order of use.
  Slot slot_of(NodeId id) {
    if (slots_[id] != unplaced) return slots_[id];
    schedule_.slot_constants.push_back(graph_[id].value());
    return slots_[id] = one_ + static_cast<Slot>(schedule_.slot_constants.size()) - 1;
  }

  void add_edge(Slot source, double factor) {
    schedule_.sources.push_back(source);
    schedule_.constants.push_back(factor);
  }

  void add_summand(NodeId id, double sign) {
    const Node& node = graph_[id];
    if (node.op == Op::constant) {
      const double value = sign * node.value();
      if (std::isfinite(value)) return add_edge(one_ + schedule_.size() % ones, value);
      return add_edge(one_ + ones + std::isnan(value), std::copysign(1, value));
    }
    if (!facts_[id].is_absorbed) return add_edge(slots_[id], sign);
    add_edge(slots_[node.operands[0]], sign * factor_of(node));
  }

  void add_sum_edges(NodeId id) {
    if (graph_[id].op == Op::linear) {
      const double* factor = graph_.factors(graph_[id]);
      for (NodeId operand : graph_.operands(id)) add_summand(operand, *factor++);
      return;
    }
    if (is_multiple(id)) return add_edge(slots_[graph_[id].operands[0]], factor_of(graph_[id]));
    const auto is_spine = [&](NodeId operand) {
      return facts_[operand].is_absorbed && !is_multiple(operand);
    };
    double sign = 1;
    do {  // from the last addition back to the first
      const Node& node = graph_[id];
      const double signs[] = {sign, node.op == Op::subtract ? -sign : sign};
      const int inner = is_spine(node.operands[1]);
      add_summand(node.operands[1 - inner], signs[1 - inner]);
      id = node.operands[inner];
      sign = signs[inner];
    } while (is_spine(id));
    add_summand(id, sign);
    const auto count = static_cast<Index>(schedule_.sources.size() - schedule_.starts.back());
    std::reverse(schedule_.sources.end() - count, schedule_.sources.end());
    std::reverse(schedule_.constants.end() - count, schedule_.constants.end());
  }

  // From the last to the first.
  template <class Visit>
  void for_each_product(NodeId id, Visit visit) const {
    while (graph_[id].op == Op::add) {
      const int inner = graph_[graph_[id].operands[1]].op == Op::add;
      visit(graph_[id].operands[1 - inner]);
      id = graph_[id].operands[inner];
    }
    visit(id);
  }

  void add_sources(NodeRange nodes) {
    for (const NodeId id : nodes) schedule_.sources.push_back(slot_of(id));
  }

  SlotRun begin_run(Kind kind, Index size) const {
    const Slot begin = schedule_.size();
    return {kind,
            false,
            0,
            0,
            {},
            begin,
            begin + static_cast<Slot>(size),
            std::uint32_t(schedule_.constants.size()),
            {},
            {nullptr}};
  }

  void place_repeat(const Repeats::Repeat& repeat) {
    const KnownBody& body = *repeat.body;
    SlotRun run = begin_run(Kind::repeats, body.output_count);
    run.body = &body;
    if (body.has_calls && schedule_.functions.empty()) schedule_.functions = graph_.functions();
    Slot slot = run.begin;
    for (const std::uint16_t line : body.outputs) slots_[cone_.computed[repeat.first_line + line]] = slot++;
    const NodeId* inputs = &repeats_.inputs[repeat.first_input];
    add_sources({inputs, inputs + body.input_count});
    const auto constants = repeats_.constants.begin() + repeat.first_constant;
    schedule_.constants.append(constants, constants + body.constant_count);
    end_run(run);
  }

  // Gives how many of the units from the first on it has placed.
  Slot place_rows(const Buffer<Unit>& units, std::size_t first) {
    const Rows& rows = graph_.rows(graph_[units[first].number]);
    const Map& map = *rows.map;
    const double* data[longest_map];
    Slot count = 0;
    for (; count < longest_map && first + count < units.size(); ++count) {
      const Unit unit = visit(units, first + count);
      if (!is_row(unit) || &graph_.rows(graph_[unit.number]) != &rows) break;
      slots_[unit.number] = schedule_.size() + count;
      data[count] = rows.data.data() + graph_[unit.number].operands[1] * rows.width;
    }
    SlotRun run = begin_run(Kind::map, padded(count));
    for (const int column : map.columns) {
      double* const numbers = schedule_.constants.extend(padded(count));
      for (Slot row = 0; row < padded(count); ++row) numbers[row] = data[std::min(row, count - 1)][column];
    }
    run.map = &map;
    schedule_.row_count += count;
    run.first_number[0] = schedule_.slope_count;
    schedule_.slope_count += padded(map.slope_count * padded(count) + map.input_count * map.input_count);
    if (schedule_.maps.empty() || schedule_.maps.back() != rows.map) schedule_.maps.push_back(rows.map);
    add_sources(graph_.operands(units[first].number));
    end_run(run);
    return count;
  }

  void describe_calls(const Node& node, SlotRun& run) {
    run.function = &graph_.function(node);
    run.active = active_arguments(node);
    for (std::uint8_t k = 0; k < node.arity; ++k) {
      if ((run.active & ~(run.function->zero_partials >> 1)) >> k & 1) run.sloped[run.sloped_count++] = k;
    }
    for (int k = 0; k < max_order; ++k) {
      run.first_number[k] = schedule_.partial_counts[k];
      schedule_.partial_counts[k] += kept_partials[run.sloped_count][k];
    }
  }

  void place(NodeId id) {
    const Node& node = graph_[id];
    if (node.op == Op::result) {
      slots_[id] = slots_[node.operands[0]] + node.operands[1];
      return;
    }
    const bool is_subgraph = node.op == Op::application;
    SlotRun run = begin_run(kind_of(id), is_subgraph ? graph_.application(node).callee->output_count() : 1);
    slots_[id] = run.begin;
    if (run.kind == Kind::sums) {
      add_sum_edges(id);
    } else if (run.kind == Kind::products) {
      for_each_product(id, [&](NodeId product) { add_sources(graph_.operands(product)); });
      std::reverse(schedule_.sources.begin() + schedule_.starts.back(), schedule_.sources.end());
    } else {
      add_sources(graph_.operands(id));
    }
    if (run.kind == Kind::calls) describe_calls(node, run);
    if (is_subgraph) describe_subgraph(subgraph_of(graph_.application(node)), run);
    end_run(run);
  }

  void describe_subgraph(std::shared_ptr<const Subgraph> subgraph, SlotRun& run) {
    if (!takes_inversions_ || !subgraph->inversion)
      return schedule_.calls.push_back({std::move(subgraph), {}, run.begin, run.end});
    const Inversion& body = *subgraph->inversion;
    run.kind = Kind::repeats, run.body = &body;
    schedule_.constants.append(std::begin(body.constants), std::end(body.constants));
  }

  void end_run(const SlotRun& run) {
    for (Slot slot = run.begin; slot < run.end; ++slot)
      schedule_.starts.push_back(static_cast<std::uint32_t>(schedule_.sources.size()));
    const NodeRange sources = schedule_.sources_of(run.begin, run.end);
    const auto reads_from = [&](Slot first) {
      return std::any_of(sources.begin(), sources.end(), [=](Slot source) { return source >= first; });
    };
    if (schedule_.runs.empty() || !is_like(schedule_.runs.back(), run)) return schedule_.runs.push_back(run);
    // Calls are evaluated a block at a time, and repeats side by side unless they form a chain.
    SlotRun& last = schedule_.runs.back();
    if (run.kind == Kind::calls && reads_from(last.begin)) return schedule_.runs.push_back(run);
    if (run.kind == Kind::repeats) {
      const Slot size = run.end - run.begin;
      const bool is_chain = reads_from(last.is_chain ? last.end - size : last.begin);
      if (last.end - last.begin > size && is_chain != last.is_chain) return schedule_.runs.push_back(run);
      last.is_chain = is_chain;
    }
    last.end = run.end;
  }

  static bool is_like(const SlotRun& last, const SlotRun& run) {
    if (last.kind != run.kind || run.kind >= Kind::map || last.end - last.begin >= longest_run) return false;
    if (run.kind == Kind::calls) return last.function == run.function && last.active == run.active;
    return run.kind != Kind::repeats || last.body == run.body;
  }

  const Graph& graph_;
  const bool takes_inversions_;
  // By node. Each schedule sets what it reads, and nothing but `uses` and `slots_` changes for a constant.
  Buffer<Facts> facts_;
  Buffer<std::uint32_t> depths_;
  Buffer<Slot> slots_;

  Cone cone_;
  Repeats repeats_;
  Schedule schedule_;
  Slot one_ = 0;
  std::unordered_map<NodeId, std::uint32_t> row_sets_;  // numbered as this schedule meets them
};

}  // namespace

std::vector<Schedule> make_schedules(const Graph& graph, std::vector<Cone> cones, const Demand& demand) {
  Index size = 0;
  for (const Cone& cone : cones) size += static_cast<Index>(cone.computed.size());
  // No body holds the rows of X β, so a sample says how much else there is.
  const Buffer<NodeId>& first = cones[0].computed;
  constexpr std::size_t sample_size = 101;
  Index others = 0;
  for (std::size_t k = 0; k < sample_size && !first.empty(); ++k)
    others += graph[first[k * first.size() / sample_size]].op < Op::linear;
  if (cones.size() == 1) size = size * others / sample_size;
  std::vector<Repeats> repeats(cones.size());
  std::vector<std::shared_ptr<KnownBody>> bodies;
  if (may_pay(demand, size)) {
    RepeatFinder finder(graph, demand, size);
    for (std::size_t k = 0; k < cones.size() && !finder.is_fruitless(); ++k) repeats[k] = finder(cones[k]);
    bodies = finder.choose();
    const auto is_left_out = [](const Repeats::Repeat& repeat) { return repeat.body->rank < 0; };
    for (Repeats& each : repeats)
      each.all.truncate(std::remove_if(each.all.begin(), each.all.end(), is_left_out));
  }
  Scheduler scheduler(graph, demand);
  std::vector<Schedule> schedules;
  for (std::size_t k = 0; k < cones.size(); ++k) {
    schedules.push_back(scheduler(std::move(cones[k]), std::move(repeats[k])));
    schedules.back().bodies = bodies;
    schedules.back().highest_order = demand.order;
  }
  return schedules;
}

Schedule::Schedule(const Graph& graph, std::vector<NodeId> wanted, const Demand& demand) {
  if (wanted.empty()) return;
  std::vector<Cone> cones;
  cones.push_back(ConeFinder(graph, nullptr)(std::move(wanted)));
  *this = std::move(make_schedules(graph, std::move(cones), demand)[0]);
}

}  // namespace tmbpy
