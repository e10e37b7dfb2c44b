#include "cuda/driver.h"

#include "error.h"
#include "platform.h"

namespace opsmith::cuda {
namespace {

std::string describe(const Driver& calls, Result result) {
  const char* text = nullptr;
  calls.cuGetErrorString(result, &text);
  return std::string(text ? text : "unknown error") + " (error " + std::to_string(result) + ")";
}

struct Installation {
  Driver calls{};
  std::string problem;     // empty if the driver works
  bool is_absent = false;  // the problem is only that this machine has no GPU

  Installation() {
    try {
      const platform::SharedObject library("libcuda.so.1");
#define OPSMITH_FIND(name, version, ...)                          \
  calls.name = library.find<Result(__VA_ARGS__)>(#name #version); \
  if (!calls.name) problem = "the CUDA driver lacks " #name "; one for CUDA 11.2 or later is needed";
      OPSMITH_DRIVER_CALLS(OPSMITH_FIND)
#undef OPSMITH_FIND
    } catch (const Error& error) {
      problem = std::string("no CUDA driver was found (") + error.what() + ")";
      is_absent = true;
    }
    if (!problem.empty()) return;
    if (const Result result = calls.cuInit(0); result != kSuccess) {
      problem = "the CUDA driver did not start: " + describe(calls, result);
      is_absent = result == kNoDevice || result == kStubLibrary;
    }
  }
};

// First called under the GIL, so no fork finds it half made. Never destroyed: arrays may be freed until the
// very end.
const Installation& installation() {
  static const Installation* const found = new Installation;
  return *found;
}

}  // namespace

const Driver& driver() {
  if (!installation().problem.empty()) throw Error(installation().problem);
  return installation().calls;
}

int gpu_count() {
  int count = 0;
  if (!installation().is_absent) check(driver().cuDeviceGetCount(&count), "counting the GPUs");
  return count;
}

void check(Result result, const char* doing) {
  if (result != kSuccess) {
    throw Error("CUDA failed while ", doing, ": ", describe(driver(), result));
  }
}

}  // namespace opsmith::cuda
