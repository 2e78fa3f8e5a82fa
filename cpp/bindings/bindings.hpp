// What the files of the Python extension share. src/tmbpy/_core.pyi documents the interface.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "base/error.hpp"
#include "bindings/gil.hpp"

namespace tmbpy::bindings {

namespace py = pybind11;

// Column-major doubles, converted from whatever Python gives.
using Floats = py::array_t<double, py::array::f_style | py::array::forcecast>;
using Integers = py::array_t<std::ptrdiff_t, py::array::f_style | py::array::forcecast>;

template <class T, int Flags>
std::vector<T> to_vector(const py::array_t<T, Flags>& array) {
  return {array.data(), array.data() + array.size()};
}

inline Floats to_array(const std::vector<double>& values) {
  return or_sleep_at_exit([&] { return Floats(static_cast<py::ssize_t>(values.size()), values.data()); });
}

// An argument or result that is copied from or to a flat NumPy array, so that the call needs no GIL.
struct Doubles : std::vector<double> {
  Doubles() = default;
  Doubles(std::vector<double> values) : std::vector<double>(std::move(values)) {}
};

// A message as a str, and a place as (file or None, line).
py::object to_text(const std::string& text);
py::tuple to_line(const Place& place);

// A static Section adds its file's names to the module.
struct Section {
  explicit Section(void (*bind)(py::module_&));
};

}  // namespace tmbpy::bindings

template <>
struct pybind11::detail::type_caster<tmbpy::bindings::Doubles> {
  PYBIND11_TYPE_CASTER(tmbpy::bindings::Doubles, const_name("numpy.ndarray"));

  bool load(handle source, bool) {
    const auto array =
        tmbpy::bindings::or_sleep_at_exit([&] { return tmbpy::bindings::Floats::ensure(source); });
    if (array) value = tmbpy::bindings::to_vector(array);
    return static_cast<bool>(array);
  }

  static handle cast(const tmbpy::bindings::Doubles& values, return_value_policy, handle) {
    return tmbpy::bindings::to_array(values).release();
  }
};
