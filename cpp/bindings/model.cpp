// Inputs, and running a model.
#include "run/model.hpp"

#include "bindings/bindings.hpp"
#include "numeric/lanes/lanes.hpp"

namespace tmbpy::bindings {
namespace {

using namespace py::literals;
using Kind = Input::Kind;
using Items = std::vector<Input>;

Input named(std::string name, Kind kind) {
  Input input;
  input.name = std::move(name);
  input.kind = kind;
  return input;
}

Input array_input(std::string name, const std::string& kind, const Floats& values, Index levels = 0) {
  Input input = named(std::move(name), kind == "boolean"   ? Kind::boolean
                                       : kind == "integer" ? Kind::integer
                                                           : Kind::real);
  input.shape.assign(values.shape(), values.shape() + values.ndim());
  input.values = to_vector(values);
  input.levels = levels;
  return input;
}

Input sparse_input(std::string name, Shape shape, const Floats& values, const Integers& rows,
                   const Integers& starts) {
  Input input = named(std::move(name), Kind::sparse);
  input.shape = std::move(shape);
  input.values = to_vector(values);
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

Input list_input(std::string name, Items items) {
  Input input = named(std::move(name), Kind::list);
  input.items = std::move(items);
  return input;
}

Input mapping_input(std::string name, std::vector<std::string> keys, Items items) {
  Input input = named(std::move(name), Kind::mapping);
  input.keys = std::move(keys);
  input.items = std::move(items);
  return input;
}

py::object to_fault(const std::optional<Blame>& fault) {
  if (!fault) return py::none();
  return py::make_tuple(to_text(fault->message), to_file(fault->file), fault->line);
}

py::list to_arrays(const std::vector<NamedArray>& arrays) {
  py::list result;
  for (const NamedArray& array : arrays)
    result.append(py::make_tuple(to_text(array.name), Floats(array.shape, array.values.data())));
  return result;
}

py::list to_shapes(const std::vector<NamedArray>& arrays) {
  py::list result;
  for (const NamedArray& array : arrays)
    result.append(py::make_tuple(to_text(array.name), py::tuple(py::cast(array.shape))));
  return result;
}

std::unique_ptr<Model> make_model(const py::object& library,
                                  const std::map<std::string, std::shared_ptr<Input>>& data,
                                  std::vector<Parameter> parameters, const Floats& is_random) {
  return std::make_unique<Model>(py::module_::import("os").attr("fsencode")(library).cast<std::string>(),
                                 Model::Data(data.begin(), data.end()), std::move(parameters),
                                 std::vector<bool>(is_random.data(), is_random.data() + is_random.size()));
}

py::tuple cppad_derivatives(const Model& model, const Doubles& x, const Doubles& at,
                            const std::optional<Doubles>& weights) {
  const Derivatives result =
      without_gil([&] { return model.cppad_derivatives(x, at, weights.value_or(Doubles())); });
  const auto n = static_cast<py::ssize_t>(x.size());
  return py::make_tuple(result.value, to_array(result.gradient), Floats({n, n}, result.hessian.data()),
                        to_array(result.third));
}

const Section section([](py::module_& module) {
  module.attr("instruction_set") = lanes().instruction_set;

  py::class_<Input, std::shared_ptr<Input>>(module, "Input")
      .def_static("none", [](std::string name) { return named(std::move(name), Kind::none); })
      .def_static("array", array_input, "name"_a, "kind"_a, "values"_a, "levels"_a = 0)
      .def_static("sparse", sparse_input)
      .def_static("text", text_input<Kind::text>)
      .def_static("unusable", text_input<Kind::unusable>)
      .def_static("list", list_input)
      .def_static("mapping", mapping_input);

  py::class_<Parameter>(module, "Parameter")
      .def(py::init([](std::string name, const Floats& values, const Integers& positions) {
        return Parameter{array_input(std::move(name), "real", values), to_vector(positions)};
      }));

  py::class_<Run>(module, "Run")
      .def_readonly("value", &Run::value)
      .def_property_readonly("fault", [](const Run& run) { return to_fault(run.fault); })
      .def_property_readonly("reports", [](const Run& run) { return to_arrays(run.reports); })
      .def_property_readonly("adreports", [](const Run& run) { return to_arrays(run.adreports); });

  py::class_<Tape>(module, "Tape")
      .def_property_readonly("value", [](const Tape& tape) { return tape.run.value; })
      .def_property_readonly("fault", [](const Tape& tape) { return to_fault(tape.run.fault); })
      .def_property_readonly("adreports", [](const Tape& tape) { return to_shapes(tape.run.adreports); })
      .def_readonly("branch_count", &Tape::branch_count)
      .def_property_readonly("first_branch", [](const Tape& tape) {
        return py::make_tuple(to_file(tape.first_branch.file), tape.first_branch.line);
      });

  py::class_<Model>(module, "Model")
      .def(py::init(&make_model), "library"_a, "data"_a, "parameters"_a, "is_random"_a)
      .def(
          "parameter_order", [](const Model& model, const Doubles& x) { return model.parameter_order(x); },
          ReleaseGil())
      .def(
          "run",
          [](const Model& model, const Doubles& x, bool simulate, std::uint64_t seed) {
            return model.run(x, simulate, seed);
          },
          "x"_a, "simulate"_a = false, "seed"_a = 0, ReleaseGil())
      .def(
          "record",
          [](const Model& model, const Doubles& x, const std::vector<bool>& tilted) {
            return model.record(x, tilted);
          },
          "x"_a, "tilted"_a = std::vector<bool>(), ReleaseGil())
      .def("cppad_derivatives", cppad_derivatives, "x"_a, "at"_a, "weights"_a = py::none());
});

}  // namespace
}  // namespace tmbpy::bindings
