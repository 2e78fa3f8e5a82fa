// An expression graph in which equal subexpressions are one node, unless very many others lie between them.
// Operands come before the nodes that use them. The nodes of a model's graph are numbers, and those of a
// Subgraph are matrices.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/buffer.hpp"
#include "base/op.hpp"
#include "tmbpy/api.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy {

using NodeId = std::uint32_t;
inline constexpr NodeId no_node = ~NodeId{0};

struct Node {
  Op op;
  std::uint8_t arity : 2;    // how many operands are nodes
  std::uint8_t partial : 6;  // of a call: which of the function's partials this is
  std::uint16_t function;    // of a call
  NodeId operands[max_arity];

  // Of a constant, which keeps it in place of operands.
  double value() const {
    double number;
    std::memcpy(&number, operands, sizeof number);
    return number;
  }
};

// Arithmetic on two numbers.
double fold(Op op, double a, double b);

class Callable;

struct Application {
  std::shared_ptr<const Callable> callee;
  std::vector<NodeId> inputs;
};

class Map;

// Nodes that differ only in their data: see execute/sweep/rows.hpp.
struct Rows {
  std::shared_ptr<const Map> map;
  std::vector<NodeId> inputs;
  Index width;
  Buffer<double> data;  // row after row
};

struct NodeRange {
  const NodeId* first;
  const NodeId* last;
  const NodeId* begin() const { return first; }
  const NodeId* end() const { return last; }
  Index size() const { return last - first; }
};

class Graph {
 public:
  explicit Graph(Index input_count);

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  bool is_constant(NodeId id) const { return nodes_[id].op == Op::constant; }
  const Function& function(const Node& call) const { return *functions_[call.function]; }
  const std::vector<const Function*>& functions() const { return functions_; }
  const Application& application(const Node& node) const { return applications_[node.operands[0]]; }
  const Rows& rows(const Node& row) const { return rows_[row.operands[0]]; }
  const double* factors(const Node& linear) const { return linear_factors_.data() + linear.operands[0]; }

  NodeRange operands(NodeId id) const {
    const Node& node = nodes_[id];
    if (node.op < Op::linear || node.op == Op::result) return {node.operands, node.operands + node.arity};
    if (node.op == Op::linear) {
      const NodeId* first = linear_operands_.data() + node.operands[0];
      return {first, first + node.operands[1]};
    }
    const std::vector<NodeId>& inputs = node.op == Op::row ? rows(node).inputs : application(node).inputs;
    return {inputs.data(), inputs.data() + inputs.size()};
  }

  // The same, but faster for the commonest nodes.
  template <class Visit>
  __attribute__((always_inline)) void for_each_operand(NodeId id, Visit visit) const {
    if (const Node& node = nodes_[id]; node.arity == 2) {
      const NodeId a = node.operands[0], b = node.operands[1];
      visit(a), visit(b);
    } else {
      for (const NodeId operand : operands(id)) visit(operand);
    }
  }

  NodeId add_input();
  // These fold constants and drop identities, where that changes no value.
  NodeId constant(double value);
  NodeId add(NodeId a, NodeId b) { return arithmetic(Op::add, a, b); }
  NodeId multiply(NodeId a, NodeId b) { return arithmetic(Op::multiply, a, b); }
  NodeId arithmetic(Op op, NodeId a, NodeId b);
  NodeId negate(NodeId a);
  NodeId call(const Function& function, const NodeId* arguments, int partial = 0);
  NodeId linear(const std::vector<NodeId>& operands, const double* factors);
  // Returns the first of the results, which are consecutive nodes.
  NodeId apply(Application call);
  // Makes a node into a call that has the same value.
  void replace(NodeId id, const Function& function, std::array<NodeId, max_arity> arguments);
  // The same into rows.
  void replace(const std::vector<NodeId>& ids, Rows rows);

  // Frees a third of its memory, which finds equal nodes. Those that are added later may then stand twice.
  void forget_twins();
  // Asks for the memory that constant() will read.
  void expect_constant(double value) const;

  // For each node, how many of `outputs` and of the nodes that they need use it, counted up to 255.
  std::vector<std::uint8_t> count_uses(const std::vector<NodeId>& outputs) const;

 private:
  int number_of(const Function& function);
  bool are_twins(const Node& a, const Node& b) const;
  NodeId append(const Node& node);
  NodeId find_or_append(Op op, int arity, NodeId a, NodeId b, NodeId c = 0, int partial = 0,
                        int function = 0);
  NodeId find_or_append_in_table(const Node& node);
  void grow_table();

  Buffer<Node> nodes_;
  Buffer<NodeId> linear_operands_;
  Buffer<double> linear_factors_;
  std::vector<const Function*> functions_;
  std::vector<Application> applications_;
  std::vector<Rows> rows_;
  std::unordered_multimap<std::size_t, NodeId> applications_by_inputs_;  // by their hash

  // A node's twin has the same newest operand, so each node lists the first few nodes whose newest operand it
  // is. That memory is still in the cache; only constants and the users of popular nodes need the hash table.
  struct Users {
    NodeId first, next_sibling;  // or 0, which can be no user
  };
  struct TableEntry {
    NodeId node;
    std::uint32_t hash;  // or 0 if it is empty
  };
  Buffer<Users> users_;
  bool lists_users_ = true;
  Buffer<TableEntry> table_;
  std::size_t table_load_ = 0;
};

}  // namespace tmbpy
