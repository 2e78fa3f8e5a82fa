#include "execute/sweep/rows.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <string_view>

#include "execute/kernel/map.hpp"
#include "ir/ties.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// An input has at least so many uses, and a set so many rows.
constexpr int least_rows = 32;
// Of a row, in steps of arithmetic. Less, or one call alone, is swept as fast without a map.
constexpr int least_size = 6, most_size = 96, too_large = 255;
// Deriving the kernels of a formula takes as long as sweeping so many operations for a whole fit.
constexpr Index least_operations = 4000;
// The search ends where it has found more sets than these, and one for so many rows.
constexpr std::size_t spare_sets = 1000, rows_for_set = 16;

// A formula is written from its result down, with a word for each node. After its operation, a word has the
// function and partial of a call, the length of a linear node, or the number of an input. Op::result stands
// for a node that has been written already.
using Words = std::vector<std::uint32_t>;
std::uint32_t word_of(Op op, std::size_t number = 0) {
  return static_cast<std::uint32_t>(op) | static_cast<std::uint32_t>(number) << 8;
}

int size_of(const Node& node, const std::vector<bool>& ignores_ties) {
  if (node.op == Op::call) return ignores_ties[node.function] ? least_size - 1 : too_large;
  if (node.op == Op::linear) return 2 * std::min<NodeId>(node.operands[1], too_large);
  return node.op == Op::input || node.op > Op::linear ? too_large : 1;
}

// The largest nodes that are small formulas of constants and of nodes with many uses.
Buffer<bool> find_tops(const Graph& graph, const std::vector<NodeId>& wanted, const std::uint8_t* uses) {
  Buffer<bool> is_top(graph.size());
  Buffer<std::uint8_t> all_sizes(graph.size());  // 0 for a node with many uses
  std::uint8_t* const sizes = all_sizes.data();
  const std::vector<bool> ignores_ties = ignore_ties(graph.functions());
  const auto suits = [](int size) { return size >= least_size && size <= most_size; };
  const auto offer = [=, tops = is_top.data()](NodeId id) {
    if (suits(sizes[id])) tops[id] = true;
  };
  for (NodeId id = 0, end = graph.size(); id < end; ++id) {
    const Node& node = graph[id];
    if (!uses[id] || node.op == Op::constant) continue;
    int size = size_of(node, ignores_ties);
    graph.for_each_operand(id, [&](NodeId operand) { size += sizes[operand]; });
    if (size > most_size) graph.for_each_operand(id, offer);
    // Each row that has a shared node would compute it again.
    const bool is_dear = uses[id] > 1 && size >= least_size;
    if (is_dear) is_top[id] = suits(size);
    if (uses[id] < least_rows)
      sizes[id] = static_cast<std::uint8_t>(is_dear ? too_large : std::min(size, too_large));
  }
  for (const NodeId id : wanted) offer(id);
  return is_top;
}

// A list that is long enough for any row.
template <class T>
struct Short {
  T* begin() { return items; }
  T* end() { return items + size; }
  void push_back(T item) { items[size++] = item; }

  std::size_t size = 0;
  T items[8 * most_size];
};

struct Writer {
  void write_row(NodeId top) {
    words.size = inputs.size = shared.size = data.size = 0;
    write_operation(top);
  }

  void write_operation(NodeId id) {
    const Node& node = graph[id];
    if (node.op == Op::linear) {
      words.push_back(word_of(node.op, node.operands[1]));
      std::copy_n(graph.factors(node), node.operands[1], data.end());
      data.size += node.operands[1];
    } else {
      words.push_back(word_of(node.op, node.function << 6 | node.partial));
    }
    for (const NodeId operand : graph.operands(id)) write(operand);
  }

  __attribute__((always_inline)) void write(NodeId id) {
    if (graph.is_constant(id))
      return words.push_back(word_of(Op::constant)), data.push_back(graph[id].value());
    if (uses[id] == 1) return write_operation(id);
    const bool is_input = uses[id] >= least_rows;
    Short<NodeId>& known = is_input ? inputs : shared;
    std::size_t number = 0;
    while (number < known.size && known.items[number] != id) ++number;
    words.push_back(word_of(is_input ? Op::input : Op::result, number));
    if (number < known.size) return;
    known.push_back(id);
    if (!is_input) write_operation(id);
  }

  const Graph& graph;
  const std::uint8_t* uses;
  Short<std::uint32_t> words = {};
  Short<NodeId> inputs = {}, shared = {};
  Short<double> data = {};
};

