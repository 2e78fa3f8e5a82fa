// The way from a compiled model back to a function of the user's.
#include "frontends/python/external.hpp"

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"

namespace tmbpy::bindings {
namespace of_external {

// `answer` gives the shape and the numbers, or the text of an error.
void set_caller(const py::function& answer) {
  python::set_external_caller([answer](const python::ExternalRequest& request) {
    return with_gil([&] {
      const py::array_t<double> points(static_cast<Index>(request.points.size()), request.points.data());
      const py::object result = answer(request.number, request.shapes, points, request.order, request.by);
      if (py::isinstance<py::str>(result)) fail(ErrorKind::value, "%s", result.cast<std::string>().c_str());
      const auto [shape, numbers] = result.cast<std::pair<Shape, py::array_t<double, py::array::c_style>>>();
      return python::ExternalAnswer{shape, {numbers.data(), numbers.data() + numbers.size()}};
    });
  });
}

const Section section([](py::module_& module) { module.def("set_external_caller", set_caller); });

}  // namespace of_external
}  // namespace tmbpy::bindings
