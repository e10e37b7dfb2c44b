// Attributes as both C interfaces take them: parallel arrays of strings.
#pragma once

#include "operator.h"

namespace opsmith {

// Points into the attributes, which must outlive it.
struct CAttributes {
  explicit CAttributes(const Attributes& attributes) : count(static_cast<int>(attributes.size())) {
    for (const auto& [key, value] : attributes) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
  }

  std::vector<const char*> keys, values;
  int count;
};

}  // namespace opsmith
