// The one handler through which XLA calls every operator. It wraps XLA's buffers as arrays, and hands them to
// interop/_jax.py with the text that says which kernel is meant.
#include <chrono>
#include <thread>

#include "bindings.h"
#include "native_call.h"
#include "xla_ffi.h"

namespace opsmith::python {
namespace {

PyObject* run_kernel = nullptr;  // never freed, because XLA cannot forget a handler

// JAX does not wait for its work before Python exits, and a thread that then asks for the GIL is killed.
std::atomic<bool> is_closed = false;
platform::PerProcess<std::atomic<int>> calls_under_way;

void close_handler() {
  const py::gil_scoped_release without_gil;
  is_closed = true;
  while (*calls_under_way > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// The arrays are valid only until the handler returns.
std::vector<Array> arrays_on(const xla::Buffers& buffers, bool read_only) {
  std::vector<Array> arrays;
  for (int64_t i = 0; i < buffers.count; ++i) {
    const xla::Buffer& buffer = *buffers.items[i];
    if (buffer.data_type == xla::kToken) continue;  // it has no values, and only keeps calls in order
    const int dtype = common::findDType([&](const auto& row) { return row.xla_code == buffer.data_type; });
    if (dtype < 0) throw Error("XLA passed a dtype that Opsmith does not have");
    Spec spec{Dims(buffer.shape, buffer.shape + buffer.rank), dtype};
    arrays.push_back(Array::on(std::make_shared<Storage>(buffer.data, read_only, [] {}), 0, std::move(spec)));
  }
  return arrays;
}

// Returns what went wrong, if anything. No exception may reach XLA.
std::optional<std::string> execute(const xla::CallFrame& frame) {
  if (is_closed) return "Python is exiting";
  if (frame.attributes.count != 1 || frame.attributes.types[0] != xla::kStringAttribute) {
    return "Opsmith's handler takes one attribute, a string";
  }
  const auto& kernel = *static_cast<const xla::Text*>(frame.attributes.values[0]);
  const py::gil_scoped_acquire gil;
  try {
    py::handle{run_kernel}(py::str(kernel.data, kernel.length), arrays_on(frame.arguments, true),
                           arrays_on(frame.results, false));
    return std::nullopt;
  } catch (const py::error_already_set& raised) {
    return py::str(raised.value()).attr("encode")("utf-8", "replace").cast<std::string>();
  } catch (const std::exception& error) {
    return error.what();
  }
}

xla::Failure* handle_call(xla::CallFrame* frame) {
  // When a handler is registered, XLA calls it once to ask which version of the interface it was written for.
  if (frame->extensions && frame->extensions->type == xla::kMetadataQuery) {
    xla::Metadata& answer = *reinterpret_cast<xla::MetadataQuery*>(frame->extensions)->answer;
    answer.version = {sizeof(xla::Version), nullptr, xla::kMajorVersion, xla::kMinorVersion};
    answer.traits = 0;
    answer.state_type = 0;
    return nullptr;
  }
  const DefaultFloatMode float_mode;  // XLA flushes tiny numbers to zero, and mx.nd does not
  ++*calls_under_way;
  const std::optional<std::string> problem = execute(*frame);
  --*calls_under_way;
  if (!problem) return nullptr;
  xla::ErrorRequest request{sizeof request, nullptr, problem->c_str(), xla::kUnknownError};
  return frame->api->create_error(&request);
}

}  // namespace

void bind_xla(py::module_& module) {
  module.def("xla_handler", [](py::function run) {
    run_kernel = run.release().ptr();
    return py::capsule(reinterpret_cast<void*>(handle_call));
  });
  module.def("close_xla_handler", close_handler);
}

}  // namespace opsmith::python
