// cuRAND's Philox generator as a GPU keeps it. A state is a key and a counter, so seeding is simple enough
// to be done on the CPU. tests/gpu/driver_matches_cuda.cc compares the bytes with cuRAND's own.
#pragma once

#include <array>
#include <cstdint>

namespace opsmith::cuda {

struct PhiloxState {
  std::array<uint32_t, 4> counter, output;
  std::array<uint32_t, 2> key;
  std::array<uint32_t, 6> progress{};  // outputs used, and spare normal samples

  // The state that curand_init(seed, subsequence, 0, ...) gives.
  PhiloxState(uint32_t seed, uint32_t subsequence)
      : counter{0, 0, subsequence, 0}, output(counter), key{seed, 0} {
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * output[0], second = uint64_t{0xCD9E8D57} * output[2];
      output = {static_cast<uint32_t>(second >> 32) ^ output[1] ^ (key[0] + round * 0x9E3779B9),
                static_cast<uint32_t>(second),
                static_cast<uint32_t>(first >> 32) ^ output[3] ^ (key[1] + round * 0xBB67AE85),
                static_cast<uint32_t>(first)};
    }
  }
};

}  // namespace opsmith::cuda
