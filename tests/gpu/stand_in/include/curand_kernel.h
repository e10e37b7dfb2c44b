// cuRAND's Philox state, with a simpler generator: numbers that follow from the state, and advance it.
#pragma once

#include <random>

struct curandStatePhilox4_32_10_t {
  unsigned counter[4], output[4], rest[8];
};

inline float curand_normal(curandStatePhilox4_32_10_t* state) {
  std::minstd_rand generator(state->output[0] + state->output[1] * ++state->counter[0]);
  return std::normal_distribution<float>()(generator);
}
