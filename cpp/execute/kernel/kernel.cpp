#include "execute/kernel/kernel.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "ir/primitives.hpp"
#include "ir/ties.hpp"

namespace tmbpy {

// Gives registers to the nodes, reusing each as soon as its value is dead, so that a block stays in the L1
// cache.
class Kernel::Compiler {
 public:
  Compiler(Kernel& kernel, const Graph& graph, int input_count, const std::vector<NodeId>& outputs)
      : kernel_(kernel),
        graph_(graph),
        uses_(graph.count_uses(outputs)),
        registers_(graph.size(), none),
        last_use_(graph.size()) {
    first_temporary_ = input_count + static_cast<int>(outputs.size());
    std::vector<NodeId> steps;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!uses_[id]) continue;
      const Node& node = graph[id];
      if (node.op == Op::input) {
        registers_[id] = static_cast<int>(id);
      } else if (node.op == Op::constant) {
        registers_[id] = first_temporary_++;
        kernel.literals_.insert(kernel.literals_.end(), block_size, node.value());
      } else if (node.op != Op::call || join_call(id)) {
        steps.push_back(id);
        for (NodeId operand : graph.operands(id)) last_use_[operand] = id;
      }
    }

    std::vector<Instruction> copies;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const int target = input_count + static_cast<int>(k), source = registers_[outputs[k]];
      if (source == none) {
        registers_[outputs[k]] = target;
      } else {
        copies.push_back({Action::copy, false, true, 0, 0, nullptr, {source, source, source}, target});
      }
    }
    for (NodeId id : steps) emit(id);
    kernel.instructions_.insert(kernel.instructions_.end(), copies.begin(), copies.end());
  }

 private:
  static constexpr int none = -1;
  using CallKey = std::tuple<int, NodeId, NodeId, NodeId>;

  static CallKey key_of(const Node& call) {
    return {call.function, call.operands[0], call.operands[1], call.operands[2]};
  }

  // All the partials of a function at the same arguments come from one instruction. True for the first of
  // them.
  bool join_call(NodeId id) {
    std::vector<NodeId>& partials = calls_[key_of(graph_[id])];
    partials.push_back(id);
    return partials.size() == 1;
  }

  int take_register() {
    if (free_.empty()) return first_temporary_ + kernel_.temporary_count_++;
    const int taken = free_.back();
    free_.pop_back();
    return taken;
  }

  int result_register(NodeId id) {
    return registers_[id] != none ? registers_[id] : registers_[id] = take_register();
  }

  void release_operands(NodeId id) {
    for (NodeId operand : graph_.operands(id)) {
      if (last_use_[operand] != id || registers_[operand] < first_temporary_) continue;
      free_.push_back(registers_[operand]);
      last_use_[operand] = no_node;
    }
  }

  void emit(NodeId id) {
    const Node& node = graph_[id];
    Instruction step{Action::call, false, true, 0, 0, nullptr, {}, 0};
    for (int k = 0; k < max_arity; ++k) step.operands[k] = registers_[node.operands[k < node.arity ? k : 0]];
    if (node.op == Op::call) {
      place_partials(node, step);
      release_operands(id);
    } else {
      release_operands(id);  // arithmetic may overwrite an operand
      step.result = result_register(id);
      choose_action(node, step);
    }
    kernel_.instructions_.push_back(step);
    made_.push_back(node.op == Op::call ? no_node : id);
  }

  // Arithmetic on the last step's result goes on from it. A product that is only added to the result before
  // it becomes one step with that sum.
  void choose_action(const Node& node, Instruction& step) {
    static const std::map<Op, std::pair<Action, Action>> straight_and_swapped = {
        {Op::negate, {Action::negate, Action::negate}},
        {Op::add, {Action::add, Action::add}},
        {Op::subtract, {Action::subtract, Action::subtract_from}},
        {Op::multiply, {Action::multiply, Action::multiply}},
        {Op::strong_multiply, {Action::strong_multiply, Action::strong_multiply}},
        {Op::divide, {Action::divide, Action::divide_into}}};
    const NodeId last = made_.back(), before = made_.end()[-2];
    const bool is_swapped = node.arity == 2 && node.operands[1] == last;
    const auto [straight, swapped] = straight_and_swapped.at(node.op);
    step.action = is_swapped ? swapped : straight;
    if (is_swapped) std::swap(step.operands[0], step.operands[1]);
    step.is_chained = node.operands[is_swapped] == last;
    if (!step.is_chained) return;

    const Instruction product = kernel_.instructions_.back();
    const bool is_strong = product.action == Action::strong_multiply, adds = step.action == Action::add;
    if ((is_strong || product.action == Action::multiply) && (adds || step.action == Action::subtract_from) &&
        !product.is_chained && uses_[last] == 1 && node.operands[!is_swapped] == before) {
      step.action = is_strong ? (adds ? Action::add_strong_product : Action::subtract_strong_product)
                              : (adds ? Action::add_product : Action::subtract_product);
      step.operands[0] = step.operands[1];
      std::copy_n(product.operands, 2, step.operands + 1);
      kernel_.instructions_.pop_back();
      made_.pop_back();
    }
    kernel_.instructions_.back().is_kept = uses_[made_.back()] > 1;
  }

  void place_partials(const Node& call, Instruction& step) {
    step.function = &graph_.function(call);
    const std::vector<NodeId>& partials = calls_[key_of(call)];
    for (NodeId id : partials) {
      const Orders orders = partial_orders[call.arity][graph_[id].partial];
      step.order = static_cast<std::uint8_t>(std::max<int>(step.order, orders[0] + orders[1] + orders[2]));
      for (int k = 0; k < call.arity; ++k) step.active |= (orders[k] > 0) << k;
    }
    std::vector<int> results(partial_count(call.arity, step.order), none), unread;
    for (NodeId id : partials) results[graph_[id].partial] = result_register(id);
    for (int& result : results) {
      if (result == none) unread.push_back(result = take_register());
    }
    free_.insert(free_.end(), unread.begin(), unread.end());
    step.result = static_cast<int>(kernel_.call_results_.size());
    kernel_.call_results_.insert(kernel_.call_results_.end(), results.begin(), results.end());
    kernel_.call_results_.push_back(none);
  }

  Kernel& kernel_;
  const Graph& graph_;
  const std::vector<std::uint8_t> uses_;
  std::vector<int> registers_, free_;
  std::vector<NodeId> last_use_;
  std::vector<NodeId> made_{no_node, no_node};  // by each step of arithmetic
  std::map<CallKey, std::vector<NodeId>> calls_;
  int first_temporary_;
};

