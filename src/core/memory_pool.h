// Aligned memory that is kept for reuse, because fresh pages from the system cost a fault each.
#pragma once

#include <cstddef>
#include <memory>

namespace opsmith::memory_pool {

constexpr size_t kAlignment = 64;
constexpr size_t kMostIdleBytes = size_t{256} << 20;  // what is released beyond this goes back to the system

// Never null, even for zero bytes. Throws if the memory cannot be had. Any thread may call these.
void* allocate(size_t bytes);
void release(void* block, size_t bytes);

// As many addresses as the machine has memory, or a sixteenth of what the process may map if that is less.
std::shared_ptr<char> reserve_vast_range();

}  // namespace opsmith::memory_pool
