// The exceptions that Python sees as MXNetError.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace opsmith {

struct Error : std::runtime_error {
  // What a consumer may act on.
  enum Kind {
    kOther,
    kConflict,    // inference met a contradiction, which no further knowledge could cure
    kUnanswered,  // inference reported success, but did not answer for each output
    kNoBackward,  // there is no backward, as opposed to one that failed
  };

  // The message is made of texts and integers, one after another.
  template <typename... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error((text_of(parts) + ...)) {}
  template <typename... Parts>
  Error(Kind kind, const Parts&... parts) : std::runtime_error((text_of(parts) + ...)), kind(kind) {}
  static Error conflict(const std::string& message) { return Error(kConflict, message); }

  Kind kind = kOther;
  std::exception_ptr cause;  // what a Python operator raised

 private:
  static std::string text_of(const std::string& text) { return text; }
  template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
  static std::string text_of(Integer number) {
    return std::to_string(number);
  }
};

}  // namespace opsmith
