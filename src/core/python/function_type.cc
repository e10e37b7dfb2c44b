// The base of every mx.nd function. It makes the common call without running any Python: arrays by position,
// plain values by keyword, nothing being recorded. Every other call goes to the subclass's `_call`.
#include <algorithm>
#include <cstring>
#include <utility>

#include "bindings.h"
#include "run.h"
#include "structmember.h"

namespace opsmith::python {
namespace {

// Held through its Python object, whose reference count is cheaper to change than an atomic one.
struct HeldOperator {
  py::object owner;
  Operator* pointer = nullptr;
};

// An operator, and the call that it was configured for.
struct Configured {
  std::vector<std::pair<py::object, py::object>> keywords;
  size_t input_count;
  HeldOperator op;
};

struct FunctionObject {
  PyObject base;
  vectorcallfunc entry;  // right after `base`, where __vectorcalloffset__ says it is
  std::vector<Configured> recent;
};

// Whether the value can never change, so that remembering it is as good as remembering its text.
bool is_plain(PyObject* value) {
  if (PyTuple_CheckExact(value)) {
    PyObject** items = PySequence_Fast_ITEMS(value);
    return std::all_of(items, items + PyTuple_GET_SIZE(value),
                       [](PyObject* item) { return PyLong_CheckExact(item); });
  }
  return PyFloat_CheckExact(value) || PyLong_CheckExact(value) || PyUnicode_CheckExact(value) ||
         PyBool_Check(value) || value == Py_None;
}

// Stricter than ==, because 1, 1.0 and True are different as text, and so are 0.0 and -0.0.
bool same_plain_value(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  if (!PyFloat_CheckExact(a)) return PyObject_RichCompareBool(a, b, Py_EQ) == 1;
  const double x = PyFloat_AS_DOUBLE(a), y = PyFloat_AS_DOUBLE(b);
  return std::memcmp(&x, &y, sizeof x) == 0;
}

// A call as CPython passes it: the positional arguments, then the values of the named ones.
struct Arguments {
  PyObject* const* values;
  size_t positional_count;
  PyObject* names;  // a tuple, or null

  size_t named_count() const { return names ? PyTuple_GET_SIZE(names) : 0; }
  std::pair<PyObject*, PyObject*> named(size_t i) const {
    return {PyTuple_GET_ITEM(names, i), values[positional_count + i]};
  }
};

// The keywords of a call, borrowed from its arguments.
struct Keywords {
  static constexpr size_t kCapacity = 12;
  struct {
    PyObject *key, *value;
  } attributes[kCapacity];
  size_t count = 0;
  PyObject* out = nullptr;

  // Returns false if the call is not a common one.
  bool read(const Arguments& arguments) {
    for (size_t i = 0; i < arguments.named_count(); ++i) {
      const auto [key, value] = arguments.named(i);
      if (PyUnicode_CompareWithASCIIString(key, "out") == 0) {
        if (value == Py_None) continue;
        if (!as_array(value)) return false;
        out = value;
      } else {
        if (!is_plain(value) || count == kCapacity) return false;
        attributes[count++] = {key, value};
      }
    }
    return true;
  }

