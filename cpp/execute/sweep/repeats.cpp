#include "execute/sweep/repeats.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/primitives.hpp"
#include "ir/ties.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Calls up to this stage are made as early as they can be, and others as late. Either way, those that only
// feed a recursion or only read it come together.
constexpr std::uint32_t early_stages = 16;
// A call that follows so many stages is within a recursion, and becomes a step if it can.
constexpr std::uint32_t stages_before_recursion = 8;

// A body has at least so many lines, and so many for each value that is in use across its start.
constexpr std::uint32_t least_lines = 12, lines_per_value = 3;
// A cut may come this many lines later, for each value less that it must store. Short bodies recur more.
constexpr std::int32_t lines_per_value_saved = 12;
// By order. Beyond these, the compiler's time grows faster than the body.
constexpr std::uint32_t most_lines[sweep_orders] = {640, 640, 160};

// Bodies that have followed each other so often become one for the whole turn of their loop, which stores
// less and takes no longer to compile. In a model that repays it several times, short turns are joined up to
// a length.
constexpr Index turns_to_trust = 20, turns_to_unroll = 100;
constexpr std::uint32_t unrolled_lines[sweep_orders] = {100, 100, 50};

// By order: the nanoseconds that compiling saves a fit for each line run, and those that it takes.
constexpr double saving[sweep_orders] = {100, 100, 1200}, line_cost[sweep_orders] = {1e6, 3e6, 7e6};
constexpr double narrow_saving = 2.5;  // times as much
constexpr double compiler_start = 60e6;
// However large the model, it waits for no more than this.
constexpr double most_compiling = 6e9;

// The search ends if, among so many lines, less than this share is in bodies that have been seen so often.
constexpr Index fair_sample = 150'000, familiar = 100;
constexpr double least_familiar_share = 0.25;

double saving_of(const Demand& demand, double lines_run) {
  return demand.fits * demand.vectors * (demand.is_narrow ? narrow_saving : 1) * saving[demand.order] *
         lines_run;
}

double cost_of(const Demand& demand, double line_count) {
  return compiler_start + line_cost[demand.order] * line_count;
}

inline bool is_step_of_body(const Graph& graph, const Node& node) {
  const Op op = node.op;
  if (op != Op::call)
    return op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::divide || op == Op::negate;
  const auto calls = [&](const Node& x, const Function& f) {
    return x.op == Op::call && &graph.function(x) == &f;
  };
  return calls(node, primitive::pivot_root) || calls(node, primitive::outweighs) ||
         (calls(node, primitive::select) && calls(graph[node.operands[0]], primitive::outweighs));
}

// For such a node, unless its second operand is a constant.
Step step_of(const Graph& graph, const Node& node) {
  if (node.op == Op::call && !is_step_of_body(graph, node)) return Step::call;
  constexpr Step calls_by_arity[] = {Step::root, Step::outweigh, Step::choose};
  return node.op == Op::multiply   ? Step::multiply
         : node.op == Op::add      ? Step::add
         : node.op == Op::subtract ? Step::subtract
         : node.op == Op::divide   ? Step::divide
         : node.op == Op::negate   ? Step::scale
                                   : calls_by_arity[node.arity - 1];
}

std::string_view bytes_of(const std::vector<BodyLine>& lines) {
  return {reinterpret_cast<const char*>(lines.data()), lines.size() * sizeof(BodyLine)};
}

// Sums are swept as fast without a body.
bool is_linear(const KnownBody& body) {
  return std::all_of(body.own_lines.begin(), body.own_lines.end(), [](const BodyLine& line) {
    return line.step == Step::add || line.step == Step::subtract || line.step == Step::scale;
  });
}

}  // namespace

RepeatFinder::RepeatFinder(const Graph& graph, const Demand& demand, Index line_count)
    : graph_(graph),
      demand_(demand),
      unrolls_(saving_of(demand, static_cast<double>(line_count)) >
               4 * cost_of(demand, unrolled_lines[demand.order])),
      may_be_step_(ignore_ties(graph.functions())),
      marks_(graph.size()) {
  for (std::size_t k = 0; k < may_be_step_.size(); ++k) {
    if (graph.functions()[k]->arity > 1 || graph.functions()[k]->zero_partials) may_be_step_[k] = false;
  }
}

