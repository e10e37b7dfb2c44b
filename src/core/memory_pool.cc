#include "memory_pool.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "error.h"
#include "guarded_memory.h"

namespace opsmith::memory_pool {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kPooling = false;  // reuse and rounding would hide mistakes from the sanitizer
#else
constexpr bool kPooling = true;
#endif
constexpr size_t kHugePage = size_t{2} << 20;

struct Pool {
  std::mutex mutex;
  std::unordered_map<size_t, std::vector<void*>> idle;  // by size
  size_t idle_bytes = 0;

  void clear() {
    for (auto& [size, blocks] : idle) std::for_each(blocks.begin(), blocks.end(), std::free);
    idle.clear();
    idle_bytes = 0;
  }
};

// Never destroyed: another framework may release our memory while the process exits.
Pool& pool = *new Pool;

// A child must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { pool.mutex.lock(); }, [] { pool.mutex.unlock(); }, [] { pool.mutex.unlock(); });

// Eight sizes to each doubling, so that similar requests share blocks and little is wasted.
size_t block_size(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  if (!kPooling) return bytes;
  const size_t step = std::max(kAlignment, (size_t{1} << (63 - __builtin_clzll(bytes))) / 8);
  return (bytes + step - 1) / step * step;
}

}  // namespace

void* allocate(size_t bytes) {
  if (guarded_memory::is_on()) return guarded_memory::allocate(bytes);
  const size_t size = block_size(bytes);
  {
    const std::lock_guard lock(pool.mutex);
    if (auto found = pool.idle.find(size); found != pool.idle.end() && !found->second.empty()) {
      void* block = found->second.back();
      found->second.pop_back();
      pool.idle_bytes -= size;
      return block;
    }
  }
  const bool huge = size >= 2 * kHugePage;
  void* block = nullptr;
  const auto obtain = [&] { return posix_memalign(&block, huge ? kHugePage : kAlignment, size) == 0; };
  if (!obtain()) {
    const std::lock_guard lock(pool.mutex);
    pool.clear();  // what lies idle may be just what is missing
    if (!obtain()) throw Error("cannot allocate " + std::to_string(bytes) + " bytes: out of memory");
  }
  if (huge) madvise(block, size, MADV_HUGEPAGE);
  return block;
}

void release(void* block, size_t bytes) {
  if (guarded_memory::is_on() && guarded_memory::release(block)) return;
  const size_t size = block_size(bytes);
  if (!kPooling || size > kMostIdleBytes) return std::free(block);
  const std::lock_guard lock(pool.mutex);
  // Starting afresh lets the pool follow the program when it moves on to other sizes.
  if (pool.idle_bytes + size > kMostIdleBytes) pool.clear();
  pool.idle[size].push_back(block);
  pool.idle_bytes += size;
}

std::shared_ptr<char> reserve_vast_range() {
  rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  size_t bytes = std::min<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), limit.rlim_cur / 16);
  // A system that promises no more memory than it has grants only a part.
  for (constexpr size_t kLeast = 4096; bytes >= kLeast; bytes /= 16) {
    void* range =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range != MAP_FAILED)
      return {static_cast<char*>(range), [bytes](char* start) { munmap(start, bytes); }};
  }
  throw Error("the process is out of memory");
}

}  // namespace opsmith::memory_pool
