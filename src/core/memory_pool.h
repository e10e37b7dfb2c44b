// Aligned memory that is kept for reuse, because fresh pages from the system cost a fault each.
#pragma once

#include <cstddef>

namespace opsmith::memory_pool {

constexpr size_t kAlignment = 64;
constexpr size_t kMostIdleBytes = size_t{256} << 20;  // what is released beyond this goes back to the system

// Never null, even for zero bytes. Throws if the memory cannot be had. Any thread may call these.
char* allocate(size_t bytes);
void release(void* block, size_t bytes);

}  // namespace opsmith::memory_pool
