// The random states that extension libraries draw from on a GPU. Hold extension_mutex() for each call.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace opsmith::cuda {

// The device's states, in its memory.
void* random_states(int device);

// Without a device, seeds every GPU, each differently. No driver is needed until the states are used.
void seed(uint32_t seed, std::optional<int> device);

// See random::use_spare_states.
void* spare_random_states(int device);

std::string save_random_states(int device, const void* states);
void restore_random_states(int device, void* states, const std::string& saved);

}  // namespace opsmith::cuda
