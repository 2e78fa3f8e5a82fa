// The distributions and special functions on NumPy arrays.
#include "bindings/bindings.hpp"
#include "tmbpy/catalogue.hpp"

namespace tmbpy::bindings {
namespace of_functions {

using stats::Entry, stats::Kind, stats::Reach, stats::Support;

// Applies it to vectors of equal length.
std::vector<double> call_entry(const Entry& entry, const std::vector<Floats>& arguments, bool log,
                               bool lower_tail, std::uint64_t seed) {
  if (static_cast<int>(arguments.size()) != entry.arity) throw py::type_error("wrong number of arguments");
  std::vector<const double*> columns;
  for (const Floats& argument : arguments) {
    if (argument.size() != arguments[0].size()) throw py::value_error("arguments of unequal length");
    columns.push_back(argument.data());
  }
  std::vector<double> results(arguments[0].size());
  const GilReleased released;
  stats::Generator generator(seed);
  Real numbers[stats::max_entry_arity];
  for (std::size_t i = 0; i < results.size(); ++i) {
    poll_interrupt();
    for (int k = 0; k < entry.arity; ++k) numbers[k] = columns[k][i];
    results[i] = entry.call(numbers, {log, lower_tail, &generator}).value();
  }
  return results;
}

const Section section([](py::module_& module) {
  py::native_enum<Kind>(module, "Kind", "enum.Enum")
      .value("density", Kind::density)
      .value("cumulative", Kind::cumulative)
      .value("quantile", Kind::quantile)
      .value("sampler", Kind::sampler)
      .value("special", Kind::special)
      .finalize();
  py::native_enum<Reach>(module, "Reach", "enum.Enum")
      .value("foreign", Reach::foreign)
      .value("python", Reach::python)
      .value("tmb", Reach::tmb)
      .value("tmb_log", Reach::tmb_log)
      .value("tmb_apart", Reach::tmb_apart)
      .finalize();
  py::native_enum<Support>(module, "Support", "enum.Enum")
      .value("line", Support::line)
      .value("interval", Support::interval)
      .value("positive", Support::positive)
      .value("zero_or_positive", Support::zero_or_positive)
      .value("unit", Support::unit)
      .value("counts", Support::counts)
      .finalize();
  py::class_<Entry>(module, "Entry")
      .def_readonly("name", &Entry::name)
      .def_readonly("kind", &Entry::kind)
      .def_readonly("reach", &Entry::reach)
      .def_readonly("arity", &Entry::arity)
      .def_readonly("family", &Entry::family)
      .def_readonly("parameters", &Entry::parameters)
      .def_readonly("support", &Entry::support)
      .def_readonly("description", &Entry::description)
      .def_property_readonly("scipy_name", [](const Entry& entry) { return entry.scipy.name; })
      .def_property_readonly("scipy_arguments", [](const Entry& entry) { return entry.scipy.arguments; })
      .def_readonly("takes_rate", &Entry::takes_rate)
      .def("__call__", call_entry);
  module.def("catalogue", stats::catalogue, py::return_value_policy::reference);
});

}  // namespace of_functions
}  // namespace tmbpy::bindings
