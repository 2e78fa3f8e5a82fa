#include "solve/routine.hpp"

#include <algorithm>

#include "ir/primitives.hpp"
#include "solve/recent.hpp"
#include "solve/tangent.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::solve {

Program::Program(const Formula& lifted) {
  const std::vector<std::uint8_t> uses = lifted.graph.count_uses(lifted.outputs);
  Nodes inputs;
  for (NodeId id = 0; id < lifted.input_count; ++id) {
    inputs.push_back(static_cast<NodeId>(rows.size()));
    if (uses[id]) rows.push_back(id);
  }
  formula = Formula(static_cast<Index>(rows.size()));
  formula.outputs = insert(lifted, inputs, formula.graph);
  for (NodeId id = 0; id < formula.graph.size(); ++id)
    if (formula.graph[id].op == Op::application) return;
  kernel.emplace(formula.graph, static_cast<int>(formula.input_count), formula.outputs);
  formula.graph = Graph(0);
}

std::shared_ptr<const Routine> Routine::of(Formula formula) {
  thread_local Recent<Routine> recent;
  return recent.find(fingerprint(formula),
                     [&] { return std::make_shared<const Routine>(std::move(formula)); });
}

std::shared_ptr<const Program> Routine::program(const Jets& jets, const Roles& roles) const {
  std::vector<int> key = roles;
  key.insert(key.end(), {jets.variable_count, jets.order, jets.size()});
  const std::shared_ptr<const Programs> known = std::atomic_load(&programs_);
  if (const auto found = known->find(key); found != known->end()) return found->second;
  const auto made = std::make_shared<const Program>(lift(formula, jets, roles));
  Programs more = *std::atomic_load(&programs_);
  more.emplace(std::move(key), made);
  std::atomic_store(&programs_, std::make_shared<const Programs>(std::move(more)));
  return made;
}

Runner::Runner(const Routine& routine, const Jets& jets, std::initializer_list<Source> inputs,
               const Roles& outputs)
    : stride_(inputs.begin()->numbers.stride) {
  Roles roles;
  for (const Source& source : inputs) {
    for (Index k = source.first; k < source.first + source.count; ++k) {
      const bool is_plain = jets.size() == 1 || source.numbers.width(k) == 1;
      roles.push_back(is_plain ? role::plain : source.roles ? source.roles[k] : role::any);
      const bool has_parts = roles.back() < 0 && roles.back() != role::plain;
      for (int part = 0; part < (has_parts ? source.numbers.width(k) : 1); ++part)
        streams_.push_back({source.numbers.row(k, part)});
    }
  }
  roles.insert(roles.end(), outputs.begin(), outputs.end());
  program_ = routine.program(jets, roles);
  for (std::size_t k = 0; k < program_->rows.size(); ++k) streams_[k] = streams_[program_->rows[k]];
  streams_.resize(program_->rows.size() + program_->formula.outputs.size());
}

void Runner::run(double* y, int lane_count) {
  for (auto stream = streams_.begin() + program_->formula.input_count; stream != streams_.end(); ++stream)
    stream->first = std::exchange(y, y + stride_);
  if (program_->kernel) return program_->kernel->run(streams_, {}, lane_count, scratch_);
  for (int lane = 0; lane < lane_count; ++lane) run_lane(lane);
}

void Runner::run_lane(int lane) {
  const Formula& formula = program_->formula;
  const Graph& graph = formula.graph;
  values_.resize(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    double x[max_arity] = {}, &y = values_[id];
    for (int k = 0; k < node.arity; ++k) x[k] = values_[node.operands[k]];
    if (node.op == Op::input) {
      y = streams_[id].first[lane];
    } else if (node.op == Op::constant) {
      y = node.value();
    } else if (node.op == Op::negate) {
      y = -x[0];
    } else if (node.op == Op::call) {
      const Orders orders = partial_orders[node.arity][node.partial];
      y = partials_at(graph.function(node), x, orders[0] + orders[1] + orders[2], ~0u)[node.partial];
    } else if (node.op == Op::application) {
      const Application& call = graph.application(node);
      const auto& subgraph = static_cast<const Subgraph&>(*call.callee);
      Frame& frame = frames_.try_emplace(&subgraph, subgraph).first->second;
      frame.set({0, Port::inputs}, [&](Index k) { return values_[call.inputs[k]]; });
      frame.get({0, Port::outputs}, [&](Index k, double result) { values_[id + 1 + k] = result; });
    } else if (node.op != Op::result) {
      y = fold(node.op, x[0], x[1]);
    }
  }
  const Kernel::Stream* output = &streams_[formula.input_count];
  for (const NodeId id : formula.outputs) output++->first[lane] = values_[id];
}

Probe::Probe(const Routine& routine, Index variable_count, const Numbers& x)
    : x_(x),
      variable_count_(variable_count),
      inputs_(routine.formula.input_count, 1, 1),
      outputs_(routine.formula.output_count(), 1, 1),
      runner_(routine, Jets::none(), {inputs_}),
      values_(outputs_.size()) {}

void Probe::choose(int lane) {
  for (Index k = variable_count_; k < inputs_.size(); ++k) inputs_(k, 0) = x_(k - variable_count_, lane);
}

const std::vector<double>& Probe::operator()(const double* variables) {
  poll_interrupt();
  for (Index k = 0; k < variable_count_; ++k) inputs_(k, 0) = variables[k];
  runner_.run(outputs_);
  for (Index k = 0; k < outputs_.size(); ++k) values_[k] = outputs_(k, 0);
  return values_;
}

}  // namespace tmbpy::solve
