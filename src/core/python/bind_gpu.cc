// GPUs in Python. Devices are the numbers of device.h, and a stream is its address, as in DLPack.
#include "bindings.h"
#include "cuda/arrays.h"
#include "cuda/gpu.h"

namespace opsmith::python {

void bind_gpu(py::module_& module) {
  using cuda::Gpu;
  module.def("gpu_count", cuda::gpu_count);
  module.def("gpu_stream", [](int device) { return reinterpret_cast<uintptr_t>(Gpu::of(device).stream()); });
  module.def("wait_for_gpu", [](int device) { Gpu::of(device).wait(); });
  module.def("wait_for_all_gpus", cuda::wait_for_all_gpus);
  module.def("wait_for_all_streams", [](int device) { Gpu::of(device).wait_for_all_streams(); });
  module.def("order_before_stream", [](int device, uintptr_t stream) {
    Gpu::of(device).order_before(reinterpret_cast<CUstream_st*>(stream));
  });
  module.def("fill_on_gpu", [](const Array& destination, const Array& element) {
    destination.require_writable();
    destination.storage()->mark_written();
    cuda::fill(destination, element);
  });
}

}  // namespace opsmith::python
