// As much of CUDA's runtime as the examples use, on the stand-in driver. A kernel's threads take turns.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __host__

using cudaStream_t = struct CUstream_st*;
using cudaError_t = int;
enum { cudaSuccess = 0, cudaErrorInvalidConfiguration = 9 };
enum cudaMemcpyKind { cudaMemcpyDeviceToDevice = 3 };

extern "C" {
int cuLaunchHostFunc(cudaStream_t, void (*)(void*), void*);
int cuMemAllocAsync(void*, size_t, cudaStream_t);
int cuMemFreeAsync(void*, cudaStream_t);
int cuMemcpyDtoDAsync_v2(void*, const void*, size_t, cudaStream_t);
int cuCtxSynchronize();
}

inline struct {
  unsigned x;
} blockIdx, blockDim, threadIdx;

inline cudaError_t launch_status = cudaSuccess;
inline cudaError_t cudaGetLastError() { return std::exchange(launch_status, cudaSuccess); }
inline const char* cudaGetErrorString(cudaError_t) { return "the stand-in refuses the launch"; }

inline cudaError_t cudaMalloc(void* pointer, size_t bytes) {
  if (bytes == 0) return cudaSuccess;
  const cudaError_t status = cuMemAllocAsync(pointer, bytes, nullptr);
  return status != cudaSuccess ? status : cuCtxSynchronize();
}

inline cudaError_t cudaFree(void* memory) {
  if (!memory) return cudaSuccess;
  cuCtxSynchronize();
  cuMemFreeAsync(memory, nullptr);
  return cuCtxSynchronize();
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t stream) {
  return bytes == 0 ? cudaSuccess : cuMemcpyDtoDAsync_v2(to, from, bytes, stream);
}

// What the stand-in for nvcc makes of kernel<<<blocks, threads, 0, stream>>>(args...).
template <typename Kernel, typename... Args>
void launch_on_stand_in(unsigned blocks, unsigned threads, size_t, cudaStream_t stream, Kernel kernel,
                        Args... args) {
  if (blocks == 0 || threads == 0 || threads > 1024) {
    launch_status = cudaErrorInvalidConfiguration;
    return;
  }
  auto* grid = new std::function<void()>([=] {
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) kernel(args...);
    }
  });
  const auto run = [](void* opaque) {
    auto* grid = static_cast<std::function<void()>*>(opaque);
    (*grid)();
    delete grid;
  };
  launch_status = cuLaunchHostFunc(stream, run, grid);
}
