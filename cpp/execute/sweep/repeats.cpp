#include "execute/sweep/repeats.hpp"

#include <algorithm>
#include <numeric>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// Calls up to this stage are made as early as they can be, and others as late. Either way, those that only
// feed a recursion or only read it come together.
constexpr std::uint32_t early_stages = 16;

// A body has at least so many lines, and so many for each value that is in use across its start.
constexpr std::uint32_t least_lines = 12, lines_per_value = 3;
// A cut may come this many lines later, for each value less that it must store. Short bodies recur more.
constexpr std::int32_t lines_per_value_saved = 12;
constexpr std::uint32_t most_patience = 48;  // the lines in which a better cut must turn up

// By order: the nanoseconds that compiling saves a fit for each line run, and those that it takes.
constexpr double saving[sweep_orders] = {100, 100, 1200}, line_cost[sweep_orders] = {1e6, 3e6, 7e6};
constexpr double compiler_start = 60e6;
// However large the model, it waits for no more than this.
constexpr double most_compiling = 6e9;

// The search ends if, among so many lines, less than this share is in bodies that have been seen so often.
constexpr Index fair_sample = 150'000, familiar = 100;
constexpr double least_familiar_share = 0.25;

bool is_arithmetic(Op op) {
  return op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::divide || op == Op::negate;
}

// Sums are swept as fast without a body.
bool is_linear(const KnownBody& body) {
  return std::none_of(body.own_lines.begin(), body.own_lines.end(), [](const BodyLine& line) {
    return line.step == Step::multiply || line.step == Step::divide || line.step == Step::shrink;
  });
}

}  // namespace

Repeats RepeatFinder::operator()(Cone& cone) {
  const std::vector<std::uint32_t> ends = sort_by_stage(cone);
  for (std::uint32_t place = 0; place < cone.computed.size(); ++place) {
    for (const NodeId operand : graph_.operands(cone.computed[place])) marks_[operand].last = place;
  }
  for (const NodeId id : cone.wanted) marks_[id].last = ends.back();
  Repeats repeats;
  for (std::size_t stage = 0; stage < ends.size(); stage += 2)
    cut_stage(cone, stage == 0 ? 0 : ends[stage - 1], ends[stage], repeats);
  return repeats;
}

