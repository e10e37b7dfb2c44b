// float16. Values are stored in 16 bits, and arithmetic on them is done in `float`.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define OPSMITH_ANY_DEVICE __host__ __device__
#else
#define OPSMITH_ANY_DEVICE
#endif

/// Put this before a kernel's `Map`, so that it is inlined into the loop and the loop can be vectorised.
/// Under nvcc it also compiles the function for the GPU.
#define MSHADOW_XINLINE OPSMITH_ANY_DEVICE inline __attribute__((always_inline))

namespace mshadow::half {

/// An IEEE 754 half-precision number. Two halves give a half; a half and a `float` give a `float`.
class half_t {
 public:
  half_t() = default;

  /// Converts to `float`, and rounds that to the nearest half, ties to even.
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  MSHADOW_XINLINE half_t(T value) : bits_(narrow(static_cast<float>(value))) {}

  /// Exact: every half is a `float`.
  MSHADOW_XINLINE operator float() const { return widen(bits_); }

  MSHADOW_XINLINE half_t operator-() const { return -widen(bits_); }
  MSHADOW_XINLINE half_t& operator+=(float other) { return *this = widen(bits_) + other; }
  MSHADOW_XINLINE half_t& operator-=(float other) { return *this = widen(bits_) - other; }
  MSHADOW_XINLINE half_t& operator*=(float other) { return *this = widen(bits_) * other; }
  MSHADOW_XINLINE half_t& operator/=(float other) { return *this = widen(bits_) / other; }

 private:
  // A float has 13 more fraction bits than a half, and its exponent's bias is larger by 112.
  static constexpr uint32_t kExtraBits = 13;
  static constexpr uint32_t kBiasGap = 112u << 23;

  template <typename To, typename From>
  static MSHADOW_XINLINE To reinterpret(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
  }

  OPSMITH_ANY_DEVICE static float widen(uint16_t bits) {
    const uint32_t sign = (bits & 0x8000u) << 16;
    const uint32_t magnitude = bits & 0x7fffu;
    uint32_t wide = (magnitude << kExtraBits) + kBiasGap;
    if (magnitude >= 0x7c00u) wide += kBiasGap;  // infinity and NaN keep an all-ones exponent
    if (magnitude < 0x0400u) wide = reinterpret<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    return reinterpret<float>(sign | wide);
  }

  OPSMITH_ANY_DEVICE static uint16_t narrow(float value) {
    const uint32_t bits = reinterpret<uint32_t>(value);
    const uint32_t sign = (bits >> 16) & 0x8000u;
    const uint32_t magnitude = bits & 0x7fffffffu;
    if (magnitude > 0x7f800000u) return sign | 0x7e00u;   // NaN
    if (magnitude >= 0x47800000u) return sign | 0x7c00u;  // 65536 and above
    if (magnitude < 0x38800000u) {
      // Below 2^-14 halves are 2^-24 apart, as floats are just above 0.5: let an addition do the rounding.
      return sign | (reinterpret<uint32_t>(reinterpret<float>(magnitude) + 0.5f) - 0x3f000000u);
    }
    const uint32_t odd = (magnitude >> kExtraBits) & 1u;
    return sign | ((magnitude - kBiasGap + 0xfffu + odd) >> kExtraBits);
  }

  uint16_t bits_;
};

// Templates, so that they match two halves only. A mixed expression converts the half to float instead.
#define OPSMITH_HALF_OPERATOR(symbol)                                           \
  template <typename T, typename = std::enable_if_t<std::is_same_v<T, half_t>>> \
  MSHADOW_XINLINE half_t operator symbol(T x, T y) {                            \
    return static_cast<float>(x) symbol static_cast<float>(y);                  \
  }
OPSMITH_HALF_OPERATOR(+)
OPSMITH_HALF_OPERATOR(-)
OPSMITH_HALF_OPERATOR(*)
OPSMITH_HALF_OPERATOR(/)
#undef OPSMITH_HALF_OPERATOR

}  // namespace mshadow::half
