#include "record/subgraphs.hpp"

#include <algorithm>
#include <map>

#include "ir/frame.hpp"
#include "record/faults.hpp"
#include "record/nest.hpp"
#include "record/recorder.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy {
namespace {

// The address of a name, and sizes.
using Key = std::pair<const void*, std::vector<Index>>;

// A subgraph from a few numbers to one is recorded as a Function, so that terms with it can be batched.
struct Jets : Function {
  std::shared_ptr<const Subgraph> subgraph;
};

void evaluate_jets(const Block& block) {
  const auto& jets = static_cast<const Jets&>(*block.function);
  Frame frame(*jets.subgraph);
  for (int i = 0; i < block.count; ++i) {
    // Stores the derivatives by each input of the partial by a and b, where -1 is no input.
    const auto store = [&](int order, int a, int b) {
      frame.get({order, Port::inputs}, [&](int k, double partial) {
        const auto times = [&](int input) { return (a == input) + (b == input) + (k == input); };
        block.partials[partial_number(jets.arity, times(0), times(1), times(2))][i] = partial;
      });
    };
    frame.set({0, Port::inputs}, [&](int k) { return block.arguments[k][i]; });
    frame.get({0, Port::outputs}, [&](int, double y) { block.partials[0][i] = y; });
    if (block.order == 0) continue;
    frame.set({0, Port::outputs}, [](int) { return 1; });
    store(0, -1, -1);
    for (int a = 0; a < jets.arity && block.order > 1; ++a) {
      frame.set({1, Port::inputs}, [&](int k) { return k == a; });
      store(1, a, -1);
      for (int b = 0; b <= a && block.order > 2; ++b) {
        frame.set({2, Port::inputs}, [&](int k) { return k == b; });
        store(2, a, b);
      }
    }
  }
}

}  // namespace

std::vector<Real> apply(std::shared_ptr<const Subgraph> subgraph, const std::vector<Real>& numbers) {
  if (std::any_of(numbers.begin(), numbers.end(), is_nested)) return Nest::operate(subgraph, numbers);
  const auto count = static_cast<Index>(numbers.size());
  std::vector<double> x, y(subgraph->output_count());
  x.reserve(count);
  bool varies = false, is_random = false;
  for (const Real& number : numbers) {
    x.push_back(number.value());
    varies |= number.depends_on_parameters();
    is_random |= number.depends_on_random_effects();
  }
  evaluate(*subgraph, x.data(), y.data());

  std::vector<Real> outputs(y.begin(), y.end());
  if (varies && !outputs.empty() && Recorder::active()) Recorder::active()->call(subgraph, numbers, outputs);
  const Guard guard = join_guards(numbers.data(), count);
  std::uint32_t fault = 0;
  for (Real& output : outputs) {
    const bool is_finite = std::isfinite(output.value());
    if (!is_finite && !fault)
      fault = FaultLog::blame_operation(subgraph->name, output.value(), numbers.data(), count);
    RealAccess::marks(output) = (is_random ? RealAccess::random_mark : 0) | (is_finite ? guard : fault);
  }
  return outputs;
}

std::vector<Real> apply(const char* name, const Layouts& inputs, const Layouts& outputs,
                        const Subgraph::Formula& formula, const std::vector<Real>& numbers) {
  thread_local std::map<Key, const Jets*> known;  // plans point to them, so they stay
  Key key{name, {}};
  for (const Layouts* layouts : {&inputs, &outputs})
    for (const Layout& layout : *layouts) key.second.insert(key.second.end(), {layout.rows, layout.columns});
  const Jets*& made = known[key];
  if (!made)
    made = new Jets{{name, static_cast<int>(numbers.size()), evaluate_jets},
                    std::make_shared<const Subgraph>(name, inputs, outputs, formula)};
  if (made->arity > max_arity || made->subgraph->output_count() > 1) return apply(made->subgraph, numbers);
  Real x[max_arity];
  std::copy(numbers.begin(), numbers.end(), x);
  return {apply(*made, x[0], x[1], x[2])};
}

Real apply(const char* name, std::vector<Index> structure,
           const std::function<std::shared_ptr<const Operation>()>& make, const std::vector<Real>& numbers) {
  thread_local std::map<Key, std::weak_ptr<const Subgraph>> known;
  for (auto entry = known.begin(); entry != known.end();)
    entry = entry->second.expired() ? known.erase(entry) : std::next(entry);
  const auto count = static_cast<Index>(numbers.size());
  structure.push_back(count);
  std::weak_ptr<const Subgraph>& place = known[{name, std::move(structure)}];
  std::shared_ptr<const Subgraph> subgraph = place.lock();
  if (!subgraph) {
    const auto formula = [operation = make()](const Expressions& x) { return call(operation, x); };
    place = subgraph = std::make_shared<const Subgraph>(name, Layouts{{count}}, Layouts{{}}, formula);
  }
  return apply(subgraph, numbers)[0];
}

}  // namespace tmbpy
