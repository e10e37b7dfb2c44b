// The CUDA driver's calls that we use. They are declared here and looked up at run time, so that building
// needs no CUDA. tests/gpu/driver_matches_cuda.cc compares each with CUDA's own header.
#pragma once

#include <cstddef>
#include <cstdint>

// Opaque to everyone. The names are CUDA's, which makes these the very types that its header declares.
struct CUctx_st;
struct CUstream_st;
struct CUevent_st;
struct CUmod_st;
struct CUfunc_st;
struct CUmemPoolHandle_st;

namespace opsmith::cuda {

using Result = unsigned;
using Address = unsigned long long;

constexpr Result kSuccess = 0, kOutOfMemory = 2, kStubLibrary = 34, kNoDevice = 100;
constexpr unsigned kDefaultStreamFlags = 0, kEventWithoutTiming = 2, kPoolReleaseThreshold = 4;

// The name, the suffix of the version that the name stands for today, and the parameters.
#define OPSMITH_DRIVER_CALLS(CALL)                                                                         \
  CALL(cuInit, , unsigned)                                                                                 \
  CALL(cuGetErrorString, , Result, const char**)                                                           \
  CALL(cuDeviceGetCount, , int*)                                                                           \
  CALL(cuDeviceGet, , int*, int)                                                                           \
  CALL(cuDevicePrimaryCtxRetain, , CUctx_st**, int)                                                        \
  CALL(cuCtxPushCurrent, _v2, CUctx_st*)                                                                   \
  CALL(cuCtxPopCurrent, _v2, CUctx_st**)                                                                   \
  CALL(cuCtxSynchronize, , void)                                                                           \
  CALL(cuStreamCreate, , CUstream_st**, unsigned)                                                          \
  CALL(cuStreamSynchronize, , CUstream_st*)                                                                \
  CALL(cuStreamWaitEvent, , CUstream_st*, CUevent_st*, unsigned)                                           \
  CALL(cuEventCreate, , CUevent_st**, unsigned)                                                            \
  CALL(cuEventRecord, , CUevent_st*, CUstream_st*)                                                         \
  CALL(cuEventDestroy, _v2, CUevent_st*)                                                                   \
  CALL(cuDeviceGetDefaultMemPool, , CUmemPoolHandle_st**, int)                                             \
  CALL(cuMemPoolSetAttribute, , CUmemPoolHandle_st*, unsigned, void*)                                      \
  CALL(cuMemAllocAsync, , Address*, size_t, CUstream_st*)                                                  \
  CALL(cuMemFreeAsync, , Address, CUstream_st*)                                                            \
  CALL(cuMemcpyHtoDAsync, _v2, Address, const void*, size_t, CUstream_st*)                                 \
  CALL(cuMemcpyDtoHAsync, _v2, void*, Address, size_t, CUstream_st*)                                       \
  CALL(cuMemcpyDtoDAsync, _v2, Address, Address, size_t, CUstream_st*)                                     \
  CALL(cuModuleLoadData, , CUmod_st**, const void*)                                                        \
  CALL(cuModuleGetFunction, , CUfunc_st**, CUmod_st*, const char*)                                         \
  CALL(cuLaunchKernel, , CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
       CUstream_st*, void**, void**)

struct Driver {
#define OPSMITH_DECLARE(name, version, ...) Result (*name)(__VA_ARGS__);
  OPSMITH_DRIVER_CALLS(OPSMITH_DECLARE)
#undef OPSMITH_DECLARE
};

// Loads and initialises the driver when first called. Throws if there is none that works.
const Driver& driver();

// Zero on a machine without a driver or without a GPU. Throws if there is a driver, and it is broken.
int gpu_count();

// Throws unless the call succeeded. `doing` completes "CUDA failed while ...".
void check(Result result, const char* doing);

}  // namespace opsmith::cuda
