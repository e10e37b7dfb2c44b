#include "spec.h"

#include <mxnet/lib_api/common/shapes.h>

#include <algorithm>

#include "error.h"

namespace opsmith {

size_t item_size(int dtype) {
  if (!common::hasDType(dtype)) throw Error("there is no dtype " + std::to_string(dtype));
  return common::kDTypes[dtype].size;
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

std::string dtype_name(int dtype) { return common::hasDType(dtype) ? common::dtypeName(dtype) : "?"; }

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  for (int code = 0; code < common::kDTypeCodes; ++code) {
    names.push_back(common::hasDType(code) ? common::dtypeName(code) : "");
  }
  while (names.back().empty()) names.pop_back();
  return names;
}

std::string stype_name(int stype) {
  constexpr const char* kNames[] = {"default", "row_sparse", "csr"};
  return stype >= 0 && stype < kStorageTypeCount ? kNames[stype] : "?";
}

std::string shape_text(const Shape& shape) { return shape ? common::tupleText(*shape) : "?"; }

std::string spec_text(const Spec& spec) {
  const std::string dense = dtype_name(spec.dtype) + " " + shape_text(spec.shape);
  return spec.stype == kDense ? dense : stype_name(spec.stype) + " " + dense;
}

}  // namespace opsmith
