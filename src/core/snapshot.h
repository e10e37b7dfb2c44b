// An array as it was when forward ran, kept for backward.
//
// Usually no copy is made: the version tells whether the array has been written since. Shared memory can
// change without a trace, so its values are saved, at once or at the moment it becomes shared.
#pragma once

#include <cstring>

#include "assign.h"

namespace opsmith {

class Snapshot {
 public:
  // `will_change` has the values saved at once, for an array that operators are meant to write.
  static std::shared_ptr<Snapshot> take(const Array& array, bool will_change) {
    auto snapshot = std::make_shared<Snapshot>();
    snapshot->array_ = array;
    snapshot->version_ = array.storage()->version();
    if (will_change || array.storage()->shared()) {
      snapshot->saved_ = copy_as(array, array.stype());
    } else {
      array.storage()->watch(snapshot);
    }
    return snapshot;
  }

  // The array itself if it still has the values, or else their copy, or no array if there is none.
  Array values() const { return is_current() ? array_ : saved_; }

  // Whether the array itself still holds them.
  bool is_current() const {
    if (array_.storage()->version() == version_) return true;
    if (!saved_ || array_.stype() != kDense) return false;
    return array_.bytes() == 0 ||
           std::memcmp(on_cpu(array_).data(), on_cpu(saved_).data(), array_.bytes()) == 0;
  }

  // Called by the storage just before it becomes shared.
  void save_values() {
    if (is_current()) saved_ = copy_as(array_, array_.stype());
  }

 private:
  Array array_, saved_;
  uint64_t version_ = 0;
};

}  // namespace opsmith
