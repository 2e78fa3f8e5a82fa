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
// nodes that have been found again, and one that first recurs after so many others may stand twice. If hardly
// any have, it stays at the second size.
constexpr std::size_t table_in_cache = 1 << 18, table_in_nearer_cache = 1 << 15, hardly_any = 200;
constexpr std::uint32_t found_again = 1u << 31, is_filled = 1u << 30;  // in the hash of an entry

bool commutes(Op op) { return op == Op::add || op == Op::multiply || op == Op::strong_multiply; }

template <class T>
std::string_view bytes_of(const T* first, std::size_t count) {
  return {reinterpret_cast<const char*>(first), count * sizeof(T)};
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

// Field by field, since copying one that has just been written would wait for all of those stores.
__attribute__((always_inline)) inline void write(Node* to, Op op, int arity, NodeId a, NodeId b, NodeId c = 0,
                                                 int partial = 0, int function = 0) {
  new (to) Node{op, std::uint8_t(arity), std::uint8_t(partial), std::uint16_t(function), {a, b, c}};
}

Node node_of(double value) {
  Node node{Op::constant, 0, 0, 0, {}};
  std::memcpy(node.operands, &value, sizeof value);
  return node;
}

}  // namespace

double fold(Op op, double a, double b) {
  if (op == Op::add || op == Op::subtract) return op == Op::add ? a + b : a - b;
  return op == Op::divide ? a / b : op == Op::multiply ? a * b : strong_multiply(a, b);
}

Graph::Graph(Index input_count) : table_(64) {
  for (Index k = 0; k < input_count; ++k) add_input();
}

void Graph::forget_twins() {
  users_ = {};
  lists_users_ = false;
}

NodeId Graph::add_input() { return append({Op::input, 0, 0, 0, {}}); }

__attribute__((flatten)) NodeId Graph::constant(double value) {
  return find_or_append_in_table(node_of(value));
}

__attribute__((flatten)) void Graph::expect_constant(double value) const {
  prefetch(table_[hash_of(node_of(value)) & (table_.size() - 1)]);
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
  return find_or_append(op, 2, a, b);
}

NodeId Graph::negate(NodeId a) {
  if (is_constant(a)) return constant(-nodes_[a].value());
  if (nodes_[a].op == Op::negate) return nodes_[a].operands[0];
  return find_or_append(Op::negate, 1, a, 0);
}

NodeId Graph::call(const Function& function, const NodeId* x, int partial) {
  const int arity = function.arity;
  return find_or_append(Op::call, arity, x[0], arity > 1 ? x[1] : 0, arity > 2 ? x[2] : 0, partial,
                        number_of(function));
}

void Graph::replace(NodeId id, const Function& function, std::array<NodeId, max_arity> x) {
  std::fill(x.begin() + function.arity, x.end(), 0);
  write(&nodes_[id], Op::call, function.arity, x[0], x[1], x[2], 0, number_of(function));
}

void Graph::replace(const std::vector<NodeId>& ids, Rows rows) {
  for (NodeId k = 0; k < ids.size(); ++k)
    write(&nodes_[ids[k]], Op::row, 0, static_cast<NodeId>(rows_.size()), k);
  rows_.push_back(std::move(rows));
}

inline int Graph::number_of(const Function& function) {
  const auto number = std::find(functions_.begin(), functions_.end(), &function) - functions_.begin();
  if (number == static_cast<Index>(functions_.size())) functions_.push_back(&function);
  return static_cast<int>(number);
}

