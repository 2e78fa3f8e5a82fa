// The module itself: loading, errors and Ctrl-C.
#include "bindings/bindings.hpp"
#include "support/error.hpp"
#include "support/interrupt.hpp"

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

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted&) {
    // check_signals() has left the handler's exception set.
  } catch (const Error& error) {
    const py::object exception =
        py::module_::import("tmbpy.errors")
            .attr("model_error")(built_in_exception(error.kind), to_text(error.blame.message),
                                 to_file(error.blame.file), error.blame.line);
    py::set_error(py::type::handle_of(exception), exception);
  }
}

bool check_signals() {
  py::gil_scoped_acquire acquire;
  return PyErr_CheckSignals() != 0;
}

}  // namespace

Section::Section(void (*bind)(py::module_&)) { sections().push_back(bind); }

py::object to_text(const std::string& text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

py::object to_file(const std::string& file) {
  if (file.empty()) return py::none();
  return py::module_::import("os").attr("fsdecode")(py::bytes(file));
}

}  // namespace tmbpy::bindings

PYBIND11_MODULE(_core, module) {
  using namespace tmbpy::bindings;
  py::register_local_exception_translator(translate);
  const py::object main_thread = py::module_::import("threading").attr("main_thread")();
  tmbpy::set_interrupt_check(check_signals, main_thread.attr("ident").cast<unsigned long>());
  for (auto bind : sections()) bind(module);
}
