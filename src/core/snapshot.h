// An array as it was when forward ran, kept for backward.
//
// Usually no copy is made: the version tells whether the array has been written since. Shared memory can
// change without a trace, so its values are saved, at once or at the moment it becomes shared.
#pragma once

#include "array.h"

namespace opsmith {

class Snapshot {
 public:
  // `will_change` has the values saved at once, for an array that operators are meant to write.
  static std::shared_ptr<Snapshot> take(const Array& array, bool will_change);

  // The values as they were, or no array if they have been overwritten.
  Array values() const;
  // Whether the array itself still holds them.
  bool is_current() const;

  // Called by the storage just before it becomes shared.
  void save_values();

 private:
  Array array_, saved_;
  uint64_t version_ = 0;
};

}  // namespace opsmith
