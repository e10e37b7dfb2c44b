#include "snapshot.h"

#include <cstring>

#include "assign.h"
#include "cuda/arrays.h"

namespace opsmith {

std::shared_ptr<Snapshot> Snapshot::take(const Array& array, bool will_change) {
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

bool Snapshot::is_current() const {
  if (array_.storage()->version() == version_) return true;
  if (!saved_ || array_.stype() != kDense) return false;
  const auto readable = [](const Array& array) { return array.on_gpu() ? cuda::on_cpu(array) : array; };
  return array_.bytes() == 0 ||
         std::memcmp(readable(array_).data(), readable(saved_).data(), array_.bytes()) == 0;
}

Array Snapshot::values() const { return array_.storage()->version() == version_ ? array_ : saved_; }

void Snapshot::save_values() {
  if (is_current()) saved_ = copy_as(array_, array_.stype());
}

}  // namespace opsmith
