// Shapes of known rank, some of whose lengths may be unknown. `Dims` is any range of lengths.
#pragma once

#include <cstdint>

#include "text.h"

#pragma GCC visibility push(hidden)
namespace opsmith {
namespace common {

inline bool isUnknown(int64_t length) { return length < 0; }
inline bool isUnknown(unsigned int length) { return length == 0xFFFFFFFFu; }  // in the extension ABI

// Adds what `found` knows to `known`. If the two contradict each other, it changes nothing and gives false.
template <typename Dims>
bool mergeDims(const Dims& found, Dims* known) {
  const int rank = static_cast<int>(found.end() - found.begin());
  if (known->end() - known->begin() != rank) return false;
  for (int axis = 0; axis < rank; ++axis) {
    if (found[axis] != (*known)[axis] && !isUnknown(found[axis]) && !isUnknown((*known)[axis])) return false;
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (isUnknown((*known)[axis])) (*known)[axis] = found[axis];
  }
  return true;
}

// As Python prints a tuple, with ? for an unknown length unless the numbers are to be taken literally.
template <typename Dims>
std::string tupleText(const Dims& dims, bool is_literal = false) {
  std::vector<std::string> items;
  for (const auto length : dims) items.push_back(!is_literal && isUnknown(length) ? "?" : concat(length));
  return "(" + join(items) + (items.size() == 1 ? ",)" : ")");
}

}  // namespace common
}  // namespace opsmith
#pragma GCC visibility pop
