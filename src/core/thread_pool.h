// The threads that backend kernels run on.
#pragma once

#include <cstdint>

namespace opsmith::thread_pool {

// How many threads share a kernel, the caller's included.
int size();
void set_size(int threads);

// An OpsmithParallelFor. Every piece runs in the caller's floating-point mode. If the pool is busy with
// another caller's work, this caller does its own.
void parallel_for(int64_t count, void (*body)(void* closure, int64_t begin, int64_t end), void* closure);

}  // namespace opsmith::thread_pool
