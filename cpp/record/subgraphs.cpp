#include "record/subgraphs.hpp"

#include <algorithm>
#include <map>

#include "ir/frame.hpp"
#include "record/faults.hpp"
#include "record/nest.hpp"
#include "record/recorder.hpp"

namespace tmbpy {
namespace {

// The address of a name, and sizes.
using Key = std::pair<const void*, std::vector<Index>>;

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
  thread_local std::map<Key, std::shared_ptr<const Subgraph>> known;
  Key key{name, {}};
  for (const Layouts* layouts : {&inputs, &outputs})
    for (const Layout& layout : *layouts) key.second.insert(key.second.end(), {layout.rows, layout.columns});
  std::shared_ptr<const Subgraph>& subgraph = known[key];
  if (!subgraph) subgraph = std::make_shared<const Subgraph>(name, inputs, outputs, formula);
  return apply(subgraph, numbers);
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
