// What the files of the Python extension share. Long calls release the GIL and answer Ctrl-C, and failures of
// the model raise errors.model_error. `make lint` derives the extension's type stub from these bindings.
#pragma once

#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>
#include <pybind11/typing.h>

#include "base/error.hpp"
#include "bindings/gil.hpp"

namespace tmbpy {
struct Recording;
struct Tape;
}  // namespace tmbpy

namespace tmbpy::bindings {

namespace py = pybind11;
using namespace py::literals;

// Column-major numbers, converted from whatever Python gives.
template <class T>
using Converted = py::array_t<T, py::array::f_style | py::array::forcecast>;
using Floats = Converted<double>;
using Integers = Converted<Index>;

template <class T>
std::vector<T> to_vector(const Converted<T>& array) {
  return std::vector<T>(array.data(), array.data() + array.size());
}

// Copies a vector from or to a flat NumPy array, so that the call itself needs no GIL.
template <class T>
struct AsArray {
  PYBIND11_TYPE_CASTER(std::vector<T>, py::detail::make_caster<Converted<T>>::name);

  bool load(py::handle source, bool) {
    const auto array = or_sleep_at_exit([&] { return Converted<T>::ensure(source); });
    if (array) value = to_vector(array);
    return static_cast<bool>(array);
  }

  static py::handle cast(const std::vector<T>& values, py::return_value_policy, py::handle) {
    auto array = or_sleep_at_exit([&] { return Converted<T>(static_cast<Index>(values.size())); });
    std::copy(values.begin(), values.end(), array.mutable_data());
    return array.release();
  }
};

// A file of the model, if one is known, and a line in it, as errors.located takes them.
using FileAndLine = std::pair<std::optional<py::str>, int>;
FileAndLine to_line(const Place& place);
py::str to_text(const std::string& text);

// Uses up the tape.
Recording take_recording(Tape& tape);

// A static Section adds its file's names to the module. The files are compiled as one, so each has a
// namespace.
struct Section {
  explicit Section(void (*bind)(py::module_&));
};

}  // namespace tmbpy::bindings

template <>
struct pybind11::detail::type_caster<std::vector<double>> : tmbpy::bindings::AsArray<double> {};
template <>
struct pybind11::detail::type_caster<std::vector<bool>> : tmbpy::bindings::AsArray<bool> {};
