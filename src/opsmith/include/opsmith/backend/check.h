// Checks. A check that fails ends the call, and its message reaches Python as an `MXNetError`.
#pragma once

#include <functional>
#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

#include "abi.h"

namespace dmlc {

/// What a failed check throws.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace detail {

// Collects a message, and throws or prints it when the statement ends.
class Message {
 public:
  OPSMITH_SUPPORT Message(const char* file, int line, bool fatal);
  OPSMITH_SUPPORT ~Message() noexcept(false);
  std::ostream& stream() { return text_; }

 private:
  std::ostringstream text_;
  bool fatal_;
  int exceptions_before_;
};

// Gives both values as text unless the comparison holds. Each operand is evaluated once. The
// comparisons are the standard library's, where a size meets an int without a warning.
template <typename X, typename Y, typename Comparison>
std::unique_ptr<std::string> mismatch(const X& x, const Y& y, Comparison holds) {
  if (holds(x, y)) return nullptr;
  std::ostringstream text;
  text << x << " vs. " << y;
  return std::make_unique<std::string>(text.str());
}

}  // namespace detail
}  // namespace dmlc

#define OPSMITH_LOG_FATAL ::dmlc::detail::Message(__FILE__, __LINE__, true).stream()
#define OPSMITH_LOG_INFO ::dmlc::detail::Message(__FILE__, __LINE__, false).stream()
#define OPSMITH_LOG_WARNING OPSMITH_LOG_INFO
#define OPSMITH_CHECK_THAT(comparison, text, x, y)                                    \
  while (auto opsmith_values = ::dmlc::detail::mismatch(x, y, ::std::comparison<>())) \
  OPSMITH_LOG_FATAL << "Check failed: " text " (" << *opsmith_values << ") "

/// `LOG(FATAL) << ...` fails the call. `LOG(INFO)` and `LOG(WARNING)` print to standard error.
#define LOG(severity) OPSMITH_LOG_##severity

/// Fails unless the condition holds. Stream an explanation after it: `CHECK(n > 0) << "n is " << n;`
#define CHECK(condition) \
  while (!(condition)) OPSMITH_LOG_FATAL << "Check failed: " #condition " "

/// Fails unless `x == y`, and shows both values.
#define CHECK_EQ(x, y) OPSMITH_CHECK_THAT(equal_to, #x " == " #y, x, y)
/// Fails unless `x != y`.
#define CHECK_NE(x, y) OPSMITH_CHECK_THAT(not_equal_to, #x " != " #y, x, y)
/// Fails unless `x < y`.
#define CHECK_LT(x, y) OPSMITH_CHECK_THAT(less, #x " < " #y, x, y)
/// Fails unless `x <= y`.
#define CHECK_LE(x, y) OPSMITH_CHECK_THAT(less_equal, #x " <= " #y, x, y)
/// Fails unless `x > y`.
#define CHECK_GT(x, y) OPSMITH_CHECK_THAT(greater, #x " > " #y, x, y)
/// Fails unless `x >= y`.
#define CHECK_GE(x, y) OPSMITH_CHECK_THAT(greater_equal, #x " >= " #y, x, y)
