#include "ir/graph.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "ir/expression.hpp"
#include "ir/primitives.hpp"

namespace tmbpy {
namespace {

constexpr int most_listed_users = 6;

// A larger table would wait for memory at each of a million data. So beyond this size it keeps only the
// nodes that have been found again, and one that first recurs after so many others may stand twice.
constexpr std::size_t table_in_cache = 1 << 18;
constexpr std::uint32_t found_again = 1u << 31;  // in the hash of an entry

bool commutes(Op op) { return op == Op::add || op == Op::multiply || op == Op::strong_multiply; }

template <class T>
std::string_view bytes_of(const T* first, std::size_t count) {
  return {reinterpret_cast<const char*>(first), count * sizeof(T)};
}

template <class T>
std::size_t hash_of(const T* first, std::size_t count) {
  return std::hash<std::string_view>()(bytes_of(first, count));
}

std::uint32_t hash_of(const Node& node) {
  if (node.op == Op::linear) return node.operands[2];
  std::uint64_t a = node.operands[0], b = node.operands[1];
  if (commutes(node.op) && a > b) std::swap(a, b);
  const std::uint64_t kind = static_cast<std::uint64_t>(node.op) + 16u * node.partial + 1024u * node.function;
  std::uint64_t hash =
      (a << 32 | b) * 0x9e3779b97f4a7c15 + (kind << 32 | node.operands[2]) * 0xc2b2ae3d27d4eb4f;
  hash ^= hash >> 32;
  return static_cast<std::uint32_t>(hash * 0xd6e8feb86659fd93 >> 32);
}

}  // namespace

double fold(Op op, double a, double b) {
  if (op == Op::add || op == Op::subtract) return op == Op::add ? a + b : a - b;
  return op == Op::divide ? a / b : op == Op::multiply ? a * b : strong_multiply(a, b);
}

Graph::Graph(Index input_count) : table_(64) {
  for (Index k = 0; k < input_count; ++k) add_input();
}

NodeId Graph::add_input() { return append({Op::input, 0, 0, 0, {}}); }

NodeId Graph::constant(double value) {
  Node node{Op::constant, 0, 0, 0, {}};
  std::memcpy(node.operands, &value, sizeof value);
  return find_or_append_in_table(node);
}

NodeId Graph::arithmetic(Op op, NodeId a, NodeId b) {
  if (is_constant(a) && is_constant(b)) return constant(fold(op, nodes_[a].value(), nodes_[b].value()));
  if (commutes(op) && is_constant(a)) std::swap(a, b);
  // c / (d / x) is x c / d. So a density that works with 1 / df has exact derivatives by a parameter 1 / df.
  if (op == Op::divide && is_constant(a) && nodes_[b].op == Op::divide &&
      is_constant(nodes_[b].operands[0])) {
    const NodeId x = nodes_[b].operands[1];
    const double factor = nodes_[a].value() / nodes_[nodes_[b].operands[0]].value();
    if (std::isnormal(factor)) return multiply(x, constant(factor));
  }
  if (is_constant(b)) {
    const double value = nodes_[b].value();
    const bool is_sum = op == Op::add || op == Op::subtract;
    if (value == (is_sum ? 0 : 1)) return a;
    if (!is_sum && value == -1) return negate(a);
    if (op == Op::strong_multiply && value == 0) return b;
    if (op == Op::strong_multiply && std::isfinite(value)) op = Op::multiply;
  }
  if ((op == Op::add || op == Op::subtract) && nodes_[b].op == Op::negate) {
    return arithmetic(op == Op::add ? Op::subtract : Op::add, a, nodes_[b].operands[0]);
  }
  return find_or_append({op, 2, 0, 0, {a, b, 0}});
}

NodeId Graph::negate(NodeId a) {
  if (is_constant(a)) return constant(-nodes_[a].value());
  if (nodes_[a].op == Op::negate) return nodes_[a].operands[0];
  return find_or_append({Op::negate, 1, 0, 0, {a, 0, 0}});
}

NodeId Graph::call(const Function& function, const NodeId* arguments, int partial) {
  return find_or_append(make_call(function, arguments, partial));
}

Node Graph::make_call(const Function& function, const NodeId* arguments, int partial) {
  const auto number = std::find(functions_.begin(), functions_.end(), &function) - functions_.begin();
  if (number == static_cast<Index>(functions_.size())) functions_.push_back(&function);
  Node node{Op::call,
            static_cast<std::uint8_t>(function.arity),
            static_cast<std::uint8_t>(partial),
            static_cast<std::uint16_t>(number),
            {}};
  std::copy_n(arguments, function.arity, node.operands);
  return node;
}

NodeId Graph::linear(const std::vector<NodeId>& operands, const double* factors) {
  const std::size_t count = operands.size(), first = linear_operands_.size();
  if (count == 0) return constant(0);
  if (count == 1) return multiply(operands[0], constant(factors[0]));
  linear_operands_.append(operands.begin(), operands.end());
  linear_factors_.append(factors, factors + count);
  const auto hash = static_cast<NodeId>(hash_of(operands.data(), count) ^ hash_of(factors, count));
  const NodeId next = size();
  const NodeId id = find_or_append_in_table(
      {Op::linear, 0, 0, 0, {static_cast<NodeId>(first), static_cast<NodeId>(count), hash}});
  if (id != next) {
    linear_operands_.resize(first);
    linear_factors_.resize(first);
  }
  return id;
}

NodeId Graph::apply(Application call) {
  const std::size_t hash = hash_of(call.inputs.data(), call.inputs.size());
  for (auto [known, end] = applications_by_inputs_.equal_range(hash); known != end; ++known) {
    const Application& other = application(nodes_[known->second]);
    if (other.callee == call.callee && other.inputs == call.inputs) return known->second + 1;
  }
  applications_by_inputs_.emplace(hash, size());
  const auto output_count = static_cast<NodeId>(call.callee->output_count());
  const NodeId node = append({Op::application, 0, 0, 0, {static_cast<NodeId>(applications_.size()), 0, 0}});
  applications_.push_back(std::move(call));
  for (NodeId k = 0; k < output_count; ++k) append({Op::result, 1, 0, 0, {node, k, 0}});
  return node + 1;
}

std::vector<std::uint8_t> Graph::count_uses(const std::vector<NodeId>& outputs) const {
  std::vector<std::uint8_t> uses(size());
  const auto use = [&](NodeId id) { uses[id] += uses[id] < 2; };
  for (NodeId id : outputs) use(id);
  for (NodeId id = size(); id-- > 0;) {
    if (!uses[id]) continue;
    for_each_operand(id, use);
  }
  return uses;
}

__attribute__((always_inline)) inline bool Graph::are_twins(const Node& a, const Node& b) const {
  if (a.op != b.op) return false;
  if (a.op == Op::linear) {
    const auto contents = [&](const Node& node) {
      return std::pair(bytes_of(&linear_operands_[node.operands[0]], node.operands[1]),
                       bytes_of(factors(node), node.operands[1]));
    };
    return contents(a) == contents(b);
  }
  if (std::memcmp(&a, &b, sizeof a) == 0) return true;
  return commutes(a.op) && a.operands[0] == b.operands[1] && a.operands[1] == b.operands[0];
}

__attribute__((always_inline)) inline NodeId Graph::append(const Node& node) {
  nodes_.push_back(node);
  users_.push_back({});
  return size() - 1;
}

__attribute__((always_inline)) inline NodeId Graph::find_or_append(Node node) {
  const NodeId newest = std::max({node.operands[0], node.operands[1], node.operands[2]});
  int listed = 0;
  for (NodeId user = users_[newest].first; user != 0; user = users_[user].next_sibling, ++listed) {
    if (are_twins(nodes_[user], node)) return user;
  }
  if (listed == most_listed_users) return find_or_append_in_table(node);
  const NodeId id = append(node);
  users_[id].next_sibling = users_[newest].first;
  return users_[newest].first = id;
}

NodeId Graph::find_or_append_in_table(const Node& node) {
  if (2 * table_load_ > table_.size()) grow_table();
  const std::uint32_t hash = hash_of(node) & ~found_again;
  const std::size_t mask = table_.size() - 1;
  std::size_t place = hash & mask;
  for (; table_[place].node != no_node; place = (place + 1) & mask) {
    TableEntry& entry = table_[place];
    if ((entry.hash & ~found_again) != hash || !are_twins(nodes_[entry.node], node)) continue;
    entry.hash |= found_again;
    return entry.node;
  }
  ++table_load_;
  table_[place] = {append(node), hash};
  return table_[place].node;
}

void Graph::grow_table() {
  const auto is_kept = [forgets = table_.size() >= table_in_cache](const TableEntry& entry) {
    return entry.node != no_node && (!forgets || entry.hash & found_again);
  };
  table_load_ = std::count_if(table_.begin(), table_.end(), is_kept);
  Buffer<TableEntry> larger(table_.size() * (4 * table_load_ > table_.size() ? 2 : 1));
  const std::size_t mask = larger.size() - 1;
  for (const TableEntry& entry : table_) {
    if (!is_kept(entry)) continue;
    std::size_t place = entry.hash & mask;
    while (larger[place].node != no_node) place = (place + 1) & mask;
    larger[place] = entry;
  }
  table_ = std::move(larger);
}

}  // namespace tmbpy
