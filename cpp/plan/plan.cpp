#include "plan/plan.hpp"

#include <algorithm>
#include <set>

#include "numeric/sparse/saddle.hpp"
#include "plan/squares.hpp"

namespace tmbpy {
namespace {

// Threads that race here each make one, and all keep the first. A lock could be left held by a fork.
template <class T, class... Arguments>
const T& make_once(std::shared_ptr<const T>& kept, const Arguments&... arguments) {
  std::shared_ptr<const T> known = std::atomic_load(&kept);
  if (known) return *known;
  const auto made = std::make_shared<const T>(arguments...);
  return std::atomic_compare_exchange_strong(&kept, &known, made) ? *made : *known;
}

}  // namespace

Plan::Plan(Recording recording, PlanSettings settings)
    : integrates(std::count(recording.is_random.begin(), recording.is_random.end(), true) > 0),
      operation_count(recording.graph.size()),
      seams(recording),
      reports(recording.graph, recording.reports),
      branches(recording.graph, recording.branches),
      branch_values(std::move(recording.branch_values)),
      lifting(merge_squares(recording)),
      parts(std::make_shared<Graph>(std::move(recording.graph)), recording.objective,
            integrates ? recording.is_random : std::vector<bool>(recording.is_random.size(), true),
            integrates, settings) {
  if (operation_count > large_recording) release_free_memory();
  if (!integrates) return;
  cholesky = lifting.count() ? analyze_lifted(hessian().pattern, lifting.count())
                             : CholeskyPlan::analyze(hessian().pattern);
}

std::vector<NodeId> Plan::general_sample() const {
  if (lifting.origins.empty()) return parts.general_sample;
  std::set<NodeId> nodes;
  for (const NodeId id : parts.general_sample) nodes.insert(lifting.origins[id]);
  return {nodes.begin(), nodes.end()};
}

std::vector<std::string> Plan::matrix_operations() const {
  std::vector<std::string> names;
  for (const GeneralPart::Piece& piece : parts.general.pieces) {
    for (const Schedule::Call& call : piece.schedule.calls) names.emplace_back(call.subgraph->name);
  }
  return names;
}

std::vector<std::shared_ptr<KnownBody>> Plan::bodies() const {
  std::vector<std::shared_ptr<KnownBody>> all = parts.coefficients.schedule().bodies;
  if (parts.general.empty()) return all;
  const auto& general = parts.general.pieces[0].schedule.bodies;
  all.insert(all.end(), general.begin(), general.end());
  return all;
}

const HessianPlan& Plan::hessian() const { return make_once(hessian_, parts, effect_count(), integrates); }

const Clusters& Plan::clusters() const {
  return make_once(clusters_, parts, effect_count(), hessian().pattern);
}

bool Plan::has_dear_factor() const {
  constexpr double least_flops = 3e8, flops_per_entry = 1e4;
  return integrates && lifting.count() == 0 &&
         cholesky->flops >
             std::max(least_flops, flops_per_entry * static_cast<double>(hessian().pattern.entry_count()));
}

bool Plan::branches_on_effects() const {
  const auto is_inner = [&](NodeId leaf) { return parts.inner_positions[leaf] >= 0; };
  return std::any_of(branches.leaves.begin(), branches.leaves.end(), is_inner);
}

}  // namespace tmbpy
