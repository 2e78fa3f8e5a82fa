// Inputs, and running a model. `x` is the vector of all free parameters, fixed and random, in its order.
#include "run/model.hpp"

#include <pybind11/stl/filesystem.h>

#include "bindings/bindings.hpp"
#include "frontends/python/interpreter/interpreter.hpp"
#include "numeric/lanes/lanes.hpp"

namespace tmbpy::bindings {
namespace of_model {

using Kind = Input::Kind;
using std::filesystem::path, py::typing::Optional;

Input named(std::string name, Kind kind) {
  Input input;
  input.name = std::move(name);
  input.kind = kind;
  return input;
}

Kind kind_of(const py::dtype& type) {
  return type.kind() == 'b' ? Kind::boolean : type.kind() == 'i' ? Kind::integer : Kind::real;
}

Input array_input(std::string name, const py::array& array, Index levels) {
  Input input = named(std::move(name), kind_of(array.dtype()));
  const Floats values = or_sleep_at_exit([&] { return Floats(array); });
  input.shape.assign(values.shape(), values.shape() + values.ndim());
  input.values = to_vector(values);
  input.levels = levels;
  return input;
}

Input sparse_input(std::string name, Shape shape, std::vector<double> values, const Integers& rows,
                   const Integers& starts) {
  Input input = named(std::move(name), Kind::sparse);
  input.shape = std::move(shape);
  input.values = std::move(values);
  input.rows = to_vector(rows);
  input.starts = to_vector(starts);
  return input;
}

template <Kind TextKind>
Input text_input(std::string name, std::string text) {
  Input input = named(std::move(name), TextKind);
  input.text = std::move(text);
  return input;
}

// It takes the items' contents, which may be large, and leaves them empty.
Input list_input(std::string name, const std::vector<std::reference_wrapper<Input>>& items) {
  Input input = named(std::move(name), Kind::list);
  for (Input& item : items) input.items.push_back(std::move(item));
  return input;
}

Input mapping_input(std::string name, std::vector<std::string> keys,
                    const std::vector<std::reference_wrapper<Input>>& items) {
  Input input = list_input(std::move(name), items);
  input.kind = Kind::mapping;
  input.keys = std::move(keys);
  return input;
}

InputLabels make_labels(const py::typing::List<Optional<Keys>>& axes, const Optional<Keys>& levels,
                        bool is_parameter, const std::vector<py::dtype>& column_types,
                        std::optional<Index> row_count) {
  std::vector<Kind> kinds;
  for (const py::dtype& type : column_types) kinds.push_back(kind_of(type));
  return {axes.cast<decltype(InputLabels::axes)>(), levels.cast<decltype(InputLabels::levels)>(),
          is_parameter, std::move(kinds), row_count};
}

// Where the objective stopped being finite, if it did.
std::optional<std::pair<py::str, FileAndLine>> to_fault(const Run& run) {
  if (!run.fault) return {};
  return std::pair(to_text(run.fault->message), to_line(run.fault->place));
}

py::object to_value(const Report& report) {
  switch (report.kind) {
    case Report::Kind::array:
      return Floats(report.shape, report.values.data())[py::tuple()];
    case Report::Kind::sparse:
      return py::module_::import("scipy.sparse")
          .attr("csc_array")(py::make_tuple(report.values, report.rows, report.starts),
                             py::tuple(py::cast(report.shape)));
    case Report::Kind::list:
      break;
  }
  py::list items;
  for (const Report& item : report.items) items.append(to_value(item));
  return items;
}

py::list to_pairs(const Run::Reports& reports) {
  py::list pairs;
  for (const auto& [name, report] : reports) pairs.append(py::make_tuple(to_text(name), to_value(report)));
  return pairs;
}

CallStack::FindLine line_finder(const std::optional<py::function>& find) {
  if (!find) return nullptr;
  return [find = *find](const CallStack::Offsets& offsets) {
    const auto [file, number] = find(py::tuple(py::cast(offsets))).cast<std::pair<path, int>>();
    return Line{file.u8string(), number};
  };
}

Model make_model(const path& library, decltype(Given::data) data, std::vector<Parameter> parameters,
                 std::vector<bool> is_random, decltype(Given::labels) labels, std::optional<OneStep> one_step,
                 const std::optional<py::function>& find_line) {
  return {library.extension() == ".cpp" ? python::load_interpreted(library.u8string())
                                        : load_library(library.u8string(), line_finder(find_line)),
          Given{std::move(data), std::move(parameters), std::move(is_random), std::move(labels),
                std::move(one_step)}};
}

Tape record(const Model& model, std::vector<double> x, const std::vector<bool>& tilted) {
  return model.record(std::move(x), tilted);
}

// The oracle for tests. It records at `x`, and CppAD's own sweeps at `at` give f, its gradient, its dense
// Hessian H and the gradient of Σ weights * H.
auto cppad_derivatives(const Model& model, const std::vector<double>& x, const std::vector<double>& at,
                       const std::vector<double>& weights) {
  const Derivatives result = without_gil([&] { return model.cppad_derivatives(x, at, weights); });
  const auto n = static_cast<Index>(x.size());
  return std::tuple(result.value, result.gradient, Floats({n, n}, result.hessian.data()), result.third);
}

const Section section([](py::module_& module) {
  module.attr("instruction_set") = lanes().instruction_set;

  py::class_<Input, std::shared_ptr<Input>>(module, "Input")
      .def_static("none", [](std::string name) { return named(std::move(name), Kind::none); })
      .def_static("array", array_input, "name"_a, "values"_a, "levels"_a = 0)
      .def_static("sparse", sparse_input)
      .def_static("text", text_input<Kind::text>)
      .def_static("unusable", text_input<Kind::unusable>)
      .def_static("list", list_input)
      .def_static("mapping", mapping_input);

  py::class_<Parameter>(module, "Parameter")
      .def(py::init([](std::string name, const Floats& values, const Integers& positions) {
        return Parameter{array_input(std::move(name), values, 0), to_vector(positions)};
      }));

  py::class_<Keys, std::shared_ptr<Keys>> keys(module, "Keys");
  py::native_enum<Keys::Kind>(keys, "Kind", "enum.Enum")
      .value("PLAIN", Keys::Kind::plain)
      .value("DATES", Keys::Kind::dates)
      .value("OTHERS", Keys::Kind::others)
      .finalize();
  keys.def(py::init<Keys::Kind, bool, std::vector<double>, decltype(Keys::mixed), bool>());
  py::class_<InputLabels>(module, "InputLabels").def(py::init(&make_labels));
  py::class_<OneStep>(module, "OneStep")
      .def(py::init<std::vector<Index>, std::vector<Index>, std::vector<double>, std::vector<double>,
                    std::string, std::string>(),
           "ranks"_a = py::tuple(), "numbers"_a = py::tuple(), "z"_a = py::tuple(), "slopes"_a = py::tuple(),
           "values"_a = "", "indicators"_a = "");

  py::class_<Run>(module, "Run")
      .def_readonly("value", &Run::value)
      .def_property_readonly("fault", to_fault)
      .def_property_readonly("reports", [](const Run& run) { return to_pairs(run.reports); })
      .def_property_readonly("adreports", [](const Run& run) { return to_pairs(run.adreports); });

  py::class_<Tape, Run>(module, "Tape")
      .def_readonly("branch_count", &Tape::branch_count)
      .def_property_readonly("first_branch", [](const Tape& tape) { return to_line(tape.first_branch); });

  py::class_<Model>(module, "Model")
      .def(py::init(&make_model), "library"_a, "data"_a, "parameters"_a, "is_random"_a,
           "labels"_a = py::dict(), "one_step"_a = py::none(), "find_line"_a = py::none())
      .def("parameter_order", &Model::parameter_order, ReleaseGil())
      .def("run", &Model::run, "x"_a, "simulate"_a = false, "seed"_a = 0, ReleaseGil())
      .def("record", record, "x"_a, "tilted"_a = py::tuple(), ReleaseGil())
      .def("cppad_derivatives", cppad_derivatives, "x"_a, "at"_a, "weights"_a = py::tuple());
});

}  // namespace of_model
}  // namespace tmbpy::bindings
