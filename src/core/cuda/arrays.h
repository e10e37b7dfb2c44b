// The little that the runtime itself does to arrays on a GPU. Shapes and dtypes have been checked.
#pragma once

#include "array.h"

namespace opsmith::cuda {

// At least one of the two is on a GPU.
void assign(const Array& destination, const Array& source);
// Both are on one GPU, and do not overlap.
void accumulate(const Array& destination, const Array& source);
// `element` is on the CPU, and holds one value of the destination's dtype.
void fill(const Array& destination, const Array& element);

}  // namespace opsmith::cuda