inline NodeId RepeatFinder::visit(const Buffer<NodeId>& list, std::size_t k, int direction) const {
  if (const std::size_t next = k + direction * 2 * steps_ahead; next < list.size())
    prefetch(graph_[list[next]], marks_[list[next]]);
  return list[k];
}

Repeats RepeatFinder::operator()(Cone& cone) {
  const std::vector<std::uint32_t> ends = sort_by_stage(cone);
  for (std::uint32_t place = 0; place < cone.computed.size(); ++place)
    graph_.for_each_operand(visit(cone.computed, place, 1), [&](NodeId id) { marks_[id].last = place; });
  for (const NodeId id : cone.wanted) marks_[id].last = ends.back();
  Repeats repeats;
  for (std::uint32_t stage = 0, last_length = 0; stage < ends.size(); stage += 2) {
    const std::uint32_t begin = stage == 0 ? 0 : ends[stage - 1], length = ends[stage] - begin;
    // From one matrix operation to the next is a whole turn of a filter.
    if (length == std::exchange(last_length, length) && length >= least_lines &&
        length <= most_lines[demand_.order] && graph_[cone.computed[begin - 1]].op == Op::result)
      add_repeat(write_lines(cone, begin, ends[stage], repeats), repeats);
    else
      cut_stage(cone, begin, ends[stage], repeats);
  }
  return repeats;
}

std::vector<std::uint32_t> RepeatFinder::sort_by_stage(Cone& cone) {
  const std::size_t count = cone.computed.size();
  std::uint32_t top = 0;
  for (const NodeId id : cone.leaves) marks_[id].first = 0;
  for (std::size_t k = 0; k < count; ++k) {
    const NodeId id = visit(cone.computed, k, 1);
    std::uint32_t stage = 0;
    graph_.for_each_operand(id, [&](NodeId operand) { stage = std::max(stage, marks_[operand].first); });
    const Node& node = graph_[id];
    const bool is_step =
        is_step_of_body(graph_, node) ||
        (stage >= stages_before_recursion && node.op == Op::call && may_be_step_[node.function]);
    marks_[id] = {stage += (stage ^ !is_step) & 1, no_node};
    top = std::max(top, stage);
  }
  poll_interrupt();

  std::vector<std::uint32_t> ends(top + 2);
  Buffer<std::uint32_t> stages(count);
  // Most nodes are in the stage of the one before, whose count can then stay in a register.
  std::uint32_t open = 0, tally = 0;
  const auto count_in = [&](std::uint32_t stage) {
    if (stage != open) ends[open] = tally, tally = ends[open = stage];
    return tally++;
  };
  for (std::size_t k = count; k-- > 0;) {
    const NodeId id = visit(cone.computed, k, -1);
    std::uint32_t stage = marks_[id].first;
    const std::uint32_t latest = std::min(marks_[id].last, top), is_call = stage & 1;
    if (!is_call || stage > early_stages) stage = latest - ((latest ^ is_call) & 1);
    graph_.for_each_operand(id, [&](NodeId operand) {
      if (stage < marks_[operand].last) marks_[operand].last = stage;
    });
    count_in((stages[k] = stage) + 1);
  }
  ends[open] = tally, open = tally = 0;
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Buffer<NodeId> sorted(count);
  for (std::size_t k = 0; k < count; ++k) sorted[count_in(stages[k])] = cone.computed[k];
  ends[open] = tally;
  cone.computed = std::move(sorted);
  ends.pop_back();
  return ends;
}

