#include "cuda/random_states.h"

#include <map>
#include <vector>

#include "cuda/gpu.h"
#include "cuda/philox.h"
#include "error.h"

namespace opsmith::cuda {
namespace {

constexpr uint32_t kStateCount = 32768;
constexpr size_t kBytes = kStateCount * sizeof(PhiloxState);

struct States {
  char* memory = nullptr;
  std::optional<uint32_t> pending_seed;

  char* ready(int device) {
    if (!pending_seed) return memory;
    std::vector<PhiloxState> seeded;
    for (uint32_t i = 0; i < kStateCount; ++i) {
      seeded.emplace_back(127 * *pending_seed + gpu_index(device), i);
    }
    const Gpu& gpu = Gpu::of(device);
    if (!memory) memory = gpu.allocate(kBytes);
    gpu.upload(memory, seeded.data(), kBytes);
    pending_seed.reset();
    return memory;
  }
};

std::map<int, States> by_device, spare_by_device;
uint32_t seed_for_all = 0;

States& find(std::map<int, States>& states, int device) {
  return states.try_emplace(device, States{nullptr, seed_for_all}).first->second;
}

}  // namespace

void* random_states(int device) { return find(by_device, device).ready(device); }

void* spare_random_states(int device) { return find(spare_by_device, device).ready(device); }

void seed(uint32_t seed, std::optional<int> device) {
  if (device) {
    find(by_device, *device).pending_seed = seed;
    return;
  }
  seed_for_all = seed;
  for (auto& [_, states] : by_device) states.pending_seed = seed;
}

std::string save_random_states(int device, const void* states) {
  std::string saved(kBytes, '\0');
  Gpu::of(device).download(saved.data(), static_cast<const char*>(states), kBytes);
  return saved;
}

void restore_random_states(int device, void* states, const std::string& saved) {
  if (saved.size() != kBytes) throw Error("these bytes are not a GPU's saved random states");
  Gpu::of(device).upload(static_cast<char*>(states), saved.data(), kBytes);
}

}  // namespace opsmith::cuda
