// The exceptions that Python sees as MXNetError.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>

namespace opsmith {

struct Error : std::runtime_error {
  // What a consumer may act on.
  enum Kind {
    kOther,
    kConflict,    // inference met a contradiction, which no further knowledge could cure
    kNoBackward,  // there is no backward, as opposed to one that failed
  };

  explicit Error(const std::string& message, Kind kind = kOther) : std::runtime_error(message), kind(kind) {}
  static Error conflict(const std::string& message) { return Error(message, kConflict); }

  Kind kind;
  std::exception_ptr cause;  // what a Python operator raised
};

}  // namespace opsmith
