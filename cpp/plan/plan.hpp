// Everything that is worked out once for a recording. Threads share it.
#pragma once

#include <string>

#include "analysis/seams.hpp"
#include "numeric/sparse/cholesky.hpp"
#include "plan/clusters.hpp"
#include "plan/lifting.hpp"
#include "record/recording.hpp"

namespace tmbpy {

class TMBPY_API Plan {
 public:
  // Without random effects, all parameters are the inner variables, so that the terms batch over them.
  Plan(Recording recording, PlanSettings settings);

  Index parameter_count() const { return parts.outer_count + effect_count(); }
  // The inner variables that are the model's own.
  Index effect_count() const { return parts.inner_count - 2 * lifting.count(); }
  // Without random effects, it is made when first asked for.
  const HessianPlan& hessian() const;
  // Whether iterations on the Hessian cost far less than its factor, if they converge.
  bool has_dear_factor() const;
  // For quadrature. It is made when first asked for.
  const Clusters& clusters() const;
  bool branches_on_effects() const;
  // A few of the recording's nodes, ascending, whose summands take the general path.
  std::vector<NodeId> general_sample() const;
  // The names of those on the general path.
  std::vector<std::string> matrix_operations() const;
  // Those that are worth compiling. Give them their code before any workspace runs.
  std::vector<std::shared_ptr<KnownBody>> bodies() const;

  const bool integrates;  // whether there are random effects
  const Index operation_count;
  const Seams seams;
  const Schedule reports, branches;
  const std::vector<double> branch_values;
  const Lifting lifting;
  const Decomposition parts;
  std::shared_ptr<const CholeskyPlan> cholesky;

 private:
  mutable std::shared_ptr<const HessianPlan> hessian_;
  mutable std::shared_ptr<const Clusters> clusters_;
};

}  // namespace tmbpy