void RepeatFinder::cut_stage(const Cone& cone, std::uint32_t begin, std::uint32_t end, Repeats& repeats) {
  if (end - begin < least_lines) return;
  // in_use[k] counts the values that the first k lines leave for the others.
  Buffer<std::int32_t> in_use(end - begin + 1);
  std::int32_t held = 0;
  for (std::uint32_t place = begin; place < end; ++place) {
    if (place + 2 * steps_ahead < end) prefetch(marks_[cone.computed[place + 2 * steps_ahead]]);
    const std::uint32_t last = marks_[cone.computed[place]].last;
    if (last < end) ++held, --in_use[last + 1 - begin];
    held = in_use[place + 1 - begin] += held;
  }

  const std::uint32_t count = end - begin, most = most_lines[demand_.order];
  for (std::uint32_t start = 0, stored = 0; start + least_lines <= count && !is_fruitless();) {
    if (start > 0) {
      if (const Body* turn = add_turn(cone, begin + start, end, repeats)) {
        start += turn->line_count;
        continue;
      }
    }
    const std::uint32_t shortest = std::clamp(lines_per_value * stored, least_lines, most / 2);
    const std::uint32_t first = std::min(start + shortest, count), last = std::min(start + most, count);
    std::uint32_t best = first;
    // Each line ends the use of at most three values, so some cuts can be passed over unseen.
    for (std::uint32_t cut = first + 1; cut <= last;) {
      const auto later = static_cast<std::int32_t>(cut - best);
      if (later >= in_use[best] * lines_per_value_saved) break;
      const std::int32_t lack = later - (in_use[best] - in_use[cut]) * lines_per_value_saved;
      if (lack < 0) best = cut;
      cut += 1 + std::max(lack, 0) / (max_arity * lines_per_value_saved);
    }
    stored = add_repeat(write_lines(cone, begin + start, begin + best, repeats), repeats).output_count;
    start = best;
  }
}

// The lines since the latest body last ran, or a multiple of them, if all that lies between is as common.
std::uint32_t RepeatFinder::length_of_turn(const Repeats& repeats) const {
  const Repeats::Repeat& last = repeats.all.back();
  const Index count = last.body->repeat_count;
  if (count < turns_to_trust) return 0;
  std::uint32_t length = 0, end = last.first_line + last.body->line_count;
  for (auto each = repeats.all.rbegin(); each != repeats.all.rend() && length <= most_lines[demand_.order];
       ++each) {
    if (each->first_line + each->body->line_count != end - length || each->body->turn == each->body) return 0;
    if (length > 0 && each->body == last.body) {
      const std::uint32_t turns =
          count < turns_to_unroll || !unrolls_ ? 1 : std::max(unrolled_lines[demand_.order] / length, 1u);
      return turns > 1 || each != repeats.all.rbegin() + 1 ? turns * length : 0;
    }
    if (2 * each->body->repeat_count < count) return 0;
    length += each->body->line_count;
  }
  return 0;
}

const Body* RepeatFinder::add_turn(const Cone& cone, std::uint32_t begin, std::uint32_t end,
                                   Repeats& repeats) {
  KnownBody& last = *repeats.all.back().body;
  const std::uint32_t length = last.turn ? last.turn->line_count : length_of_turn(repeats);
  if (length == 0 || begin + length > end) return nullptr;
  Repeats::Repeat repeat = write_lines(cone, begin, begin + length, repeats);
  if (last.turn && bytes_of(lines_) != bytes_of(last.turn->own_lines)) {
    repeats.inputs.resize(repeat.first_input);
    repeats.constants.resize(repeat.first_constant);
    // A turn that has never recurred was taken from an odd place.
    if (last.turn->repeat_count == 1 && &last != last.turn) last.turn = nullptr;
    return nullptr;
  }
  repeat.body = last.turn;
  KnownBody& turn = add_repeat(repeat, repeats);
  return last.turn = turn.turn = &turn;
}

