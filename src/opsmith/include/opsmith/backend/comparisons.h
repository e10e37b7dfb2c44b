// The comparisons behind CHECK_EQ and its kin.
#ifndef OPSMITH_BACKEND_COMPARISONS_H_
#define OPSMITH_BACKEND_COMPARISONS_H_

// `CHECK_EQ(inputs.size(), 1)` compares a size with an int, and should not warn. A diagnostic pragma would
// not do: GCC leaves those out of a precompiled header.
#pragma GCC system_header

namespace dmlc::detail {

inline constexpr auto kEqual = [](const auto& x, const auto& y) { return x == y; };
inline constexpr auto kNotEqual = [](const auto& x, const auto& y) { return x != y; };
inline constexpr auto kLess = [](const auto& x, const auto& y) { return x < y; };
inline constexpr auto kLessOrEqual = [](const auto& x, const auto& y) { return x <= y; };
inline constexpr auto kGreater = [](const auto& x, const auto& y) { return x > y; };
inline constexpr auto kGreaterOrEqual = [](const auto& x, const auto& y) { return x >= y; };

}  // namespace dmlc::detail

#endif  // OPSMITH_BACKEND_COMPARISONS_H_
