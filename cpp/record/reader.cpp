#include "record/reader.hpp"

#include <numeric>

#include "ir/primitives.hpp"
#include "record/faults.hpp"
#include "record/tape.hpp"

namespace tmbpy {

Recorder::Reader::Reader(std::vector<Callee>& callees, Index input_count)
    : graph(input_count), variables(input_count + 2, no_node), callees_(callees) {
  std::iota(variables.begin() + 1, variables.end() - 1, 0);
  tape::clear();
}

NodeId Recorder::Reader::node_of(const Real& x) {
  return CppAD::Variable(to_ad(x)) ? variables[RealAccess::address(x)] : graph.constant(x.value());
}

inline NodeId Recorder::Reader::constant(std::uint32_t address) {
  NodeId& node = constants_[address];
  if (node != no_node) return node;
  constexpr std::uint32_t ahead = 8;  // the tape lists them as they are first used
  if (address + ahead < constants_.size()) graph.expect_constant(constant_values_[address + ahead]);
  return node = graph.constant(constant_values_[address]);
}

// Either a mask, (a < b ? 1 : 0), or a choice, (mask == 0 ? if_false : if_true).
NodeId Recorder::Reader::conditional(const std::uint32_t* arguments) {
  NodeId x[4];
  for (int k = 0; k < 4; ++k)
    x[k] = arguments[1] >> k & 1 ? variables[arguments[2 + k]] : constant(arguments[2 + k]);
  const auto comparison = static_cast<CppAD::CompareOp>(arguments[0]);
  if (comparison == CppAD::CompareLt) return graph.call(primitive::less, x);
  if (comparison == CppAD::CompareLe) return graph.call(primitive::less_equal, x);
  const auto is = [&](NodeId id, double value) {
    return graph.is_constant(id) && graph[id].value() == value;
  };
  if (is(x[2], 1) && is(x[3], 0)) return graph.call(primitive::equal, x);
  const NodeId choice[] = {x[0], x[3], x[2]};
  return graph.call(primitive::select, choice);
}

// Gives the end of its results.
NodeId* Recorder::Reader::call(const Callee& callee, NodeId* results) {
  if (const auto* function = std::get_if<const Function*>(&callee)) {
    *results++ = graph.call(**function, call_inputs_.data());
  } else if (const auto* map = std::get_if<LinearMap>(&callee)) {
    for (const Index* start = map->starts.begin(); start + 1 != map->starts.end(); ++start) {
      row_operands_.clear();
      for (Index k = start[0]; k < start[1]; ++k) row_operands_.push_back(call_inputs_[map->columns[k]]);
      *results++ = graph.linear(row_operands_, map->values.data() + start[0]);
    }
  } else {
    const auto& subgraph = std::get<std::shared_ptr<const Subgraph>>(callee);
    std::iota(results, results + subgraph->output_count(), graph.apply({subgraph, call_inputs_}));
    results += subgraph->output_count();
  }
  return results;
}

void Recorder::Reader::read() {
  using namespace CppAD::local;
  const tape::Stretch stretch = tape::contents();
  const std::uint32_t* arguments = stretch.arguments;
  constant_values_ = stretch.constants;
  constants_.clear();
  constants_.resize(stretch.constant_count, no_node);
  // An operation has at most two results. They count only at the end, so that after an error all is read
  // again.
  const std::size_t known = variables.size();
  NodeId* result = variables.extend(2 * (stretch.end - stretch.operations));
  variables.resize(known);
  const NodeId* const nodes = variables.data();

  const auto binary = [&](Op code, bool left_varies, bool right_varies) __attribute__((always_inline)) {
    const NodeId left = left_varies ? nodes[arguments[0]] : constant(arguments[0]);
    *result++ = graph.arithmetic(code, left, right_varies ? nodes[arguments[1]] : constant(arguments[1]));
    arguments += 2;
  };
  const auto unary = [&](const Function& function) {
    *result++ = graph.call(function, nodes + *arguments++);
  };
  for (const opcode_t* op = stretch.operations; op != stretch.end; ++op) {
    switch (*op) {  // clang-format off
      case AddvvOp: binary(Op::add, true, true); break;
      case AddpvOp: binary(Op::add, false, true); break;
      case SubvvOp: binary(Op::subtract, true, true); break;
      case SubpvOp: binary(Op::subtract, false, true); break;
      case SubvpOp: binary(Op::subtract, true, false); break;
      case MulvvOp: binary(Op::multiply, true, true); break;
      case MulpvOp: binary(Op::multiply, false, true); break;
      case DivvvOp: binary(Op::divide, true, true); break;
      case DivpvOp: binary(Op::divide, false, true); break;
      case DivvpOp: binary(Op::divide, true, false); break;
      case NegOp:   *result++ = graph.negate(nodes[*arguments++]); break;
      case AbsOp:   unary(primitive::abs); break;
      case ExpOp:   unary(primitive::exp); break;
      case LogOp:   unary(primitive::log); break;
      case Log1pOp: unary(primitive::log1p); break;
      case SqrtOp:  unary(primitive::sqrt); break;
      case SinOp:   *result++ = no_node, unary(primitive::sin); break;  // CppAD keeps the cosine before it
      case CosOp:   *result++ = no_node, unary(primitive::cos); break;
      case CExpOp:  *result++ = conditional(arguments), arguments += 6; break;
      // clang-format on
      case AFunOp: {  // it stands before the inputs and after the results, with their counts
        const std::uint32_t id = arguments[1], input_count = arguments[2], result_count = arguments[3];
        call_inputs_.resize(input_count);
        arguments += 4;
        for (NodeId& input : call_inputs_)
          input = *++op == FunavOp ? nodes[*arguments++] : constant(*arguments++);
        result = call(callees_[id], result);
        op += result_count + 1, arguments += 4;
        break;
      }
      default:
        fail(ErrorKind::runtime, "the tape holds CppAD's operation %d, which tmbpy does not know", *op);
    }
  }
  variables.extend(result - variables.end());
  tape::clear();
  if (!callees_.empty() && std::holds_alternative<LinearMap>(callees_.back())) callees_.pop_back();
}

}  // namespace tmbpy
