// Simulation and observations of Python models.
#include "simulate/simulation.hpp"

#include <pybind11/functional.h>

#include "bindings/bindings.hpp"

namespace tmbpy::bindings {
namespace of_simulation {

using namespace simulation;

const Section section([](py::module_& module) {
  py::native_enum<role::Role>(module, "Role", "enum.IntEnum")
      .value("FIXED", role::fixed)
      .value("RANDOM", role::random)
      .value("OBSERVED", role::observed)
      .value("HELD", role::held)
      .value("GIVEN_EFFECT", role::given_effect)
      .value("GIVEN_DATA", role::given_data)
      .value("SCALAR", role::scalar)
      .finalize();

  py::class_<Inputs>(module, "TraceInputs")
      .def(py::init([](Numbers values, const Converted<Roles>& roles, const Integers& arrays,
                       std::function<std::string(Index)> label) {
        return Inputs{std::move(values), to_vector(roles), to_vector(arrays), std::move(label)};
      }));

  module.def("survey_data", [](const Model& model, const Inputs& inputs) {
    const Survey found = without_gil([&] { return survey(model, inputs); });
    return std::tuple(found.observed, found.by_hand, to_line(found.term));
  });
  module.def("draw_variables", [](const Model& model, const Inputs& inputs, std::uint64_t seed,
                                  const std::optional<Numbers>& mapped) {
    const Draw found = without_gil([&] { return draw(model, inputs, seed, mapped); });
    return std::tuple(found.values, found.is_drawn, found.is_stale);
  });
  module.def("list_observations", [](const Model& model, const Inputs& inputs, const Integers& ranks) {
    const std::vector<Index> order = to_vector(ranks);
    py::list rows;
    for (const Observation& o : without_gil([&] { return list_observations(model, inputs, order); }))
      rows.append(
          py::make_tuple(o.input, o.number, o.density, o.is_discrete, o.z, o.slope, o.offset, o.needs));
    return rows;
  });
});

}  // namespace of_simulation
}  // namespace tmbpy::bindings
