// What can be said about an array without its values: shape, dtype and storage type.
#pragma once

#include <mxnet/lib_api/common/dtypes.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opsmith {

constexpr int kUnknown = -1;

// The numbers are MXNet's, and appear in files and in the extension ABI. Only the dtypes that the core's own
// code asks for have a name here; common::kDTypes lists them all.
enum DType : int { kFloat32 = 0, kFloat64 = 1, kUint8 = 3, kInt64 = 6 };
enum StorageType : int { kDense, kRowSparse, kCsr, kStorageTypeCount };

using Dims = std::vector<int64_t>;

// During inference the rank may be unknown (no value), and so may any dimension (kUnknown).
using Shape = std::optional<Dims>;

struct Spec {
  Dims shape;
  int dtype = kFloat32;
  int stype = kDense;

  bool operator==(const Spec& other) const {
    return dtype == other.dtype && stype == other.stype && shape == other.shape;
  }
};

size_t item_size(int dtype);
bool is_known(const Shape& shape);

// Throws if a dimension is negative, or if the bytes could not be counted in 64 bits.
int64_t element_count(const Dims& dims);

std::string dtype_name(int dtype);
std::vector<std::string> dtype_names();  // by code; empty for a code that is not in use
std::string stype_name(int stype);
std::string shape_text(const Shape& shape);  // "(2, ?)"
std::string spec_text(const Spec& spec);     // "float32 (2, 3)"

}  // namespace opsmith
