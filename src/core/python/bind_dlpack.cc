// DLPack in Python: a loan travels in a capsule, and whoever takes it renames the capsule.
#include "bindings.h"
#include "dlpack.h"

namespace opsmith::python {
namespace {

template <typename Loan>
constexpr bool kIsVersioned = std::is_same_v<Loan, dlpack::VersionedLoan>;
template <typename Loan>
constexpr const char* kFreshName = kIsVersioned<Loan> ? "dltensor_versioned" : "dltensor";
template <typename Loan>
constexpr const char* kUsedName = kIsVersioned<Loan> ? "used_dltensor_versioned" : "used_dltensor";

// Null unless the capsule holds a loan of this kind that nobody has taken.
template <typename Loan>
Loan* fresh_loan(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, kFreshName<Loan>)) return nullptr;
  return static_cast<Loan*>(PyCapsule_GetPointer(capsule, kFreshName<Loan>));
}

template <typename Loan>
py::object pack(Loan* loan) {
  const auto end_if_never_taken = [](PyObject* capsule) {
    const py::error_scope pending_exception;
    if (Loan* loan = fresh_loan<Loan>(capsule)) loan->deleter(loan);
  };
  return py::reinterpret_steal<py::object>(PyCapsule_New(loan, kFreshName<Loan>, end_if_never_taken));
}

// A lender's deleter may run Python code, which must not find an exception already on its way.
template <typename Loan>
void give_back(Loan* loan) {
  std::optional<py::error_scope> pending_exception;
  if (Py_IsInitialized() && PyGILState_Check()) pending_exception.emplace();
  if (loan->deleter) loan->deleter(loan);
}

template <typename Loan>
Array take(PyObject* capsule, Loan* loan, bool read_only, std::optional<bool> copy) {
  dlpack::check_borrowable(loan->tensor, copy);
  PyCapsule_SetName(capsule, kUsedName<Loan>);
  return dlpack::borrow(loan->tensor, read_only, copy, [loan] { give_back(loan); });
}

// The CPU for anything that from_capsule will refuse anyway.
int capsule_device(py::handle object) {
  if (auto* loan = fresh_loan<dlpack::LegacyLoan>(object.ptr())) return dlpack::usable_device(loan->tensor);
  auto* loan = fresh_loan<dlpack::VersionedLoan>(object.ptr());
  return loan && loan->major_version == dlpack::kMajorVersion ? dlpack::usable_device(loan->tensor) : 0;
}

Array from_capsule(py::handle object, std::optional<bool> copy, bool legacy_is_read_only) {
  PyObject* capsule = object.ptr();
  if (auto* loan = fresh_loan<dlpack::LegacyLoan>(capsule)) {
    return take(capsule, loan, legacy_is_read_only, copy);
  }
  auto* loan = fresh_loan<dlpack::VersionedLoan>(capsule);
  if (!loan) {
    throw dlpack::Refusal("this is not a DLPack capsule, or it has been consumed: each works only once");
  }
  if (loan->major_version != dlpack::kMajorVersion) {
    throw dlpack::Refusal("the capsule is of DLPack version " + std::to_string(loan->major_version) +
                          ", and only version 1 is understood");
  }
  if (copy == false && (loan->flags & dlpack::kIsCopy)) {
    throw dlpack::Refusal("the capsule holds a copy of the source, and copy=False forbids that");
  }
  return take(capsule, loan, loan->flags & dlpack::kReadOnly, copy);
}

}  // namespace

void bind_dlpack(py::module_& module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const dlpack::Refusal& refusal) {
      py::set_error(exception_class("DLPackError"), refusal.what());
    }
  });

  module.def("to_legacy_capsule", [](const Array& array) { return pack(dlpack::lend_legacy(array)); });
  module.def("to_versioned_capsule",
             [](const Array& array, bool is_copy) { return pack(dlpack::lend_versioned(array, is_copy)); });
  module.def("capsule_device", capsule_device);
  module.def("from_capsule", from_capsule, py::arg("capsule"), py::arg("copy"),
             py::arg("legacy_is_read_only"));
}

}  // namespace opsmith::python
