// Compares what the runtime declares of CUDA with CUDA's own headers. Most of it is checked by compiling.
#include <cstring>
#include <string_view>
#include <type_traits>

#include "cuda/driver.h"
#include "cuda/philox.h"

// After ours, because it turns names into macros.
#include <cuda.h>

using namespace opsmith::cuda;

// An enum is passed as the integer behind it.
template <typename T>
using Plain =
    typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>, std::enable_if<true, T>>::type;
template <typename Returned, typename... Parameters>
auto plain(Returned (*)(Parameters...)) -> Plain<Returned> (*)(Plain<Parameters>...);

#define TEXT_OF(name) #name
#define COMPARE(name, version, ...)                                                     \
  static_assert(std::is_same_v<decltype(plain(name)), Result (*)(__VA_ARGS__)>, #name); \
  static_assert(std::string_view(TEXT_OF(name)) == #name #version, #name);
OPSMITH_DRIVER_CALLS(COMPARE)

static_assert(kSuccess == CUDA_SUCCESS && kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(kStubLibrary == CUDA_ERROR_STUB_LIBRARY && kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kDefaultStreamFlags == CU_STREAM_DEFAULT && kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);
static_assert(kPoolReleaseThreshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);

#define QUALIFIERS static inline __host__ __device__
#include <curand_kernel.h>

static_assert(sizeof(PhiloxState) == sizeof(curandStatePhilox4_32_10_t));

int main() {
  for (const uint32_t seed : {0u, 1u, 889u, 0xfffffff0u}) {
    for (uint32_t subsequence = 0; subsequence < 32768; ++subsequence) {
      curandStatePhilox4_32_10_t theirs{};
      curand_init(seed, subsequence, 0, &theirs);
      const PhiloxState ours(seed, subsequence);
      if (std::memcmp(&ours, &theirs, sizeof ours) != 0) return 1;
    }
  }
}
