// Turns CppAD's tape into a Graph. It knows the operations that real.cpp can record.
#pragma once

#include "ir/primitives.hpp"
#include "record/cppad.hpp"
#include "record/recorder.hpp"

namespace tmbpy {

class Recorder::Reader {
 public:
  Reader(const CppAD::local::player<double>& tape, const std::vector<Callee>& callees, Graph& graph)
      : tape_(tape),
        callees_(callees),
        graph_(graph),
        input_count_(graph.size()),
        variables_(tape.num_var_rec(), no_node),
        constants_(tape.num_par_rec(), no_node) {}

  // The node of each of the tape's variables.
  Buffer<NodeId> read() && {
    using namespace CppAD::local;
    auto position = tape_.begin();
    for (std::size_t count = 1;; ++count) {
      if (count % (1 << 16) == 0) poll_interrupt();
      op_code_var op;
      const CppAD::addr_t* arguments;
      std::size_t result;
      (++position).op_info(op, arguments, result);
      switch (op) {
        case EndOp:
          return std::move(variables_);
        case InvOp:
          if (result <= input_count_) variables_[result] = static_cast<NodeId>(result - 1);
          break;
        case AFunOp:  // it stands both before and after a call
          call_id_ = arguments[1];
          call_inputs_.clear();
          result_count_ = 0;
          break;
        case FunapOp:
          call_inputs_.push_back(constant(arguments[0]));
          break;
        case FunavOp:
          call_inputs_.push_back(variables_[arguments[0]]);
          break;
        case FunrvOp:
          variables_[result] = call_result();
          break;
        default:
          variables_[result] = operation(op, arguments);
      }
    }
  }

 private:
  NodeId constant(CppAD::addr_t address) {
    NodeId& node = constants_[address];
    return node != no_node ? node : node = graph_.constant(tape_.GetPar(address));
  }

  NodeId operand(CppAD::addr_t address, bool is_variable) {
    return is_variable ? variables_[address] : constant(address);
  }

  NodeId call_result() {
    const Callee& callee = callees_[call_id_];
    if (const auto* function = std::get_if<const Function*>(&callee))
      return graph_.call(**function, call_inputs_.data());
    if (const auto* map = std::get_if<LinearMap>(&callee)) return linear_row(*map, result_count_++);
    if (result_count_ == 0)
      first_result_ = graph_.apply({std::get<std::shared_ptr<const Subgraph>>(callee), call_inputs_});
    return first_result_ + result_count_++;
  }

  NodeId linear_row(const LinearMap& map, Index row) {
    row_operands_.clear();
    for (Index k = map.starts[row]; k < map.starts[row + 1]; ++k)
      row_operands_.push_back(call_inputs_[map.columns[k]]);
    return graph_.linear(row_operands_, map.values.data() + map.starts[row]);
  }

  // Either a mask, (a < b ? 1 : 0), or a choice, (mask == 0 ? if_false : if_true).
  NodeId conditional(const CppAD::addr_t* arguments) {
    NodeId x[4];
    for (int k = 0; k < 4; ++k) x[k] = operand(arguments[2 + k], arguments[1] >> k & 1);
    const auto comparison = static_cast<CppAD::CompareOp>(arguments[0]);
    if (comparison == CppAD::CompareLt) return graph_.call(primitive::less, x);
    if (comparison == CppAD::CompareLe) return graph_.call(primitive::less_equal, x);
    const auto is = [&](NodeId id, double value) {
      return graph_.is_constant(id) && graph_[id].value() == value;
    };
    if (is(x[2], 1) && is(x[3], 0)) return graph_.call(primitive::equal, x);
    const NodeId choice[] = {x[0], x[3], x[2]};
    return graph_.call(primitive::select, choice);
  }

  NodeId operation(CppAD::local::op_code_var op, const CppAD::addr_t* arguments) {
    using namespace CppAD::local;
    const auto binary = [&](Op code, bool left_varies, bool right_varies) {
      const NodeId left = operand(arguments[0], left_varies);
      return graph_.arithmetic(code, left, operand(arguments[1], right_varies));
    };
    const auto unary = [&](const Function& function) {
      return graph_.call(function, &variables_[arguments[0]]);
    };
    // clang-format off
    switch (op) {
      case ParOp:   return constant(arguments[0]);
      case CExpOp:  return conditional(arguments);
      case NegOp:   return graph_.negate(variables_[arguments[0]]);
      case AddvvOp: return binary(Op::add, true, true);
      case AddpvOp: return binary(Op::add, false, true);
      case SubvvOp: return binary(Op::subtract, true, true);
      case SubpvOp: return binary(Op::subtract, false, true);
      case SubvpOp: return binary(Op::subtract, true, false);
      case MulvvOp: return binary(Op::multiply, true, true);
      case MulpvOp: return binary(Op::multiply, false, true);
      case DivvvOp: return binary(Op::divide, true, true);
      case DivpvOp: return binary(Op::divide, false, true);
      case DivvpOp: return binary(Op::divide, true, false);
      case AbsOp:   return unary(primitive::abs);
      case ExpOp:   return unary(primitive::exp);
      case LogOp:   return unary(primitive::log);
      case Log1pOp: return unary(primitive::log1p);
      case SqrtOp:  return unary(primitive::sqrt);
      case SinOp:   return unary(primitive::sin);
      case CosOp:   return unary(primitive::cos);
      default:      fail(ErrorKind::runtime, "the tape holds CppAD's operation %d, which tmbpy does not know", op);
    }
    // clang-format on
  }

  const CppAD::local::player<double>& tape_;
  const std::vector<Callee>& callees_;
  Graph& graph_;
  std::size_t input_count_;
  Buffer<NodeId> variables_, constants_;

  std::size_t call_id_ = 0;
  std::vector<NodeId> call_inputs_, row_operands_;
  NodeId first_result_ = no_node, result_count_ = 0;
};

}  // namespace tmbpy
