#include "random.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "error.h"
#include "native_call.h"

namespace opsmith::random {
namespace {

constexpr size_t kBytes = kStateCount * sizeof(std::mt19937);

// Seeding five megabytes takes milliseconds, so it waits until the states are asked for.
struct DeviceStates {
  std::vector<std::mt19937> states;
  std::optional<uint32_t> pending_seed;
};

uint32_t seed_of_all = 0;
auto& devices = *new std::map<int, DeviceStates>;

uint32_t first_state_seed(uint32_t seed, int offset) { return 127 * seed + offset; }

DeviceStates& find(int device) {
  const auto [entry, is_new] = devices.try_emplace(device);
  if (is_new) entry->second.pending_seed = first_state_seed(seed_of_all, device);
  return entry->second;
}

// Each state fills one stretch of the array, of about 64 elements until the states run out.
template <typename T, template <typename> class Distribution>
void fill_as(const Array& array) {
  const int64_t count = array.size();
  if (count == 0) return;
  const int64_t states_used = std::min<int64_t>((count + 63) / 64, kStateCount);
  const int64_t stretch = (count + states_used - 1) / states_used;
  std::mt19937* generators = states(array.device());
  T* values = reinterpret_cast<T*>(array.data());
  for (int64_t i = 0; i < count; ++i) values[i] = Distribution<T>()(generators[i / stretch]);
}

template <template <typename> class Distribution>
void fill(const Array& array) {
  if (array.stype() != kDense || array.dtype() > kFloat64)
    throw Error("samples are dense float32 or float64");
  const ExtensionScope scope{CapturedOutput(false), {}};
  array.dtype() == kFloat32 ? fill_as<float, Distribution>(array) : fill_as<double, Distribution>(array);
}

}  // namespace

std::mt19937* states(int device) {
  DeviceStates& entry = find(device);
  if (entry.pending_seed) {
    entry.states.resize(kStateCount);
    for (int i = 0; i < kStateCount; ++i)
      entry.states[i].seed(static_cast<uint32_t>(*entry.pending_seed + i));
    entry.pending_seed.reset();
  }
  return entry.states.data();
}

void seed(uint32_t seed, std::optional<int> device) {
  const ExtensionScope scope{CapturedOutput(false), {}};
  if (device) {
    find(*device).pending_seed = first_state_seed(seed, 0);
    return;
  }
  seed_of_all = seed;
  for (auto& [id, entry] : devices) entry.pending_seed = first_state_seed(seed, id);
}

void fill_uniform(const Array& array) { fill<std::uniform_real_distribution>(array); }

void fill_normal(const Array& array) { fill<std::normal_distribution>(array); }

uint64_t fingerprint(int device) {
  const ExtensionScope scope{CapturedOutput(false), {}};
  const char* bytes = reinterpret_cast<const char*>(states(device));
  uint64_t hash = 0;
  // A draw advances a state's last word, its position. When that wraps around, the first word changes.
  for (size_t start = 0; start < kBytes; start += sizeof(std::mt19937)) {
    for (size_t offset : {start, start + sizeof(std::mt19937) - sizeof(uint64_t)}) {
      uint64_t word;
      std::memcpy(&word, bytes + offset, sizeof word);
      hash = (hash ^ word) * 0x100000001b3;
    }
  }
  return hash;
}

std::string save(int device) {
  const ExtensionScope scope{CapturedOutput(false), {}};
  return std::string(reinterpret_cast<const char*>(states(device)), kBytes);
}

void restore(int device, const std::string& saved) {
  if (saved.size() != kBytes) throw Error("these bytes are not saved random states");
  const ExtensionScope scope{CapturedOutput(false), {}};
  std::memcpy(static_cast<void*>(states(device)), saved.data(), kBytes);
}

}  // namespace opsmith::random
