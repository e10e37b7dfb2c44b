// Kernels on a GPU. `Launch` is there only in files that nvcc compiles.
#pragma once

#include "kernel.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>

namespace mxnet::op::mxnet_op {
namespace detail {

// Neighbouring threads take neighbouring indices, so that the GPU can merge their loads and stores.
template <typename Op, typename Index, typename... Args>
__global__ void map_on_gpu(index_t count, Args... args) {
  const index_t thread = static_cast<index_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (thread < count) Op::Map(static_cast<Index>(thread), args...);
}

}  // namespace detail

template <typename Op>
struct Kernel<Op, gpu> {
  // The arguments are copied to the GPU byte by byte, so any pointer among them must point to its memory.
  template <typename... Args>
  static void Launch(mshadow::Stream<gpu>* stream, size_t count, Args... args) {
    using Index = decltype(detail::index_type<Op, Args...>(0));
    constexpr size_t kThreads = 256, kMostBlocks = 0x7fffffff;
    CHECK_LE(count, static_cast<size_t>(std::numeric_limits<Index>::max())) << "Map must take an index_t";
    CHECK_LE(count, kThreads * kMostBlocks);
    if (count == 0) return;  // CUDA refuses an empty grid
    const unsigned blocks = (count + kThreads - 1) / kThreads;
    const cudaStream_t queue = mshadow::Stream<gpu>::GetStream(stream);
    detail::map_on_gpu<Op, Index><<<blocks, kThreads, 0, queue>>>(static_cast<index_t>(count), args...);
    const cudaError_t status = cudaGetLastError();
    if (status != cudaSuccess) LOG(FATAL) << "the kernel did not start: " << cudaGetErrorString(status);
  }
};

}  // namespace mxnet::op::mxnet_op
#endif  // __CUDACC__
