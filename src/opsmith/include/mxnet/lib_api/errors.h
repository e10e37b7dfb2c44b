// How a callback says that it failed, and why.
#pragma once

#include "config.h"

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

/// What every callback returns. Throwing an exception counts as `MX_FAIL`, with `what()` as the message.
enum MXReturnValue { MX_FAIL = 0, MX_SUCCESS = 1 };

/// The library's queue of error messages, which the host reads after a failure. Any thread may use it.
class MXerrorMsgs {
 public:
  /// This library's queue.
  static MXerrorMsgs* get();
  /// Starts a message with `file[line]: ` and returns the stream that takes the rest of it.
  std::stringstream& add(const char* file, int line);
  /// The number of messages since the library was loaded.
  int size();
  /// The text of a message, owned by the queue. Only the latest 1024 are kept; older ones are empty.
  const std::string* get(int index);

 private:
  MXerrorMsgs() = default;
};

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet

/// A stream for one error message: `MX_ERROR_MSG << "got " << n << " inputs"; return MX_FAIL;`
#define MX_ERROR_MSG ::mxnet::ext::MXerrorMsgs::get()->add(__FILE__, __LINE__)
