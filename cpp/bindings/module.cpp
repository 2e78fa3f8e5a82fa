// The module itself: loading and errors.
#include "bindings/bindings.hpp"

namespace tmbpy::bindings {
namespace {

std::vector<void (*)(py::module_&)>& sections() {
  static std::vector<void (*)(py::module_&)> all;
  return all;
}

py::handle built_in_exception(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::value:
      return PyExc_ValueError;
    case ErrorKind::type:
      return PyExc_TypeError;
    case ErrorKind::index:
      return PyExc_IndexError;
    case ErrorKind::key:
      return PyExc_KeyError;
    case ErrorKind::name:
      return PyExc_NameError;
    case ErrorKind::attribute:
      return PyExc_AttributeError;
    case ErrorKind::zero_division:
      return PyExc_ZeroDivisionError;
    case ErrorKind::overflow:
      return PyExc_OverflowError;
    case ErrorKind::assertion:
      return PyExc_AssertionError;
    case ErrorKind::memory:
      return PyExc_MemoryError;
    case ErrorKind::runtime:
      break;
  }
  return PyExc_RuntimeError;
}

// For a model's `raise`: the number of the first kind whose exception is a base of this one.
int error_kind(const py::type& exception) {
  for (int kind = 0; kind <= static_cast<int>(ErrorKind::memory); ++kind) {
    if (PyErr_GivenExceptionMatches(exception.ptr(), built_in_exception(ErrorKind{kind}).ptr())) return kind;
  }
  return static_cast<int>(ErrorKind::runtime);
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted&) {
    // After Ctrl-C, the signal handler's own exception is set.
    if (!PyErr_Occurred()) PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const Error& error) {
    const py::object exception = or_sleep_at_exit([&] {
      const auto [file, line] = to_line(error.blame.place);
      return py::module_::import("tmbpy.errors")
          .attr("model_error")(built_in_exception(error.kind), to_text(error.blame.message), file, line);
    });
    py::set_error(py::type::handle_of(exception), exception);
  }
}

}  // namespace

Section::Section(void (*bind)(py::module_&)) { sections().push_back(bind); }

py::str to_text(const std::string& text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

FileAndLine to_line(const Place& place) {
  const auto [file, number] = line_of(place);
  if (file.empty()) return {};
  return {py::str(py::module_::import("os").attr("fsdecode")(py::bytes(file))), number};
}

}  // namespace tmbpy::bindings

PYBIND11_MODULE(_core, module) {
  using namespace tmbpy::bindings;
  py::register_local_exception_translator(translate);
  module.def("error_kind", error_kind);
  for (auto bind : sections()) bind(module);
}
