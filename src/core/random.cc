#include "random.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cuda/random_states.h"
#include "error.h"
#include "native_call.h"

namespace opsmith::random {
namespace {

constexpr size_t kBytes = kStateCount * sizeof(std::mt19937);

// Seeding five megabytes takes milliseconds, so it waits until the states are asked for.
std::optional<uint32_t> pending_seed = 0;

// Not statics of a function: C++ makes those under a lock of its own, which a fork could inherit.
std::mt19937 *main_states = nullptr, *spare_states = nullptr;
thread_local bool uses_spare_states = false;

// Each state fills one stretch of the array, of about 64 elements until the states run out.
template <typename T, template <typename> class Distribution>
void fill_as(const Array& array) {
  const int64_t count = array.size();
  if (count == 0) return;
  const int64_t states_used = std::min<int64_t>((count + 63) / 64, kStateCount);
  const int64_t stretch = (count + states_used - 1) / states_used;
  std::mt19937* generators = states();
  T* values = reinterpret_cast<T*>(array.data());
  for (int64_t i = 0; i < count; ++i) values[i] = Distribution<T>()(generators[i / stretch]);
}

template <template <typename> class Distribution>
void fill(const Array& array) {
  if (array.stype() != kDense || array.dtype() > kFloat64) {
    throw Error("samples are dense float32 or float64");
  }
  if (array.on_gpu()) throw Error("samples are drawn on the CPU only");
  const ExtensionLock lock;
  if (array.dtype() == kFloat32) return fill_as<float, Distribution>(array);
  fill_as<double, Distribution>(array);
}

}  // namespace

bool use_spare_states(bool on) { return std::exchange(uses_spare_states, on); }

std::mt19937* states() {
  std::mt19937*& states = uses_spare_states ? spare_states : main_states;
  if (!states) states = new std::mt19937[kStateCount];
  if (pending_seed && !uses_spare_states) {
    for (int i = 0; i < kStateCount; ++i) states[i].seed(uint32_t{127} * *pending_seed + i);
    pending_seed.reset();
  }
  return states;
}

void* gpu_states(int device) {
  return uses_spare_states ? cuda::spare_random_states(device) : cuda::random_states(device);
}

void seed(uint32_t seed, std::optional<int> device) {
  const ExtensionLock lock;
  if (!device || !is_gpu(*device)) pending_seed = seed;
  if (!device || is_gpu(*device)) cuda::seed(seed, device);
}

void fill_uniform(const Array& array) { fill<std::uniform_real_distribution>(array); }

void fill_normal(const Array& array) { fill<std::normal_distribution>(array); }

uint64_t fingerprint(int device) {
  if (is_gpu(device)) return std::hash<std::string>()(save(device));
  const ExtensionLock lock;
  const char* bytes = reinterpret_cast<const char*>(states());
  uint64_t hash = 0;
  // A draw advances a state's last word, its position. When that wraps around, the first word changes.
  for (size_t start = 0; start < kBytes; start += sizeof(std::mt19937)) {
    for (size_t offset : {start, start + sizeof(std::mt19937) - sizeof(uint64_t)}) {
      uint64_t word;
      std::memcpy(&word, bytes + offset, sizeof word);
      hash = (hash ^ word) * 0x100000001b3;  // FNV's prime
    }
  }
  return hash;
}

std::string save(int device) {
  const ExtensionLock lock;
  if (is_gpu(device)) return cuda::save_random_states(device, gpu_states(device));
  return std::string(reinterpret_cast<const char*>(states()), kBytes);
}

void restore(int device, const std::string& saved) {
  const ExtensionLock lock;
  if (is_gpu(device)) return cuda::restore_random_states(device, gpu_states(device), saved);
  if (saved.size() != kBytes) throw Error("these bytes are not saved random states");
  std::memcpy(static_cast<void*>(states()), saved.data(), kBytes);
}

}  // namespace opsmith::random
