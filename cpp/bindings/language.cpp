// What the translator of Python models needs to know of the runtime.
#include "bindings/bindings.hpp"
#include "frontends/python/table.hpp"

namespace tmbpy::bindings {
namespace {

const Section section([](py::module_& module) { module.def("language_rows", python::table_rows); });

}  // namespace
}  // namespace tmbpy::bindings