Kernel::Kernel(Graph& graph, int input_count, const std::vector<NodeId>& outputs)
    : input_count_(input_count) {
  std::vector<NodeId> nodes = outputs;
  std::replace(nodes.begin(), nodes.end(), no_node, graph.constant(0));
  Compiler(*this, graph, input_count, nodes);
}

double Kernel::cost() const {
  constexpr double arithmetic_cost = 0.2;
  double total = 0;
  for (const Instruction& step : instructions_)
    total += step.function ? step.function->cost : arithmetic_cost;
  return total;
}

// One instruction at a time, at both points. Each call reads copies of its arguments, which ties may change.
void Kernel::run_beside_nearby(const std::vector<Stream>& nearby, Index first, int count,
                               Scratch& scratch) const {
  alignas(64) double arguments[2][max_arity][block_size];
  std::vector<double*>* const sides[] = {&scratch.registers, &scratch.nearby_registers};
  const auto size = static_cast<int>(scratch.registers.size());
  scratch.nearby_blocks.resize(std::size_t{block_size} * size);
  scratch.nearby_registers = scratch.registers;
  for (int k = 0; k < size; ++k) {
    double*& place = scratch.nearby_registers[k];
    if (k < static_cast<int>(nearby.size())) place = nearby[k].first + (nearby[k].advances ? first : 0);
    if (k >= input_count_) place = &scratch.nearby_blocks[std::size_t{block_size} * k];
  }
  const int first_literal = size - temporary_count_ - static_cast<int>(literals_.size()) / block_size;
  std::copy(literals_.begin(), literals_.end(), scratch.nearby_blocks.begin() + block_size * first_literal);
  for (int side = 0; side < 2; ++side) {
    for (double* row : arguments[side]) sides[side]->push_back(row);
  }

  for (Instruction step : instructions_) {
    step.is_chained = false, step.is_kept = true;
    for (int k = 0; step.function && k < step.function->arity; ++k) {
      for (int side = 0; side < 2; ++side)
        std::copy_n((*sides[side])[step.operands[k]], padded(count), arguments[side][k]);
      step.operands[k] = size + k;
    }
    if (step.function) break_ties(*step.function, count, arguments[0], arguments[1], true);
    for (std::vector<double*>* side : sides)
      lanes().interpreter(&step, &step + 1, call_results_.data(), side->data(), count);
  }
  scratch.registers.resize(size);
}

void Kernel::run(const std::vector<Stream>& streams, const std::vector<Stream>& nearby, Index count,
                 Scratch& scratch) const {
  std::vector<double*>& registers = scratch.registers;
  const std::size_t literal_count = literals_.size() / block_size;
  registers.resize(streams.size() + literal_count + temporary_count_);
  double** next = registers.data() + streams.size();
  for (std::size_t k = 0; k < literal_count; ++k) *next++ = const_cast<double*>(&literals_[k * block_size]);
  scratch.blocks.resize(std::max<std::size_t>(scratch.blocks.size(), (temporary_count_ + 1) * block_size));
  double* const aligned = scratch.blocks.data() +
                          (-reinterpret_cast<std::uintptr_t>(scratch.blocks.data()) % 64) / sizeof(double);
  for (int k = 0; k < temporary_count_; ++k) *next++ = aligned + k * block_size;

  const Interpreter interpret = lanes().interpreter;
  for (Index first = 0; first < count; first += block_size) {
    for (std::size_t k = 0; k < streams.size(); ++k)
      registers[k] = streams[k].first + (streams[k].advances ? first : 0);
    // The processor does not foresee so many streams that are each read in bursts.
    for (std::size_t k = 0; scratch.prefetches && k < streams.size(); ++k) {
      if (!streams[k].advances || !streams[k].first) continue;
      for (int line = 0; line < block_size; line += most_lanes)
        __builtin_prefetch(registers[k] + 2 * block_size + line);
    }
    const auto size = static_cast<int>(std::min<Index>(block_size, count - first));
    if (nearby.empty()) {
      interpret(instructions_.data(), instructions_.data() + instructions_.size(), call_results_.data(),
                registers.data(), size);
    } else {
      run_beside_nearby(nearby, first, size, scratch);
    }
  }
}

}  // namespace tmbpy
