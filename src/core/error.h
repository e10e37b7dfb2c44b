// The exceptions that Python sees as MXNetError.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>

namespace opsmith {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;

  // Inference met a contradiction, which no further knowledge could cure.
  static Error conflict(const std::string& message) {
    Error error(message);
    error.is_conflict = true;
    return error;
  }

  bool is_conflict = false;
  std::exception_ptr cause;  // what a Python operator raised
};

}  // namespace opsmith