Repeats::Repeat RepeatFinder::write_lines(const Cone& cone, std::uint32_t begin, std::uint32_t end,
                                          Repeats& repeats) {
  if (repeats.all.size() % 256 == 0) poll_interrupt();
  const auto first_input = static_cast<std::uint32_t>(repeats.inputs.size());
  const auto first_constant = static_cast<std::uint32_t>(repeats.constants.size());
  const std::uint32_t line_count = end - begin;
  NodeId holders[(1 + max_arity) * most_lines[0]];  // of each register that has been given out
  int input_count = 0, constant_count = 0;
  std::uint16_t output_count = 0;
  lines_.resize(line_count);
  lines_with_constants_.clear();

  // Each use has its own, so that a body does not depend on which data happen to be equal. Their registers
  // follow the inputs, so they are flagged until those have been counted.
  constexpr std::uint16_t constant_flag = 1 << 15;
  const auto constant = [&](double value) {
    repeats.constants.push_back(value);
    return static_cast<std::uint16_t>(constant_flag | constant_count++);
  };
  std::fill_n(holders, line_count, no_node);
  const auto operand = [&](NodeId id) __attribute__((always_inline)) {
    std::uint32_t& known = marks_[id].first;
    if (known < line_count + input_count && holders[known] == id) return static_cast<std::uint16_t>(known);
    if (graph_.is_constant(id)) return constant(graph_[id].value());
    holders[known = line_count + input_count++] = id;
    repeats.inputs.push_back(id);
    return static_cast<std::uint16_t>(known);
  };
  for (std::uint32_t k = 0; k < line_count; ++k) {
    const NodeId id = visit(cone.computed, begin + k, 1);
    const Node& node = graph_[id];
    const bool is_choice = node.arity == 3;
    const NodeId b = node.operands[1 + is_choice];
    BodyLine line{step_of(graph_, node), marks_[id].last >= end, operand(node.operands[is_choice]), 0, 0};
    line.b = line.c = line.a;
    if (line.step == Step::call) {
      line = {Step::call, true, line.a, node.function, output_count};
    } else if (node.op == Op::negate) {
      line.b = constant(-1);
    } else if (node.op != Op::call && graph_.is_constant(b)) {
      line.step = node.op == Op::multiply ? Step::scale : node.op == Op::divide ? Step::shrink : Step::add;
      line.b = constant(node.op == Op::subtract ? -graph_[b].value() : graph_[b].value());
    } else if (node.arity > 1) {
      line.b = operand(b);
      if (is_choice) line.c = operand(node.operands[0]);
    }
    holders[marks_[id].first = k] = id;
    lines_[k] = line;
    output_count += line.is_output;
    if ((line.a | line.b) & constant_flag) lines_with_constants_.push_back(k);
  }
  for (const std::uint32_t k : lines_with_constants_) {
    for (std::uint16_t* each : {&lines_[k].a, &lines_[k].b, &lines_[k].c})
      *each += *each & constant_flag ? line_count + input_count - constant_flag : 0;
  }

  return {nullptr, begin, first_input, first_constant};
}

KnownBody& RepeatFinder::add_repeat(Repeats::Repeat repeat, Repeats& repeats) {
  if (!repeat.body) {
    auto known = by_lines_.find(bytes_of(lines_));
    if (known == by_lines_.end()) {
      KnownBody& body = *bodies_.emplace_back(std::make_shared<KnownBody>());
      body.own_lines = lines_;
      for (std::uint16_t k = 0; k < lines_.size(); ++k) {
        if (lines_[k].is_output) body.outputs.push_back(k);
        body.has_calls |= lines_[k].step == Step::call;
      }
      body.lines = body.own_lines.data();
      body.line_count = static_cast<int>(lines_.size());
      body.input_count = static_cast<int>(repeats.inputs.size() - repeat.first_input);
      body.constant_count = static_cast<int>(repeats.constants.size() - repeat.first_constant);
      body.output_count = static_cast<int>(body.outputs.size());
      known = by_lines_.emplace(bytes_of(body.own_lines), &body).first;
    }
    repeat.body = known->second;
  }
  KnownBody& body = *repeat.body;
  line_count_ += body.line_count;
  if (++body.repeat_count > familiar || body.turn) familiar_count_ += body.line_count;
  repeats.all.push_back(repeat);
  return body;
}

bool RepeatFinder::is_fruitless() const {
  return line_count_ > fair_sample && familiar_count_ < least_familiar_share * line_count_;
}

std::vector<std::shared_ptr<KnownBody>> RepeatFinder::choose() {
  const auto gain = [&](const KnownBody& body) {
    const double lines_run =
        body.repeat_count * (body.line_count - body.output_count - body.input_count / 3.0);
    return is_linear(body) ? 0 : saving_of(demand_, lines_run) / cost_of(demand_, body.line_count);
  };
  std::vector<std::shared_ptr<KnownBody>> chosen;
  std::copy_if(bodies_.begin(), bodies_.end(), std::back_inserter(chosen),
               [&](auto body) { return gain(*body) > 1; });
  std::stable_sort(chosen.begin(), chosen.end(), [&](auto a, auto b) { return gain(*a) > gain(*b); });
  int count = 0;
  for (double spent = 0; count < static_cast<int>(chosen.size()) && spent < most_compiling; ++count) {
    chosen[count]->rank = count;
    chosen[count]->highest_order = demand_.order;
    spent += cost_of(demand_, chosen[count]->line_count);
  }
  chosen.resize(count);
  return chosen;
}

bool may_pay(const Demand& demand, Index line_count) {
  return saving_of(demand, static_cast<double>(line_count)) > compiler_start;
}

}  // namespace tmbpy
