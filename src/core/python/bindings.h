// What the binding files share: how arrays and shapes cross into Python, and each file's entry point.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "error.h"
#include "operator.h"

namespace opsmith::python {

namespace py = pybind11;

// The base of NDArray. It is a plain CPython type, because every call creates one, and a pybind11 class
// would cost more than the rest of a small call together.
struct ArrayObject {
  PyObject base;
  Array array;
};

// Null unless the object is an NDArray.
const Array* as_array(PyObject* object);
// A new NDArray, or None for no array.
py::object wrap(Array array);

// The switches of mx.autograd, which each thread has for itself.
struct Mode {
  bool recording = false, training = false;
};
Mode& mode();

// A library's messages and descriptions are in the encoding of its source files, which need not be UTF-8.
py::str readable_text(const std::string& text);

py::object exception_class(const char* name);
void raise_in_python(const Error& error);

void bind_arrays(py::module_& module);
void bind_dlpack(py::module_& module);
void bind_gpu(py::module_& module);
void bind_xla(py::module_& module);
void bind_operators(py::module_& module);
void bind_libraries(py::module_& module);
void bind_subgraphs(py::module_& module);
void bind_function(py::module_& module);

}  // namespace opsmith::python

namespace pybind11::detail {

template <>
struct type_caster<opsmith::Array> {
  PYBIND11_TYPE_CASTER(opsmith::Array, const_name("NDArray"));

  bool load(handle source, bool) {
    const opsmith::Array* array = opsmith::python::as_array(source.ptr());
    if (array) value = *array;
    return array != nullptr;
  }
  static handle cast(const opsmith::Array& array, return_value_policy, handle) {
    return opsmith::python::wrap(array).release();
  }
};

// Shapes are tuples in Python.
template <>
struct type_caster<opsmith::Dims> : list_caster<opsmith::Dims, int64_t> {
  static handle cast(const opsmith::Dims& dims, return_value_policy, handle) {
    tuple result(dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) result[axis] = int_(dims[axis]);
    return result.release();
  }
};

}  // namespace pybind11::detail
