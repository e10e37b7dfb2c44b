#include "spec.h"

#include <algorithm>

#include "error.h"

namespace opsmith {

size_t item_size(int dtype) {
  constexpr size_t kSizes[kDTypeCount] = {4, 8, 2, 1, 4, 1, 8};
  if (dtype < 0 || dtype >= kDTypeCount) throw Error("there is no dtype " + std::to_string(dtype));
  return kSizes[dtype];
}

bool is_known(const Shape& shape) {
  return shape && std::all_of(shape->begin(), shape->end(), [](int64_t dim) { return dim >= 0; });
}

int64_t element_count(const Dims& dims) {
  constexpr int64_t kLargestCount = INT64_MAX / 8;
  int64_t count = 1;
  bool empty = false;
  for (int64_t dim : dims) {
    if (dim < 0) throw Error("an array cannot have the negative dimension " + std::to_string(dim));
    empty |= dim == 0;
    if (dim != 0 && (__builtin_mul_overflow(count, dim, &count) || count > kLargestCount)) {
      throw Error("cannot allocate an array of shape " + shape_text(dims) + ": it is too large");
    }
  }
  return empty ? 0 : count;
}

std::string dtype_name(int dtype) {
  constexpr const char* kNames[] = {"float32", "float64", "float16", "uint8", "int32", "int8", "int64"};
  return dtype >= 0 && dtype < kDTypeCount ? kNames[dtype] : "?";
}

std::string stype_name(int stype) {
  constexpr const char* kNames[] = {"default", "row_sparse", "csr"};
  return stype >= 0 && stype < kStorageTypeCount ? kNames[stype] : "?";
}

std::string shape_text(const Shape& shape) {
  if (!shape) return "?";
  std::string text;
  for (int64_t dim : *shape) text += (text.empty() ? "" : ", ") + (dim < 0 ? "?" : std::to_string(dim));
  return "(" + text + (shape->size() == 1 ? ",)" : ")");
}

std::string spec_text(const Spec& spec) {
  const std::string dense = dtype_name(spec.dtype) + " " + shape_text(spec.shape);
  return spec.stype == kDense ? dense : stype_name(spec.stype) + " " + dense;
}

}  // namespace opsmith
