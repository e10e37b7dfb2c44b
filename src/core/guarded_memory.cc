#include "guarded_memory.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "error.h"
#include "memory_pool.h"

namespace opsmith::guarded_memory {
namespace {

// One mapping:  | guard | pages that hold the data | guard |
struct Block {
  char *pages, *data;
  size_t guard_bytes, page_bytes, bytes;
  size_t gap = 0;  // between the end of the data and the guard
  std::string name = "array";
  size_t item_size = 1;
  bool is_scalar = false;
  uint64_t serial = 0;     // new whenever the guards are closed
  bool logged[2][2] = {};  // by side, and by whether it was a write
  bool opened = false;     // whether `forgive` has opened a page of a guard

  char* start() const { return pages - guard_bytes; }
  char* pages_end() const { return pages + page_bytes; }
  char* end() const { return pages_end() + guard_bytes; }
};

constexpr char kGapByte = 0x6b;
const size_t kPage = sysconf(_SC_PAGESIZE);

int log_file = -1;
Placement placement = Placement::kAtStart;
int array_fill = 0, workspace_fill = 0;
uint64_t last_serial = 0;
const char* step = "forward";

// The signal handler takes this lock too. It is recursive in case the crash happens while it is held.
auto& mutex = *new std::recursive_mutex;
auto& blocks = *new std::map<const char*, Block>;  // by the start of the mapping

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

Block* block_around(const char* address) {
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return nullptr;
  Block& block = (--after)->second;
  return address < block.end() ? &block : nullptr;
}

// The log has one line for each event, with tabs between fields. _checker/faults.py reads it.
template <typename... Values>
void log_line(const char* format, Values... values) {
  char line[4200];  // not on the heap, which may be what the kernel has just destroyed
  const size_t length = std::snprintf(line, sizeof line, format, values...);
  [[maybe_unused]] const ssize_t written = write(log_file, line, std::min(length, sizeof line - 1));
}

// False if the like of it is in the log already.
bool log_access(Block& block, const char* address, bool is_write) {
  if (std::exchange(block.logged[address >= block.data][is_write], true)) return false;
  log_line("%s\t%s\t%s\t%td\t%zu\t%zu\t%d\n", is_write ? "write" : "read", step, block.name.c_str(),
           address - block.data, block.bytes, block.item_size, block.is_scalar);
  return true;
}

void log_frames(void* const* frames, int count) {
  for (int i = 0; i < count; ++i) {
    Dl_info info;
    link_map* library;
    if (!dladdr1(frames[i], &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP)) continue;
    // All but the first are addresses to return to, which may belong to the line after the call.
    const size_t offset = reinterpret_cast<uintptr_t>(frames[i]) - library->l_addr - (i > 0);
    log_line("frame\t%zx\t%s\n", offset, info.dli_fname);
  }
}

void inspect_gap(Block& block) {
  char* gap = block.data + block.bytes;
  const char* changed = std::find_if(gap, gap + block.gap, [](char byte) { return byte != kGapByte; });
  if (changed != gap + block.gap) log_access(block, changed, true);
}

// Logs a touch of a guard and opens that page, so that the kernel can finish and its other mistakes be found.
// The page is first opened for reading. If the same thread comes straight back, it wanted to write.
bool forgive(const char* address, void* const* frames, int frame_count) {
  const std::lock_guard lock(mutex);
  Block* block = block_around(address);
  if (!block || (address >= block->pages && address < block->pages_end())) return false;

  static thread_local std::pair<uint64_t, char*> previous;
  char* page = block->start() + (address - block->start()) / kPage * kPage;
  const std::pair current(block->serial, page);
  const bool is_write = std::exchange(previous, current) == current;
  if (log_access(*block, address, is_write)) log_frames(frames, frame_count);

  // A loop that has run away is stopped before it reaches somebody else's memory.
  if (page == block->start() || page + kPage == block->end()) return false;
  block->opened = true;
  return mprotect(page, kPage, is_write ? PROT_READ | PROT_WRITE : PROT_READ) == 0;
}

void on_signal(int number, siginfo_t* info, void*) {
  constexpr int kOwnFrames = 2, kMostFrames = 16;  // this function, and the system's return from it
  void* stack[kMostFrames];
  const int count = backtrace(stack, kMostFrames) - kOwnFrames;
  const bool has_address = number == SIGSEGV && info->si_code > 0 && info->si_code != SI_KERNEL;
  if (has_address && forgive(static_cast<char*>(info->si_addr), stack + kOwnFrames, count)) return;

  log_line("crash\t%zd\n", has_address ? reinterpret_cast<ssize_t>(info->si_addr) : -1);
  log_frames(stack + kOwnFrames, count);
  signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

void start(int log_descriptor) {
  log_file = log_descriptor;
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // an endless loop must not outlive whoever was waiting for it

  void* frame;
  backtrace(&frame, 1);  // its first use loads a library, which a signal handler should not do

  // The handler needs a stack of its own to report that the usual one has overflowed.
  static char spare_stack[1 << 17];
  const stack_t stack{spare_stack, 0, sizeof spare_stack};
  sigaltstack(&stack, nullptr);

  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) sigaction(number, &action, nullptr);
}

bool is_on() { return log_file >= 0; }

void arrange(Placement new_placement, int new_array_fill, int new_workspace_fill) {
  placement = new_placement;
  array_fill = new_array_fill;
  workspace_fill = new_workspace_fill;
}

void* allocate(size_t bytes) {
  const auto refusal = [&] {
    return Error("cannot allocate " + std::to_string(bytes) + " bytes: out of memory");
  };
  if (bytes > static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * kPage) throw refusal();

  Block block;
  block.bytes = bytes;
  block.page_bytes = round_up(bytes, kPage);
  // Guards cost addresses, not memory. These hold even a kernel that takes one-byte elements for doubles.
  block.guard_bytes = 8 * block.page_bytes + 64 * kPage;
  const size_t total = block.page_bytes + 2 * block.guard_bytes;
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw refusal();
  block.pages = static_cast<char*>(mapping) + block.guard_bytes;
  if (mprotect(block.pages, block.page_bytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, total);
    throw refusal();
  }

  if (placement == Placement::kAlignedAtEnd) block.gap = round_up(bytes, memory_pool::kAlignment) - bytes;
  block.data = placement == Placement::kAtStart ? block.pages : block.pages_end() - block.gap - bytes;
  if (array_fill != 0) std::memset(block.data, array_fill, bytes);
  std::memset(block.data + bytes, kGapByte, block.gap);

  const std::lock_guard lock(mutex);
  block.serial = ++last_serial;
  blocks.emplace(block.start(), block);
  return block.data;
}

bool release(void* data) {
  const std::lock_guard lock(mutex);
  Block* block = block_around(static_cast<char*>(data));
  if (!block) return false;
  inspect_gap(*block);
  munmap(block->start(), block->end() - block->start());
  blocks.erase(block->start());
  return true;
}

void begin_step(const char* name) { step = name; }

void label(const Array& array, const std::string& name) {
  if (!array || !array.storage()) return;
  if (array.stype() != kDense) {
    label(array.parts().values, name + " values");
    label(array.parts().indices, name + " indices");
    return label(array.parts().indptr, name + " indptr");
  }
  const std::lock_guard lock(mutex);
  Block* block = block_around(array.data());
  if (!block) return;
  block->name = name;
  block->item_size = item_size(array.dtype());
  block->is_scalar = array.shape().empty();
  // Closing the guards again lets the next step's mistakes be seen too.
  if (!std::exchange(block->opened, false)) return;
  mprotect(block->start(), block->guard_bytes, PROT_NONE);
  mprotect(block->pages_end(), block->guard_bytes, PROT_NONE);
  block->serial = ++last_serial;
  std::memset(block->logged, 0, sizeof block->logged);
}

void label_workspace(const Array& array) {
  label(array, "workspace");
  if (workspace_fill != array_fill) std::memset(array.data(), workspace_fill, array.bytes());
}

void inspect_gaps() {
  const std::lock_guard lock(mutex);
  for (auto& [start, block] : blocks) inspect_gap(block);
}

}  // namespace opsmith::guarded_memory
