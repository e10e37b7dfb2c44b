#include "array_type.h"

namespace opsmith::python {
namespace {

PyTypeObject* base_type;
PyTypeObject* classes[kStorageTypeCount];  // what `wrap` creates, for each storage type

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  reinterpret_cast<ArrayObject*>(self)->array.~Array();
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

py::object create_array_type() {
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate)}, {0, nullptr}};
  PyType_Spec spec{"opsmith._core.Array", sizeof(ArrayObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  base_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (!base_type) throw py::error_already_set();
  for (PyTypeObject*& type : classes) type = base_type;
  return py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(base_type));
}

void set_array_class(int stype, py::type type) {
  classes[stype] = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

const Array* as_array(PyObject* object) {
  if (!Py_IS_TYPE(object, classes[kDense]) && !PyObject_TypeCheck(object, base_type)) return nullptr;
  return &reinterpret_cast<ArrayObject*>(object)->array;
}

py::object wrap(Array array) {
  if (!array) return py::none();
  PyTypeObject* type = classes[array.stype()];
  PyObject* object = type->tp_alloc(type, 0);
  if (!object) throw py::error_already_set();
  new (&reinterpret_cast<ArrayObject*>(object)->array) Array(std::move(array));
  return py::reinterpret_steal<py::object>(object);
}

}  // namespace opsmith::python
