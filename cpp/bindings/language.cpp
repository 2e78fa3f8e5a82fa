// The runtime of Python models: its table for the translator, and its functions for plain Python.
#include "bindings/bindings.hpp"
#include "frontends/python/array.hpp"
#include "frontends/python/table.hpp"
#include "tmbpy/context.hpp"

namespace tmbpy::bindings {
namespace of_language {

using namespace python;

// A run that has no model, and so no inputs and no reports.
struct PlainContext final : Context {
  explicit PlainContext(std::uint64_t stream) : stream(stream) {}
  bool has_data(const std::string&) const override { return false; }
  bool has_parameter(const std::string&) const override { return false; }
  const Input& data(const std::string& name) const override { throw py::key_error(name); }
  RealArray parameter(const std::string& name) override { throw py::key_error(name); }
  const InputLabels* labels(const std::string&) const override { return nullptr; }
  const OneStep* one_step() const override { return nullptr; }
  bool is_recording() const override { return false; }
  bool is_simulating() const override { return false; }
  std::uint64_t next_seed() override { return stream; }
  void report(const std::string&, Report) override {}
  void adreport(const std::string&, const RealArray&) override {}

  std::uint64_t stream;
};

// A factor of a separable density: a Python function from one axis to another.
Value call_factor(const py::object& function, const Value& axis) try {
  const py::object result = or_sleep_at_exit([&] { return function(Value(axis)); });
  return py::isinstance<Value>(result) ? result.cast<Value>() : None;
} catch (const py::error_already_set& error) {
  if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_AttributeError)) throw;
  fail(ErrorKind::type, "%s", py::str(error.value()).cast<std::string>().c_str());
}

// A sparse matrix is a dict of its `shape` and its `entries`, which are (values, (rows, columns)).
Value to_value(const py::object& x) {
  if (x.is_none()) return None;
  if (py::isinstance<Value>(x)) return x.cast<Value>();
  if (py::isinstance<py::function>(x))
    return new_function([x](const Passed* axis, Index) { return call_factor(x, *axis->value); });
  if (py::isinstance<py::tuple>(x)) {
    std::vector<Value> items;
    for (const py::object& item : x.cast<std::vector<py::object>>()) items.push_back(to_value(item));
    return new_tuple(std::move(items));
  }
  if (py::isinstance<py::dict>(x))
    return builtin("scipy.sparse.csc_array")({to_value(x["entries"]), to_value(x["shape"])});
  const char kind = py::array(x).dtype().kind();
  const auto array =
      or_sleep_at_exit([&] { return py::array_t<double, py::array::c_style | py::array::forcecast>(x); });
  return array_or_scalar({kind == 'b'   ? Type::boolean
                          : kind == 'f' ? Type::real
                                        : Type::integer,
                          {array.shape(), array.shape() + array.ndim()},
                          {array.data(), array.data() + array.size()}});
}

// Calls a prebuilt function that gives numbers or an axis.
py::object call_row(const std::string& name, const py::tuple& arguments, std::uint64_t seed) {
  PlainContext context(seed);
  const python::Run run(context);
  const Value result = builtin(name.c_str())({{"*", to_value(arguments)}});
  if (result.type == Type::axis) return py::cast(result);
  const Array array = as_array(result);
  py::array_t<double> numbers(Shape(array.shape.begin(), array.shape.end()));
  double* slot = numbers.mutable_data();
  for (const Real& element : array) *slot++ = element.value();
  return numbers[py::tuple()];
}

const Section section([](py::module_& module) {
  py::class_<Value>(module, "Axis");
  py::list names;
  for (const auto& owner : owners) names.append(owner.first);
  module.attr("OWNERS") = py::tuple(names);
  module.def("language_rows", table_rows);
  module.def("call_row", call_row);
});

}  // namespace of_language
}  // namespace tmbpy::bindings
