#include "record/recorded.hpp"

#include <algorithm>
#include <cmath>

#include "record/nest.hpp"
#include "record/replay.hpp"

namespace tmbpy {
namespace {

// Computes the nodes that follow the inputs. False if the recording does not hold for those.
bool replay(const Recording& recording, std::vector<double>& values) {
  values.resize(recording.graph.size());
  for (NodeId id = 0; id < values.size(); ++id) replay(recording.graph, id, values.data());
  return std::equal(recording.branches.begin(), recording.branches.end(), recording.branch_values.begin(),
                    [&](NodeId id, double value) { return values[id] == value; });
}

}  // namespace

std::shared_ptr<const Recording> Recorded::run(const std::vector<double>& inputs,
                                               std::vector<double>& values) const {
  int place = 0;
  for (; place < most_recordings; ++place) {
    const std::shared_ptr<const Recording> known = std::atomic_load(&recordings_[place]);
    if (!known) break;
    if (replay(*known, values = inputs)) return known;
  }
  Nest nest({inputs.begin(), inputs.end()});
  const auto made = std::make_shared<const Recording>(nest.finish(code_(nest.variables())));
  std::atomic_store(&recordings_[std::min(place, most_recordings - 1)], made);
  replay(*made, values = inputs);
  return made;
}

void Recorded::value(const Operands& x, Result* y) const {
  std::vector<double> inputs, values;
  for (Index k = 0; k < x.size(); ++k) inputs.insert(inputs.end(), x[k].values.begin(), x[k].values.end());
  for (Index k = 0; k < output_count(); ++k) y[k].matrix.assign(output_sizes_[k], 1, NAN);
  try {
    const std::shared_ptr<const Recording> recording = run(inputs, values);
    auto output = recording->reports.begin();
    for (Index k = 0; k < output_count(); ++k)
      for (double& entry : y[k].matrix.values) entry = values[*output++];
  } catch (const std::exception&) {
  }
}

Expressions Recorded::pullback(const Expressions& x, const Expressions&, const Expressions& weights) const {
  Expressions inputs = x;
  std::vector<Index> sizes = input_sizes_;
  std::vector<bool> has_weight;
  for (std::size_t k = 0; k < weights.size(); ++k) {
    has_weight.insert(has_weight.end(), output_sizes_[k], !weights[k].is_zero());
    if (weights[k].is_zero()) continue;
    inputs.push_back(weights[k]);
    sizes.push_back(output_sizes_[k]);
  }
  const auto reverse = [code = code_, has_weight](const std::vector<Real>& all) {
    auto next = all.end() - std::count(has_weight.begin(), has_weight.end(), true);
    Nest nest({all.begin(), next});
    std::vector<Real> given;
    for (const bool is_given : has_weight) given.push_back(is_given ? *next++ : 0);
    return nest.pullback(code(nest.variables()), given);
  };
  return call(std::make_shared<Recorded>(reverse, sizes, input_sizes_), inputs);
}

}  // namespace tmbpy
