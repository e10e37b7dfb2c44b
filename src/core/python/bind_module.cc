// opsmith._core: the module itself, its errors, its limits and its process-wide switches.
#include <opsmith/backend/abi.h>

#include "bindings.h"
#include "cuda/gpu.h"
#include "extension/abi.h"
#include "guarded_memory.h"
#include "memory_pool.h"
#include "native_call.h"
#include "random.h"
#include "thread_pool.h"

namespace opsmith::python {

Mode& mode() {
  static thread_local Mode current;
  return current;
}

py::str readable_text(const std::string& text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

py::object exception_class(const char* name) { return py::module_::import("opsmith.base").attr(name); }

void raise_in_python(const Error& error) {
  const char* name = error.kind == Error::kNoBackward ? "NoBackward" : "MXNetError";
  const py::object exception = exception_class(name)(readable_text(error.what()));
  exception.attr("_is_conflict") = error.kind == Error::kConflict;
  try {
    if (error.cause) std::rethrow_exception(error.cause);
  } catch (const py::error_already_set& cause) {
    if (cause.trace()) PyException_SetTraceback(cause.value().ptr(), cause.trace().ptr());
    exception.attr("__cause__") = cause.value();
  }
  py::set_error(py::type::handle_of(exception), exception);
}

}  // namespace opsmith::python

PYBIND11_MODULE(_core, module) {
  using namespace opsmith;
  using namespace opsmith::python;

  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise_in_python(error);
    }
  });

  bind_arrays(module);
  bind_dlpack(module);
  bind_xla(module);
  bind_gpu(module);
  bind_operators(module);
  bind_libraries(module);
  bind_subgraphs(module);
  bind_function(module);

  module.attr("MOST_BACKEND_AXES") = OPSMITH_MAX_RANK;
  module.attr("MOST_IDLE_BYTES") = memory_pool::kMostIdleBytes;
  module.attr("MOST_IDLE_GPU_BYTES") = cuda::kMostIdleBytes;
  module.attr("LARGEST_EXTENSION_LENGTH") = extension::abi::kLargestDim;
  module.attr("LARGEST_EXTENSION_REQUEST") = extension::abi::kLargestRequest;

  module.def("is_recording", [] { return mode().recording; });
  module.def("is_training", [] { return mode().training; });
  module.def("set_recording", [](bool on) { return std::exchange(mode().recording, on); });
  module.def("set_training", [](bool on) { return std::exchange(mode().training, on); });

  module.def("thread_count", thread_pool::size);
  module.def("set_thread_count", thread_pool::set_size);
  module.def("capture_output", CapturedOutput::enable);

  module.def("guard_memory", guarded_memory::start);
  module.def("arrange_guards", [](int placement, int array_fill, int workspace_fill) {
    guarded_memory::arrange(static_cast<guarded_memory::Placement>(placement), array_fill, workspace_fill);
  });
  module.def("inspect_guard_gaps", guarded_memory::inspect_gaps);

  module.def("seed", random::seed);
  module.def("fill_uniform", random::fill_uniform);
  module.def("fill_normal", random::fill_normal);
  module.def("random_fingerprint", random::fingerprint);
  module.def("save_random_states", [](int device) { return py::bytes(random::save(device)); });
  module.def("restore_random_states", random::restore);
  module.def("use_spare_states", random::use_spare_states);
}