NodeId Graph::linear(const std::vector<NodeId>& operands, const double* factors) {
  const std::size_t count = operands.size(), first = linear_operands_.size();
  if (count == 0) return constant(0);
  if (count == 1) return multiply(operands[0], constant(factors[0]));
  linear_operands_.append(operands.begin(), operands.end());
  linear_factors_.append(factors, factors + count);
  std::uint64_t mixed = 0;
  for (std::size_t k = 0; k < count; ++k) {
    std::uint64_t bits;
    std::memcpy(&bits, factors + k, sizeof bits);
    mixed = mixed * 31 + (bits ^ bits >> 32) * (2 * std::uint64_t{operands[k]} + 0x9e3779b97f4a7c15);
  }
  const auto hash = static_cast<NodeId>((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93 >> 32);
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
  const std::size_t hash = std::hash<std::string_view>()(bytes_of(call.inputs.data(), call.inputs.size()));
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
  std::uint8_t* const counts = uses.data();
  const auto use = [=](NodeId id) {
    if (counts[id] < 255) ++counts[id];
  };
  for (NodeId id : outputs) use(id);
  for (NodeId id = size(); id-- > 0;) {
    if (counts[id]) for_each_operand(id, use);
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
  const NodeId *x = a.operands, *y = b.operands;
  if (x[0] == y[0] && x[1] == y[1]) return x[2] == y[2] && a.function == b.function && a.partial == b.partial;
  return commutes(a.op) && x[0] == y[1] && x[1] == y[0];
}

__attribute__((always_inline)) inline NodeId Graph::append(const Node& node) {
  if (lists_users_) users_.push_back({});
  const NodeId* x = node.operands;
  write(nodes_.extend(1), node.op, node.arity, x[0], x[1], x[2], node.partial, node.function);
  return size() - 1;
}

__attribute__((always_inline)) inline NodeId Graph::find_or_append(Op op, int arity, NodeId a, NodeId b,
                                                                   NodeId c, int partial, int function) {
  const auto node = [&] {
    return Node{op, std::uint8_t(arity), std::uint8_t(partial), std::uint16_t(function), {a, b, c}};
  };
  if (!lists_users_) return find_or_append_in_table(node());
  const NodeId newest = std::max(std::max(a, b), c), first = users_[newest].first, id = size();
  int listed = 0;
  for (NodeId user = first; user != 0; user = users_[user].next_sibling, ++listed) {
    if (nodes_[user].op == op && are_twins(node(), nodes_[user])) return user;
  }
  if (listed == most_listed_users) return find_or_append_in_table(node());
  users_.push_back({0, first});
  write(nodes_.extend(1), op, arity, a, b, c, partial, function);
  return users_[newest].first = id;
}

NodeId Graph::find_or_append_in_table(const Node& node) {
  if (2 * table_load_ > table_.size()) grow_table();
  const std::uint32_t hash = (hash_of(node) & ~found_again) | is_filled;
  const std::size_t mask = table_.size() - 1;
  std::size_t place = hash & mask;
  for (; table_[place].hash; place = (place + 1) & mask) {
    TableEntry& entry = table_[place];
    if ((entry.hash & ~found_again) != hash || !are_twins(node, nodes_[entry.node])) continue;
    entry.hash |= found_again;
    return entry.node;
  }
  ++table_load_;
  table_[place] = {append(node), hash};
  return table_[place].node;
}

__attribute__((noinline)) void Graph::grow_table() {
  std::size_t found = 0;
  for (const TableEntry entry : table_) found += (entry.hash & found_again) != 0;
  const bool forgets =
      table_.size() >= (found * hardly_any < table_load_ ? table_in_nearer_cache : table_in_cache);
  const std::uint32_t mark = forgets ? found_again : is_filled;
  TableEntry* kept = table_.begin();
  for (const TableEntry entry : table_) *kept = entry, kept += (entry.hash & mark) != 0;
  table_load_ = kept - table_.begin();
  Buffer<TableEntry> larger(table_.size() * (4 * table_load_ > table_.size() ? 2 : 1));
  const std::size_t mask = larger.size() - 1;
  for (const TableEntry* entry = table_.begin(); entry != kept; ++entry) {
    std::size_t place = entry->hash & mask;
    while (larger[place].hash) place = (place + 1) & mask;
    larger[place] = *entry;
  }
  table_ = std::move(larger);
}

}  // namespace tmbpy
