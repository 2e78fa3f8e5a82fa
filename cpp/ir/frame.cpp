#include "ir/frame.hpp"

#include <numeric>

#include "tmbpy/error.hpp"

namespace tmbpy {

Operands Frame::prepare(NodeId id) {
  const Graph& graph = subgraph_.graph();
  if (id >= results_.size()) {
    NodeId end = id + 1;  // an application sets all of its results
    while (end < graph.size() && graph[end].op == Op::result) ++end;
    results_.resize(end);
    is_known_.resize(end);
  }
  for (const NodeId operand : graph.operands(id)) at(operand);
  return {results_.data(), graph.operands(id)};
}

void Frame::compute_together(const std::vector<Frame*>& frames) {
  const Subgraph& subgraph = frames.front()->subgraph_;
  const NodeId id = subgraph.application_with_lanes();
  std::vector<Operands> x;
  std::vector<Result*> y;
  for (Frame* frame : frames) {
    x.push_back(frame->prepare(id));
    y.push_back(&frame->results_[id + 1]);
  }
  operation_of(subgraph.graph().application(subgraph.graph()[id])).values(x, y);
  for (Frame* frame : frames) frame->is_known_[id] = true;
}

void Frame::compute(NodeId id) {
  const Graph& graph = subgraph_.graph();
  const Node& node = graph[id];
  const Operands x = prepare(id);
  dense::Array& y = results_[id].matrix;
  switch (node.op) {
    case Op::input:
      y.assign(layout_of(id).rows, layout_of(id).columns);
      break;
    case Op::constant:
    case Op::result:
      break;
    case Op::add:
    case Op::subtract:
      add_scaled(y = x[0], node.op == Op::add ? 1 : -1, x[1]);
      break;
    case Op::multiply:
    case Op::negate:
      (y = x[0]) *= node.op == Op::negate ? -1 : graph[node.operands[1]].value();
      break;
    case Op::application:
      operation_of(graph.application(node)).value(x, &results_[id + 1]);
      break;
    case Op::strong_multiply:
    case Op::divide:
    case Op::call:
    case Op::linear:
    case Op::row:
      fail(ErrorKind::runtime, "%s holds an operation that is not one on matrices", subgraph_.name);
  }
  is_known_[id] = true;
}

Layout Frame::layout_of(NodeId input) const {
  const int bit = __builtin_ctz(subgraph_.ports_read(input));
  const Port port{bit / 2, static_cast<Port::Side>(bit % 2)};
  return subgraph_.layouts(port)[input - subgraph_.given(port).front().node];
}

void Frame::forget(Port port) {
  for (NodeId id = subgraph_.given(port).back().node + 1; id < is_known_.size(); ++id)
    is_known_[id] &= !(subgraph_.ports_read(id) & Subgraph::bit(port));
}

void evaluate(const Subgraph& subgraph, const double* x, double* y) {
  if (const std::optional<Inversion>& body = subgraph.inversion) {
    constexpr int most = Inversion::most_rows * Inversion::most_rows;
    double values[2 * most + 2];
    Slot inputs[most];
    std::iota(inputs, inputs + body->input_count, 0);
    std::copy_n(x, body->input_count, values);
    body->code.by_order[0].forward({values, nullptr, nullptr, nullptr, 0}, inputs, body->constants, most);
    return void(std::copy_n(values + most, body->output_count, y));
  }
  Frame frame(subgraph);
  frame.set({0, Port::inputs}, [=](Index k) { return x[k]; });
  frame.get({0, Port::outputs}, [=](Index k, double number) { y[k] = number; });
}

}  // namespace tmbpy