std::vector<std::uint32_t> RepeatFinder::sort_by_stage(Cone& cone) {
  const auto is_call = [&](NodeId id) -> std::uint32_t { return !is_arithmetic(graph_[id].op); };
  std::uint32_t top = 0;
  for (const NodeId id : cone.leaves) marks_[id].first = 0;
  for (const NodeId id : cone.computed) {
    std::uint32_t stage = 0;
    for (const NodeId operand : graph_.operands(id)) stage = std::max(stage, marks_[operand].first);
    marks_[id] = {stage += (stage ^ is_call(id)) & 1, no_node};
    top = std::max(top, stage);
  }
  poll_interrupt();

  std::vector<std::uint32_t> ends(top + 2);
  for (auto id = cone.computed.rbegin(); id != cone.computed.rend(); ++id) {
    std::uint32_t& stage = marks_[*id].first;
    const std::uint32_t latest = std::min(marks_[*id].last, top);
    if (!is_call(*id) || stage > early_stages) stage = latest - ((latest ^ is_call(*id)) & 1);
    for (const NodeId operand : graph_.operands(*id))
      marks_[operand].last = std::min(marks_[operand].last, stage);
    ++ends[stage + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Buffer<NodeId> sorted(cone.computed.size());
  for (const NodeId id : cone.computed) sorted[ends[marks_[id].first]++] = id;
  cone.computed = std::move(sorted);
  ends.pop_back();
  return ends;
}

void RepeatFinder::cut_stage(const Cone& cone, std::uint32_t begin, std::uint32_t end, Repeats& repeats) {
  if (end - begin < least_lines) return;
  // in_use[k] counts the values that the first k lines leave for the others.
  Buffer<std::int32_t> in_use(end - begin + 1);
  for (std::uint32_t place = begin; place < end; ++place) {
    const std::uint32_t last = marks_[cone.computed[place]].last;
    if (last < end) ++in_use[place + 1 - begin], --in_use[last + 1 - begin];
  }
  std::partial_sum(in_use.begin(), in_use.end(), in_use.begin());

  const std::uint32_t count = end - begin;
  for (std::uint32_t start = 0, stored = 0; start + least_lines <= count;) {
    const std::uint32_t shortest =
        std::clamp(lines_per_value * stored, least_lines, std::uint32_t{most_lines} / 2);
    const std::uint32_t first = std::min(start + shortest, count), last = std::min(start + most_lines, count);
    std::uint32_t best = first;
    for (std::uint32_t cut = first + 1, patience = most_patience; cut <= last && patience > 0;
         ++cut, --patience) {
      const std::int32_t saved = in_use[best] - in_use[cut];
      if (saved * lines_per_value_saved > static_cast<std::int32_t>(cut - best))
        best = cut, patience = most_patience;
    }
    add_repeat(cone, begin + start, begin + best, repeats);
    stored = std::count_if(lines_.begin(), lines_.end(), [](const BodyLine& line) { return line.is_output; });
    start = best;
  }
}

void RepeatFinder::add_repeat(const Cone& cone, std::uint32_t begin, std::uint32_t end, Repeats& repeats) {
  if (repeats.all.size() % 1024 == 0) poll_interrupt();
  const auto first_input = static_cast<std::uint32_t>(repeats.inputs.size());
  const auto first_constant = static_cast<std::uint32_t>(repeats.constants.size());
  NodeId holders[first_constant_register];  // of each register that has been given out
  int input_count = 0, constant_count = 0;
  lines_.clear();

  // Each use has its own, so that a body does not depend on which data happen to be equal.
  const auto constant = [&](double value) {
    repeats.constants.push_back(value);
    return static_cast<std::uint16_t>(first_constant_register + constant_count++);
  };
  const auto variable = [&](NodeId id) {
    std::uint32_t& known = marks_[id].first;
    const bool is_given = known < lines_.size() || known - first_input_register < std::uint32_t(input_count);
    if (!is_given || holders[known] != id) {
      holders[known = first_input_register + input_count++] = id;
      repeats.inputs.push_back(id);
    }
    return static_cast<std::uint16_t>(known);
  };
  for (std::uint32_t place = begin; place < end; ++place) {
    const NodeId id = cone.computed[place];
    const Node& node = graph_[id];
    const NodeId a = node.operands[0], b = node.operands[1];
    const bool is_sum = node.op == Op::add || node.op == Op::subtract;
    BodyLine line{Step::scale, marks_[id].last >= end,
                  graph_.is_constant(a) ? constant(graph_[a].value()) : variable(a), 0};
    if (node.op == Op::negate) {
      line.b = constant(-1);
    } else if (graph_.is_constant(b)) {
      line.step = is_sum ? Step::add : node.op == Op::multiply ? Step::scale : Step::shrink;
      line.b = constant(node.op == Op::subtract ? -graph_[b].value() : graph_[b].value());
    } else {
      line.step = is_sum ? (node.op == Op::add ? Step::add : Step::subtract)
                         : (node.op == Op::multiply ? Step::multiply : Step::divide);
      line.b = variable(b);
    }
    holders[marks_[id].first = place - begin] = id;
    lines_.push_back(line);
  }

  const auto bytes = [](const std::vector<BodyLine>& lines) {
    return std::string_view(reinterpret_cast<const char*>(lines.data()), lines.size() * sizeof(BodyLine));
  };
  auto known = by_lines_.find(bytes(lines_));
  if (known == by_lines_.end()) {
    KnownBody& body = *bodies_.emplace_back(std::make_shared<KnownBody>());
    body.own_lines = lines_;
    for (std::uint16_t k = 0; k < lines_.size(); ++k)
      if (lines_[k].is_output) body.outputs.push_back(k);
    static_cast<Body&>(body) = {body.own_lines.data(), static_cast<int>(lines_.size()),       input_count,
                                constant_count,        static_cast<int>(body.outputs.size()), {}};
    known = by_lines_.emplace(bytes(body.own_lines), &body).first;
  }
  line_count_ += known->second->line_count;
  if (++known->second->repeat_count > familiar) familiar_count_ += known->second->line_count;
  repeats.all.push_back({known->second, begin, first_input, first_constant});
}

bool RepeatFinder::is_fruitless() const {
  return line_count_ > fair_sample && familiar_count_ < least_familiar_share * line_count_;
}

std::vector<std::shared_ptr<KnownBody>> RepeatFinder::choose(const Demand& demand) {
  const auto cost = [&](const KnownBody& body) {
    return compiler_start + line_cost[demand.order] * body.line_count;
  };
  const auto gain = [&](const KnownBody& body) {
    const double lines_run =
        body.repeat_count * (body.line_count - body.output_count - body.input_count / 3.0);
    return is_linear(body) ? 0 : demand.fits * demand.vectors * saving[demand.order] * lines_run / cost(body);
  };
  std::vector<std::shared_ptr<KnownBody>> chosen;
  std::copy_if(bodies_.begin(), bodies_.end(), std::back_inserter(chosen),
               [&](auto body) { return gain(*body) > 1; });
  std::stable_sort(chosen.begin(), chosen.end(), [&](auto a, auto b) { return gain(*a) > gain(*b); });
  int count = 0;
  for (double spent = 0; count < static_cast<int>(chosen.size()) && spent < most_compiling; ++count) {
    chosen[count]->rank = count;
    chosen[count]->highest_order = demand.order;
    spent += cost(*chosen[count]);
  }
  chosen.resize(count);
  return chosen;
}

bool may_pay(const Demand& demand, Index line_count) {
  return demand.fits * demand.vectors * saving[demand.order] * static_cast<double>(line_count) >
         compiler_start;
}

}  // namespace tmbpy
