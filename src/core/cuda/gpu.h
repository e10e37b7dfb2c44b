// One GPU, with its one stream. Allocating, copying, computing and freeing are all queued on that stream,
// so each sees what the ones before it did, and the CPU waits only when it needs the values.
#pragma once

#include "cuda/driver.h"
#include "device.h"

namespace opsmith::cuda {

// Freed memory up to this much stays in CUDA's pool, for the next array. The rest is left to others.
constexpr uint64_t kMostIdleBytes = uint64_t{1} << 30;

class Gpu {
 public:
  // Throws if there is no such device. The first call for a GPU sets it up, and needs the GIL.
  static const Gpu& of(int device);
  static const Gpu* if_any(int device) { return is_gpu(device) ? &of(device) : nullptr; }

  // Makes a GPU the calling thread's, for the driver and for a library's kernels alike. Afterwards the thread
  // has the GPU that it had before, which may be another framework's choice. For the CPU it does nothing.
  class Scope {
   public:
    explicit Scope(int device) : Scope(if_any(device)) {}
    explicit Scope(const Gpu* gpu) : gpu(gpu) {
      if (gpu) check(driver().cuCtxPushCurrent(gpu->context_), "selecting the GPU");
    }
    Scope(const Scope&) = delete;
    ~Scope() {
      if (CUctx_st* ours; gpu) driver().cuCtxPopCurrent(&ours);
    }

    CUstream_st* stream() const { return gpu ? gpu->stream_ : nullptr; }
    const Gpu* const gpu;
  };

  CUstream_st* stream() const { return stream_; }

  // Never null, even for zero bytes.
  char* allocate(size_t bytes) const;
  void release(char* memory) const noexcept;

  // These two have finished when they return, so the CPU's memory may then be used or freed.
  void upload(void* destination, const void* source, size_t bytes) const;
  void download(void* destination, const void* source, size_t bytes) const;
  // Within this GPU. The two ranges must not overlap.
  void copy(char* destination, const char* source, size_t bytes) const;

  // Waits for our stream. This is where a kernel's fault comes to light.
  void wait() const;
  // Waits for every stream, other frameworks' too. A fault stays for the next `wait` to report.
  void wait_for_all_streams() const noexcept;
  // Work that is put on `other` from now on starts after all that our stream holds. The CPU does not wait.
  void order_before(CUstream_st* other) const;

 private:
  explicit Gpu(int index);

  int index_;
  CUctx_st* context_ = nullptr;
  CUstream_st* stream_ = nullptr;
};

// Waits for our stream on each GPU that has been used.
void wait_for_all_gpus();

}  // namespace opsmith::cuda
