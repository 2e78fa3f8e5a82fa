// Objectives made of some of a model's summands. One thread uses an Excerpts at a time.
#include "bindings/bindings.hpp"
#include "plan/excerpts.hpp"
#include "run/model.hpp"

namespace tmbpy::bindings {
namespace of_plan_excerpts {

Tape take(Excerpts& excerpts, const Integers& summands, const Integers& inputs, const Floats& values,
          const Floats& curvature) {
  if (values.size() != static_cast<Index>(excerpts.input_parts.size()) || curvature.ndim() != 2 ||
      curvature.shape(0) != curvature.shape(1))
    throw py::value_error("an excerpt needs all the values, and a square curvature");
  const Excerpts::Rest rest{curvature.shape(0), curvature.data()};
  return {{}, 0, {}, excerpts.take(to_vector(summands), to_vector(inputs), values.data(), rest)};
}

template <std::vector<Index> Excerpts::* member>
Integers as_array(const Excerpts& excerpts) {
  return Integers(static_cast<Index>((excerpts.*member).size()), (excerpts.*member).data());
}

const Section section([](py::module_& module) {
  py::class_<Excerpts>(module, "Excerpts")
      .def(py::init([](Tape& tape) { return std::make_unique<Excerpts>(take_recording(tape)); }))
      .def("take", take)
      .def_property_readonly("starts", as_array<&Excerpts::starts>)
      .def_property_readonly("reads", as_array<&Excerpts::reads>)
      .def_readonly("reads_fixed", &Excerpts::reads_fixed)
      .def_property_readonly("input_parts", as_array<&Excerpts::input_parts>)
      .def_property_readonly("summand_parts", as_array<&Excerpts::summand_parts>);
});

}  // namespace of_plan_excerpts
}  // namespace tmbpy::bindings
