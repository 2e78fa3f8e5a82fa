// The distributions and special functions on NumPy arrays.
#include <map>

#include "bindings/bindings.hpp"
#include "tmbpy/catalogue.hpp"
#include "tmbpy/distributions.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::bindings {
namespace {

std::map<std::string, int> entry_arities() {
  std::map<std::string, int> arities;
  for (const stats::Entry& entry : stats::catalogue()) arities[entry.name] = entry.arity;
  return arities;
}

Floats call_entry(const std::string& name, const std::vector<Floats>& arguments, bool log, bool lower_tail,
                  std::uint64_t seed) {
  const stats::Entry& entry = stats::find_entry(name);
  if (static_cast<int>(arguments.size()) != entry.arity) throw py::type_error("wrong number of arguments");
  std::vector<const double*> columns;
  for (const Floats& argument : arguments) {
    if (argument.size() != arguments[0].size()) throw py::value_error("arguments of unequal length");
    columns.push_back(argument.data());
  }
  std::vector<double> results(arguments[0].size());
  without_gil([&] {
    stats::Generator generator(seed);
    Real numbers[stats::max_entry_arity];
    for (std::size_t i = 0; i < results.size(); ++i) {
      poll_interrupt();
      for (int k = 0; k < entry.arity; ++k) numbers[k] = columns[k][i];
      results[i] = entry.call(numbers, {log, lower_tail, &generator}).value();
    }
  });
  return to_array(results);
}

template <class Number>
std::vector<Number> row(const Floats& matrix, py::ssize_t i) {
  std::vector<Number> values;
  for (py::ssize_t k = 0; k < matrix.shape(1); ++k) values.push_back(matrix.at(i, k));
  return values;
}

Floats vector_density(const std::string& name, const Floats& x, const Floats& parameter, bool log) {
  const auto density = name == "dmultinom" ? stats::dmultinom : stats::ddirichlet;
  Floats results(x.shape(0));
  for (py::ssize_t i = 0; i < x.shape(0); ++i) {
    poll_interrupt();
    results.mutable_at(i) = density(row<Real>(x, i), row<Real>(parameter, i), log).value();
  }
  return results;
}

Floats vector_draws(const std::string& name, const Floats& sizes, const Floats& parameter,
                    std::uint64_t seed) {
  stats::Generator generator(seed);
  Floats results({parameter.shape(0), parameter.shape(1)});
  for (py::ssize_t i = 0; i < parameter.shape(0); ++i) {
    poll_interrupt();
    const auto draw = name == "rmultinom"
                          ? stats::rmultinom(generator, sizes.at(i), row<double>(parameter, i))
                          : stats::rdirichlet(generator, row<double>(parameter, i));
    for (std::size_t k = 0; k < draw.size(); ++k) results.mutable_at(i, k) = draw[k];
  }
  return results;
}

const Section section([](py::module_& module) {
  module.def("entry_arities", entry_arities);
  module.def("call_entry", call_entry);
  module.def("vector_density", vector_density);
  module.def("vector_draws", vector_draws);
});

}  // namespace
}  // namespace tmbpy::bindings
