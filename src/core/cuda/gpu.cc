#include "cuda/gpu.h"

#include <algorithm>
#include <vector>

#include "error.h"
#include "native_call.h"

namespace opsmith::cuda {
namespace {

// By index, and null until used. It is sized once and filled under the GIL. A thread without the GIL asks
// only for a GPU that already holds an array, so there is no lock. Never destroyed: arrays may be freed until
// the very end.
auto& gpus = *new std::vector<const Gpu*>;

Address address_of(const void* memory) { return reinterpret_cast<Address>(memory); }

}  // namespace

Gpu::Gpu(int index) : index_(index) {
  const Driver& calls = driver();
  const char* doing = "setting it up";
  int handle;
  check(calls.cuDeviceGet(&handle, index), doing);
  // The primary context is the one that CUDA's runtime uses, and with it every library and PyTorch.
  check(calls.cuDevicePrimaryCtxRetain(&context_, handle), doing);
  const Scope scope(this);
  CUmemPoolHandle_st* pool;
  uint64_t bytes_kept = kMostIdleBytes;
  check(calls.cuDeviceGetDefaultMemPool(&pool, handle), doing);
  check(calls.cuMemPoolSetAttribute(pool, kPoolReleaseThreshold, &bytes_kept), doing);
  // With these flags it takes turns with the default stream, where a forgetful kernel ends up.
  check(calls.cuStreamCreate(&stream_, kDefaultStreamFlags), doing);
}

const Gpu& Gpu::of(int device) try {
  const size_t index = gpu_index(device);
  if (gpus.empty()) gpus.resize(gpu_count());
  if (index >= gpus.size()) {
    driver();  // if it is the driver that is missing, this says so
    throw Error("the CUDA driver sees ", gpus.size(), gpus.size() == 1 ? " GPU" : " GPUs");
  }
  if (!gpus[index]) gpus[index] = new Gpu(index);
  return *gpus[index];
} catch (const Error& error) {
  throw Error("cannot use ", device_name(device), ": ", error.what());
}

char* Gpu::allocate(size_t bytes) const {
  const Scope scope(this);
  Address address;
  const Result result = driver().cuMemAllocAsync(&address, std::max<size_t>(bytes, 1), stream_);
  if (result == kOutOfMemory) {
    throw Error("cannot allocate ", bytes, " bytes: ", device_name(gpu_device(index_)), " is out of memory");
  }
  check(result, "allocating");
  return reinterpret_cast<char*>(address);
}

void Gpu::release(char* memory) const noexcept {
  try {
    const Scope scope(this);
    driver().cuMemFreeAsync(address_of(memory), stream_);
  } catch (const Error&) {
    // The driver has shut down, or this is a forked child. Either way the memory is no longer ours.
  }
}

void Gpu::upload(void* destination, const void* source, size_t bytes) const {
  const Scope scope(this);
  const WithoutGil without_gil;
  check(driver().cuMemcpyHtoDAsync(address_of(destination), source, bytes, stream_), "copying to the GPU");
  wait();
}

void Gpu::download(void* destination, const void* source, size_t bytes) const {
  const Scope scope(this);
  const WithoutGil without_gil;
  check(driver().cuMemcpyDtoHAsync(destination, address_of(source), bytes, stream_), "copying from the GPU");
  wait();
}

void Gpu::copy(char* destination, const char* source, size_t bytes) const {
  const Scope scope(this);
  check(driver().cuMemcpyDtoDAsync(address_of(destination), address_of(source), bytes, stream_),
        "copying on the GPU");
}

void Gpu::wait() const {
  const Scope scope(this);
  const WithoutGil without_gil;
  check(driver().cuStreamSynchronize(stream_), "running the work queued on the GPU");
}

void Gpu::wait_for_all_streams() const noexcept {
  try {
    const Scope scope(this);
    driver().cuCtxSynchronize();
  } catch (const Error&) {
    // As in `release`: nothing can be running any more.
  }
}

void Gpu::order_before(CUstream_st* other) const {
  if (other == stream_) return;
  const Driver& calls = driver();
  const Scope scope(this);
  const char* doing = "making another stream wait";
  CUevent_st* event;
  check(calls.cuEventCreate(&event, kEventWithoutTiming), doing);
  Result result = calls.cuEventRecord(event, stream_);
  if (result == kSuccess) result = calls.cuStreamWaitEvent(other, event, 0);
  calls.cuEventDestroy(event);  // the driver keeps it for as long as the wait needs it
  check(result, doing);
}

void wait_for_all_gpus() {
  for (const Gpu* gpu : gpus) {
    if (gpu) gpu->wait();
  }
}

}  // namespace opsmith::cuda
