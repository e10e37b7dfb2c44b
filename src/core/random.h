// The random states, which extension libraries and the built-in samplers share. They are laid out, seeded
// and used as in MXNet, so that a seed gives the same numbers there and here.
#pragma once

#include <optional>
#include <random>
#include <string>

#include "array.h"

namespace opsmith::random {

constexpr int kStateCount = 1024;

// The states that all CPU devices share, and those of one GPU. Hold extension_mutex() while using them.
std::mt19937* states();
void* gpu_states(int device);

// Without a device, seeds the CPU and every GPU.
void seed(uint32_t seed, std::optional<int> device);

// While this is on, the calling thread draws from a spare set of states. It can then tell whether an operator
// draws at all, whatever other threads do, and without moving the user's numbers. Returns the old setting.
bool use_spare_states(bool on);

// Fill a float32 or float64 array from [0, 1), or from the standard normal distribution.
void fill_uniform(const Array& array);
void fill_normal(const Array& array);

// A number that changes whenever a state is drawn from.
uint64_t fingerprint(int device);
// The states as bytes, to put back later.
std::string save(int device);
void restore(int device, const std::string& saved);

}  // namespace opsmith::random
