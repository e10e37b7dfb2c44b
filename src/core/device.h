// A device is a number: cpu(i) is i, and gpu(i) is -1 - i. All the CPU's numbers mean the same memory.
#pragma once

#include <string>

namespace opsmith {

constexpr bool is_gpu(int device) { return device < 0; }
constexpr int gpu_device(int index) { return -1 - index; }
constexpr int gpu_index(int device) { return -1 - device; }
constexpr bool same_memory(int device, int other) { return device == other || (device >= 0 && other >= 0); }

inline std::string device_name(int device) {
  if (is_gpu(device)) return "gpu(" + std::to_string(gpu_index(device)) + ")";
  return "cpu(" + std::to_string(device) + ")";
}

}  // namespace opsmith
