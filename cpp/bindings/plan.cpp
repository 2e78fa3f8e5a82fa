// Plans, and their evaluation.
#include <pybind11/stl/filesystem.h>

#include "analysis/limits.hpp"
#include "base/memory.hpp"
#include "bindings/bindings.hpp"
#include "integrate/workspace.hpp"
#include "run/model.hpp"

namespace tmbpy::bindings {

Recording take_recording(Tape& tape) {
  if (!tape.recording) throw py::value_error("the tape has been used up");
  return *std::exchange(tape.recording, std::nullopt);
}

namespace of_plan {

using Vector = Workspace::Vector;

std::shared_ptr<Plan> make_plan(Recording recording, PlanSettings settings) {
  return without_gil([&] { return std::make_shared<Plan>(std::move(recording), settings); });
}

// As SciPy takes a matrix by columns.
auto to_lower_triangle(const SymmetricPattern& pattern, Vector values) {
  const std::vector<Index> rows(pattern.rows.begin(), pattern.rows.end());
  return std::tuple(std::move(values), Integers(pattern.entry_count(), rows.data()),
                    Integers(pattern.size() + 1, pattern.starts.data()));
}

auto inner_hessian(Workspace& workspace) {
  const Plan& plan = workspace.plan();
  return to_lower_triangle(plan.integrates ? plan.hessian().pattern : SymmetricPattern(),
                           workspace.inner_hessian());
}

py::dict describe(const Plan& plan) {
  const Decomposition& parts = plan.parts;
  py::list batches;
  for (const Batch& batch : parts.batched.batches) {
    batches.append(py::dict("terms"_a = batch.count, "inputs"_a = batch.input_count,
                            "operations"_a = batch.formula_size, "steps"_a = batch.hessian.size()));
  }
  const Schedule& coefficients = parts.coefficients.schedule();
  Index row_count = coefficients.row_count;
  for (const GeneralPart::Piece& piece : parts.general.pieces) row_count += piece.schedule.row_count;
  py::dict facts(
      "operations"_a = plan.operation_count, "coefficient_operations"_a = coefficients.operation_count,
      "batches"_a = batches, "general_summands"_a = parts.general_summand_count,
      "general_operations"_a = parts.general.operation_count, "pieces"_a = parts.general.pieces.size(),
      "compiled_operations"_a = coefficients.compiled_count + parts.general.compiled_count,
      "mapped_rows"_a = row_count, "matrix_operations"_a = plan.matrix_operations());
  if (!plan.integrates) return facts;
  facts["lifted_nodes"] = plan.lifting.count();
  facts["directions"] = plan.hessian().coloring.color_count;
  facts["hessian_entries"] = plan.hessian().pattern.entry_count();
  facts["factor_entries"] = static_cast<Index>(plan.cholesky->entries);
  facts["factor_method"] = plan.cholesky->method;
  return facts;
}

Floats dense_hessian(Workspace& workspace, const Vector& x) {
  const auto n = static_cast<Index>(x.size());
  require_memory(8.0 * static_cast<double>(n * n),
                 "the dense Hessian of " + std::to_string(n) + " parameters");
  const Vector values = without_gil([&] { return workspace.hessian(x); });
  const SymmetricPattern& pattern = workspace.plan().hessian().pattern;
  Floats matrix({n, n});
  double* entries = matrix.mutable_data();
  std::fill_n(entries, n * n, 0);
  for (Index j = 0; j < n; ++j) {
    for (Index k = pattern.starts[j]; k < pattern.starts[j + 1]; ++k)
      entries[j * n + pattern.rows[k]] = entries[pattern.rows[k] * n + j] = values[k];
  }
  return matrix;
}

Floats report_tangents(const Workspace& workspace, const Vector& x, const Floats& directions) {
  const Index count = directions.shape(1), rows = static_cast<Index>(workspace.plan().reports.outputs.size());
  const Vector flat = to_vector(directions);
  return Floats({rows, count}, without_gil([&] { return workspace.report_tangents(x, flat, count); }).data());
}

py::dict profile(const Workspace& workspace) {
  py::dict phases;
  for (std::size_t k = 0; k < std::size(phase_names); ++k) {
    const PhaseTime& phase = workspace.stopwatch().phases[k];
    phases[phase_names[k]] = py::make_tuple(phase.calls, phase.seconds);
  }
  return phases;
}

// The lines of an even sample of the summands that take the general path.
std::vector<FileAndLine> locate_general_path(const Model& model, const Vector& x) {
  const auto choose = [](Recording& recording) { return Plan(std::move(recording), {}).general_sample(); };
  std::vector<FileAndLine> lines;
  for (const Place& place : without_gil([&] { return model.locate(x, choose); }))
    lines.push_back(to_line(place));
  return lines;
}

// A plan in which nothing is integrated out. Any thread may call it.
struct SparseHessian {
  std::shared_ptr<Plan> plan;
};

// As compiler/bodies.py reads and compiles them.
void bind_bodies(py::module_& module) {
  module.attr("body_flags") = lanes().body_flags;
  py::class_<BodyCode>(module, "BodyCode").def(py::init([](const std::filesystem::path& library) {
    return *static_cast<const BodyCode*>(load_symbol(library.u8string(), "tmbpy_body"));
  }));
  using Self = KnownBody;
  py::class_<Self, std::shared_ptr<Self>>(module, "Body")
      .def_property_readonly("lines",
                             [](const Self& self) {
                               std::vector<std::tuple<const char*, int, int, int>> lines;
                               for (const BodyLine& line : self.own_lines)
                                 lines.emplace_back(step_names[static_cast<int>(line.step)], line.a, line.b,
                                                    line.c);
                               return lines;
                             })
      .def_property_readonly(
          "inputs", [](const Self& self) { return std::pair(self.line_count, self.first_constant()); })
      .def_property_readonly(
          "constants",
          [](const Self& self) { return std::pair(self.first_constant(), self.register_count()); })
      .def_readonly("outputs", &Self::outputs)
      .def_readonly("highest_order", &Self::highest_order)
      .def_readonly("repeat_count", &Self::repeat_count)
      .def_readwrite("code", &Self::code);
}

const Section section([](py::module_& module) {
  bind_bodies(module);
  py::class_<Plan, std::shared_ptr<Plan>>(module, "Plan")
      .def(py::init([](Tape& tape, bool batch, double fits, bool integrates) {
             Recording recording = take_recording(tape);
             if (!integrates) recording.is_random.assign(recording.is_random.size(), false);
             return make_plan(std::move(recording), {batch, fits});
           }),
           "tape"_a, "batch"_a = true, "fits"_a = 0, "integrates"_a = true)
      .def_static("with_squared_reports",
                  [](Tape& tape, const Vector& values) {
                    return make_plan(with_squared_reports(take_recording(tape), values), {});
                  })
      .def_readonly("operation_count", &Plan::operation_count)
      .def_property_readonly("bodies", &Plan::bodies)
      .def_property_readonly(
          "flat_effects",
          [](const Plan& plan) { return plan.integrates ? plan.hessian().flat : std::vector<Index>(); })
      .def_property_readonly("has_seams", [](const Plan& plan) { return plan.seams.in_objective; })
      .def_property_readonly("steers", [](const Plan& plan) { return plan.seams.steers; })
      .def_property_readonly("is_stepped", [](const Plan& plan) { return plan.seams.is_stepped; })
      .def_property_readonly("has_dear_factor", &Plan::has_dear_factor)
      .def_property_readonly("branches_on_effects", &Plan::branches_on_effects)
      .def_property_readonly("clusters",
                             [](const Plan& plan) {
                               const Clusters* clusters = without_gil([&] { return &plan.clusters(); });
                               return std::pair(clusters->depth(), clusters->tied_effect);
                             })
      .def("describe", describe);
  module.attr("deepest_cluster") = deepest_cluster;

  py::native_enum<Failure>(module, "Failure", "enum.Enum")
      .value("NOT_FINITE", Failure::not_finite)
      .value("DERIVATIVE_NOT_FINITE", Failure::derivative_not_finite)
      .value("NOT_POSITIVE_DEFINITE", Failure::not_positive_definite)
      .value("NO_CONVERGENCE", Failure::no_convergence)
      .finalize();

  py::class_<Workspace>(module, "Workspace")
      .def(py::init([](std::shared_ptr<Plan> plan, double tolerance, int max_iterations, int threads,
                       const std::pair<Vector, Vector>& rule, bool iterative) {
             if (rule.first.size() != rule.second.size()) throw py::value_error("each node needs a weight");
             return std::make_unique<Workspace>(std::move(plan),
                                                InnerSettings{tolerance, max_iterations, iterative}, threads,
                                                QuadratureRule{rule.first, rule.second});
           }),
           "plan"_a, "tolerance"_a = 1e-11, "max_iterations"_a = 200, "threads"_a = 1,
           "rule"_a = std::pair<Vector, Vector>(), "iterative"_a = false)
      .def(
          "laplace",
          [](Workspace& workspace, const Vector& theta, const Floats& start, double slack) {
            return without_gil([&, u = start.data(), size = start.size()] {
              return workspace.laplace(theta, u, size, slack);
            });
          },
          "theta"_a, "start"_a, "slack"_a = 0)
      .def_property_readonly("shortfall", &Workspace::shortfall)
      .def_property_readonly("is_short", &Workspace::is_short)
      .def_property_readonly(
          "failure",
          [](const Workspace& workspace) {
            return workspace.failure() == Failure::none ? std::nullopt : std::optional(workspace.failure());
          })
      .def_property_readonly("failed_effect", &Workspace::failed_effect)
      .def_property_readonly("met_indefinite", &Workspace::met_indefinite)
      .def_property_readonly(
          "mode",
          [](const Workspace& workspace) {
            auto mode = or_sleep_at_exit(
                [&] { return Floats(workspace.plan().integrates ? workspace.plan().effect_count() : 0); });
            workspace.copy_mode(mode.mutable_data());
            return mode;
          })
      .def("forget", &Workspace::forget)
      .def("gradient", &Workspace::gradient, ReleaseGil())
      .def("profile_gradient", &Workspace::profile_gradient, ReleaseGil())
      .def("inner_hessian", inner_hessian)
      .def("curvatures", &Workspace::curvatures, ReleaseGil())
      .def("mean_shift", &Workspace::mean_shift, ReleaseGil())
      .def("solve", &Workspace::solve, ReleaseGil())
      .def("solve_root", &Workspace::solve_root, ReleaseGil())
      .def("mode_variances", &Workspace::mode_variances, ReleaseGil())
      .def("noise", &Workspace::noise, ReleaseGil())
      .def("report_variances", &Workspace::report_variances, "persist"_a = true, ReleaseGil())
      .def("joint", &Workspace::joint, ReleaseGil())
      .def("hessian", dense_hessian)
      .def("report_values", &Workspace::report_values, ReleaseGil())
      .def("report_tangents", report_tangents)
      .def("report_gradient", &Workspace::report_gradient, ReleaseGil())
      .def("branches_hold", &Workspace::branches_hold, ReleaseGil())
      .def("profile", profile);

  module.def("locate_general_path", locate_general_path);

  py::class_<SparseHessian>(module, "SparseHessian")
      .def(py::init([](Tape& tape) {
        Recording recording = take_recording(tape);
        recording.is_random.assign(recording.is_random.size(), false);
        return SparseHessian{make_plan(std::move(recording), {})};
      }))
      .def("__call__", [](const SparseHessian& hessian, const Vector& x) {
        Vector values = without_gil([&] { return Workspace(hessian.plan, {}, 1).hessian(x); });
        return to_lower_triangle(hessian.plan->hessian().pattern, std::move(values));
      });
});

}  // namespace of_plan
}  // namespace tmbpy::bindings