  bool match(const Configured& configured) const {
    const auto same = [](const auto& given, const auto& kept) {
      return same_plain_value(given.key, kept.first.ptr()) &&
             same_plain_value(given.value, kept.second.ptr());
    };
    return std::equal(attributes, attributes + count, configured.keywords.begin(), configured.keywords.end(),
                      same);
  }
};

HeldOperator operator_for(PyObject* self, const Keywords& keywords, size_t input_count) {
  std::vector<Configured>& recent = reinterpret_cast<FunctionObject*>(self)->recent;
  for (const Configured& configured : recent) {
    if (configured.input_count == input_count && keywords.match(configured)) return configured.op;
  }
  Configured fresh{{}, input_count, {}};
  py::dict given;
  for (size_t i = 0; i < keywords.count; ++i) {
    const auto& [key, value] =
        fresh.keywords.emplace_back(py::reinterpret_borrow<py::object>(keywords.attributes[i].key),
                                    py::reinterpret_borrow<py::object>(keywords.attributes[i].value));
    given[key] = value;
  }
  fresh.op.owner = py::handle(self).attr("_configure")(given, input_count);
  fresh.op.pointer = fresh.op.owner.cast<Operator*>();

  constexpr size_t kMostRemembered = 16;
  Configured evicted;  // freed last: that may run Python code, which may call this function again
  if (recent.size() >= kMostRemembered) {
    evicted = std::move(recent.back());
    recent.pop_back();
  }
  recent.insert(recent.begin(), fresh);
  return fresh.op;
}

// Lends out one Call again and again, so that its lists need not be allocated each time. A call that
// starts while it is out, from another thread or from within an operator, gets a new one.
class BorrowedCall {
 public:
  BorrowedCall() : call_(idle_ ? std::exchange(idle_, nullptr) : new Call) {}
  BorrowedCall(const BorrowedCall&) = delete;
  ~BorrowedCall() {
    call_->inputs.clear();
    call_->outputs.clear();
    call_->state.reset();
    if (!idle_) idle_ = call_.release();
  }
  Call& call() { return *call_; }

 private:
  static inline Call* idle_ = nullptr;  // guarded by the GIL
  std::unique_ptr<Call> call_;
};

py::object call_through_python(PyObject* self, const Arguments& arguments) {
  py::tuple positional(arguments.positional_count);
  for (size_t i = 0; i < arguments.positional_count; ++i) positional[i] = py::handle(arguments.values[i]);
  py::dict named;
  for (size_t i = 0; i < arguments.named_count(); ++i) {
    named[py::handle(arguments.named(i).first)] = py::handle(arguments.named(i).second);
  }
  return py::handle(self).attr("_call")(positional, named);
}

py::object call_function(PyObject* self, const Arguments& arguments) {
  const size_t count = arguments.positional_count;
  const Mode now = mode();
  BorrowedCall borrowed;
  Call& call = borrowed.call();
  for (size_t i = 0; i < count; ++i) {
    if (const Array* array = as_array(arguments.values[i])) call.inputs.push_back(*array);
  }
  Keywords keywords;
  if (now.recording || count == 0 || call.inputs.size() != count || !keywords.read(arguments)) {
    return call_through_python(self, arguments);
  }

  const HeldOperator op = operator_for(self, keywords, count);
  call.training = now.training;
  if (keywords.out) call.outputs.push_back(*as_array(keywords.out));
  run_forward(*op.pointer, call);

  if (keywords.out) return py::reinterpret_borrow<py::object>(keywords.out);
  if (call.outputs.size() == 1) return wrap(std::move(call.outputs[0]));
  return py::cast(call.outputs);
}

// What CPython calls. No C++ exception may leave it, not even one thrown while raising another.
PyObject* vectorcall(PyObject* self, PyObject* const* values, size_t count_and_flag, PyObject* names) {
  try {
    try {
      const Arguments arguments{values, static_cast<size_t>(PyVectorcall_NARGS(count_and_flag)), names};
      return call_function(self, arguments).release().ptr();
    } catch (const Error& error) {
      raise_in_python(error);
    }
  } catch (py::error_already_set& raised) {
    raised.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    py::set_error(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

PyObject* create(PyTypeObject* type, PyObject*, PyObject*) {
  PyObject* self = type->tp_alloc(type, 0);
  if (!self) return nullptr;
  new (&reinterpret_cast<FunctionObject*>(self)->recent) std::vector<Configured>();
  reinterpret_cast<FunctionObject*>(self)->entry = vectorcall;
  type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;  // a subclass inherits this only from Python 3.12 on
  return self;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  std::destroy_at(&reinterpret_cast<FunctionObject*>(self)->recent);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void bind_function(py::module_& module) {
  static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr},
                                  {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_members, members},
                         {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                         {0, nullptr}};
  PyType_Spec spec{"opsmith._core.Function", sizeof(FunctionObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL, slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (!type) throw py::error_already_set();
  module.attr("Function") = py::reinterpret_steal<py::object>(type);
}

}  // namespace opsmith::python
