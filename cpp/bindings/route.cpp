// The way that a recording took through a model's branches.
#include "run/route.hpp"

#include "bindings/bindings.hpp"
#include "run/model.hpp"

namespace tmbpy::bindings {
namespace of_route {

const Section section([](py::module_& module) {
  py::class_<Route>(module, "Route")
      .def(py::init([](const Tape& tape) { return std::make_unique<Route>(tape.recording.value()); }))
      .def_readonly("objective", &Route::objective)
      .def_readonly("reports", &Route::reports)
      .def("turns", &Route::turns, ReleaseGil());
});

}  // namespace of_route
}  // namespace tmbpy::bindings
