// Objectives made of some of a model's summands. One thread uses an Excerpts at a time.
#include "bindings/bindings.hpp"
#include "plan/excerpts.hpp"
#include "plan/variants.hpp"
#include "run/model.hpp"

namespace tmbpy::bindings {
namespace of_plan_excerpts {

Tape take(Excerpts& excerpts, const Integers& summands, const Integers& inputs, const Floats& values,
          const Floats& curvature, bool is_tilted) {
  if (values.size() != static_cast<Index>(excerpts.input_parts.size()) || curvature.ndim() != 2 ||
      curvature.shape(0) != curvature.shape(1))
    throw py::value_error("an excerpt needs all the values, and a square curvature");
  const Excerpts::Rest rest{curvature.shape(0), curvature.data()};
  return {{}, 0, {}, excerpts.take(to_vector(summands), to_vector(inputs), values.data(), rest, is_tilted)};
}

std::optional<Tape> joined(const std::vector<Tape*>& tapes, const Integers& owners,
                           const Floats& thresholds) {
  std::vector<Recording> variants;
  for (Tape* tape : tapes) variants.push_back(take_recording(*tape));
  const auto is_input = [&](Index owner) { return -1 <= owner && owner < owners.size(); };
  const auto fits = [&](const Recording& x) {
    return static_cast<Index>(x.is_random.size()) == owners.size();
  };
  if (variants.size() % 2 == 0 || !std::all_of(variants.begin(), variants.end(), fits) ||
      !std::all_of(owners.data(), owners.data() + owners.size(), is_input))
    throw py::value_error("expected an odd number of variants, and an owner for each of their inputs");
  std::optional<Recording> recording =
      join_variants(std::move(variants), to_vector(owners), to_vector(thresholds));
  return recording ? std::optional(Tape{{}, 0, {}, std::move(recording)}) : std::nullopt;
}

template <std::vector<Index> Excerpts::* member>
Integers as_array(const Excerpts& excerpts) {
  return Integers(static_cast<Index>((excerpts.*member).size()), (excerpts.*member).data());
}

const Section section([](py::module_& module) {
  module.def("find_thresholds", [](const Tape& tape) { return find_thresholds(tape.recording.value()); });
  module.def("join_variants", joined, "variants"_a, "owners"_a, "thresholds"_a);
  py::class_<Excerpts>(module, "Excerpts")
      .def(py::init([](Tape& tape) { return std::make_unique<Excerpts>(take_recording(tape)); }))
      .def("take", take, "summands"_a, "inputs"_a, "values"_a, "curvature"_a, "is_tilted"_a = false)
      .def_property_readonly("bottleneck_count", &Excerpts::bottleneck_count)
      .def_property_readonly("starts", as_array<&Excerpts::starts>)
      .def_property_readonly("reads", as_array<&Excerpts::reads>)
      .def_readonly("is_linear", &Excerpts::is_linear)
      .def_readonly("reads_fixed", &Excerpts::reads_fixed)
      .def_property_readonly("input_parts", as_array<&Excerpts::input_parts>)
      .def_property_readonly("summand_parts", as_array<&Excerpts::summand_parts>);
});

}  // namespace of_plan_excerpts
}  // namespace tmbpy::bindings