// Reads words back, into a graph whose nodes `data` stand for the numbers of a row.
struct Reader {
  NodeId read() {
    const auto op = static_cast<Op>(*word & 0xff);
    const std::uint32_t number = *word++ >> 8;
    if (op == Op::input) return number;
    if (op == Op::constant) return *data++;
    if (op == Op::negate) return graph.negate(read());
    if (op == Op::result) {
      if (number < shared.size()) return shared[number];
      shared.emplace_back();
      const NodeId node = read();
      return shared[number] = node;
    }
    if (op == Op::linear) {
      NodeId sum = graph.constant(0);
      for (const NodeId factor : NodeRange{data, data += number})
        sum = graph.add(sum, graph.multiply(read(), factor));
      return sum;
    }
    const Function* function = op == Op::call ? source.functions()[number >> 6] : nullptr;
    NodeId x[max_arity] = {};
    std::generate_n(x, function ? function->arity : 2, [&] { return read(); });
    return function ? graph.call(*function, x, number & 63) : graph.arithmetic(op, x[0], x[1]);
  }

  const Graph& source;
  Graph& graph;
  const std::uint32_t* word;
  const NodeId* data;
  Nodes shared = {};
};

struct Set {
  Words key;  // the formula, and then the inputs
  Rows rows;
  Nodes tops;
  Set* next = nullptr;  // that of the row after its latest, which a loop is likely to repeat
};

std::string_view bytes_of(const std::uint32_t* words, std::size_t count) {
  return {reinterpret_cast<const char*>(words), count * sizeof *words};
}

std::deque<Set> find_sets(const Graph& graph, const std::vector<NodeId>& wanted) {
  const std::vector<std::uint8_t> uses = graph.count_uses(wanted);
  const Buffer<bool> is_top = find_tops(graph, wanted, uses.data());
  std::deque<Set> sets;
  std::unordered_map<std::string_view, Set*> by_key;
  Writer writer{graph, uses.data()};
  auto &words = writer.words, &inputs = writer.inputs;
  auto& data = writer.data;
  Set start, *last = &start;
  std::size_t row_count = 0;
  for (const bool* top = is_top.begin(); (top = std::find(top, is_top.end(), true)) != is_top.end(); ++top) {
    if (++row_count % 4096 == 0) poll_interrupt();
    if (sets.size() > spare_sets + row_count / rows_for_set) break;
    const auto id = static_cast<NodeId>(top - is_top.begin());
    writer.write_row(id);
    if (inputs.size == 0 || inputs.size > Map::most_inputs) continue;
    for (const NodeId input : inputs) words.push_back(input);
    const std::string_view key = bytes_of(words.items, words.size);
    if (!last->next || key != bytes_of(last->next->key.data(), last->next->key.size())) {
      if (const auto known = by_key.find(key); known != by_key.end()) {
        last->next = known->second;
      } else {
        Set& set = *(last->next = &sets.emplace_back());
        set.key.assign(words.begin(), words.end());
        set.rows = {nullptr, {inputs.begin(), inputs.end()}, static_cast<Index>(data.size), {}};
        by_key.emplace(bytes_of(set.key.data(), set.key.size()), &set);
      }
    }
    last = last->next;
    last->rows.data.append(data.begin(), data.end());
    last->tops.push_back(id);
  }
  return sets;
}

// A number that is the same in all rows becomes a constant of the formula.
std::shared_ptr<const Map> make_map(const Graph& graph, const Words& words, const std::vector<Set*>& sets,
                                    int order) {
  const Rows& first = sets[0]->rows;
  const auto varies = [&](Index k) {
    for (const Set* set : sets) {
      for (std::size_t place = k; place < set->rows.data.size(); place += first.width)
        if (std::memcmp(&set->rows.data[place], &first.data[k], sizeof(double)) != 0) return true;
    }
    return false;
  };
  std::vector<int> columns;
  for (int k = 0; k < first.width; ++k)
    if (varies(k)) columns.push_back(k);
  Formula formula(static_cast<Index>(first.inputs.size() + columns.size()) + 1);
  Nodes data(first.width, no_node);
  auto next = static_cast<NodeId>(first.inputs.size());
  for (const int k : columns) data[k] = next++;
  for (int k = 0; k < first.width; ++k)
    if (data[k] == no_node) data[k] = formula.graph.constant(first.data[k]);
  formula.outputs = {Reader{graph, formula.graph, words.data(), data.data()}.read()};
  return std::make_shared<Map>(std::move(formula), std::move(columns), order > 0);
}

}  // namespace

void gather_rows(Graph& graph, const std::vector<NodeId>& wanted, int order) {
  std::deque<Set> sets = find_sets(graph, wanted);
  std::map<Words, std::vector<Set*>> by_formula;
  for (Set& set : sets) {
    if (set.tops.size() >= least_rows)
      by_formula[{set.key.begin(), set.key.end() - set.rows.inputs.size()}].push_back(&set);
  }
  for (const auto& [words, alike] : by_formula) {
    Index operations = 0;
    for (const Set* set : alike) operations += static_cast<Index>(set->tops.size() * words.size()) / 2;
    if (operations < least_operations) continue;
    const std::shared_ptr<const Map> map = make_map(graph, words, alike, order);
    for (Set* set : alike) {
      set->rows.map = map;
      graph.replace(set->tops, std::move(set->rows));
    }
  }
}

}  // namespace tmbpy
