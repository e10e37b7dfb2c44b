// Tells whether some inputs of a call are still what they were, for a backend that has compiled them in.
// A network has hundreds, and asking each from Python would take a noticeable part of a run.
#pragma once

#include <string_view>

#include "operator.h"

namespace opsmith {

class Fingerprint {
 public:
  // The inputs at these positions must be dense.
  Fingerprint(const Operator& op, const Call& call, const std::vector<int>& positions) {
    std::vector<bool> is_mutable(call.inputs.size());
    for (int position : op.mutable_inputs) is_mutable.at(position) = true;
    for (int position : positions) {
      const Array& array = call.inputs.at(position);
      Mark& mark = marks_.emplace_back(Mark{position, array.data(), array.storage()->version(), {}});
      // A mutable input gets a new version from every call, written or not, so its bytes have to decide.
      if (is_mutable[position]) mark.bytes.emplace(array.data(), array.bytes());
    }
  }

  // The positions whose values may differ now.
  std::vector<int> changed(const Call& call) const {
    std::vector<int> positions;
    for (const Mark& mark : marks_) {
      if (!mark.matches(call.inputs.at(mark.position))) positions.push_back(mark.position);
    }
    return positions;
  }

 private:
  struct Mark {
    bool matches(const Array& array) const {
      if (bytes) return *bytes == std::string_view(array.data(), array.bytes());
      return array.data() == address && array.storage()->version() == version;
    }

    int position;
    const char* address;  // views of one array share its version
    uint64_t version;
    std::optional<std::string> bytes;
  };
  std::vector<Mark> marks_;
};

}  // namespace opsmith
